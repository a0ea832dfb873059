package bolt

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/gohard/go-hard/store"
)

// truthful checks a scan of a damaged store against what was written: nothing
// is invented, and every table that differs is named.
func truthful(written, got []store.Record, err error) error {
	damage, _ := errors.AsType[*store.DamageError](err)
	if err != nil && damage == nil {
		return fmt.Errorf("an untyped error: %w", err)
	}
	if damage != nil && len(damage.Tables) == 0 {
		return nil // it may have gone back a commit
	}
	var hit []store.Table
	for _, w := range written {
		if len(got) > 0 && got[0].Table == w.Table && got[0].Key == w.Key && bytes.Equal(got[0].Value, w.Value) {
			got = got[1:]
		} else if !slices.Contains(hit, w.Table) {
			hit = append(hit, w.Table)
		}
	}
	if len(got) > 0 {
		return fmt.Errorf("the record %s/%q is stale or invented", got[0].Table, got[0].Key)
	}
	if damage == nil && hit != nil || damage != nil && !slices.Equal(damage.Tables, hit) {
		return errors.Join(fmt.Errorf("the tables %v lost records", hit), err)
	}
	return nil
}

// survive starts from a damaged file, and checks that the store tells the truth
// and works from then on. It returns the first scan.
func survive(t *testing.T, dir, what string, file []byte, written []store.Record) ([]store.Record, error) {
	t.Helper()
	check(errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700), os.WriteFile(fileOf(dir), file, 0o600)))
	s, err := Open(dir)
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
	defer s.Close()
	got, damage := scan(s)
	if err := truthful(written, got, damage); err != nil {
		t.Fatalf("%s: %v", what, err)
	}
	if aside, _ := os.ReadFile(s.folder.aside(1)); damage != nil && !bytes.Equal(aside, file) {
		t.Fatalf("%s: the damaged file was not kept", what)
	}
	s.db.NoSync = true
	rewrite := append(slices.Clone(got), record("z", "new", "v"))
	if err := s.Apply(rewrite); err != nil {
		t.Fatalf("%s: writing afterwards: %v", what, err)
	}
	if after, err := scan(s); err != nil || !reflect.DeepEqual(after, rewrite) {
		t.Fatalf("%s: scanning after a write: %v", what, err)
	}
	return got, damage
}

// sample returns a file up to its last page in use, and its records.
func sample(t testing.TB, batches, keys int) ([]byte, []store.Record) {
	dir := t.TempDir()
	written := fill(dir, batches, keys)
	file := must(os.ReadFile(fileOf(dir)))
	pages := max(must(readMeta(bytes.NewReader(file), 0)).pages, must(readMeta(bytes.NewReader(file), 1)).pages)
	return file[:pages*pageSize], written
}

func TestL7ZeroedPage(t *testing.T) {
	file, written := sample(t, 60, 100)
	dir, named := t.TempDir(), 0
	for id := range len(file) / pageSize {
		damaged := slices.Clone(file)
		clear(damaged[id*pageSize:][:pageSize])
		got, err := survive(t, dir, fmt.Sprint("page ", id), damaged, written)
		if len(got) < len(written)-40 {
			t.Errorf("page %d cost %d of %d records", id, len(written)-len(got), len(written))
		}
		if damage, ok := errors.AsType[*store.DamageError](err); ok && len(damage.Tables) == 1 {
			named++
		} else if id < 2 && !ok {
			t.Errorf("losing meta page %d went unreported", id)
		}
	}
	if named < 5 {
		t.Errorf("only %d pages were traced to one table", named)
	}
}

func TestL7Truncated(t *testing.T) {
	file, written := sample(t, 30, 40)
	dir := t.TempDir()
	for size := 0; size < len(file); size += pageSize / 2 {
		if _, err := survive(t, dir, fmt.Sprint("cut to ", size), file[:size], written); err == nil && size <= 4*pageSize {
			t.Errorf("a file cut to %d bytes passed for sound", size)
		}
	}
}

