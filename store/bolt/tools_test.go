package bolt

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/gohard/go-hard/store"
)

func exported(records ...store.Record) []byte {
	var b bytes.Buffer
	check(writeExport(&b, records))
	return b.Bytes()
}

func unpacked(export []byte) []byte {
	z := must(zstd.NewReader(bytes.NewReader(export)))
	defer z.Close()
	return must(io.ReadAll(z))
}

func TestExportAndImport(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	written := fill(from, 30, 50)
	var export bytes.Buffer
	report := must(Export(from, &export))
	if report.Records != len(written) || len(report.Tables) != 3 || int64(export.Len()) > report.Tables[0].Bytes {
		t.Errorf("%+v took %d bytes", report, export.Len())
	}
	if _, err := Import(from, bytes.NewReader(export.Bytes())); !errors.Is(err, fs.ErrExist) {
		t.Errorf("importing over a store: %v", err)
	}
	must(Import(to, &export))
	for range 2 {
		if got, err := restart(to); !allTables(err) || !reflect.DeepEqual(got, written) {
			t.Errorf("the imported store has %d of %d records, and says %v", len(got), len(written), err)
		}
	}
}

func TestCheckAndExportChangeNothing(t *testing.T) {
	dir, kept := t.TempDir(), record("identity", "k", "v")
	if _, err := Check(dir); !errors.Is(err, fs.ErrNotExist) || len(must(os.ReadDir(dir))) > 0 {
		t.Errorf("an empty folder: %v", err)
	}
	s := must(Open(dir))
	check(errors.Join(s.Apply([]store.Record{kept, record("leases", "k", "granted")}), s.Close()))
	spoilRecord(dir, "granted")
	before := must(os.ReadFile(fileOf(dir)))

	report, checkErr := Check(dir)
	var export bytes.Buffer
	_, exportErr := Export(dir, &export)
	if !errors.Is(checkErr, store.ErrDamaged) || !errors.Is(exportErr, store.ErrDamaged) || report.Flaw == "" || report.Records != 1 {
		t.Errorf("Check: %+v, %v; Export: %v", report, checkErr, exportErr)
	}
	if !bytes.Equal(export.Bytes(), exported(kept)) || !bytes.Equal(before, must(os.ReadFile(fileOf(dir)))) {
		t.Error("the export lacks the intact record, or the file was changed")
	}
}

func TestImportRefusesBadInput(t *testing.T) {
	a, b := record("t", "a", "1"), record("t", "b", "2")
	good, dir := exported(a, b), filepath.Join(t.TempDir(), "new")
	inputs := [][]byte{[]byte("host,cores\nn01,8\n"), unpacked(good), exported(b, a), exported(record("T", "a", "1")), slices.Concat(good, good)}
	for size := range good {
		inputs = append(inputs, good[:size])
	}
	for i, input := range inputs {
		if _, err := Import(dir, bytes.NewReader(input)); !errors.Is(err, ErrBadExport) {
			t.Errorf("input %d: %v", i, err)
		}
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("a refused import made a folder")
	}
	for at := range good {
		changed := slices.Clone(good)
		changed[at] ^= 0x10
		if got, err := readExport(bytes.NewReader(changed), maxImport); err == nil && !reflect.DeepEqual(got, []store.Record{a, b}) {
			t.Errorf("a change to byte %d gave %q", at, got)
		}
	}
	if _, err := readExport(bytes.NewReader(good), importOverhead+50); !errors.Is(err, ErrBadExport) {
		t.Errorf("past the limit: %v", err)
	}
	if _, err := readRecords(bufio.NewReader(bytes.NewReader(append([]byte(exportMagic), currentFormat+1))), maxImport); !errors.Is(err, store.ErrNewer) {
		t.Errorf("a newer format: %v", err)
	}
}

func FuzzExport(f *testing.F) {
	good := exported(record("t", "a", "1"), record("u", "b", ""))
	f.Add(good)
	f.Add(unpacked(good))
	f.Fuzz(func(t *testing.T, b []byte) {
		packed, _ := readExport(bytes.NewReader(b), 1<<20)
		plain, _ := readRecords(bufio.NewReader(bytes.NewReader(b)), 1<<20)
		if err := store.Validate(append(packed, plain...)); err != nil {
			t.Fatal(err)
		}
	})
}
