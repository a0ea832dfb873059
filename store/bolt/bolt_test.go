package bolt

import (
	"testing"

	"github.com/gohard/go-hard/store"
	"github.com/gohard/go-hard/store/storetest"
)

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() (store.Store, error) {
		dir := t.TempDir()
		return func() (store.Store, error) { return Open(dir) }
	})
}
