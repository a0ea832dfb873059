// Package bolt keeps a node's state in a folder, in a bbolt file.
//
// Every record has a checksum and every table a tally, so both changed and
// missing records are found. A damaged file is never handed to bbolt: Open
// copies what is intact to a new file, keeps the old one beside it, and leaves
// Scan to say which tables were hit.
package bolt

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/gohard/go-hard/store"
)

// A Store is a store.Store in a folder. It is safe for concurrent use.
type Store struct {
	mu     sync.Mutex
	folder *folder // nil once closed
	db     *bbolt.DB
	file   *os.File // db's own

	commits  uint64 // how many the file is known to have
	reported bool   // a Scan has returned the damage that the manifest records
	broken   error  // damage that Apply met, which only a Scan or a restart repairs
	stuck    bool   // bbolt panicked with its lock held, and cannot be closed
}

// Open opens the store in a folder, making both if need be. It does not wait
// for another process: it returns store.ErrLocked. Its other errors may match
// store.ErrNewer, store.ErrFull and store.ErrReadOnly. Damage is not an error
// here; Scan reports it.
func Open(dir string) (*Store, error) {
	f, err := lockFolder(dir)
	if err != nil {
		return nil, explain(dir, err)
	}
	s := &Store{folder: f}
	if _, err := s.load(); err != nil {
		return nil, explain(dir, errors.Join(err, f.close()))
	}
	return s, nil
}

func openBolt(path string, open func(string, int, os.FileMode) (*os.File, error)) (*bbolt.DB, error) {
	// The free list is written with each commit: salvage needs it to tell
	// live pages from stale ones.
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{
		Timeout: time.Nanosecond, PageSize: pageSize, NoStatistics: true, OpenFile: open,
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, store.ErrLocked
	}
	return db, err
}

// load reads the folder, repairs it if need be, and leaves bbolt open on it.
func (s *Store) load() (*contents, error) {
	c, err := s.folder.read()
	if errors.Is(err, fs.ErrNotExist) {
		c, err = &contents{flaw: err}, nil
	}
	if err != nil {
		return nil, err
	}
	if c.commits < s.commits {
		c.commits = s.commits
		c.lose(errors.New("the file has lost commits while it was open"))
	}
	if c.flaw != nil || s.broken != nil {
		_ = s.closeBolt() // the file is about to be replaced
		s.broken, s.reported = &store.DamageError{Cause: errors.New("a repair has failed")}, false
		if err := s.folder.replace(c); err != nil {
			return nil, err
		}
	}
	if s.db == nil {
		s.db, err = openBolt(s.folder.path(), func(path string, flag int, mode os.FileMode) (*os.File, error) {
			file, err := os.OpenFile(path, flag, mode)
			s.file = file
			return file, err
		})
		if err != nil {
			return nil, err
		}
	}
	s.commits, s.broken = c.commits, nil
	return c, nil
}

// Apply implements store.Store with one bbolt commit. After store.ErrFull it
// may be called again. If the file is damaged while it is open, Apply may
// return a *store.DamageError, and then does so until a Scan has repaired it.
func (s *Store) Apply(batch []store.Record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.folder == nil {
		return store.ErrClosed
	}
	if s.broken != nil {
		return explain(s.folder.dir, s.broken)
	}
	if err := store.Validate(batch); err != nil {
		return err
	}
	if len(batch) == 0 && !s.reported {
		return nil
	}
	err := s.commit(batch)
	if errors.Is(err, store.ErrDamaged) {
		s.broken = err
	}
	return explain(s.folder.dir, err)
}

func (s *Store) commit(batch []store.Record) (err error) {
	// With neither meta page readable, Begin would panic with its lock held.
	for id := range int64(2) {
		if _, err := readMeta(s.file, id); err != nil {
			return &store.DamageError{Cause: err}
		}
	}
	var tx *bbolt.Tx
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			err = &store.DamageError{Cause: fmt.Errorf("the file changed while it was open: %v", p)}
			s.stuck = tx == nil
		}
		if tx != nil {
			_ = tx.Rollback() // does nothing after a commit
		}
	}()
	if tx, err = s.db.Begin(true); err != nil {
		return err
	}
	m, err := decodeManifest(tx.Bucket([]byte(manifestBucket)).Get([]byte(manifestKey)))
	if err != nil {
		return &store.DamageError{Cause: err}
	}
	if m.commits < s.commits {
		return &store.DamageError{Cause: errors.New("the file has lost commits while it was open")}
	}
	m.commits++
	if s.reported {
		m.damage = nil
	}
	if err := put(tx, m, batch); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	s.commits, s.reported = m.commits, false
	s.folder.witness(m.commits)
	return nil
}

// put writes a batch, and the manifest with its tallies brought up to date.
func put(tx *bbolt.Tx, m *manifest, batch []store.Record) error {
	records := tx.Bucket([]byte(recordBucket))
	for _, r := range batch {
		key := recordKey(r)
		old := records.Get(key)
		if old != nil {
			m.tallies.remove(r.Table, old)
		}
		var err error
		if r.Value != nil {
			sealed := seal(key, r.Value)
			m.tallies.add(r.Table, sealed)
			err = records.Put(key, sealed)
		} else if old != nil {
			err = records.Delete(key)
		}
		if err != nil {
			return err
		}
	}
	m.txid = uint64(tx.ID())
	return tx.Bucket([]byte(manifestBucket)).Put([]byte(manifestKey), m.encode())
}

// Scan implements store.Store. It checks the whole file, and repairs it as Open
// does. It goes on reporting damage, across restarts too, until an Apply has
// succeeded after a Scan that reported it. That batch should therefore record
// whatever the caller means to do about the loss.
func (s *Store) Scan(visit func(store.Record) error) error {
	c, err := s.snapshot()
	if err != nil {
		return err
	}
	for _, r := range c.records {
		if err := visit(r); err != nil {
			return err
		}
	}
	if c.damage == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reported = true
	return c.damage
}

func (s *Store) snapshot() (*contents, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.folder == nil {
		return nil, store.ErrClosed
	}
	c, err := s.load()
	return c, explain(s.folder.dir, err)
}

// Close implements store.Store. Closing twice is harmless.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.folder
	if f == nil {
		return nil
	}
	s.folder = nil
	return explain(f.dir, errors.Join(s.closeBolt(), f.close()))
}

func (s *Store) closeBolt() error {
	db, stuck := s.db, s.stuck
	s.db, s.stuck = nil, false
	switch {
	case db == nil:
		return nil
	case stuck: // its memory map is lost until the process ends
		unlock(s.file)
		return s.file.Close()
	}
	return db.Close()
}