// Every page's header and first entries are changed, and a sample of the other
// bytes. Where the reader sees no flaw, bbolt is made to use the file.
func TestL7ChangedByte(t *testing.T) {
	for _, size := range []struct{ batches, keys int }{{1, 1}, {12, 20}} { // an inline bucket, and a tree
		file, written := sample(t, size.batches, size.keys)
		dir, flawed, passed := t.TempDir(), 0, 0
		for at := range file {
			if at%pageSize >= 96 && at%37 != 0 && !*thorough {
				continue
			}
			for _, flip := range []byte{0x01, 0x80} {
				file[at] ^= flip
				what, c := fmt.Sprintf("byte %d ^ %#x", at, flip), must(inspect(bytes.NewReader(file), int64(len(file)), nil, 0))
				var damage error
				if c.damage != nil {
					damage = c.damage
				}
				if err := truthful(written, c.records, damage); err != nil {
					t.Fatalf("%s: %v", what, err)
				}
				if c.flaw != nil {
					if flawed++; flawed%100 == 0 {
						_, _ = survive(t, dir, what, file, written)
					}
				} else if passed++; passed%20 == 0 || *thorough && at%pageSize < 256 {
					_, _ = survive(t, dir, what, file, written)
				}
				file[at] ^= flip
			}
		}
		if t.Logf("%d changes were flaws, %d fell on unused bytes", flawed, passed); flawed == 0 {
			t.Error("no change was noticed")
		}
	}
}

// A write that the disk acknowledged and lost leaves an older page, with good checksums.
func TestLostWrite(t *testing.T) {
	for _, keys := range []int{1, 60} {
		loseEachWrite(t, keys)
	}
}

func loseEachWrite(t *testing.T, keys int) {
	dir := t.TempDir()
	fill(dir, 40, keys)
	old := must(os.ReadFile(fileOf(dir)))
	s := must(Open(dir))
	check(s.Apply([]store.Record{record("leases", "1", "new"), record("leases", "55", "new"), record("fingers", "3", "new")}))
	written := must(scan(s))
	check(s.Close())
	file, witness := must(os.ReadFile(fileOf(dir))), must(os.ReadFile(filepath.Join(dir, lockName)))
	for at := 0; at < len(old); at += pageSize {
		if bytes.Equal(old[at:][:pageSize], file[at:][:pageSize]) {
			continue
		}
		damaged := slices.Clone(file)
		copy(damaged[at:], old[at:][:pageSize])
		check(errors.Join(os.WriteFile(fileOf(dir), damaged, 0o600), os.WriteFile(filepath.Join(dir, lockName), witness, 0o600)))
		if at >= 2*pageSize { // only a lost meta page needs the witness
			check(os.Remove(filepath.Join(dir, lockName)))
		}
		got, err := restart(dir)
		damage, _ := errors.AsType[*store.DamageError](err)
		for _, table := range []store.Table{"fingers", "leases", "queries"} {
			others := func(r store.Record) bool { return r.Table != table }
			same := reflect.DeepEqual(slices.DeleteFunc(slices.Clone(got), others), slices.DeleteFunc(slices.Clone(written), others))
			if !same && (damage == nil || len(damage.Tables) > 0 && !slices.Contains(damage.Tables, table)) {
				t.Errorf("page %d: table %s differs, and the scan says %v", at/pageSize, table, err)
			}
		}
	}
}

func allTables(err error) bool {
	damage, ok := errors.AsType[*store.DamageError](err)
	return ok && len(damage.Tables) == 0
}

