package manycore

import (
	"math"
	"math/rand/v2"
	"sync"
	"time"
)

// maxVertices bounds the graph, and so its table of paths. In a larger system hosts
// share vertices, as they would share switches.
const maxVertices = 2048

// A graph is a random tree with as many random links again, so a vertex has four
// neighbours on average. Frames take the quickest path.
type graph struct {
	links  [][]link
	parent []int // in the tree
	rows   []row
}

type link struct {
	to     int
	micros uint16
}

type path struct{ micros, hops uint16 }

// A row is the paths from one vertex, once any is needed.
type row struct {
	once  sync.Once
	paths []path
}

func newGraph(hosts int, random *rand.Rand) *graph {
	n := min(hosts, maxVertices)
	g := &graph{links: make([][]link, n), parent: make([]int, n), rows: make([]row, n)}
	connect := func(a, b int) {
		micros := uint16((leastLink + time.Duration(random.Int64N(int64(mostLink-leastLink)))) / time.Microsecond)
		g.links[a], g.links[b] = append(g.links[a], link{b, micros}), append(g.links[b], link{a, micros})
	}
	for v := 1; v < n; v++ {
		g.parent[v] = random.IntN(v)
		connect(v, g.parent[v])
		a := random.IntN(n)
		connect(a, (a+1+random.IntN(n-1))%n)
	}
	return g
}

// neighbour returns an earlier host that is next to one, which must not be the first.
func (g *graph) neighbour(host int) int {
	if host >= len(g.parent) {
		return host % len(g.parent)
	}
	return g.parent[host]
}

func (g *graph) path(from, to int) path {
	from, to = from%maxVertices, to%maxVertices
	r := &g.rows[from]
	r.once.Do(func() { r.paths = g.pathsFrom(from) })
	return r.paths[to]
}

// pathsFrom is Dijkstra's search. No link is shorter than leastLink, so the vertices in
// a bucket of that width cannot improve on each other, and may be settled in any order.
func (g *graph) pathsFrom(source int) []path {
	const width = int(leastLink / time.Microsecond)
	paths := make([]path, len(g.links))
	for v := range paths {
		paths[v].micros = math.MaxUint16
	}
	paths[source] = path{}
	buckets := [][]int{{source}}
	for b := 0; b < len(buckets); b++ {
		for _, v := range buckets[b] {
			for _, l := range g.links[v] {
				if micros := int(paths[v].micros) + int(l.micros); micros < int(paths[l.to].micros) {
					paths[l.to] = path{uint16(micros), paths[v].hops + 1}
					for len(buckets) <= micros/width {
						buckets = append(buckets, nil)
					}
					buckets[micros/width] = append(buckets[micros/width], l.to)
				}
			}
		}
	}
	return paths
}
