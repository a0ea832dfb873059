package overlay

// This file is an owner's side of waiting (wait.go): it tells waiters what has become free.

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/gohard/go-hard/overlay/internal/ledger"
)

// afterLedgerChange tells those who care that resources have changed hands.
func (m *Machine) afterLedgerChange() {
	freed, changed := m.ledger.Changes()
	if freed && m.own != nil {
		m.wakeWaiters()
	}
	if freed && m.stranded && m.standing != departed {
		m.enterNames()
	}
	if changed {
		for _, p := range m.places {
			p.SupplyChanged(m.now.Mono)
		}
		m.changed(SupplyChanged)
	}
}

// wakeWaiters offers what has become free to each waiter in turn, most urgent first.
// What one can use is held for it, and so is not news to those after it.
func (m *Machine) wakeWaiters() {
	for _, w := range m.ledger.Waiters() {
		q, err := m.compiled(w.Request)
		if err != nil {
			continue
		}
		uses := m.uses(q.SubQueries()...)
		told := w.Told
		if w.Told = m.prospects(w.Asker, uses); w.Told == told || w.Told == 0 {
			continue
		}
		for part, sub := range q.SubQueries() {
			_, most := sub.Want()
			m.holdPart(w.Asker, sub, part, most)
		}
		m.send(route{addr: peerOf(w.Origin).Addr}, scope{query: Call(w.Query)}, offerFrame(m.offer(w.Asker, uses)))
	}
}

// prospects returns a hash of what a request could have of some vnodes, which is
// zero if that is nothing.
func (m *Machine) prospects(a ledger.Asker, uses []bool) uint64 {
	if m.own == nil || uses == nil {
		return 0
	}
	var b []byte
	free := m.ledger.View(a).Free
	for v, used := range uses {
		for u := m.own.first[v]; used && u < m.own.first[v+1]; u++ {
			if free[u] > 0 {
				b = binary.AppendVarint(binary.AppendVarint(b, int64(u)), int64(free[u]))
			}
		}
	}
	if len(b) == 0 {
		return 0
	}
	return xxhash.Sum64(b) | 1
}
