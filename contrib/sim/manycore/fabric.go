package manycore

import (
	"fmt"
	"time"

	"github.com/gohard/go-hard/contrib/sim"
)

// The paper's data rates, in bits a second.
const (
	meshRate    = 50e9
	busRate     = 20e9
	networkRate = 100e6
)

// The paper gives no delays, so these are chosen here, once, for every strategy.
const (
	meshDelay   = 5 * time.Nanosecond   // from a core to its neighbour
	busDelay    = 100 * time.Nanosecond // between processors, or one and the network
	accessDelay = 10 * time.Microsecond // between a host and its vertex of the graph
	leastLink   = 100 * time.Microsecond
	mostLink    = time.Millisecond
)

// A Chip is the interconnect of one processor's cores.
type Chip struct {
	X, Y, Z int
	Torus   bool // each row closes into a ring
}

// Cores returns how many cores the chip has room for.
func (c Chip) Cores() int { return c.X * c.Y * c.Z }

// Hops returns the links between two cores under dimension-order routing. Cores are
// numbered along X, then Y, then Z.
func (c Chip) Hops(from, to int) (hops int) {
	for _, size := range [...]int{c.X, c.Y, c.Z} {
		apart := max(from%size-to%size, to%size-from%size)
		if c.Torus {
			apart = min(apart, size-apart)
		}
		hops, from, to = hops+apart, from/size, to/size
	}
	return hops
}

// A Seat is the core that a node runs on. Core 0 of each processor is on the bus.
type Seat struct{ Host, Processor, Core int }

// A seat is a Seat, with the links between it and the bus.
type seat struct {
	Host, Processor, Core, toBus int32
}

// A Fabric is the wiring of a system. It is safe for concurrent use.
type Fabric struct {
	chip  Chip
	seats []seat
	hosts int
	graph *graph
}

// NewFabric wires a system with a node in each seat. A seed draws the graph.
func NewFabric(chip Chip, seats []Seat, seed uint64) (*Fabric, error) {
	const side = 1 << 10
	if min(chip.X, chip.Y, chip.Z) < 1 || max(chip.X, chip.Y, chip.Z) > side {
		return nil, fmt.Errorf("a chip of %d by %d by %d cores: each side must be from 1 to %d", chip.X, chip.Y, chip.Z, side)
	}
	f := &Fabric{chip: chip, seats: make([]seat, len(seats)), hosts: 1}
	for i, s := range seats {
		if s.Host < 0 || s.Host >= len(seats) || s.Core < 0 || s.Core >= chip.Cores() {
			return nil, fmt.Errorf("seat %d is %+v: hosts must be numbered below %d, and cores below %d", i, s, len(seats), chip.Cores())
		}
		f.seats[i] = seat{int32(s.Host), int32(s.Processor), int32(s.Core), int32(chip.Hops(s.Core, 0))}
		f.hosts = max(f.hosts, s.Host+1)
	}
	f.graph = newGraph(f.hosts, sim.Rand(seed, "graph"))
	return f, nil
}

// Network returns the fabric with nothing in flight, for sim.Scenario or sim.Config.
// Frames are stored and forwarded at each hop. They queue where they leave a host,
// and are never lost.
func (f *Fabric) Network() sim.Network { return &network{f, make([]port, f.hosts)} }

// A route is the links of each kind between two seats, and their delay in all.
type route struct {
	mesh, bus, network int
	delay              time.Duration
}

func (f *Fabric) route(from, to seat) (r route) {
	switch {
	case from.Host != to.Host:
		p := f.graph.path(int(from.Host), int(to.Host))
		r = route{bus: 2, network: 1 + int(p.hops), delay: 2*accessDelay + time.Duration(p.micros)*time.Microsecond}
	case from.Processor != to.Processor:
		r.bus = 1
	default:
		r.mesh = f.chip.Hops(int(from.Core), int(to.Core))
	}
	if r.bus > 0 {
		r.mesh = int(from.toBus + to.toBus)
	}
	r.delay += time.Duration(r.mesh)*meshDelay + time.Duration(r.bus)*busDelay
	return r
}

type network struct {
	*Fabric
	ports []port
}

// A port is a host's way out.
type port struct {
	freeAt time.Duration

	// Its last frame, which the next to the same node must not overtake.
	to      int
	arrival time.Duration
}

func (n *network) Distance(from, to int) time.Duration {
	return n.route(n.seats[from], n.seats[to]).delay
}

func (n *network) Carry(p sim.Packet, delays []time.Duration) []time.Duration {
	from := n.seats[p.From]
	r, out := n.route(from, n.seats[p.To]), &n.ports[from.Host]
	arrival := p.At + r.delay + sim.Serialisation(p.Size*r.mesh, meshRate) + sim.Serialisation(p.Size*r.bus, busRate)
	if r.network > 0 {
		each, queued := sim.Serialisation(p.Size, networkRate), max(out.freeAt-p.At, 0)
		out.freeAt, arrival = p.At+queued+each, arrival+queued+time.Duration(r.network)*each
	}
	if out.to == p.To {
		arrival = max(arrival, out.arrival)
	}
	out.to, out.arrival = p.To, arrival
	return append(delays, arrival-p.At)
}
