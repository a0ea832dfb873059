package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gohard/go-hard/contrib/loadpredict"
)

// A bench is the CPU that the jobs are pinned to.
type bench struct {
	cpu   int
	rate  float64 // steps of work in a second of CPU time
	began time.Time
	busy  time.Duration // the CPU's, when it began
	own   atomic.Int64  // nanoseconds that the jobs have had since
}

var sink atomic.Uint64

func work(steps int) {
	x := sink.Load() | 1
	for range steps {
		x = x*6364136223846793005 + x>>29
	}
	sink.Store(x)
}

func newBench() (*bench, error) {
	const threads, steps = 8, 50_000_000
	runtime.GOMAXPROCS(threads) // so that only the kernel decides which job runs
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return nil, err
	}
	b := &bench{}
	for !allowed.IsSet(b.cpu) {
		b.cpu++
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var from, to unix.Timespec
	err := unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &from)
	work(steps)
	if err = errors.Join(err, unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &to)); err != nil {
		return nil, err
	}
	b.rate, b.began = steps/time.Duration(to.Nano()-from.Nano()).Seconds(), time.Now()
	b.busy, err = b.busyTime()
	return b, err
}

// account returns how long some threads have run, and waited for a CPU.
func account(threads []int) (ran, waited time.Duration, err error) {
	for _, id := range threads {
		var r, w time.Duration
		text, err := os.ReadFile(fmt.Sprintf("/proc/self/task/%d/schedstat", id))
		if err == nil {
			_, err = fmt.Sscan(string(text), &r, &w)
		}
		if err != nil {
			return 0, 0, fmt.Errorf("reading a thread's account: %w", err)
		}
		ran, waited = ran+r, waited+w
	}
	return ran, waited, nil
}

// measure returns the load of some threads over a while, and how many were ready to run.
func measure(threads []int, window time.Duration) (load, queue float64, err error) {
	began := time.Now()
	ran, waited, err := account(threads)
	time.Sleep(window)
	ranBy, waitedBy, errBy := account(threads)
	took := time.Since(began).Seconds()
	return (ranBy - ran).Seconds() / took, (ranBy - ran + waitedBy - waited).Seconds() / took, errors.Join(err, errBy)
}

// start starts a job, and returns its thread, which ends with it.
func (b *bench) start(required float64, stop *atomic.Bool, running *sync.WaitGroup) (thread int, err error) {
	started := make(chan struct{})
	running.Go(func() {
		runtime.LockOSThread()
		var only unix.CPUSet
		only.Set(b.cpu)
		self := unix.Gettid()
		before, _, _ := account([]int{self}) // measure reports a failure
		thread, err = self, unix.SchedSetaffinity(0, &only)
		close(started)
		for !stop.Load() {
			next := time.Now().Add(period)
			work(int(required * period.Seconds() * b.rate))
			if left := time.Until(next); left > 0 {
				_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(left))), nil) // waking early does no harm
			}
		}
		ran, _, _ := account([]int{self})
		b.own.Add(int64(ran - before))
	})
	<-started
	return thread, err
}

// place starts jobs one after another, each given by its required load, and returns a
// sample for each.
func (b *bench) place(jobs []float64, window time.Duration) (samples []loadpredict.Sample, err error) {
	var stop atomic.Bool
	var running sync.WaitGroup
	defer running.Wait()
	defer stop.Store(true)
	var threads []int
	var load, queue float64
	for _, required := range jobs {
		var s loadpredict.Sample
		s.Required, s.Current, s.Queue = required, load, queue
		thread, err := b.start(required, &stop, &running)
		if err != nil {
			return nil, err
		}
		threads = append(threads, thread)
		if load, queue, err = measure(threads, window); err != nil {
			return nil, err
		}
		s.After = load
		samples = append(samples, s)
	}
	return samples, nil
}

func (b *bench) busyTime() (time.Duration, error) {
	const tick = 10 * time.Millisecond
	text, err := os.ReadFile("/proc/stat")
	if err != nil {
		return 0, err
	}
	_, line, _ := strings.Cut(string(text), fmt.Sprintf("\ncpu%d ", b.cpu))
	var user, nice, system time.Duration
	_, err = fmt.Sscan(line, &user, &nice, &system)
	return (user + nice + system) * tick, err
}

// othersLoad returns the share of the time so far that other programs had the CPU.
func (b *bench) othersLoad() (float64, error) {
	busy, err := b.busyTime()
	return max(0, (busy-b.busy-time.Duration(b.own.Load())).Seconds()/time.Since(b.began).Seconds()), err
}
