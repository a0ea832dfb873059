package storetest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gohard/go-hard/store"
)

// A Factory prepares an empty place for a store, and returns a function that
// opens it. That function is called again, after Close, to stand for a restart.
type Factory func(t *testing.T) (open func() (store.Store, error))

// Run runs every check as a subtest, each in a place of its own. It cannot cut
// the power or damage a medium that it does not know: test those yourself.
func Run(t *testing.T, factory Factory) {
	t.Helper()
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) {
			if err := try(c.run, factory(t)); err != nil {
				t.Error(err)
			}
		})
	}
}

var checks = []struct {
	name string
	run  func(*subject) error
}{
	{"Empty", checkEmpty}, {"Order", checkOrder}, {"BatchOrder", checkBatchOrder},
	{"EmptyValue", checkEmptyValue}, {"Limits", checkLimits}, {"Atomic", checkAtomic},
	{"Ownership", checkOwnership}, {"StopScan", checkStopScan}, {"Restart", checkRestart},
	{"Closed", checkClosed}, {"Random", checkRandom},
}

// A subject is a store beside a model of what it should hold.
type subject struct {
	store.Store
	open  func() (store.Store, error)
	model []store.Record
}

func try(check func(*subject) error, open func() (store.Store, error)) error {
	st, err := open()
	if err != nil {
		return fmt.Errorf("opening: %w", err)
	}
	s := &subject{Store: st, open: open}
	err = check(s)
	if s.Store != nil {
		err = errors.Join(err, s.Close())
	}
	return err
}

// apply applies a batch to the store and the model, and compares them.
func (s *subject) apply(batch ...store.Record) error {
	for _, r := range batch {
		r.Value = bytes.Clone(r.Value)
		i, found := slices.BinarySearchFunc(s.model, r, func(a, b store.Record) int {
			return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Key, b.Key))
		})
		if found {
			s.model = slices.Delete(s.model, i, i+1)
		}
		if r.Value != nil {
			s.model = slices.Insert(s.model, i, r)
		}
	}
	if err := s.Apply(batch); err != nil {
		return fmt.Errorf("applying %d valid records: %w", len(batch), err)
	}
	return s.compare()
}

func (s *subject) records() (all []store.Record, err error) {
	err = s.Scan(func(r store.Record) error {
		all = append(all, r)
		return nil
	})
	return all, err
}

func (s *subject) compare() error {
	got, err := s.records()
	if err != nil {
		return fmt.Errorf("scanning an undamaged store: %w", err)
	}
	return same(got, s.model)
}

func same(got, want []store.Record) error {
	for i := range min(len(got), len(want)) {
		if g, w := got[i], want[i]; g.Table != w.Table || g.Key != w.Key || g.Value == nil || !bytes.Equal(g.Value, w.Value) {
			return fmt.Errorf("record %d is %s/%.40q = %.40q (nil: %t), want %s/%.40q = %.40q",
				i, g.Table, g.Key, g.Value, g.Value == nil, w.Table, w.Key, w.Value)
		}
	}
	if len(got) != len(want) {
		return fmt.Errorf("the scan gave %d records, want %d", len(got), len(want))
	}
	return nil
}

func (s *subject) restart() error {
	err := s.Close()
	if s.Store = nil; err != nil {
		return fmt.Errorf("closing: %w", err)
	}
	st, err := s.open()
	if err != nil {
		return fmt.Errorf("opening again: %w", err)
	}
	s.Store = st
	if err := s.compare(); err != nil {
		return fmt.Errorf("after a restart: %w", err)
	}
	return nil
}

func put(table store.Table, key, value string) store.Record {
	return store.Record{Table: table, Key: key, Value: append([]byte{}, value...)}
}

func del(table store.Table, key string) store.Record { return store.Record{Table: table, Key: key} }

func checkEmpty(s *subject) error {
	return cmp.Or(s.compare(), s.apply(), s.apply(del("t", "absent")))
}

// The names are chosen to sort wrongly if table and key are simply joined.
func checkOrder(s *subject) error {
	return s.apply(put("b", "k", "1"), put("a-b", "k", "2"), put("a", "z", "3"), put("a", "\xff", "4"), put("a", "\x00", "5"),
		put("a0", "a", "6"), put("a", "-bk", "7"), put("a", "k\x00k", "8"), put("a", "K", "9"), put("a", "k", "10"))
}