func TestFileReplacedOrDeleted(t *testing.T) {
	for name, spoil := range map[string]func(path string, older []byte) error{
		"an older copy": func(path string, older []byte) error { return os.WriteFile(path, older, 0o600) },
		"deleted":       func(path string, _ []byte) error { return os.Remove(path) },
		"text": func(path string, _ []byte) error {
			return os.WriteFile(path, bytes.Repeat([]byte("text"), 9000), 0o600)
		},
	} {
		dir := t.TempDir()
		fill(dir, 5, 10)
		older := must(os.ReadFile(fileOf(dir)))
		fill(dir, 1, 10)
		check(spoil(fileOf(dir), older))
		if _, err := restart(dir); !allTables(err) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// spoilRecord changes every copy of a value in the file.
func spoilRecord(dir, value string) {
	file := must(os.ReadFile(fileOf(dir)))
	check(os.WriteFile(fileOf(dir), bytes.ReplaceAll(file, []byte(value), bytes.ToUpper([]byte(value))), 0o600))
}

func TestDamageIsReportedUntilDealtWith(t *testing.T) {
	dir, write := t.TempDir(), []store.Record{record("other", "k", "v")}
	session := func(use func(*Store)) {
		s := must(Open(dir))
		defer s.Close()
		use(s)
	}
	expect := func(when string, want ...store.Table) {
		t.Helper()
		_, err := restart(dir)
		if damage, _ := errors.AsType[*store.DamageError](err); (err == nil) != (want == nil) || err != nil && !slices.Equal(damage.Tables, want) {
			t.Fatalf("%s: %v; want damage in %v", when, err, want)
		}
	}
	session(func(s *Store) {
		check(s.Apply([]store.Record{record("leases", "k", "granted"), record("fingers", "k", "learnt")}))
	})
	spoilRecord(dir, "granted")
	expect("at first", "leases")
	expect("after a scan alone", "leases")
	session(func(s *Store) { check(s.Apply(write)) })
	expect("after a write with no scan", "leases")
	session(func(s *Store) {
		_ = s.Scan(func(store.Record) error { return errors.New("stop") })
		check(s.Apply(write))
	})
	expect("after a scan that stopped early", "leases")
	spoilRecord(dir, "learnt")
	expect("after more damage", "fingers", "leases")
	session(func(s *Store) {
		_, _ = scan(s)
		check(s.Apply(nil))
	})
	expect("after a scan and a write")
}

func TestFewDamagedFilesAreKept(t *testing.T) {
	dir := t.TempDir()
	for i := range 2 * maxAside {
		check(os.WriteFile(fileOf(dir), []byte{byte(i)}, 0o600))
		_, _ = restart(dir)
	}
	kept := must(filepath.Glob(fileOf(dir) + ".*"))
	if len(kept) != maxAside || must(os.ReadFile(kept[0]))[0] != 2*maxAside-1 {
		t.Errorf("the folder has %v", kept)
	}
}

func TestDamageWhileOpen(t *testing.T) {
	for name, spoil := range map[string]func(f *os.File) error{
		"emptied":      func(f *os.File) error { return f.Truncate(0) },
		"cut to metas": func(f *os.File) error { return f.Truncate(2 * pageSize) },
		"zeroed":       func(f *os.File) error { _, err := f.WriteAt(make([]byte, 60*pageSize), 2*pageSize); return err },
	} {
		dir, write := t.TempDir(), []store.Record{record("leases", "1", "v")}
		fill(dir, 20, 40)
		s := must(Open(dir))
		f := must(os.OpenFile(fileOf(dir), os.O_WRONLY, 0))
		if err := errors.Join(spoil(f), f.Close()); err != nil {
			t.Skipf("this system does not let an open file be damaged: %v", err)
		}
		for range 2 {
			if err := s.Apply(write); !errors.Is(err, store.ErrDamaged) {
				t.Errorf("%s: Apply: %v", name, err)
			}
		}
		if _, err := scan(s); !allTables(err) {
			t.Errorf("%s: Scan: %v", name, err)
		}
		if err := errors.Join(s.Apply(write), s.Close()); err != nil {
			t.Errorf("%s: after the repair: %v", name, err)
		}
	}
}

func FuzzInspect(f *testing.F) {
	file, written := sample(f, 12, 20)
	f.Add(uint32(0), []byte{})
	f.Add(uint32(3*pageSize+8), []byte{1, 0, 2, 0})
	f.Fuzz(func(t *testing.T, at uint32, patch []byte) {
		damaged := slices.Clone(file)
		copy(damaged[int(at%uint32(len(file))):], patch)
		c, err := inspect(bytes.NewReader(damaged), int64(len(damaged)), nil, 0)
		if err == nil && c.damage == nil && !reflect.DeepEqual(c.records, written) {
			t.Fatal("the records changed unnoticed")
		}
	})
}

func FuzzManifest(f *testing.F) {
	m := manifest{commits: 3, journal: 5, tallies: tallies{"t": {1, 2}}, damage: &store.DamageError{Tables: []store.Table{"t"}, Cause: errManifest}}
	f.Add(m.encode()[sumSize:])
	f.Fuzz(func(t *testing.T, b []byte) {
		if m, err := decodeManifest(seal([]byte(manifestKey), b)); err == nil {
			if again, err := decodeManifest(m.encode()); err != nil || !reflect.DeepEqual(m, again) {
				t.Fatalf("%+v comes back as %+v, %v", m, again, err)
			}
		}
	})
}
