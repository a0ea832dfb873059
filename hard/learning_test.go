package hard_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/gohard/go-hard/adapters"
	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/guided"
	"github.com/gohard/go-hard/overlay/paper"
)

// The documented bounds on the nodes of a cell, and on the requests that an origin remembers.
const maxCell, maxHistory = 16, 256

// unlike returns hosts that are alike but for their dies, so each is a mini-cell.
func unlike(count int) []codec.Host {
	all := make([]codec.Host, count)
	for i := range all {
		all[i] = codec.NewHost(fmt.Sprint("n", i), codec.Cores(4, codec.Attributes{codec.KeyModel: codec.Text(fmt.Sprint("m", i))}))
	}
	return all
}

// costs returns the messages for one request: at first, again, and after its origin has
// restarted from disk.
func costs(t *testing.T, strategy overlay.Strategy, hosts []codec.Host, request string) (messages [3]int) {
	inClusterWith(t, hard.Config{Strategy: strategy}, hosts[1:], func(c *cluster) {
		cfg := c.config("n0", hosts[0])
		cfg.Store, cfg.Dir = nil, c.TempDir()
		asker := c.open(cfg, "n0")
		for i := range messages {
			if i == 2 {
				asker = c.restart(asker, "n0")
			}
			c.must(asker.WaitJoined(c.Context()))
			time.Sleep(5 * time.Second)
			messages[i] = c.find(asker, request).Cost().Messages
		}
	})
	return messages
}

func TestARequestCostsLessTheSecondTimeAndAfterARestartFromDisk(t *testing.T) {
	// The paper's tables learn the way inside a cell, and guided needs more to go astray in.
	for _, test := range []struct {
		overlay.Strategy
		hosts int
	}{{guided.New(), 40}, {paper.HARD3(paper.Options{}), maxCell}} {
		var first, second, restarted int
		for target := 1; target < 16; target += 2 { // a first search may be lucky, but not eight
			m := costs(t, test.Strategy, unlike(test.hosts), fmt.Sprintf("2 core(model = m%d)", target))
			first, second, restarted = first+m[0], second+m[1], restarted+m[2]
		}
		t.Logf("%s: %d messages at first, %d the second time, %d after a restart", test.Name(), first, second, restarted)
		if second >= first || restarted >= first {
			t.Fail()
		}
	}
}

func TestTheRegistryKeepsRecentRequestsAcrossARestart(t *testing.T) {
	inCluster(t, hosts(2, 2, 0), func(c *cluster) {
		for range maxHistory + 10 {
			c.find(c.nodes[1], "1 core")
		}
		c.refused(c.nodes[1], "1 gpu", hard.ErrUnsatisfiable)
		records, err := c.restart(c.nodes[1], "n1").Queries(c.Context())
		c.must(err)
		if len(records) != maxHistory || records[0].Request != "1 gpu" || records[0].Outcome != overlay.Unsatisfiable || records[1].Outcome != overlay.OK {
			c.Errorf("%d records, the newest %+v", len(records), records[0])
		}
	})
}

func TestAClientsRequestCostsTwoFramesMoreThanItsMembers(t *testing.T) {
	inCluster(t, []codec.Host{host("member", 1, 0), host("owner", 1, 8)}, func(c *cluster) {
		client := c.client(c.nodes[0], adapters.Client)
		c.reserve(client, "1 gpu")
		direct, through := c.reserve(c.nodes[0], "1 gpu").Cost().Messages, c.reserve(client, "1 gpu").Cost().Messages
		if direct != 2 || through != 4 {
			c.Errorf("%d frames from the member, and %d from its client", direct, through)
		}
	})
}
