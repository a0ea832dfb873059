package storetest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gohard/go-hard/store"
	"github.com/gohard/go-hard/store/memory"
)

// A flawed store is a sound one with one flaw, chosen by name.
type flawed struct {
	*memory.Store
	flaw   string
	buffer []byte
}

func (f *flawed) Apply(batch []store.Record) error {
	batch = slices.Clone(batch)
	switch f.flaw {
	case "refuses empty batches":
		if len(batch) == 0 {
			return errors.New("empty")
		}
	case "applies backwards":
		slices.Reverse(batch)
	case "deletes empty values", "cuts large values", "loses deletions":
		for i, r := range batch {
			switch {
			case f.flaw == "deletes empty values" && len(r.Value) == 0:
				batch[i].Value = nil
			case f.flaw == "cuts large values" && len(r.Value) > 1<<20:
				batch[i].Value = r.Value[:1<<20]
			case f.flaw == "loses deletions" && r.Value == nil:
				batch[i].Key = "elsewhere"
			}
		}
	case "applies one by one":
		for i := range batch {
			if err := f.Store.Apply(batch[i : i+1]); err != nil {
				return err
			}
		}
	case "rewrites values in place":
		if len(batch) > 0 && len(batch[0].Value) > 0 {
			f.buffer = append(f.buffer[:0], batch[0].Value...)
			batch[0].Value = f.buffer
		}
	}
	return f.Store.Apply(batch)
}

func (f *flawed) Scan(visit func(store.Record) error) error {
	switch f.flaw {
	case "ignores visit's error":
		return f.Store.Scan(func(r store.Record) error { _ = visit(r); return nil })
	case "sorts joined names":
		all, _ := (&subject{Store: f.Store}).records()
		slices.SortFunc(all, func(a, b store.Record) int {
			return strings.Compare(string(a.Table)+"/"+a.Key, string(b.Table)+"/"+b.Key)
		})
		for _, r := range all {
			_ = visit(r)
		}
		return nil
	}
	return f.Store.Scan(visit)
}

func (f *flawed) Close() error {
	if f.flaw == "never closes" {
		return nil
	}
	return f.Store.Close()
}

func TestEveryCheckCatchesABrokenStore(t *testing.T) {
	flaws := map[string]string{
		"Empty": "refuses empty batches", "Order": "sorts joined names", "BatchOrder": "applies backwards",
		"EmptyValue": "deletes empty values", "Limits": "cuts large values", "Atomic": "applies one by one",
		"Ownership": "rewrites values in place", "StopScan": "ignores visit's error", "Restart": "forgets",
		"Closed": "never closes", "Random": "loses deletions",
	}
	for _, c := range checks {
		for _, flaw := range []string{"none", flaws[c.name]} {
			s := memory.New()
			err := try(c.run, func() (store.Store, error) {
				if s = s.Reopen(); flaw == "forgets" {
					s = memory.New()
				}
				return &flawed{Store: s, flaw: flaw}, nil
			})
			if (err == nil) != (flaw == "none") {
				t.Errorf("%s, of a store whose flaw is %q: %v", c.name, flaw, err)
			}
		}
	}
}

// A store's test is one call: storetest.Run(t, factory).
func ExampleFactory() {
	var factory Factory = func(*testing.T) func() (store.Store, error) {
		s := memory.New() // a store on disk would take t.TempDir() here
		return func() (store.Store, error) {
			s = s.Reopen()
			return s, nil
		}
	}

	s, _ := factory(nil)()
	fmt.Println(s.Apply(nil))
	// Output: <nil>
}
