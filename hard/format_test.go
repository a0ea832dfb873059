package hard_test

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/overlay"
)

// The folder is the state of a node "owner", of two cores and two GPUs, that was one of two
// members. It has leased a GPU and a core, has booked the other GPU from 1 June 2000, and is
// drained. Every later version must open it whole, so it is never written again.
const format1 = "testdata/format1"

func TestStateOfFormat1OpensWhole(t *testing.T) {
	inCluster(t, nil, func(c *cluster) {
		cfg := c.config("owner", host("owner", 2, 2))
		cfg.Store, cfg.Dir = nil, c.TempDir()
		c.must(os.CopyFS(cfg.Dir, os.DirFS(format1)))
		handle, err := os.ReadFile(format1 + ".handle")
		c.must(err)
		owner := c.open(cfg, "owner")

		lease, err := owner.Adopt(c.Context(), hard.Handle(handle))
		c.must(err)
		if got := ids(lease.Resources()); !slices.Equal(got, []string{"owner/core/0", "owner/gpu/0"}) {
			c.Errorf("the lease has %v", got)
		}
		status, err := owner.Leases(c.Context())
		c.must(err)
		booked := slices.ContainsFunc(status.Leases, func(l hard.LeaseInfo) bool {
			return l.Start.Equal(time.Date(2000, 6, 1, 0, 0, 0, 0, time.UTC)) && l.User == "ada"
		})
		closed := status.Nodes[0].Closed
		if !booked || len(closed) != 1 || closed[0].Obstacle != overlay.ByDrain || !slices.Equal(status.Silent, []string{"other"}) {
			c.Errorf("%+v", status)
		}
		if records, err := owner.Queries(c.Context()); err != nil || len(records) != 2 {
			c.Errorf("%d requests are remembered: %v", len(records), err)
		}
	})
}
