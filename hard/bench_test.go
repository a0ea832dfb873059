package hard_test

import (
	"testing"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/query"
)

func BenchmarkReserveAndReleaseOnTheCallersNode(b *testing.B) {
	n, err := hard.Open(hard.Config{Inventory: codec.Inventory{Hosts: hosts(1, 32, 4)}})
	if err != nil {
		b.Fatal(err)
	}
	defer n.Close()
	request := query.MustParse("1 core")
	for b.ReportAllocs(); b.Loop(); {
		lease, err := n.Reserve(b.Context(), request)
		if err == nil {
			err = lease.Release(b.Context())
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}
