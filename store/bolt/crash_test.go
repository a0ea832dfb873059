package bolt

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/gohard/go-hard/store"
	"github.com/gohard/go-hard/store/memory"
)

// A commit writes its pages, syncs, writes a meta page and syncs. A power cut
// leaves any of the pages' sectors, or all of them and the meta. For each
// commit this rebuilds the disk after every page, and after random sectors.
func TestCrashAtEveryWrite(t *testing.T) {
	dir, crashed := t.TempDir(), t.TempDir()
	s, model, random := must(Open(dir)), memory.New(), rand.New(rand.NewPCG(5, 6))
	defer s.Close()
	s.wait = never
	crashes := 0
	for commit := range 25 {
		disk, before := must(os.ReadFile(fileOf(dir))), must(scan(model))
		check(os.WriteFile(filepath.Join(crashed, lockName), must(os.ReadFile(filepath.Join(dir, lockName))), 0o600))
		batch := randomBatch(random, 40)
		check(errors.Join(s.Apply(batch), model.Apply(batch)))
		final := must(os.ReadFile(fileOf(dir)))
		expect := func(what string, image []byte, want []store.Record) {
			crashes++
			check(os.WriteFile(fileOf(crashed), image, 0o600))
			if got, err := restart(crashed); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("commit %d, %s: %d records, %v; want %d", commit, what, len(got), err, len(want))
			}
		}

		disk = append(disk, make([]byte, len(final)-len(disk))...)
		for range 3 {
			torn := slices.Clone(disk)
			for at := 2 * pageSize; at < len(final); at += sectorSize {
				if random.IntN(2) == 0 {
					copy(torn[at:], final[at:][:sectorSize])
				}
			}
			expect("some sectors", torn, before)
		}
		for at := 2 * pageSize; at < len(final); at += pageSize {
			if page := final[at:][:pageSize]; !bytes.Equal(page, disk[at:][:pageSize]) {
				copy(disk[at:], page)
				expect(fmt.Sprint("up to page ", at/pageSize), disk, before)
			}
		}
		expect("all but the witness", final, must(scan(model)))
	}
	if _, err := os.Stat(fileOf(crashed) + ".damaged.1"); err == nil {
		t.Error("a crash was taken for damage")
	}
	t.Log(crashes, "crashes")
}

func TestCrashAtEveryStepOfARepair(t *testing.T) {
	crash := errors.New("crash")
	for steps := 0; ; steps++ {
		dir, kept := t.TempDir(), record("identity", "k", "v")
		s := must(Open(dir))
		check(errors.Join(s.Apply([]store.Record{kept, record("leases", "k", "granted")}), s.Close()))
		spoilRecord(dir, "granted")

		f, left := must(lockFolder(dir)), steps
		f.step = func() error {
			if left--; left < 0 {
				return crash
			}
			return nil
		}
		err := f.replace(must(f.read()))
		check(f.close())
		if got, err := restart(dir); !errors.Is(err, store.ErrDamaged) || !reflect.DeepEqual(got, []store.Record{kept}) {
			t.Fatalf("after %d steps: %q, %v", steps, got, err)
		}
		if !errors.Is(err, crash) {
			check(err)
			return
		}
	}
}

const childDir = "HARD_TEST_STORE"

// child makes a command that runs one test again, in a process of its own.
func child(t *testing.T, dir string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
	cmd.Env = append(os.Environ(), childDir+"="+dir)
	return cmd
}

// The child counts in two tables at once, and prints each count that is acknowledged.
func TestSecondProcessAndKill(t *testing.T) {
	count := func(records []store.Record) (n int) {
		if len(records) > 0 {
			must(fmt.Sscan(string(records[0].Value), &n))
		}
		return n
	}
	if dir := os.Getenv(childDir); dir != "" {
		s := must(Open(dir))
		for n := count(must(scan(s))) + 1; ; n++ {
			value := fmt.Sprintf("%3000d", n)
			check(s.Apply([]store.Record{record("a", "n", value), record("b", "n", value)}))
			must(fmt.Println(n))
		}
	}
	dir := t.TempDir()
	for round := range 10 {
		cmd := child(t, dir)
		out := bufio.NewReader(must(cmd.StdoutPipe()))
		check(cmd.Start())
		var acknowledged int
		for range 1 + 3*round { // the later ones reach the journal
			must(fmt.Fscanln(out, &acknowledged))
		}
		_, openErr := Open(dir)
		_, exportErr := Export(dir, io.Discard)
		check(cmd.Process.Kill())
		for {
			if _, err := fmt.Fscanln(out, &acknowledged); err != nil {
				break
			}
		}
		_ = cmd.Wait()
		if !errors.Is(openErr, store.ErrLocked) || !errors.Is(exportErr, store.ErrLocked) {
			t.Fatalf("beside another process, Open: %v; Export: %v", openErr, exportErr)
		}
		got, err := restart(dir)
		if err != nil || len(got) != 2 || count(got) != count(got[1:]) || count(got) < acknowledged {
			t.Fatalf("%d was acknowledged; the store has %d in %d records, %v", acknowledged, count(got), len(got), err)
		}
	}
}
