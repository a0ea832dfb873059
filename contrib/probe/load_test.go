package probe_test

import (
	"archive/tar"
	"compress/bzip2"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/probe"
	"github.com/gohard/go-hard/contrib/probe/sysfs"
)

// public returns the path of a file of public data, which is kept outside the project.
func public(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join("..", "..", "..", "shared", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("the public data is not here: %v", err)
	}
	return path
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func write(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// unpack returns the top folder of a captured machine.
func unpack(t *testing.T, archive string) string {
	f := must(os.Open(archive))
	defer f.Close()
	dir := t.TempDir()
	root := must(os.OpenRoot(dir))
	defer root.Close()
	for r := tar.NewReader(bzip2.NewReader(f)); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			return filepath.Join(dir, must(os.ReadDir(dir))[0].Name())
		} else if err != nil {
			t.Fatal(err)
		}
		if strings.Contains(h.Name, "device-tree") { // thousands of files that no probe reads
			continue
		}
		switch name := filepath.Clean(h.Name); h.Typeflag {
		case tar.TypeDir:
			err = root.MkdirAll(name, 0o700)
		case tar.TypeSymlink:
			err = root.Symlink(h.Linkname, name)
		case tar.TypeReg:
			err = root.WriteFile(name, must(io.ReadAll(r)), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestRealMachinesAndClusters(t *testing.T) {
	rows := strings.Split(strings.TrimSpace(string(must(os.ReadFile(public(t, "data/expected.tsv"))))), "\n")
	header := strings.Split(rows[0], "\t")
	for _, row := range rows[1:] {
		want := strings.Split(row, "\t")
		t.Run(want[0], func(t *testing.T) {
			t.Parallel()
			var inv codec.Inventory
			var err error
			if path := public(t, "data/"+want[0]); strings.HasSuffix(path, ".tar.bz2") {
				inv, err = (&sysfs.Prober{Root: unpack(t, path)}).Describe(t.Context())
			} else {
				inv, err = probe.Load(path)
			}
			if err = errors.Join(err, inv.Validate()); err != nil {
				t.Fatal(err)
			}
			n := inv.Totals()
			for i, got := range []int64{int64(n.Hosts), int64(n.Cores), int64(n.Threads), int64(n.GPUs), n.MemoryBytes} {
				if want[i+1] != "-" && want[i+1] != strconv.FormatInt(got, 10) {
					t.Errorf("%s is %d, want %s", header[i+1], got, want[i+1])
				}
			}
		})
	}
}
