package overlay

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay/internal/ledger"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/store"
)

// recordFormat is the version of what the records mean.
const recordFormat = 1

// The tables, beside the ledger's. Only the first must never be lost.
const (
	identityTable store.Table = "identity"
	stampsTable   store.Table = "stamps"
	atlasTable    store.Table = "atlas"
	queriesTable  store.Table = "queries"
	strategyTable store.Table = "strategy"
)

// soleKey is the key in a table of one record.
const soleKey = "node"

// saveEvery is how long what a node has learnt may go unwritten.
const saveEvery = 2 * time.Second

type records struct {
	nextBatch uint64
	durable   uint64
	waiting   []afterWrite
	saveTimer timer
	storeErr  error
}

type afterWrite struct {
	batch uint64
	do    func()
}

// save queues a write, and returns the number of its batch.
func (m *Machine) save(r store.Record) uint64 {
	m.batch.Records = append(m.batch.Records, r)
	return m.nextBatch
}

func (m *Machine) closeBatch() {
	if len(m.batch.Records) > 0 {
		m.batch.Number = m.nextBatch
		m.nextBatch++
	}
}

// whenDurable runs do once a batch has reached the store.
func (m *Machine) whenDurable(batch uint64, do func()) {
	if batch <= m.durable {
		do()
		return
	}
	m.batch.Urgent = true
	if len(m.waiting) < maxAfterWrite {
		m.waiting = append(m.waiting, afterWrite{batch, do})
	}
}

// maxAfterWrite bounds the answers that wait for a stalled store. One that is
// dropped is asked for again.
const maxAfterWrite = 1 << 14

// Persisted reports that a batch, and every one before it, is durable.
func (m *Machine) Persisted(now Time, batch uint64) {
	m.advance(now)
	m.durable = max(m.durable, batch)
	if m.storeErr != nil {
		m.storeErr = nil
		m.reconsiderClosure()
	}
	m.waiting = slices.DeleteFunc(m.waiting, func(w afterWrite) bool {
		if w.batch <= m.durable {
			m.soon(w.do)
		}
		return w.batch <= m.durable
	})
}

// StoreFailed reports that a batch could not be written. The node grants nothing
// until the next Persisted, so the driver should keep trying.
func (m *Machine) StoreFailed(now Time, err error) {
	m.advance(now)
	m.storeErr = err
	m.reconsiderClosure()
}

// Checkpoint puts in the next batch whatever the node has learnt and not yet
// written. A driver calls it before it stops.
func (m *Machine) Checkpoint(now Time) {
	m.advance(now)
	m.saveLearnt()
}

func (m *Machine) saveLater() {
	if !m.saveTimer.running() {
		m.after(&m.saveTimer, saveEvery, m.saveLearnt)
	}
}

func (m *Machine) saveLearnt() {
	m.stop(&m.saveTimer)
	m.saveRows()
	m.saveHistory()
	if m.env != nil {
		m.env.flush()
	}
}

// stored is what a node finds in its store, beside the ledger and the history.
type stored struct {
	identity  *wire.Identity
	placement wire.Placement
	rows      []store.Record
	strategy  []store.Record
}

func (m *Machine) load() (*stored, error) {
	s := &stored{}
	if m.cfg.Store == nil {
		return s, nil
	}
	var unreadable error
	err := m.cfg.Store.Scan(func(r store.Record) error {
		unreadable = errors.Join(unreadable, m.restore(s, r))
		return nil
	})
	var damage *store.DamageError
	if err != nil && !errors.As(err, &damage) {
		return nil, fmt.Errorf("reading the store: %w", err)
	}
	if id := s.identity; id != nil {
		switch {
		case id.Format > recordFormat:
			return nil, fmt.Errorf("%w: its records are of format %d, and this version reads up to %d", store.ErrNewer, id.Format, recordFormat)
		case id.Name != m.cfg.Name:
			return nil, fmt.Errorf("the store belongs to node %q, not %q: use that name, or another folder", id.Name, m.cfg.Name)
		case id.Cluster != m.cfg.Cluster:
			return nil, fmt.Errorf("the store belongs to cluster %q, not %q: use that name, or another folder", id.Cluster, m.cfg.Cluster)
		case id.Schema != m.accord().Schema:
			for _, r := range slices.Concat(s.rows, s.strategy) {
				m.save(store.Record{Table: r.Table, Key: r.Key})
			}
			s.rows, s.strategy, s.placement.Summary = nil, nil, 0
		}
	}
	if err = errors.Join(err, unreadable); err != nil {
		m.notice(Damaged, slog.LevelError, err.Error(), errors.Join(store.ErrDamaged, err))
	}
	if unreadable != nil || damage != nil && (len(damage.Tables) == 0 || slices.Contains(damage.Tables, ledger.Table)) {
		m.quarantine("its store was damaged or imported, and may have lost leases")
	}
	return s, nil
}

// restore takes one record. It fails only for one that cannot be learnt again.
func (m *Machine) restore(s *stored, r store.Record) error {
	switch r.Table {
	case identityTable:
		id := &wire.Identity{}
		if err := id.UnmarshalVT(r.Value); err != nil {
			return fmt.Errorf("reading the node's identity: %w", err)
		}
		s.identity = id
	case ledger.Table:
		err := m.ledger.Restore(r)
		if err != nil {
			m.save(store.Record{Table: r.Table, Key: r.Key})
		}
		return err
	case stampsTable:
		if s.placement.UnmarshalVT(r.Value) != nil {
			s.placement.Reset()
		}
	case atlasTable:
		s.rows = append(s.rows, r)
	case strategyTable:
		s.strategy = append(s.strategy, r)
	case queriesTable:
		m.history.restore(r.Value)
	}
	return nil
}

// quarantine has the node wait out any lease that it may have forgotten.
func (m *Machine) quarantine(why string) {
	m.notice(Quarantined, slog.LevelWarn, fmt.Sprintf("this node grants nothing for %v, because %s", m.cfg.MaxTerm, why), nil)
	m.batch.Urgent = true
	m.ledger.Quarantine(why)
}
