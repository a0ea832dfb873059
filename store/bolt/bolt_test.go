package bolt

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/gohard/go-hard/store"
	"github.com/gohard/go-hard/store/memory"
	"github.com/gohard/go-hard/store/storetest"
)

var thorough = flag.Bool("thorough", false, "damage every byte, and churn through a million records")

// never keeps a store from starting a journal, for a test of the bbolt file itself.
const never = 1 << 30

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func record(table store.Table, key, value string) store.Record {
	return store.Record{Table: table, Key: key, Value: []byte(value)}
}

func scan(s store.Store) (records []store.Record, err error) {
	err = s.Scan(func(r store.Record) error {
		records = append(records, r)
		return nil
	})
	return records, err
}

// restart opens a folder, scans it and closes it.
func restart(dir string) ([]store.Record, error) {
	s := must(Open(dir))
	defer s.Close()
	return scan(s)
}

func fileOf(dir string) string { return filepath.Join(dir, fileName) }

// randomBatch overwrites and deletes, so that free pages hold stale records.
func randomBatch(random *rand.Rand, keys int) []store.Record {
	batch := make([]store.Record, 1+random.IntN(20))
	for i := range batch {
		batch[i] = store.Record{Table: []store.Table{"fingers", "leases", "queries"}[random.IntN(3)], Key: fmt.Sprint(random.IntN(keys))}
		if size := random.IntN(300); random.IntN(4) > 0 {
			if size < 3 {
				size = 2 * pageSize
			}
			batch[i].Value = fmt.Appendf(nil, "%0*d", size, random.Uint32())
		}
	}
	return batch
}

// fill makes a store with a history, and returns its records.
func fill(dir string, batches, keys int) []store.Record {
	s, model, random := must(Open(dir)), memory.New(), rand.New(rand.NewPCG(1, 2))
	defer s.Close()
	s.wait = never
	for range batches {
		batch := randomBatch(random, keys)
		check(errors.Join(s.Apply(batch), model.Apply(batch)))
	}
	return must(scan(model))
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() (store.Store, error) {
		dir := filepath.Join(t.TempDir(), "new", "folder")
		t.Cleanup(func() {
			if _, err := os.Stat(fileOf(dir) + ".damaged.1"); err == nil {
				t.Error("a sound file was taken for a damaged one")
			}
		})
		return func() (store.Store, error) { return Open(dir) }
	})
}

// The reader must accept every shape of tree that bbolt makes, as it grows and shrinks.
func TestSoundFilesHaveNoFlaw(t *testing.T) {
	s, random := must(Open(t.TempDir())), rand.New(rand.NewPCG(3, 4))
	defer s.Close()
	s.db.NoSync, s.wait = true, never
	for round := range 240 {
		batch := make([]store.Record, 40)
		for i := range batch {
			batch[i] = store.Record{Table: "t", Key: fmt.Sprintf("%0400d", (round*40+i*random.IntN(2))%1600)}
			if round/80 != 1 {
				batch[i].Value = make([]byte, random.IntN(200))
			} else {
				batch[i].Key = fmt.Sprintf("%0400d", (round*40+i)*7%1600)
			}
		}
		check(s.Apply(batch))
		if c := must(s.folder.read()); c.flaw != nil {
			t.Fatalf("round %d: %v", round, c.flaw)
		}
	}
}

func TestNewerFormatIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	fill(dir, 3, 10)
	db := must(bbolt.Open(fileOf(dir), 0o600, nil))
	check(db.Update(func(tx *bbolt.Tx) error {
		must(tx.CreateBucket([]byte("added-later")))
		return tx.Bucket([]byte(manifestBucket)).Put([]byte(manifestKey), seal([]byte(manifestKey), []byte{currentFormat + 1, 0xff}))
	}))
	check(db.Close())
	before := must(os.ReadFile(fileOf(dir)))

	_, openErr := Open(dir)
	_, checkErr := Check(dir)
	if !errors.Is(openErr, store.ErrNewer) || !errors.Is(checkErr, store.ErrNewer) {
		t.Errorf("Open: %v; Check: %v", openErr, checkErr)
	}
	if !bytes.Equal(before, must(os.ReadFile(fileOf(dir)))) {
		t.Error("the file was changed")
	}
}