func checkBatchOrder(s *subject) error {
	return s.apply(put("t", "a", "1"), put("t", "a", "2"), put("t", "b", "1"), del("t", "b"), del("t", "c"), put("t", "c", "1"))
}

func checkEmptyValue(s *subject) error {
	if err := s.apply(put("t", "k", "")); err != nil {
		return fmt.Errorf("an empty value is a value, not a deletion: %w", err)
	}
	return s.restart()
}

func checkLimits(s *subject) error {
	table := store.Table(strings.Repeat("t", store.MaxTable))
	if err := s.apply(put(table, strings.Repeat("k", store.MaxKey), strings.Repeat("v", store.MaxValue))); err != nil {
		return err
	}
	return s.restart()
}

// A store may accept more than the limits, but a batch that it refuses must
// leave everything or nothing.
func checkAtomic(s *subject) error {
	for i, bad := range []store.Record{put("t", "", "v"), put("", "k", "v"), put("t", strings.Repeat("k", 64*store.MaxKey), "v")} {
		first, last := put("first", fmt.Sprint(i), "v"), put("last", fmt.Sprint(i), "v")
		refusal := s.Apply([]store.Record{first, bad, last})
		got, err := s.records()
		if err != nil {
			return err
		}
		has := func(r store.Record) bool {
			return slices.ContainsFunc(got, func(g store.Record) bool { return g.Table == r.Table && g.Key == r.Key })
		}
		if has(first) != has(last) || refusal == nil && !has(first) {
			return errors.Join(errors.New("a batch with an invalid record was written in part"), refusal)
		}
	}
	return nil
}

func checkOwnership(s *subject) error {
	batch := []store.Record{put("t", "a", strings.Repeat("a", 3000)), put("t", "b", strings.Repeat("b", 3000))}
	if err := s.apply(batch...); err != nil {
		return err
	}
	if err := same(batch, s.model); err != nil {
		return fmt.Errorf("the store changed its caller's batch: %w", err)
	}
	clear(batch)
	kept, err := s.records()
	want := slices.Clone(s.model)
	for i := 0; i < 8 && err == nil; i++ {
		err = s.apply(put("t", "a", strings.Repeat(fmt.Sprint(i), 3000)), del("t", "b"))
	}
	if err != nil {
		return err
	}
	if err := same(kept, want); err != nil {
		return fmt.Errorf("later writes changed a value that Scan had handed out: %w", err)
	}
	return nil
}

func checkStopScan(s *subject) error {
	if err := s.apply(put("s", "a", "1"), put("s", "b", "2"), put("t", "c", "3")); err != nil {
		return err
	}
	stop, visits := errors.New("stop"), 0
	err := s.Scan(func(store.Record) error {
		visits++
		return stop
	})
	if !errors.Is(err, stop) || visits != 1 {
		return errors.Join(fmt.Errorf("a scan must stop at visit's first error and return it; it made %d visits", visits), err)
	}
	return s.apply(put("t", "d", "4"))
}

func checkRestart(s *subject) error {
	if err := cmp.Or(s.apply(put("t", "a", "1"), put("u", "b", "2")), s.apply(del("u", "b"), put("t", "a", "3"))); err != nil {
		return err
	}
	if err := s.restart(); err != nil {
		return err
	}
	return s.apply(put("u", "c", "4"))
}

func checkClosed(s *subject) error {
	st := s.Store
	s.Store = nil
	if err := st.Close(); err != nil {
		return err
	}
	for _, err := range []error{st.Apply([]store.Record{put("t", "k", "v")}), st.Scan(func(store.Record) error { return nil })} {
		if !errors.Is(err, store.ErrClosed) {
			return errors.Join(errors.New("after Close, Apply and Scan must return store.ErrClosed"), err)
		}
	}
	return nil
}

func checkRandom(s *subject) error {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 100 {
		batch := make([]store.Record, random.IntN(30))
		for i := range batch {
			batch[i] = del(store.Table(fmt.Sprint("t", random.IntN(4))), fmt.Sprint(random.IntN(100)))
			if random.IntN(3) > 0 {
				batch[i].Value = bytes.Repeat([]byte{byte(round)}, random.IntN(1<<random.IntN(14)))
			}
		}
		err := s.apply(batch...)
		if err == nil && round%20 == 19 {
			err = s.restart()
		}
		if err != nil {
			return fmt.Errorf("round %d: %w", round, err)
		}
	}
	return nil
}
