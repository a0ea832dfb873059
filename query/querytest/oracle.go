package querytest

import (
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query"
	"github.com/gohard/go-hard/query/internal/syntax"
)

// An Oracle judges requests against stocks, of which it reads only Host and
// Free. It changes nothing, so goroutines may share one.
type Oracle struct {
	Schema   *codec.Schema // nil is the standard one
	Stocks   []query.Stock
	Measured func(a, b int) (time.Duration, bool) // as in query.Options; may be nil
}

// A trial is one request before the oracle.
type trial struct {
	Oracle
	root   *syntax.Bracket
	number map[*syntax.Item]int // of each count of a kind
	items  []*syntax.Item
	depth  []int // by item: the brackets around it
	pools  map[codec.Kind]bool
	parts  map[string][]int // a host's stocks
}

func (o Oracle) open(r query.Request) (*trial, error) {
	root, err := syntax.Parse(r.String())
	if err != nil {
		return nil, err
	}
	t := &trial{Oracle: o, root: root, number: map[*syntax.Item]int{}, pools: map[codec.Kind]bool{}, parts: map[string][]int{}}
	t.numberItems(root, 0)
	for i, st := range o.Stocks {
		t.parts[st.Host.Name] = append(t.parts[st.Host.Name], i)
		for _, v := range st.Host.Vnodes {
			t.pools[v.Kind] = t.pools[v.Kind] || v.Pool > 0
		}
	}
	return t, nil
}

func (t *trial) numberItems(b *syntax.Bracket, depth int) {
	for _, it := range b.Items {
		if it.Bracket != nil {
			t.numberItems(it.Bracket, depth+1)
			continue
		}
		t.number[it], t.items, t.depth = len(t.items), append(t.items, it), append(t.depth, depth)
	}
}

// A unit is the position of one unit or pool.
type unit struct{ stock, vnode, unit int }

func unitOf(p query.Pick) unit { return unit{p.Stock, p.Vnode, p.Unit} }

func (t *trial) host(u unit) *codec.Host { return t.Stocks[u.stock].Host }

func (t *trial) vnode(u unit) *codec.Vnode { return &t.host(u).Vnodes[u.vnode] }

func (t *trial) free(u unit) codec.Amount { return t.Stocks[u.stock].Free[u.vnode][u.unit] }

func (t *trial) name(u unit) string { return t.host(u).UnitID(u.vnode, u.unit) }

// matching lists the units of some stocks that an item could use if they were free.
func (t *trial) matching(it *syntax.Item, stocks []int) (units []unit) {
	for _, s := range stocks {
		for v, vnode := range t.Stocks[s].Host.Vnodes {
			if !t.matches(it, unit{s, v, 0}) {
				continue
			}
			for u := range vnode.Units {
				units = append(units, unit{s, v, u})
			}
		}
	}
	return units
}

func (t *trial) matches(it *syntax.Item, u unit) bool {
	v := t.vnode(u)
	return v.Kind == it.Kind && (it.All || v.Measure == it.Measure) && (it.Where == nil || t.truthFor(it.Where, u) == yes)
}
