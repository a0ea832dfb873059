package overlay

import (
	"container/heap"
	"time"
)

// A timer calls a function once. The zero timer is stopped.
type timer struct {
	at       time.Duration
	serial   uint64 // orders timers that are due together
	position int    // in the heap, plus one; zero if stopped
	fire     func()
}

func (t *timer) running() bool { return t.position > 0 }

type timers struct {
	heap   []*timer
	serial uint64
}

// after sets a timer, whether or not it was running.
func (m *Machine) after(t *timer, d time.Duration, fire func()) {
	m.stop(t)
	m.timers.serial++
	t.at, t.serial, t.fire = m.now.Mono+min(max(d, 1), Never-m.now.Mono), m.timers.serial, fire
	heap.Push(&m.timers, t)
}

func (m *Machine) stop(t *timer) {
	if t.running() {
		heap.Remove(&m.timers, t.position-1)
	}
}

func (ts *timers) next() time.Duration {
	if len(ts.heap) == 0 {
		return Never
	}
	return ts.heap[0].at
}

func (ts *timers) run(now time.Duration) {
	for ts.next() <= now {
		heap.Pop(ts).(*timer).fire()
	}
}

func (ts *timers) Len() int { return len(ts.heap) }

func (ts *timers) Less(i, j int) bool {
	a, b := ts.heap[i], ts.heap[j]
	return a.at < b.at || a.at == b.at && a.serial < b.serial
}

func (ts *timers) Swap(i, j int) {
	ts.heap[i], ts.heap[j] = ts.heap[j], ts.heap[i]
	ts.heap[i].position, ts.heap[j].position = i+1, j+1
}

func (ts *timers) Push(x any) {
	t := x.(*timer)
	ts.heap = append(ts.heap, t)
	t.position = len(ts.heap)
}

func (ts *timers) Pop() any {
	last := len(ts.heap) - 1
	t := ts.heap[last]
	ts.heap[last], ts.heap, t.position = nil, ts.heap[:last], 0
	return t
}
