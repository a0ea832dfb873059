package probe_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/probe"
)

// cores returns some cores of a probed host. Their indexes are past any real
// ones and follow a process id, so that no other test or node has them.
func cores(name string, pid int, numbers ...int) codec.Inventory {
	v := codec.Vnode{Kind: codec.Core}
	for _, n := range numbers {
		v.Units = append(v.Units, codec.Unit{Index: index(pid, n), CPUs: []int{n}})
	}
	return codec.Inventory{Hosts: []codec.Host{{Name: name, Vnodes: []codec.Vnode{v}}}}
}

func index(pid, n int) int { return 1<<20 + 8*pid + n }

func TestLockIsAllOrNothing(t *testing.T) {
	pid := os.Getpid()
	first := must(probe.Lock(cores("a", pid, 1, 3)))
	_, err := probe.Lock(cores("renamed", pid, 0, 1, 2, 3))
	if want := fmt.Sprintf("core %d,%d of renamed", index(pid, 1), index(pid, 3)); !errors.Is(err, probe.ErrTaken) || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want a refusal of %s", err, want)
	}
	rest := must(probe.Lock(cores("a", pid, 0, 2)))
	if err := errors.Join(first.Close(), first.Close(), rest.Close(), must(probe.Lock(cores("a", pid, 0, 1, 2, 3))).Close()); err != nil {
		t.Error(err)
	}
}

func TestUnitsWithoutCPUNumbersAreLockedUnderAnyName(t *testing.T) {
	for _, kind := range []codec.Kind{codec.Core, codec.GPU, codec.Memory, "fpga"} {
		only := func(name string) codec.Inventory {
			v := codec.Vnode{Kind: kind, Units: []codec.Unit{{Index: index(os.Getpid(), 4)}}}
			return codec.Inventory{Hosts: []codec.Host{{Name: name, Vnodes: []codec.Vnode{v}}}}
		}
		first := must(probe.Lock(only("a")))
		if _, err := probe.Lock(only("b")); !errors.Is(err, probe.ErrTaken) {
			t.Errorf("a second lock on the same %s: %v", kind, err)
		}
		_ = first.Close()
	}
}

const holderVariable = "PROBE_TEST_HOLD_FOR"

// TestLockEndsWithItsProcess also runs as that process.
func TestLockEndsWithItsProcess(t *testing.T) {
	if pid, err := strconv.Atoi(os.Getenv(holderVariable)); err == nil {
		lock := must(probe.Lock(cores("a", pid, 5)))
		fmt.Println("held")
		_, _ = io.Copy(io.Discard, os.Stdin)
		runtime.KeepAlive(lock)
		return
	}
	holder := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	holder.Env = append(os.Environ(), holderVariable+"="+strconv.Itoa(os.Getpid()))
	defer must(holder.StdinPipe()).Close()
	out := must(holder.StdoutPipe())
	if err := holder.Start(); err != nil {
		t.Fatal(err)
	}
	if line, err := bufio.NewReader(out).ReadString('\n'); line != "held\n" {
		t.Fatalf("the holder said %q, %v", line, err)
	}
	if _, err := probe.Lock(cores("a", os.Getpid(), 5)); !errors.Is(err, probe.ErrTaken) {
		t.Errorf("while it lives: %v", err)
	}
	_ = holder.Process.Kill()
	_ = holder.Wait()
	lock, err := probe.Lock(cores("a", os.Getpid(), 5))
	if err != nil {
		t.Fatalf("once it is killed: %v", err)
	}
	_ = lock.Close()
}
