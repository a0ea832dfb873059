package hard_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/guided"
	"github.com/gohard/go-hard/query"
)

// unlike returns hosts that are alike but for their clocks, all different.
func unlike(count int) []codec.Host {
	all := make([]codec.Host, count)
	for i := range all {
		all[i] = codec.NewHost(fmt.Sprint("n", i), codec.Cores(4, codec.Attributes{
			codec.KeyClock: query.GHz(1 + float64(i)/8), codec.KeyModel: codec.Text(fmt.Sprint("m", i%12)),
		}))
	}
	return all
}

func TestARequestCostsLessTheSecondTimeAndAfterARestartFromDisk(t *testing.T) {
	for _, strategy := range []overlay.Strategy{guided.New()} {
		t.Run(strategy.Name(), func(t *testing.T) {
			inClusterWith(t, hard.Config{Strategy: strategy}, unlike(96), func(c *cluster) {
				// A host like no other is alone in its cell, so all that is learnt is learnt there.
				cfg := c.config("asker", host("asker", 1, 0))
				cfg.Store, cfg.Dir = nil, c.TempDir()
				asker := c.open(cfg, "asker")
				cost := func() (messages int) {
					c.must(asker.WaitJoined(c.Context()))
					time.Sleep(5 * time.Second)
					for i := 5; i < 96; i += 10 {
						request := fmt.Sprintf("2 core(clock = %vGHz and model = m%d)", 1+float64(i)/8, i%12)
						messages += c.find(asker, request).Cost().Messages
					}
					return messages
				}
				first, second := cost(), cost()
				asker = c.restart(asker, "asker")
				if restarted := cost(); second >= first || restarted >= first {
					c.Errorf("messages: %d at first, %d the second time, %d after a restart", first, second, restarted)
				}
			})
		})
	}
}

func TestTheRegistryKeepsRecentRequestsAcrossARestart(t *testing.T) {
	inCluster(t, hosts(2, 2, 0), func(c *cluster) {
		for range overlay.MaxHistory + 10 {
			c.find(c.nodes[1], "1 core")
		}
		c.refused(c.nodes[1], "1 gpu", hard.ErrUnsatisfiable)
		records, err := c.restart(c.nodes[1], "n1").Queries(c.Context())
		c.must(err)
		if len(records) != overlay.MaxHistory || records[0].Request != "1 gpu" || records[0].Status != "unsatisfiable" || records[1].Status != "ok" {
			c.Errorf("%d records, the newest %+v", len(records), records[0])
		}
	})
}
