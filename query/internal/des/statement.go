package des

import (
	"strings"
	"time"

	"github.com/gohard/go-hard/codec"
)

var statementWords = []string{"definition", "def", "singlenode", "homogroup", "homogroups", "heterogroup", "heterogroups"}

// statements holds the body of a system or a query, before names are resolved.
type statements struct {
	nodes        []*singleNode
	homogroups   []*homogroup
	heterogroups []*heterogroup
}

type singleNode struct {
	name   token
	kind   codec.Kind
	layers []layerLine
}

type layerLine struct {
	name  token
	tests []*test
}

type homogroup struct {
	name, size, node token
	pool             bool
	constraints      []*test

	place     []*test
	index     []numberRange
	cpus      [][]numberRange // runs of cores, each with a range for each hardware thread
	devices   []string
	unitsText string // of those three, so that like units can be shared
}

type heterogroup struct {
	name        token
	members     []token
	constraints []*test

	attributes     []*test
	attributesText string
	labels         []*test
	links          []codec.Link
	latencies      [][]time.Duration
	distances      map[[2]int]int
	part           bool
}

// statements reads a system or a query, after its keyword.
func (l *loader) statements(p *parser, kind Kind) (body statements) {
	if p.tok.isAny(statementWords...) {
		p.expected("the " + kindWords[kind] + "'s name")
	}
	p.name("the " + kindWords[kind] + "'s name")
	homogroup := func() { body.homogroups = append(body.homogroups, p.homogroup()) }
	heterogroup := func() { body.heterogroups = append(body.heterogroups, p.heterogroup()) }
	for p.err == nil && !p.accept("end") {
		switch {
		case p.accept(";"):
		case p.accept("definition"):
			l.importFile(p)
		case p.accept("def"):
			l.def(p)
		case p.accept("singlenode"):
			body.nodes = append(body.nodes, p.singleNode(kind))
		case p.accept("homogroups"):
			p.list(homogroup)
			p.sections(nil, nil)
		case p.accept("heterogroups"):
			p.list(heterogroup)
			p.sections(nil, nil)
		case p.accept("homogroup"):
			homogroup()
			p.homogroupSections(body.homogroups[len(body.homogroups)-1], kind)
		case p.accept("heterogroup"):
			heterogroup()
			p.heterogroupSections(body.heterogroups[len(body.heterogroups)-1], kind)
		default:
			p.expected(`"definition", "singlenode", "homogroup", "homogroups", "heterogroup" or "end"`, append([]string{"end"}, statementWords...)...)
		}
	}
	return body
}

func (p *parser) singleNode(kind Kind) *singleNode {
	n := &singleNode{name: p.name("the singlenode's name"), kind: codec.Core}
	if p.accept("(") {
		n.kind = codec.ParseKind(p.name("a kind, such as gpu").text)
		p.expect(")", "after the kind")
	}
	for p.err == nil && !p.accept("end") {
		if p.accept(";") {
			continue
		}
		if p.tok.isAny(statementWords...) && !p.ahead(1).is(":") {
			p.expected(`"end" to close singlenode ` + n.name.String())
		}
		line := layerLine{name: p.name(`a layer's name or "end"`)}
		if !p.tok.isAny("all", "none") {
			p.expect(":", "after the layer's name")
		}
		switch blank := p.tok.isAny("all", "*", "none") && !p.ahead(1).isAny(operators...); {
		case !blank:
			line.tests = p.tests()
		case kind == Query && p.tok.is("none"):
			p.expected(`conditions or "all"; "none" is for a system`)
		case kind == System && !p.tok.is("none"):
			p.expected(`values or "none"; "all" is for a query`)
		default:
			p.next()
		}
		if n.layers = append(n.layers, line); !p.tok.isAny(";", "end") {
			p.expected(`",", ";" or "end"`)
		}
	}
	return n
}

func (p *parser) homogroup() *homogroup {
	g := &homogroup{name: p.name("the homogroup's name")}
	p.expect("(", "and the group's size and singlenode, as in CPU0(8, Core-A)")
	g.pool = p.accept("pool")
	if p.tok.kind != word {
		p.expected("the group's size")
	}
	g.size = p.literal().token
	p.expect(",", "and a singlenode's name after the size")
	g.node = p.name("a singlenode's name")
	p.expect(")", "after the singlenode's name")
	return g
}

func (p *parser) heterogroup() *heterogroup {
	g := &heterogroup{name: p.pattern("the heterogroup's name")}
	p.enclosed("(", ")", "the group's members", func() { g.members = append(g.members, p.pattern("a group's name")) })
	return g
}

// pattern reads a name that may have ranges in it, as n[01-16].lyon has.
func (p *parser) pattern(what string) token {
	for text := p.src.text; p.tok.kind == word && strings.HasPrefix(text[p.at:], "["); {
		n := strings.IndexAny(text[p.at:], "]()\r\n")
		if n < 0 || text[p.at+n] != ']' {
			p.failAt(p.tok, `the range in this name is not closed with "]"`)
			break
		}
		p.at += n + 1
		p.at += wordLength(text[p.at:])
		p.tok.text = text[p.tok.offset:p.at]
	}
	return p.name(what)
}

