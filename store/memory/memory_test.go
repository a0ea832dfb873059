package memory_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/gohard/go-hard/store"
	"github.com/gohard/go-hard/store/memory"
	"github.com/gohard/go-hard/store/storetest"
)

func TestContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) func() (store.Store, error) {
		s := memory.New()
		return func() (store.Store, error) {
			s = s.Reopen()
			return s, nil
		}
	})
}

func TestReopenShutsOutTheOldNode(t *testing.T) {
	old := memory.New()
	old.Reopen()
	if err := old.Apply([]store.Record{{Table: "t", Key: "k", Value: []byte("v")}}); !errors.Is(err, store.ErrClosed) {
		t.Fatalf("Apply on the old store: %v", err)
	}
}

func TestValuesAreNotCopied(t *testing.T) {
	s, batch := memory.New(), []store.Record{{Table: "t", Key: "k", Value: []byte("v")}}
	if n := testing.AllocsPerRun(10, func() { _ = s.Apply(batch) }); n != 0 {
		t.Errorf("an overwrite allocates %v times", n)
	}
}

func Example() {
	s := memory.New()
	_ = s.Apply([]store.Record{{Table: "leases", Key: "7", Value: []byte("gpu/3")}})
	_ = s.Close()

	_ = s.Reopen().Scan(func(r store.Record) error {
		fmt.Println(r.Table, r.Key, string(r.Value))
		return nil
	})
	// Output: leases 7 gpu/3
}
