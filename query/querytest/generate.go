package querytest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query"
	"github.com/gohard/go-hard/query/internal/syntax"
)

// A Generator makes random systems and requests that are small enough for
// [Oracle.Feasible], and that often meet. One seed gives one sequence. It is not safe
// for concurrent use.
type Generator struct {
	// NoBounds leaves rules on latency and bandwidth out of requests.
	NoBounds bool

	rand *rand.Rand
}

// NewGenerator returns a generator with this seed.
func NewGenerator(seed uint64) *Generator { return &Generator{rand: rand.New(rand.NewPCG(seed, seed))} }

func oneOf[T any](g *Generator, choices ...T) T { return choices[g.rand.IntN(len(choices))] }

func (g *Generator) percent(n int) bool { return g.rand.IntN(100) < n }

// Inventory returns from one to four normalized hosts under the standard
// schema, with labels, links, pools and kinds of their own. Some values are
// unknown, and some hosts are alike but for their names.
func (g *Generator) Inventory() codec.Inventory {
	var inv codec.Inventory
	for i := range oneOf(g, 1, 2, 3, 3, 4, 4) {
		h := g.host()
		if i > 0 && g.percent(35) {
			h = inv.Hosts[g.rand.IntN(i)]
		}
		h.Name = fmt.Sprintf("h%d", i)
		inv.Hosts = append(inv.Hosts, h)
	}
	return must(inv.Normalize())
}

// must stops a test at a fault in the generator itself.
func must[T any](v T, err error) T {
	if err != nil {
		panic("querytest: " + err.Error())
	}
	return v
}

func (g *Generator) attributes(choices ...string) codec.Attributes {
	attributes := codec.Attributes{}
	for _, choice := range choices {
		key, values, _ := strings.Cut(choice, "=")
		if text := oneOf(g, strings.Split(values, "|")...); text != "" {
			attributes[codec.Key(key)] = codec.Text(text)
		}
	}
	return attributes
}

func (g *Generator) host() codec.Host {
	var vnodes []codec.Vnode
	dies, packages := oneOf(g, 1, 2, 2), oneOf(g, 1, 2)
	for die := range dies {
		cores := g.attributes("clock=2GHz|2.1GHz|3GHz|", "class=performance|efficiency|", "model=Xeon Gold|EPYC-7763", "features=avx2|avx2 avx512f|")
		numa := oneOf(g, die, die, die, 0, codec.Nowhere)
		vnodes = append(vnodes, codec.Cores(oneOf(g, 1, 2, 2, 3), cores).At(die, die%packages, numa))
		if g.percent(85) {
			vnodes = append(vnodes, codec.MemoryPool(oneOf[codec.Amount](g, 2, 4, 8)<<30).At(codec.Nowhere, oneOf(g, die%packages, codec.Nowhere), die))
		}
		if g.percent(55) {
			gpus := g.attributes("model=Tesla T4|NVIDIA A10", "vram=16GiB|24GiB|")
			vnodes = append(vnodes, codec.GPUs(oneOf(g, 1, 1, 2), gpus).At(codec.Nowhere, oneOf(g, die%packages, codec.Nowhere), oneOf(g, die, die, codec.Nowhere)))
		}
	}
	if g.percent(35) {
		vnodes = append(vnodes, codec.Units("fpga", oneOf(g, 1, 2), nil))
	}
	if g.percent(35) {
		vnodes = append(vnodes, codec.Pool("licence", 3*codec.Whole, codec.Plain))
	}
	h := codec.NewHost("", vnodes...)
	h.Attributes, h.Labels = g.attributes("isa=x86_64|x86_64|arm64|arm64|"), codec.Labels{}
	for key, value := range g.attributes("rack=r1|R1|r2|r2|r3|", "site=lyon|lyon|nancy", "tier=8|10|12|gold|") {
		h.Labels[key] = value.Text()
	}
	g.addDistances(&h)
	return h
}

func (g *Generator) addDistances(h *codec.Host) {
	for _, to := range [][2]string{{"host", "h0"}, {"rack", "r1"}, {"site", "lyon"}, {"site", "nancy"}} {
		if g.percent(35) {
			h.Links = append(h.Links, codec.Link{Key: codec.Key(to[0]), Value: to[1],
				Latency: oneOf[time.Duration](g, 0, 5, 5, 200) * time.Microsecond, Bandwidth: oneOf[uint64](g, 0, 10e9, 100e9)})
		}
	}
	if g.percent(70) {
		return
	}
	for row := range (codec.Inventory{Hosts: []codec.Host{*h}}).Totals().Cores {
		h.CoreLatency = append(h.CoreLatency, make([]time.Duration, row))
		for column := range row {
			h.CoreLatency[row][column] = oneOf[time.Duration](g, 0, 20, 45, 90, 140)
		}
	}
}

