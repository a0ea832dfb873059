package bolt

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/gohard/go-hard/store"
	"github.com/gohard/go-hard/store/memory"
)

// A disk is a folder's files at one moment.
type disk map[string][]byte

func diskOf(dir string) disk {
	d := disk{}
	for _, entry := range must(os.ReadDir(dir)) {
		d[entry.Name()] = must(os.ReadFile(filepath.Join(dir, entry.Name())))
	}
	return d
}

// with returns the disk with one file changed, or with nil, deleted.
func (d disk) with(name string, content []byte) disk {
	d = maps.Clone(d)
	if d[name] = content; content == nil {
		delete(d, name)
	}
	return d
}

func (d disk) restore(dir string) string {
	check(errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)))
	for name, content := range d {
		check(os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return dir
}

// inspect has no witness, as a power cut may leave none.
func (d disk) inspect() *contents {
	return must(inspect(bytes.NewReader(d[fileName]), int64(len(d[fileName])), d[journalName], 0))
}

// journalled returns an open store whose latest batches are only in its journal.
func journalled(t *testing.T, batches int) (*Store, []store.Record) {
	s, model, random := must(Open(t.TempDir())), memory.New(), rand.New(rand.NewPCG(7, 8))
	t.Cleanup(func() { s.Close() })
	for range journalAfter + 1 + batches {
		batch := randomBatch(random, 40)
		check(errors.Join(s.Apply(batch), model.Apply(batch)))
	}
	if s.commits-s.filed != uint64(batches) {
		t.Fatalf("the journal has %d batches, not %d", s.commits-s.filed, batches)
	}
	return s, must(scan(model))
}

// The power fails during each batch, while the journal is made, fills, and is used again.
func TestCrashAtEveryWriteOfTheJournal(t *testing.T) {
	dir, crashed := t.TempDir(), t.TempDir()
	s, model, random := must(Open(dir)), memory.New(), rand.New(rand.NewPCG(9, 10))
	defer s.Close()
	appends, commit := 0, 0
	expect := func(what string, d disk, want ...[]store.Record) {
		c := d.inspect()
		if commit%8 == 0 {
			c.records, c.flaw = restart(d.restore(crashed))
			if got, err := restart(crashed); err != nil || !reflect.DeepEqual(got, c.records) || len(diskOf(crashed)) != 2 {
				t.Fatalf("commit %d, %s: a second restart differs, or the folder has more than two files: %v", commit, what, err)
			}
		}
		if c.flaw != nil || !slices.ContainsFunc(want, func(w []store.Record) bool { return reflect.DeepEqual(c.records, w) || len(w)+len(c.records) == 0 }) {
			t.Fatalf("commit %d, %s: %d records, %v; want %d", commit, what, len(c.records), c.flaw, len(want[0]))
		}
	}
	for old := diskOf(dir); commit < 64; commit++ {
		before, batch := must(scan(model)), randomBatch(random, 40)
		if commit%4 == 0 {
			batch = append(batch, record("large", "k", fmt.Sprintf("%0150000d", commit)))
		}
		check(errors.Join(s.Apply(batch), model.Apply(batch)))
		now, after := diskOf(dir), must(scan(model))
		expect("all but the witness", now.with(lockName, old[lockName]), after)
		if s.commits == s.filed {
			expect("before bbolt's commit", old.with(journalName, now[journalName]), before)
		} else {
			appends++
			for _, share := range []float64{0.1, 0.5, 0.98} {
				torn := slices.Clone(old[journalName])
				for at := 0; at < journalSize; at += sectorSize {
					if random.Float64() < share {
						copy(torn[at:], now[journalName][at:][:sectorSize])
					}
				}
				expect("some sectors", old.with(journalName, torn), before, after)
			}
		}
		old = now
	}
	if checkpoints := commit - appends - journalAfter; appends < 40 || checkpoints < 3 {
		t.Errorf("there were only %d appends and %d checkpoints", appends, checkpoints)
	}
}

func TestClosingLeavesEverythingInTheFile(t *testing.T) {
	s, written := journalled(t, 10)
	dir := s.folder.dir
	open := diskOf(dir)
	check(s.Close())
	closed := diskOf(dir)
	if c := closed.inspect(); closed[journalName] != nil || c.flaw != nil || !reflect.DeepEqual(c.records, written) {
		t.Errorf("%d files, %d of %d records, %v", len(closed), len(c.records), len(written), c.flaw)
	}
	if got, err := restart(closed.with(journalName, open[journalName]).restore(dir)); err != nil || !reflect.DeepEqual(got, written) {
		t.Errorf("after a crash before the journal was removed: %d records, %v", len(got), err)
	}
}

func TestToolsReadTheJournal(t *testing.T) {
	s, written := journalled(t, 10)
	dir, imported := diskOf(s.folder.dir).restore(t.TempDir()), t.TempDir()
	var export bytes.Buffer
	must(Export(dir, &export))
	must(Import(imported, &export))
	if got, _ := restart(imported); !reflect.DeepEqual(got, written) {
		t.Errorf("the export has %d of %d records", len(got), len(written))
	}
}

// Even in the last batch, and with no witness, damage does not pass for a write cut short.
func TestL7DamagedJournal(t *testing.T) {
	s, written := journalled(t, 6)
	sound, used := diskOf(s.folder.dir), s.journal.next
	journal := sound[journalName]
	expect := func(what string, image []byte, mustNotice bool) {
		c := sound.with(journalName, image).inspect()
		if c.damage == nil && (mustNotice || !reflect.DeepEqual(c.records, written)) || c.damage != nil && len(c.damage.Tables) > 0 {
			t.Fatalf("%s: %d of %d records, and the damage is %v", what, len(c.records), len(written), c.damage)
		}
	}
	for at := 0; at < used; at += 61 {
		holdsBatch := sector(journal[at/sectorSize*sectorSize:]).commit() != 0
		journal[at] ^= 0x10
		expect(fmt.Sprint("byte ", at), journal, holdsBatch)
		journal[at] ^= 0x10
	}
	for at := 0; at < used; at += pageSize {
		zeroed := slices.Clone(journal)
		clear(zeroed[at:][:pageSize])
		expect(fmt.Sprint("zeroed at ", at), zeroed, true)
		expect(fmt.Sprint("cut to ", at), journal[:at], true)
	}
	other, _ := journalled(t, 5)
	expect("another store's", diskOf(other.folder.dir)[journalName], true)

	unused := slices.Clone(journal)
	clear(unused[used+pageSize:])
	if c := sound.with(journalName, unused).inspect(); c.flaw != nil {
		t.Errorf("damage beyond the last batch cost something: %v", c.flaw)
	}
	dir := sound.with(journalName, nil).with(lockName, nil).restore(t.TempDir())
	for range 2 {
		if _, err := restart(dir); !allTables(err) {
			t.Errorf("with the journal deleted: %v", err)
		}
	}
}

func TestLostWriteOfTheJournal(t *testing.T) {
	s, _ := journalled(t, 0)
	blank := diskOf(s.folder.dir)[journalName]
	for i := range 3 {
		check(s.Apply([]store.Record{record("leases", fmt.Sprint(i), "v")}))
	}
	sound := diskOf(s.folder.dir)
	for page := range 3 {
		d := sound.with(journalName, slices.Clone(sound[journalName]))
		if copy(d[journalName][page*pageSize:], blank[page*pageSize:][:pageSize]); page < 2 { // only the last needs the witness
			d = d.with(lockName, nil)
		}
		if _, err := restart(d.restore(t.TempDir())); !allTables(err) {
			t.Errorf("page %d: %v", page, err)
		}
	}
}

func TestAJournalThatFailsGivesWayToBbolt(t *testing.T) {
	s, written := journalled(t, 5)
	check(s.journal.file.Close())
	last := record("z", "k", "v")
	check(s.Apply([]store.Record{last}))
	if d := diskOf(s.folder.dir); d[journalName] != nil || !reflect.DeepEqual(d.inspect().records, append(written, last)) {
		t.Error("the file lacks records, or the journal is still there")
	}
}

func TestDamageToTheFileIsMetWhenTheJournalIsFull(t *testing.T) {
	s, _ := journalled(t, 5)
	if err := os.Truncate(s.folder.path(), 2*pageSize); err != nil {
		t.Skipf("this system does not let an open file be damaged: %v", err)
	}
	if err := s.Apply([]store.Record{{Table: "t", Key: "k", Value: make([]byte, journalSize)}}); !errors.Is(err, store.ErrDamaged) {
		t.Errorf("Apply: %v", err)
	}
	if _, err := scan(s); !allTables(err) {
		t.Errorf("Scan: %v", err)
	}
}

func FuzzJournal(f *testing.F) {
	f.Add([]byte("\x01\x01t\x01k\x01\x01v"))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		j := &journal{id: 1}
		image := make([]byte, span(partsOf(len(encoded)))+pageSize)
		j.fill(image, 1, encoded)
		c := &contents{journal: 1}
		if c.replay(image); store.Validate(c.records) != nil {
			t.Fatalf("it has %q", c.records)
		}
	})
}
