package hard

// This file is the group commit. Whatever queues up while one write is on its way to
// the disk goes into the next, so many grants share one sync and none waits for a timer.

import (
	"time"

	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/store"
)

const (
	// writeLag is how long records that nobody waits for may stay unwritten.
	writeLag = 100 * time.Millisecond
	// writeRetry is the time between attempts to write to a store that has failed.
	writeRetry = time.Second
)

// A writer's fields are guarded by the node's lock.
type writer struct {
	store   store.Store
	instant bool // the store is in memory, so writing needs no goroutine
	ready   chan struct{}

	pending []store.Record
	number  uint64 // of the last batch in pending
	urgent  bool
}

// persist takes a batch's records, and reports whether the machine has heard of their
// fate already, and so has more to flush.
func (n *Node) persist(now overlay.Time, batch overlay.Batch) bool {
	w := &n.writer
	if w.instant {
		if len(batch.Records) == 0 {
			return false
		}
		n.report(now, batch.Number, w.store.Apply(batch.Records))
		return batch.Urgent
	}
	idle := len(w.pending) == 0
	if len(batch.Records) > 0 {
		w.pending, w.number = append(w.pending, batch.Records...), batch.Number
	}
	if len(w.pending) > 0 && (idle || batch.Urgent && !w.urgent) {
		w.urgent = w.urgent || batch.Urgent
		signal(w.ready)
	}
	return false
}

func (n *Node) report(now overlay.Time, number uint64, err error) {
	if err != nil {
		n.machine.StoreFailed(now, err)
	} else {
		n.machine.Persisted(now, number)
	}
}

// write moves records to the store until the node closes.
func (n *Node) write() {
	lag := time.NewTimer(overlay.Never)
	defer lag.Stop()
	lagging, failing := false, false
	for {
		select {
		case <-n.life.Done():
			return
		case <-lag.C:
		case <-n.writer.ready:
			if failing || !n.writeIsUrgent() {
				if !lagging {
					lagging = true
					lag.Reset(writeLag)
				}
				continue
			}
		}
		lag.Stop()
		err := n.commit()
		if err != nil && !failing {
			n.log.Error("the store cannot be written, so this node grants nothing until it can", "error", err)
		} else if err == nil && failing {
			n.log.Info("the store can be written again")
		}
		if lagging, failing = err != nil, err != nil; failing {
			lag.Reset(writeRetry)
		}
	}
}

func (n *Node) writeIsUrgent() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.writer.urgent
}

// commit writes all that is pending. If that fails, it stays pending.
func (n *Node) commit() error {
	w := &n.writer
	n.mu.Lock()
	records, number := w.pending, w.number
	w.pending, w.urgent = nil, false
	n.mu.Unlock()
	if len(records) == 0 {
		return nil
	}
	records = latest(records)
	began := time.Now()
	err := w.store.Apply(records)
	n.metrics.committed(time.Since(began))
	if err != nil {
		n.mu.Lock()
		w.pending = append(records, w.pending...)
		n.mu.Unlock()
	}
	_ = n.step(func(now overlay.Time) { n.report(now, number, err) })
	return err
}

// latest drops the records that later ones overwrite, which keeps the queue bounded
// while the store is failing.
func latest(records []store.Record) []store.Record {
	type key struct {
		table store.Table
		key   string
	}
	if len(records) <= arrivalsAtOnce {
		return records
	}
	last := make(map[key]int, len(records))
	for i, r := range records {
		last[key{r.Table, r.Key}] = i
	}
	kept := records[:0]
	for i, r := range records {
		if last[key{r.Table, r.Key}] == i {
			kept = append(kept, r)
		}
	}
	return kept
}