// Stocks returns the stocks of an inventory with some units and pools leased,
// wholly or in part. Now and then a host is in two stocks.
func (g *Generator) Stocks(inv codec.Inventory) []query.Stock {
	var stocks []query.Stock
	leased := oneOf(g, 0, 15, 30)
	for _, h := range inv.Hosts {
		parts := []codec.Host{h}
		if n := len(h.Vnodes); n > 1 && g.percent(15) {
			h.Part = true
			parts = []codec.Host{h, h}
			parts[0].Vnodes, parts[1].Vnodes = h.Vnodes[:n/2], h.Vnodes[n/2:]
		}
		for i := range parts {
			st := query.NewStock(inv.Schema, &parts[i])
			st.Distance = time.Duration(g.rand.IntN(3)) * time.Millisecond
			for _, free := range st.Free {
				for u := range free {
					if g.percent(leased) {
						free[u] = free[u] * oneOf[codec.Amount](g, 0, 0, 1, 2, 3) / 4
					}
				}
			}
			stocks = slices.Insert(stocks, g.rand.IntN(len(stocks)+1), st)
		}
	}
	return stocks
}

// maxPieces bounds the units and pools that a generated request needs at least.
const maxPieces = 6

// Request returns a request that compiles under the standard schema. Between
// them, requests use the whole grammar.
func (g *Generator) Request() query.Request {
	for {
		text := g.bracket(0)
		// A few combinations, such as "between" on memory, are not allowed.
		if tree, err := syntax.Parse(text); err == nil && pieces(tree) <= maxPieces {
			return must(query.Parse(text))
		}
	}
}

func pieces(b *syntax.Bracket) (n int64) {
	for _, it := range b.Items {
		switch {
		case it.Bracket != nil:
			n += it.Least * pieces(it.Bracket)
		case it.Measure == codec.Bytes:
			n++
		default:
			n += (it.Least + int64(codec.Whole) - 1) / int64(codec.Whole)
		}
	}
	return n
}

func (g *Generator) bracket(depth int) string {
	items := make([]string, oneOf(g, 1, 1, 2, 2, 2, 3))
	for i := range items {
		if depth < 2 && g.percent(45-30*depth) {
			items[i] = oneOf(g, "", "2 x ", "2 x ", "3 x ", "1..3 x ", "0..2 x ") + "[" + g.bracket(depth+1) + "]"
		} else {
			items[i] = g.item()
		}
	}
	text := strings.Join(items, " + ")
	for range oneOf(g, 0, 1, 1, 1, 2) {
		text += " " + g.rule()
	}
	return text
}

func (g *Generator) item() string {
	var text string
	kind := oneOf(g, "core", "core", "core", "core", "core", "core", "gpu", "gpu", "memory", "memory", "other")
	switch kind {
	case "core":
		text = oneOf(g, "1", "1", "1", "2", "2", "3", "0.5", "0.25", "1.5", "1..4", "0..2", "0.5..2.5", "all") + " core"
	case "gpu":
		text = oneOf(g, "1", "1", "2", "0.5", "0.6", "0.3", "1..2", "all") + " gpu"
	case "memory":
		text = oneOf(g, "1GiB", "2GiB", "3GiB", "6GiB", "1GiB..5GiB", "all") + " memory"
	default:
		text = oneOf(g, "1 fpga", "0.5 fpga", "all fpga", "1 licence", "2 licences", "1..3 licence")
	}
	if g.percent(35) {
		text += "(" + g.condition(kind, 0) + ")"
	}
	return text
}

func (g *Generator) condition(kind string, depth int) string {
	switch n := g.rand.IntN(10); {
	case depth < 2 && n < 1:
		return "not " + g.condition(kind, depth+1)
	case depth < 2 && n < 4:
		return "(" + g.condition(kind, depth+1) + oneOf(g, " and ", " or ", " or ") + g.condition(kind, depth+1) + ")"
	case kind == "core" && g.percent(60):
		return oneOf(g, "clock >= 2100MHz", "clock < 3GHz", "clock ~ 2GHz", "clock ~ 2.5GHz within 20%", "clock != 2GHz", "known clock",
			"class = performance", "features has avx512f", "model has xeon", "model has 7763", "die = 0")
	case kind == "gpu" && g.percent(60):
		return oneOf(g, "model has T4", `model = "nvidia a10"`, "vram > 16GiB", "vram <= 20GB", "vram in (16GiB, 24GiB)")
	}
	return oneOf(g, "isa = aarch64", "isa = amd64", "isa != arm64", "rack in (r1, r3)", "rack != r2", "known rack", "site = lyon",
		"tier > 9", "tier <= 10", "tier != 8.0", "tier ~ 11", "rack < r3", "host != h0", "host in (h1, h2)", "numa = 0", "host_cores >= 3")
}

func (g *Generator) rule() string {
	key := oneOf(g, "host", "host", "host", "numa", "numa", "die", "package", "rack", "rack", "site", "isa", "model")
	switch n := g.rand.IntN(20); {
	case n < 6:
		return "same " + key
	case n < 11:
		return "spread " + key
	case n < 13:
		return "any host"
	case n < 17 && !g.NoBounds:
		pairs := oneOf(g, "latency >= 60ns", "latency >= 30ns and latency <= 130ns", "not latency < 1us", "latency < 60ns or bandwidth = 10Gbps")
		return oneOf(g, "within 60ns", "within 100ns", "within 2us", "within 10us", "within 1ms", "bandwidth 50Gbps", "bandwidth 200Gbps",
			"pairs ("+pairs+")", "between ("+pairs+")", "between ("+pairs+")", "between (latency <= 10us)")
	}
	return "prefer " + oneOf(g, "pack", "nearest", "idle", "same "+key, "spread "+key, "("+g.condition("core", 1)+")")
}
