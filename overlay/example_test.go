package overlay_test

import (
	"fmt"
	"log"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/guided"
	"github.com/gohard/go-hard/query"
	"github.com/gohard/go-hard/store/memory"
)

// The least driver: one node, so no frames, and a clock that jumps to each wake-up.
func ExampleMachine() {
	host, disk, now := codec.NewHost("n01", codec.Cores(4, nil)), memory.New(), overlay.Time{}
	m, err := overlay.New(overlay.Config{Name: "n01", Host: &host, Strategy: guided.New(), Store: disk}, now)
	if err != nil {
		log.Fatal(err)
	}
	m.Ask(now, overlay.Ask{Mode: overlay.Reserve, Request: query.MustParse("2 core")})
	for {
		switch batch := m.Flush(); {
		case len(batch.Results) > 0:
			for _, r := range batch.Results[0].Lease.Resources {
				fmt.Println(r.ID)
			}
			return
		case len(batch.Records) > 0:
			if err := disk.Apply(batch.Records); err != nil {
				log.Fatal(err)
			}
			m.Persisted(now, batch.Number)
		default:
			now = overlay.Time{Mono: batch.Wake, Wall: int64(batch.Wake)}
			m.Tick(now)
		}
	}
	// Output:
	// n01/core/0
	// n01/core/1
}
