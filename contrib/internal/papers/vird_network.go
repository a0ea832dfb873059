package papers

import (
	"math/rand/v2"
	"time"

	"github.com/gohard/go-hard/contrib/sim"
)

// A tiered network is a ring of wide-area servers, metropolitan ones with two links each,
// and local ones with one. Frames take the quickest path.
type tiered struct {
	links    [][]int // each once, from its later end
	distance [][]time.Duration
}

func newTiered(servers int, random *rand.Rand) *tiered {
	const wide, apart = 4, time.Hour
	t := &tiered{links: make([][]int, servers), distance: make([][]time.Duration, servers)}
	for i := range servers {
		t.distance[i] = make([]time.Duration, servers)
		for j := range i {
			t.distance[i][j], t.distance[j][i] = apart, apart
		}
	}
	connect := func(a, b, ticks int) {
		if t.distance[a][b] == apart {
			d := time.Duration(ticks+random.IntN(ticks)) * virdTick
			t.links[a], t.distance[a][b], t.distance[b][a] = append(t.links[a], b), d, d
		}
	}
	metropolitan := max(1, servers/5)
	for i := range servers {
		switch {
		case i < wide:
			connect(i, (i+wide-1)%wide, 100)
		case i < wide+metropolitan:
			connect(i, random.IntN(wide), 25)
			connect(i, random.IntN(i), 25)
		default:
			connect(i, wide+random.IntN(metropolitan), 5)
		}
	}
	for via := range servers {
		for _, row := range t.distance {
			for to, onward := range t.distance[via] {
				row[to] = min(row[to], row[via]+onward)
			}
		}
	}
	return t
}

func (t *tiered) Carry(p sim.Packet, delays []time.Duration) []time.Duration {
	return append(delays, t.distance[p.From][p.To])
}

func (t *tiered) Distance(from, to int) time.Duration { return t.distance[from][to] }