// The file in testdata was written by the first release, and is never rewritten.
func TestOpensFormat1(t *testing.T) {
	if native.Uint16([]byte{1, 0}) != 1 {
		t.Skip("bbolt files have their machine's byte order, and the fixture is little-endian")
	}
	dir := t.TempDir()
	check(os.CopyFS(dir, os.DirFS("testdata/format1")))
	want := []store.Record{record("identity", "name", "n01"), record("leases", "\x00\x07", "n01/gpu/3"), record("leases", "empty", ""),
		record("queries", "long", string(bytes.Repeat([]byte("0123456789"), 500)))}
	if got, err := restart(dir); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("the store has %.20q, %v", got, err)
	}
	imported := t.TempDir()
	must(Import(imported, bytes.NewReader(must(os.ReadFile("testdata/format1.export")))))
	if got, _ := restart(imported); !reflect.DeepEqual(got, want) {
		t.Errorf("the export has %.20q", got)
	}
}

// This folder was copied while its store was open, so its last batches are only in the journal.
func TestReplaysAJournalOfFormat1(t *testing.T) {
	if native.Uint16([]byte{1, 0}) != 1 {
		t.Skip("bbolt files have their machine's byte order, and the fixture is little-endian")
	}
	dir, fixture := t.TempDir(), must(zip.OpenReader("testdata/format1-crashed.zip"))
	defer fixture.Close()
	check(os.CopyFS(dir, fixture))
	want := []store.Record{record("leases", "18", "lease 18"), record("leases", "19", "lease 19"), record("leases", "empty", ""),
		record("queries", "long", string(bytes.Repeat([]byte("0123456789"), 500)))}
	if got, err := restart(dir); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("the store has %.20q, %v", got, err)
	}
}

func TestFileStopsGrowing(t *testing.T) {
	dir, leases := t.TempDir(), 60_000
	if *thorough {
		leases = 1_000_000
	}
	s := must(Open(dir))
	defer s.Close()
	s.db.NoSync, s.wait = true, never
	key := func(i int) string { return fmt.Sprintf("%016x", uint64(i)*0x9e3779b97f4a7c15) }
	var early int64
	for i := 0; i < leases; {
		var batch []store.Record
		for end := i + 50; i < end; i++ {
			batch = append(batch, record("leases", key(i), key(i)+key(i)), store.Record{Table: "leases", Key: key(i - 1000)},
				record("ended", fmt.Sprintf("%09d", i), "x"), store.Record{Table: "ended", Key: fmt.Sprintf("%09d", i-1000)})
		}
		if check(s.Apply(batch)); i == 10_000 {
			early = must(os.Stat(fileOf(dir))).Size()
		}
	}
	late := must(os.Stat(fileOf(dir))).Size()
	if t.Logf("%d bytes after 10,000 leases, %d after %d", early, late, leases); late != early {
		t.Error("the file is still growing")
	}
}

// One record a commit, beside the same through bbolt alone.
func BenchmarkApply(b *testing.B) {
	value := make([]byte, 200)
	b.Run("bbolt", func(b *testing.B) {
		db := must(bbolt.Open(fileOf(b.TempDir()), 0o600, nil))
		defer db.Close()
		for i := 0; b.Loop(); i++ {
			check(db.Update(func(tx *bbolt.Tx) error {
				return must(tx.CreateBucketIfNotExists([]byte("leases"))).Put(fmt.Append(nil, i%500), value)
			}))
		}
	})
	b.Run("store", func(b *testing.B) {
		s := must(Open(b.TempDir()))
		defer s.Close()
		for i := 0; b.Loop(); i++ {
			check(s.Apply([]store.Record{{Table: "leases", Key: fmt.Sprint(i % 500), Value: value}}))
		}
	})
}

func Example() {
	dir := must(os.MkdirTemp("", "state"))
	defer os.RemoveAll(dir)

	s := must(Open(dir))
	check(s.Apply([]store.Record{{Table: "leases", Key: "7", Value: []byte("gpu/3")}}))
	check(s.Close())

	fmt.Printf("%+v\n", must(Check(dir)).Tables)
	// Output: [{Table:leases Records:1 Bytes:6}]
}
