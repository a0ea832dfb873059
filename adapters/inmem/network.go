package inmem

import (
	"fmt"
	"sync"
	"time"

	"github.com/gohard/go-hard/adapters"
)

const defaultMaxFrame = 16 << 20

type link struct{ from, to adapters.Addr }

// A Network joins transports. All its methods are safe for concurrent use.
type Network struct {
	mu       sync.RWMutex
	ends     map[adapters.Addr]*Transport
	cut      map[link]bool
	isolated map[adapters.Addr]bool
	distance func(from, to adapters.Addr) (time.Duration, bool)
	maxFrame int
	serial   int
}

// NewNetwork returns a network with no transports, on which every link works.
func NewNetwork() *Network {
	return &Network{
		ends:     make(map[adapters.Addr]*Transport),
		cut:      make(map[link]bool),
		isolated: make(map[adapters.Addr]bool),
		maxFrame: defaultMaxFrame,
	}
}

// Listen returns a transport at an address, which may be any text that no open
// transport has. If it is empty, the network chooses one.
func (n *Network) Listen(addr adapters.Addr) (*Transport, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if addr == "" {
		addr = n.unused("node")
	}
	if n.ends[addr] != nil {
		return nil, fmt.Errorf("listen at %q: the address is in use", addr)
	}
	return n.add(addr, addr), nil
}

// Dial returns a transport with no address, as a client has. Others answer it
// at the return address that comes with its frames.
func (n *Network) Dial() *Transport {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.add("", n.unused("client"))
}

func (n *Network) unused(prefix string) adapters.Addr {
	for {
		n.serial++
		if addr := adapters.Addr(fmt.Sprintf("%s-%d", prefix, n.serial)); n.ends[addr] == nil {
			return addr
		}
	}
}

func (n *Network) add(addr, returnAddr adapters.Addr) *Transport {
	t := &Transport{network: n, addr: addr, returnAddr: returnAddr, maxFrame: n.maxFrame}
	t.SetRole(adapters.Operator)
	n.ends[returnAddr] = t
	return t
}

// Cut makes frames between a and b vanish, in both directions and without an
// error, until Heal. A cut outlasts the transports at its ends.
func (n *Network) Cut(a, b adapters.Addr) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cut[link{a, b}], n.cut[link{b, a}] = true, true
}

// CutOneWay is Cut for one direction only.
func (n *Network) CutOneWay(from, to adapters.Addr) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cut[link{from, to}] = true
}

// Isolate cuts an address off from every other, until HealAll.
func (n *Network) Isolate(addr adapters.Addr) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.isolated[addr] = true
}

// Heal undoes Cut and CutOneWay between a and b.
func (n *Network) Heal(a, b adapters.Addr) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.cut, link{a, b})
	delete(n.cut, link{b, a})
}

// HealAll undoes every cut and isolation.
func (n *Network) HealAll() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.cut)
	clear(n.isolated)
}

// SetDistances decides what the transports report as distances; delivery stays
// immediate. The function must be safe for concurrent use. Without one, every
// distance is known to be zero.
func (n *Network) SetDistances(distance func(from, to adapters.Addr) (time.Duration, bool)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.distance = distance
}

// SetMaxFrame sets the largest frame of the transports made afterwards, which
// is otherwise 16 MiB. A size under adapters.MinFrame is raised to that.
func (n *Network) SetMaxFrame(size int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.maxFrame = max(size, adapters.MinFrame)
}

// route returns the transport at the far end of a link, and whether the link is cut.
func (n *Network) route(l link) (end *Transport, cut bool) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.ends[l.to], n.cut[l] || l.from != l.to && (n.isolated[l.from] || n.isolated[l.to])
}
