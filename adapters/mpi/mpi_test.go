//go:build mpi

package mpi

import (
	"errors"
	"fmt"
	"net/rpc"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/gohard/go-hard/adapters"
	"github.com/gohard/go-hard/adapters/adaptertest"
)

var (
	world  *World
	puppet *rpc.Client
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// MPI is started only under .ci/mpi, which names a scratch folder: launchers
// listen on every interface, so it gives them a network of their own.
func TestMain(m *testing.M) {
	dir := os.Getenv("HARD_TEST_MPI")
	if dir == "" {
		os.Exit(m.Run())
	}
	var err error
	if world, err = Init(); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	socket, code := filepath.Join(dir, "control"), 0
	if world.Rank() == 1 {
		obey(socket)
	} else {
		check(world.Barrier())
		puppet = must(rpc.Dial("unix", socket))
		code = m.Run()
		check(puppet.Close())
	}
	check(errors.Join(world.Close(), world.Close()))
	if _, err := Init(); err == nil {
		panic("MPI was started a second time")
	}
	os.Exit(code)
}

func needRanks(t testing.TB) {
	if world == nil {
		t.Skip("this needs two ranks: run .ci/mpi")
	}
}

// runSuite puts the n-th transport of each check on the rank that rankOf gives.
func runSuite(t *testing.T, rankOf func(n int) int) {
	needRanks(t)
	channel := 0 // a frame that is still on its way must not reach the next check
	adaptertest.Run(t, func(*testing.T) adaptertest.Network {
		made := 0
		return adaptertest.Network{Listen: func(addr adapters.Addr) (adapters.Transport, error) {
			rank, at, err := parseAddr(addr, 2)
			if err != nil {
				rank, at = rankOf(made), channel%Channels
				made, channel = made+1, channel+1
			}
			if rank == 0 {
				return world.Listen(at)
			}
			return &remote{channel: at}, command("Listen", at)
		}}
	})
}

func TestContractWithinARank(t *testing.T)  { runSuite(t, func(int) int { return 0 }) }
func TestContractBetweenRanks(t *testing.T) { runSuite(t, func(n int) int { return min(n, 1) }) }

// While a rank takes nothing, frames for it are refused, not left to pile up inside MPI.
func TestSendsAreBounded(t *testing.T) {
	needRanks(t)
	for _, size := range []int{1, maxFrame} {
		end, release := must(world.Listen(0)), make(chan struct{})
		check(end.Start(adapters.Node{Receive: func(adapters.Sender, []byte) { <-release }}))
		limit, err := min(maxQueuedFrames, maxQueuedBytes/size)+3, error(nil)
		for i := 0; i < limit && err == nil; i++ {
			err = end.Send(end.Addr(), make([]byte, size))
		}
		close(release)
		if check(end.Close()); !errors.Is(err, adapters.ErrFull) {
			t.Errorf("after %d frames of %d bytes: %v", limit, size, err)
		}
		for world.sending() {
			time.Sleep(nap)
		}
	}
}

// Both ranks are resting by then, and neither may miss a frame or its own send.
func TestWakesFromRest(t *testing.T) {
	needRanks(t)
	var echo adapters.Addr
	check(puppet.Call("Puppet.Echo", "mpi", &echo))
	end, back := open("mpi"), make(chan []byte, 1)
	defer func() { check(errors.Join(end.Close(), command("EndEchoes", true))) }()
	check(end.Start(adapters.Node{Receive: func(_ adapters.Sender, frame []byte) { back <- frame }}))
	for _, size := range []int{0, 1, maxFrame} {
		for !world.resting.Load() {
			time.Sleep(restAfter)
		}
		if check(end.Send(echo, make([]byte, size))); len(<-back) != size {
			t.Errorf("a frame of %d bytes came back changed", size)
		}
	}
}

func TestSignalsStillReachGo(t *testing.T) {
	needRanks(t)
	for _, s := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGHUP, syscall.SIGTERM} {
		caught := make(chan os.Signal, 1)
		signal.Notify(caught, s)
		check(syscall.Kill(os.Getpid(), s))
		select {
		case <-caught:
		case <-time.After(20 * time.Second):
			t.Errorf("%v was lost", s)
		}
		signal.Stop(caught)
	}
}

func TestChannelHasOneListener(t *testing.T) {
	needRanks(t)
	defer must(world.Listen(5)).Close()
	for _, channel := range []int{5, -1, Channels} {
		if _, err := world.Listen(channel); err == nil {
			t.Errorf("channel %d was given out", channel)
		}
	}
}

func FuzzAddr(f *testing.F) {
	for _, addr := range []string{"0", "3/127", "4", "-1", "0/128", "1/", "/"} {
		f.Add(addr)
	}
	f.Fuzz(func(t *testing.T, addr string) {
		if rank, channel, err := parseAddr(adapters.Addr(addr), 4); err == nil {
			if r, c, err := parseAddr(Addr(rank, channel), 4); r != rank || c != channel || err != nil || uint(r) > 3 || uint(c) >= Channels {
				t.Fatalf("%q is rank %d, channel %d", addr, rank, channel)
			}
		}
	})
}

// Both run between the same two processes.
func BenchmarkRoundTrip(b *testing.B) {
	needRanks(b)
	for _, kind := range []string{"tcp", "mpi"} {
		b.Run(kind, func(b *testing.B) {
			var echo adapters.Addr
			check(puppet.Call("Puppet.Echo", kind, &echo))
			t, back := open(kind), make(chan []byte, 1)
			defer func() { check(errors.Join(t.Close(), command("EndEchoes", true))) }()
			check(t.Start(adapters.Node{Receive: func(_ adapters.Sender, frame []byte) { back <- frame }}))
			for frame := make([]byte, 128); b.Loop(); frame = <-back {
				check(t.Send(echo, frame))
			}
		})
	}
}

func BenchmarkAtRest(b *testing.B) {
	needRanks(b)
	used := func() time.Duration {
		var usage syscall.Rusage
		check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := used()
	for b.Loop() {
		time.Sleep(time.Second)
	}
	b.ReportMetric(100*float64(used()-before)/float64(b.Elapsed()), "%core")
}

func ExampleAddr() {
	fmt.Println(Addr(3, 0), Addr(3, 1))
	// Output: 3 3/1
}
