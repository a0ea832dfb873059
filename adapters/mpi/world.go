//go:build mpi

package mpi

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gohard/go-hard/adapters"
)

// barrierNap is the longest pause between looks at a barrier, where a rank may rest for good.
const barrierNap = 50 * time.Millisecond

// A World is one rank's part in a communicator. It talks over a duplicate, so
// its frames never meet the program's own messages. Its methods are safe for
// concurrent use.
type World struct {
	comm       comm
	rank, size int
	end        func() error // finalises MPI, if Init started it

	channels [Channels]atomic.Pointer[Transport]

	mu      sync.Mutex
	outbox  map[int]*outbox // by rank, while it has sends in progress
	refusal error           // why nothing more may be sent

	collective sync.Mutex
	closed     bool

	stirred chan struct{} // wakes the poller
	resting atomic.Bool   // the poller needs the bell as well
	stop    atomic.Bool
	stopped chan struct{}
}

// Init starts MPI, unless the program has, and returns MPI_COMM_WORLD. Every
// rank must call it, and one goroutine at a time. If it started MPI, closing
// the World ends it.
func Init() (*World, error) {
	started, err := running()
	if err != nil {
		return nil, err
	}
	end := func() error { return nil }
	if !started {
		if end, err = start(); err != nil {
			return nil, err
		}
	}
	w, err := Attach(worldHandle())
	if err != nil {
		return nil, errors.Join(err, end())
	}
	w.end = end
	if err := checkLauncher(w.size); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// checkLauncher catches a program run by another MPI's launcher, where every
// rank would silently be alone in a world of its own.
func checkLauncher(size int) error {
	for _, name := range []string{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"} {
		if launched, _ := strconv.Atoi(os.Getenv(name)); launched > 1 && size == 1 {
			return fmt.Errorf("the launcher started %d ranks (%s), but MPI sees only this one: use the mpirun of the MPI that the program was built with", launched, name)
		}
	}
	return nil
}

// Attach returns a World on a communicator that the program has, given as
// MPI_Comm_c2f returns it. Every rank of the communicator must call it. The
// program must have asked MPI_Init_thread for MPI_THREAD_MULTIPLE, and must
// close the World before it finalises MPI.
func Attach(communicator int) (*World, error) {
	started, err := running()
	switch {
	case err != nil:
		return nil, err
	case !started:
		return nil, errors.New("MPI has not been started: call MPI_Init_thread first, or use Init")
	case !threadSafe():
		return nil, errors.New("MPI must be started by MPI_Init_thread with MPI_THREAD_MULTIPLE")
	}
	w := &World{outbox: make(map[int]*outbox), stirred: make(chan struct{}, 1), stopped: make(chan struct{})}
	if w.comm, w.rank, w.size, err = openComm(communicator); err != nil {
		return nil, err
	}
	go w.poll()
	return w, nil
}

// Rank returns this process's rank.
func (w *World) Rank() int { return w.rank }

// Size returns the number of ranks.
func (w *World) Size() int { return w.size }

// Barrier blocks until every rank has called it. Frames keep flowing meanwhile,
// and unlike MPI_Barrier it does not burn a core.
func (w *World) Barrier() error {
	w.collective.Lock()
	defer w.collective.Unlock()
	if w.closed {
		return adapters.ErrClosed
	}
	return w.barrier()
}

func (w *World) barrier() error {
	barrier, ok := w.comm.barrier()
	for done, pause := !ok, nap; !done; pause = min(pause+nap, barrierNap) {
		if done, ok = barrier.finish(); !done {
			time.Sleep(pause)
		}
	}
	if !ok {
		return errors.New("MPI_Ibarrier failed")
	}
	return nil
}

// Close closes this rank's transports, and blocks until every rank has called
// it, as MPI requires. Closing twice is harmless.
func (w *World) Close() error {
	w.collective.Lock()
	defer w.collective.Unlock()
	if w.closed {
		return nil
	}
	w.closed = true
	w.refuse(adapters.ErrClosed)
	for i := range w.channels {
		if t := w.channels[i].Load(); t != nil {
			_ = t.Close()
		}
	}
	// A rank enters the barrier once its frames have all been taken, and goes
	// on taking others' until it ends. After that none is left on its way.
	for w.sending() {
		time.Sleep(nap)
	}
	err := w.barrier()
	w.stop.Store(true)
	w.stir()
	<-w.stopped
	err = errors.Join(err, w.comm.close())
	if w.end != nil {
		err = errors.Join(err, w.end())
	}
	return err
}

func (w *World) refuse(why error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refusal = why
}
