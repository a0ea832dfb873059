package papers

import (
	"math/rand/v2"
	"time"

	"github.com/gohard/go-hard/contrib/sim"
)

// A transitStub is the shape of a network: stub domains that hang from a backbone.
type transitStub struct {
	name                     string
	domains, transits, stubs int // transit domains, nodes in each, and stub domains at each of those
	stubSize                 int // on average
}

var (
	ts5kLarge = transitStub{"ts5k-large", 5, 3, 5, 60}
	ts5kSmall = transitStub{"ts5k-small", 120, 5, 4, 2}
)

const (
	// A link inside a domain counts as one hop, and one between domains as crossing.
	crossing = 3
	hopTime  = time.Millisecond
	// Besides the links that connect it, a domain has one for each pair with these odds.
	stubDensity, transitDensity = 0.4, 0.6
)

// A hopTable has the hops between every two nodes of a graph.
type hopTable [][]uint8

const unreached = 100

func newHopTable(n int) hopTable {
	t := make(hopTable, n)
	for i := range t {
		t[i] = make([]uint8, n)
		for j := range t[i] {
			if i != j {
				t[i][j] = unreached
			}
		}
	}
	return t
}

func (t hopTable) link(i, j int, hops uint8) {
	t[i][j] = min(t[i][j], hops)
	t[j][i] = t[i][j]
}

// domain links so many nodes from the first.
func (t hopTable) domain(first, n int, density float64, random *rand.Rand) {
	for i := 1; i < n; i++ {
		t.link(first+i, first+random.IntN(i), 1)
		for j := range i {
			if random.Float64() < density {
				t.link(first+i, first+j, 1)
			}
		}
	}
}

// shorten turns links into shortest paths.
func (t hopTable) shorten() hopTable {
	for via, onward := range t {
		for _, row := range t {
			if first := row[via]; first < unreached {
				for j, rest := range onward {
					row[j] = min(row[j], first+rest)
				}
			}
		}
	}
	return t
}

// An internet is a drawn network, with a site for each node of a world.
type internet struct {
	backbone hopTable
	sites    []stubSite
}

type stubSite struct {
	stub    *stubDomain
	address int // in it; 0 is the gateway
}

type stubDomain struct {
	hops    hopTable
	transit int
}

// draw returns a network whose sites are in random order, the first ones landmarks.
func (ts transitStub) draw(seed uint64, landmarks int) *internet {
	random := sim.Rand(seed, ts.name)
	backbone := newHopTable(ts.domains * ts.transits)
	router := func(domain int) int { return domain*ts.transits + random.IntN(ts.transits) }
	for d := range ts.domains {
		backbone.domain(d*ts.transits, ts.transits, transitDensity, random)
		for range 2 * min(d, 1) {
			backbone.link(router(d), router(random.IntN(d)), crossing)
		}
	}
	n := &internet{backbone: backbone.shorten()}
	for i := range len(backbone) * ts.stubs {
		size := ts.stubSize/2 + random.IntN(ts.stubSize+1)
		stub := &stubDomain{hops: newHopTable(size), transit: i / ts.stubs}
		stub.hops.domain(0, size, stubDensity, random)
		for address := range stub.hops.shorten() {
			n.sites = append(n.sites, stubSite{stub, address})
		}
	}
	random.Shuffle(len(n.sites), func(i, j int) { n.sites[i], n.sites[j] = n.sites[j], n.sites[i] })
	// Landmarks in different stub domains are more than the paper's four hops apart.
	used := map[*stubDomain]bool{}
	for i := 0; len(used) < landmarks; i++ {
		if s := n.sites[i]; !used[s.stub] {
			n.sites[i], n.sites[len(used)] = n.sites[len(used)], s
			used[s.stub] = true
		}
	}
	return n
}

// hops returns the physical distance between two nodes. Once every site has a node, later
// ones share them.
func (n *internet) hops(from, to int) int {
	a, b := n.sites[from%len(n.sites)], n.sites[to%len(n.sites)]
	if a.stub == b.stub {
		return int(a.stub.hops[a.address][b.address])
	}
	return int(a.stub.hops[a.address][0]) + 2*crossing + int(n.backbone[a.stub.transit][b.stub.transit]) + int(b.stub.hops[b.address][0])
}

func (n *internet) Distance(from, to int) time.Duration {
	return time.Duration(n.hops(from, to)) * hopTime
}

func (n *internet) Carry(p sim.Packet, delays []time.Duration) []time.Duration {
	return append(delays, n.Distance(p.From, p.To))
}
