package memory

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/gohard/go-hard/store"
)

type name struct {
	table store.Table
	key   string
}

// A Store keeps the very values that it is given, without copying them. It is
// safe for concurrent use.
type Store struct {
	mu      sync.Mutex
	records map[name][]byte // nil until the first write
	closed  bool
}

// New returns an empty store.
func New() *Store { return new(Store) }

// Apply implements store.Store.
func (s *Store) Apply(batch []store.Record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return store.ErrClosed
	}
	if err := store.Validate(batch); err != nil {
		return err
	}
	for _, r := range batch {
		if r.Value == nil {
			delete(s.records, name{r.Table, r.Key})
			continue
		}
		if s.records == nil {
			s.records = make(map[name][]byte)
		}
		s.records[name{r.Table, r.Key}] = r.Value
	}
	return nil
}

// Scan implements store.Store.
func (s *Store) Scan(visit func(store.Record) error) error {
	records, err := s.snapshot()
	if err != nil {
		return err
	}
	slices.SortFunc(records, func(a, b store.Record) int {
		return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Key, b.Key))
	})
	for _, r := range records {
		if err := visit(r); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) snapshot() ([]store.Record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, store.ErrClosed
	}
	records := make([]store.Record, 0, len(s.records))
	for n, value := range s.records {
		records = append(records, store.Record{Table: n.table, Key: n.key, Value: value})
	}
	return records, nil
}

// Close implements store.Store. The records stay, for Reopen.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return nil
}

// Reopen returns a new, open store with the records of s, as a node finds its
// disk after a restart. It closes s, so that a node that is supposed to be
// dead can write no more.
func (s *Store) Reopen() *Store {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return &Store{records: maps.Clone(s.records)}
}
