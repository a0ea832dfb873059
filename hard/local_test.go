package hard_test

import (
	"testing"

	"github.com/gohard/go-hard/adapters"
	"github.com/gohard/go-hard/hard"
)

func TestLocalStatusAsksOneMember(t *testing.T) {
	inCluster(t, hosts(3, 4, 0), func(c *cluster) {
		c.must(c.nodes[2].Close())
		for _, n := range []*hard.Node{c.nodes[1], c.client(c.nodes[1], adapters.Client)} {
			status, err := n.LocalStatus(c.Context())
			if c.must(err); len(status.Nodes) != 1 || status.Nodes[0].Host != "n1" || len(status.Silent) > 0 {
				c.Errorf("%s got %+v, want n1 alone", n.Name(), status)
			}
		}
	})
}
