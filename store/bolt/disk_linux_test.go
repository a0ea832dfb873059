package bolt

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"syscall"
	"testing"

	"github.com/gohard/go-hard/store"
)

// onSmallDisk runs a test in a child that has a file system of 1 MiB, which
// nothing else can see and which goes with it.
func onSmallDisk(t *testing.T, test func(dir string)) {
	const cannotMount = "cannot mount"
	if dir := os.Getenv(childDir); dir != "" {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=1m"); err != nil {
			t.Fatal(cannotMount, err)
		}
		test(dir)
		return
	}
	cmd := child(t, t.TempDir())
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); err != nil && !ran || bytes.Contains(out, []byte(cannotMount)) {
		t.Skipf("this system does not let a test mount a file system of its own: %v %s", err, out)
	} else if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestFullDisk(t *testing.T) {
	onSmallDisk(t, func(dir string) {
		ballast := filepath.Join(dir, "ballast")
		check(os.WriteFile(ballast, make([]byte, 600<<10), 0o600))
		s := must(Open(dir))
		var written []store.Record
		var err error
		for err == nil {
			batch := []store.Record{record("leases", fmt.Sprintf("%04d", len(written)), fmt.Sprintf("%3000s", "granted"))}
			if err = s.Apply(batch); err == nil {
				written = append(written, batch...)
			}
		}
		if !errors.Is(err, store.ErrFull) {
			t.Fatalf("Apply: %v", err)
		}
		_ = os.WriteFile(ballast+"2", make([]byte, 1<<20), 0o600)
		if _, err := Open(filepath.Join(dir, "another")); !errors.Is(err, store.ErrFull) {
			t.Errorf("making a store: %v", err)
		}
		if got, err := scan(s); err != nil || !reflect.DeepEqual(got, written) {
			t.Errorf("%d records were acknowledged; the store has %d, %v", len(written), len(got), err)
		}
		check(os.Remove(ballast))
		if err := errors.Join(s.Apply([]store.Record{record("leases", "more", "v")}), s.Close()); err != nil {
			t.Errorf("once there is room: %v", err)
		}

		// A repair needs room too, and the damage must outlast its failure.
		spoilRecord(dir, "more")
		_ = os.WriteFile(ballast, make([]byte, 1<<20), 0o600)
		if _, err := Open(dir); !errors.Is(err, store.ErrFull) {
			t.Errorf("repairing: %v", err)
		}
		check(os.Remove(ballast))
		if got, err := restart(dir); !errors.Is(err, store.ErrDamaged) || !reflect.DeepEqual(got, written) {
			t.Errorf("repairing once there is room: %d records, %v", len(got), err)
		}
	})
}

func TestReadOnlyFolder(t *testing.T) {
	onSmallDisk(t, func(dir string) {
		written := fill(dir, 3, 10)
		check(syscall.Mount("", dir, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
		for _, folder := range []string{dir, filepath.Join(dir, "new")} {
			if _, err := Open(folder); !errors.Is(err, store.ErrReadOnly) {
				t.Errorf("Open: %v", err)
			}
		}
		if report, err := Check(dir); err != nil || report.Records != len(written) {
			t.Errorf("Check: %+v, %v", report, err)
		}
	})
}
