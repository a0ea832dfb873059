//go:build mpi

package mpi

import (
	"fmt"
	"runtime"
	"time"

	"github.com/gohard/go-hard/adapters"
)

const (
	maxFrame = 1 << 20

	// The most that may be on its way to one rank.
	maxQueuedBytes  = 8 << 20
	maxQueuedFrames = 4096

	// MPI cannot wait without burning a core, so after a frame the poller
	// spins, then gives way to other processes, then naps. It stays awake for
	// longer than a nap lasts: otherwise two ranks in conversation would each
	// be asleep whenever the other answered. After a longer quiet it rests.
	spinFor   = 4 * time.Microsecond // any longer only delays a peer that shares the core
	awakeFor  = 2 * time.Millisecond
	nap       = time.Millisecond
	restAfter = 20 * time.Millisecond
	longNap   = 2 * time.Millisecond
)

type outbox struct {
	sends []send // oldest first, which is the order that a rank takes them in
	bytes int
}

type send struct {
	op
	bytes int
}

func (w *World) send(rank, tag int, frame []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.refusal != nil {
		return w.refusal
	}
	box := w.outbox[rank]
	if box == nil {
		box = new(outbox)
		w.outbox[rank] = box
	}
	if box.full(len(frame)) {
		if box.reap(); box.full(len(frame)) {
			return adapters.ErrFull
		}
	}
	op, ok := w.comm.send(rank, tag, frame)
	if !ok {
		return fmt.Errorf("%w: MPI_Issend to rank %d failed", adapters.ErrUnreachable, rank)
	}
	box.sends, box.bytes = append(box.sends, send{op, len(frame)}), box.bytes+len(frame)
	w.stir()
	return nil
}

func (w *World) stir() {
	select {
	case w.stirred <- struct{}{}:
	default:
	}
	if w.resting.Swap(false) {
		w.comm.ring()
	}
}

func (b *outbox) full(more int) bool {
	return len(b.sends) >= maxQueuedFrames || b.bytes+more > maxQueuedBytes
}

// reap forgets the sends that have ended, and reports whether there were any.
func (b *outbox) reap() (some bool) {
	for len(b.sends) > 0 {
		if done, _ := b.sends[0].finish(); !done {
			break
		}
		b.sends, b.bytes, some = b.sends[1:], b.bytes-b.sends[0].bytes, true
	}
	return some
}

// reap needs w.mu.
func (w *World) reap() (some bool) {
	for rank, box := range w.outbox {
		if some = box.reap() || some; len(box.sends) == 0 {
			delete(w.outbox, rank)
		}
	}
	return some
}

func (w *World) sending() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reap()
	return len(w.outbox) > 0
}

// poll drives MPI for all of the rank's transports.
func (w *World) poll() {
	defer close(w.stopped)
	timer := time.NewTimer(nap)
	defer timer.Stop()
	for busy := time.Now(); !w.stop.Load(); {
		progress, err := w.step(time.Since(busy) > restAfter)
		if err != nil {
			w.fail(err)
			return
		}
		switch quiet := time.Since(busy); {
		case progress:
			busy = time.Now()
			runtime.Gosched() // the node that was just woken runs here, without waking a thread
		case quiet < spinFor:
			runtime.Gosched()
		case quiet < awakeFor:
			runtime.Gosched()
			yieldCore()
		default:
			timer.Reset(nap)
			select {
			case <-timer.C:
			case <-w.stirred:
				busy = time.Now()
			}
		}
	}
}

// step takes one frame, or else reaps. With rest, it first waits for something to happen.
func (w *World) step(rest bool) (progress bool, err error) {
	if rest {
		w.resting.Store(true)
		defer w.resting.Store(false)
	}
	// A stir either came before resting was set, and shows here, or rings the bell.
	rank, tag, frame, err := w.comm.receive(rest && len(w.stirred) == 0 && !w.stop.Load())
	if frame != nil {
		// A frame for a channel that nobody listens on is dropped.
		if t := w.channels[tag%Channels].Load(); t != nil {
			t.deliver(Addr(rank, tag/Channels), frame)
		}
		return true, err
	}
	if w.mu.TryLock() {
		defer w.mu.Unlock()
		progress = w.reap()
	}
	return progress || rest, err
}

// fail stops the traffic after an error, which leaves MPI's state undefined.
func (w *World) fail(err error) {
	w.refuse(fmt.Errorf("%w: %w", adapters.ErrUnreachable, err))
	for i := range w.channels {
		if t := w.channels[i].Load(); t != nil {
			t.report(err)
		}
	}
}
