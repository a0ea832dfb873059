package hard

import (
	"testing"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query"
)

func TestRule7ALeaseIsNotValidAfterALongSuspend(t *testing.T) {
	n, err := Open(Config{Inventory: codec.Inventory{Hosts: []codec.Host{codec.NewHost("h", codec.Cores(1, nil))}}})
	if err != nil {
		t.Fatal(err)
	}
	defer n.Close()
	lease, err := n.Reserve(t.Context(), query.MustParse("1 core"), TTL(time.Hour))
	if err != nil || !lease.Valid() {
		t.Fatal(err)
	}
	// To the clock, this is as if the host had slept for an hour, during which no timer ran.
	n.clock.before.Add(-int64(time.Hour))
	if lease.Valid() {
		t.Error("the lease is still valid")
	}
}