// sections reads what follows a group's head: sections such as "labels: …;",
// and then "end", which may be left out after a semicolon.
func (p *parser) sections(names []string, read func(name string)) {
	seen := make([]bool, len(names))
	for sections := 0; p.err == nil; sections++ {
		closed := p.accept(";")
		switch {
		case p.tok.is("end"):
			// The file's last "end" closes the system or query. One before a
			// semicolon closes the sections, so that a file cut there is noticed.
			after := p.ahead(1)
			if !closed || after.kind != endOfFile && (sections > 0 || !after.is(";") || p.ahead(2).kind != endOfFile) {
				p.next()
			}
			return
		case closed && (p.tok.kind != word || !p.ahead(1).is(":")) && !p.tok.isAny(names...):
			return
		}
		i := 0
		for i < len(names) && !p.tok.is(names[i]) {
			i++
		}
		switch {
		case i == len(names):
			p.expected(strings.Join(append(names[:i:i], `",", ";" or "end"`), `, `), names...)
		case seen[i]:
			p.failAt(p.tok, "this group has a section %s already", p.tok)
		default:
			seen[i] = true
			p.next()
			p.expect(":", "after "+names[i])
			read(names[i])
		}
	}
}

func (p *parser) homogroupSections(g *homogroup, kind Kind) {
	if kind == Query {
		p.sections([]string{"inconstraints"}, func(string) { g.constraints = p.tests() })
		return
	}
	p.sections([]string{"place", "index", "cpus", "devices"}, func(name string) {
		start := p.tok.offset
		switch name {
		case "place":
			g.place = p.tests()
			return
		case "index":
			p.list(func() { g.index = append(g.index, p.numberRange()) })
		case "cpus":
			p.list(func() { g.cpus = append(g.cpus, p.cpuRun()) })
		case "devices":
			p.list(func() { g.devices = append(g.devices, p.name("a device's UUID or address, in quotes").text) })
		}
		g.unitsText += name + ":" + p.src.text[start:p.tok.offset] + ";"
	})
}

func (p *parser) cpuRun() (threads []numberRange) {
	if !p.tok.is("(") {
		return []numberRange{p.numberRange()}
	}
	p.enclosed("(", ")", "CPU numbers", func() {
		at := p.tok
		if threads = append(threads, p.numberRange()); threads[0].count != threads[len(threads)-1].count {
			p.failAt(at, "expected a range of %d numbers like the first, one for each core, found %s", threads[0].count, at)
		}
	})
	return threads
}

func (p *parser) heterogroupSections(g *heterogroup, kind Kind) {
	if kind == Query {
		p.sections([]string{"igconstraints"}, func(string) { g.constraints = p.tests() })
		return
	}
	p.sections([]string{"attributes", "labels", "links", "latencies", "distances", "part"}, func(name string) {
		switch start := p.tok.offset; name {
		case "attributes":
			g.attributes = p.tests()
			g.attributesText = p.src.text[start:p.tok.offset]
		case "labels":
			g.labels = p.tests()
		case "links":
			p.list(func() { g.links = append(g.links, p.link()) })
		case "latencies":
			p.list(func() { g.latencies = append(g.latencies, p.latencyRow(len(g.latencies))) })
		case "distances":
			g.distances = make(map[[2]int]int)
			p.list(func() { p.distance(g.distances) })
		case "part":
			if g.part = p.accept("true"); !g.part {
				p.expect("false", `or "true"`)
			}
		}
	})
}

// Values that no schema defines are read as these are.
var (
	latencyValue   = codec.Attribute{Name: "latency", Form: codec.FormNumber, Dimension: codec.Duration, Bits: 63}
	bandwidthValue = codec.Attribute{Name: "bandwidth", Form: codec.FormNumber, Dimension: codec.BitRate, Bits: 64}
)

func (p *parser) quantity(a *codec.Attribute) uint64 {
	v := p.literal()
	if p.err != nil {
		return 0
	}
	value, err := valueOf(a, v)
	p.fail(err)
	n, _ := value.Uint()
	return n
}

func (p *parser) link() (l codec.Link) {
	p.expect("(", "and a link, as in (site = lyon, latency = 2ms, bandwidth = 10Gbps)")
	l.Key = codec.Key(p.name(`a label's key, or "host"`).key())
	p.expect("=", "and the value that the other hosts have")
	l.Value = p.name("the value that the other hosts have").text
	for p.accept(",") {
		if !p.tok.isAny("latency", "bandwidth") {
			p.expected(`"latency" or "bandwidth"`, "latency", "bandwidth")
		}
		key := p.next()
		if p.expect("=", "and a value"); key.is("latency") {
			l.Latency = time.Duration(p.quantity(&latencyValue))
		} else {
			l.Bandwidth = p.quantity(&bandwidthValue)
		}
	}
	p.expect(")", `or ","`)
	return l
}

func (p *parser) latencyRow(core int) (row []time.Duration) {
	p.enclosed("(", ")", "the latencies to the cores before this one", func() {
		if len(row) == core {
			p.failAt(p.tok, "the row of core %d holds only the latencies to the %d cores before it", core, core)
		}
		row = append(row, time.Duration(p.quantity(&latencyValue)))
	})
	return row
}

func (p *parser) distance(distances map[[2]int]int) {
	const what = "two NUMA nodes and their distance, as in (0, 1, 21)"
	at := p.tok
	var numbers []int
	p.enclosed("(", ")", what, func() { numbers = append(numbers, p.integer(what)) })
	if p.count(); len(numbers) != 3 {
		p.failAt(at, "expected %s", what)
		return
	}
	if _, ok := distances[[2]int(numbers)]; ok {
		p.failAt(at, "the distance from node %d to node %d is given twice", numbers[0], numbers[1])
	}
	distances[[2]int(numbers)] = numbers[2]
}
