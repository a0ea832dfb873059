package hard_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/gohard/go-hard/adapters"
	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/query"
)

// inLine puts the hosts n0, n1 and so on in a line, a millisecond apart.
func (c *cluster) inLine() {
	position := func(a adapters.Addr) time.Duration {
		n, _ := strconv.Atoi(string(a[1:]))
		return time.Duration(n) * time.Millisecond
	}
	c.net.SetDistances(func(from, to adapters.Addr) (time.Duration, bool) { return (position(from) - position(to)).Abs(), true })
}

func TestNearestFindsTheNearestHostsThatAreFree(t *testing.T) {
	inCluster(t, hosts(40, 1, 1), func(c *cluster) {
		c.inLine()
		for _, want := range [][]string{{"n19", "n20", "n21"}, {"n18", "n22"}} {
			lease := c.reserve(c.nodes[20], strconv.Itoa(len(want))+" gpu prefer nearest")
			if got := hostsOf(lease.Resources()); !slices.Equal(got, want) {
				c.Errorf("got %v, want %v", got, want)
			}
		}
	})
}

func TestABoundBetweenHostsIsMeasuredByTheOwners(t *testing.T) {
	inCluster(t, hosts(10, 1, 1), func(c *cluster) {
		c.inLine()
		for _, n := range []int{1, 4, 8} {
			c.reserve(c.nodes[n], "1 gpu")
		}
		found := c.find(c.nodes[0], "3 gpu within 2ms")
		if got, l := hostsOf(found.Resources()), found.Latency(); !slices.Equal(got, []string{"n5", "n6", "n7"}) || l.Basis != query.Measured || l.Worst != 2*time.Millisecond {
			c.Errorf("found %v, at %+v", got, l)
		}
		c.refused(c.nodes[0], "4 gpu within 3ms", hard.ErrBusy)
		c.refused(c.nodes[0], "4 gpu within 2ms", hard.ErrUnsatisfiable)
	})
}

func TestARankerChoosesAndMayRefuse(t *testing.T) {
	inCluster(t, hosts(20, 1, 0), func(c *cluster) {
		only13 := hard.RankBy(query.RankerFunc(func(c query.Candidate) (float64, bool) { return 0, c.Stock.Host.Name == "n13" }))
		if got := hostsOf(c.reserve(c.nodes[0], "1 core", only13).Resources()); got[0] != "n13" {
			c.Errorf("leased on %v", got)
		}
		c.refused(c.nodes[0], "1 core", hard.ErrBusy, only13)
	})
}
