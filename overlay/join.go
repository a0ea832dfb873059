package overlay

import (
	"errors"
	"fmt"
	"log/slog"
	"math/bits"
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay/internal/atlas"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

const (
	// maxGreetings is how many of the addresses to join are tried at once.
	maxGreetings = 8
	maxSeeds     = 1024

	// An address is tried for greetPatience, and then again after a rest.
	greetPatience = 4 * time.Second
	greetRest     = 30 * time.Second

	// foundingDelay is how long nodes that all want to join each other wait for a
	// cluster that exists already, before they start one.
	foundingDelay = time.Second

	knockEvery = 3 * time.Second

	// rejoinPatience is how long an admitted node waits to hear from the tree of
	// places before it takes that to have died out.
	rejoinPatience = time.Minute

	// Nodes this far from the one that they joined through are not in its cell.
	nearby = 10 * time.Millisecond
)

type joining struct {
	seeds      []Addr // to join through, and not yet heard from
	greetings  []*errand
	welcomed   []Addr
	doors      []Addr // the first few of those, kept for good
	greetTimer timer
	foundTimer timer
	vetTimer   timer

	member Addr // a client's way into the cluster

	listed  bool // some node's addresses to join include this one's
	ownSeed bool // this node's do
	founder bool
	invited bool // a member of a cluster that exists has welcomed it, so it must not start another

	vetted      bool   // this run of the node has looked for namesakes
	harmless    []Peer // namesakes that this node need not yield to or wait out
	challenged  []Peer
	buried      []atlas.Key
	undisclosed bool
}

func (m *Machine) accord() *wire.Accord {
	a := &wire.Accord{Protocol: Protocol, Cluster: m.cfg.Cluster}
	if !m.cfg.Client {
		a.Schema, a.Strategy, a.MaxTerm = SchemaID(m.cfg.Schema), m.cfg.Strategy.Name(), int64(m.cfg.MaxTerm)
	}
	return a
}

// disagreement names what differs between this node and another.
func (m *Machine) disagreement(theirs *wire.Accord) error {
	mine := m.accord()
	var errs []error
	differ := func(what, here, there string) {
		if here != there {
			errs = append(errs, fmt.Errorf("%w: the %s is %q here and %q there", ErrMismatch, what, here, there))
		}
	}
	differ("protocol version", fmt.Sprint(mine.Protocol), fmt.Sprint(theirs.GetProtocol()))
	differ("cluster", mine.Cluster, theirs.GetCluster())
	if !m.cfg.Client && theirs.GetStrategy() != "" {
		differ("schema", mine.Schema, theirs.Schema)
		differ("strategy", mine.Strategy, theirs.Strategy)
		differ("longest term", m.cfg.MaxTerm.String(), time.Duration(theirs.MaxTerm).String())
	}
	return errors.Join(errs...)
}

// Join gives the node addresses to join through. It may be called again as more
// become known. The node keeps trying each until it answers.
func (m *Machine) Join(now Time, addrs []Addr) {
	m.advance(now)
	// Nodes with the same long list all try its least address, and so meet.
	fresh := slices.Compact(slices.Sorted(slices.Values(addrs)))
	if rest := fresh[min(1, len(fresh)):]; len(fresh) > maxGreetings || m.cfg.Client {
		m.random.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	}
	for _, addr := range fresh {
		switch {
		case addr == m.cfg.Addr && !m.cfg.Client:
			m.listed, m.ownSeed = true, true
		case len(m.seeds) < maxSeeds && !slices.Contains(m.seeds, addr) && !slices.Contains(m.welcomed, addr):
			m.seeds = append(m.seeds, addr)
		}
	}
	m.greet()
	m.considerFounding()
}

// greet tries the first few addresses that have not answered.
func (m *Machine) greet() {
	if m.standing == departed || m.member != "" || m.unrecorded {
		return
	}
	for _, addr := range m.seeds[:min(len(m.seeds), maxGreetings)] {
		if len(m.greetings) >= maxGreetings || slices.ContainsFunc(m.greetings, func(e *errand) bool { return e.to.Addr == addr }) {
			continue
		}
		e := &errand{to: Peer{Addr: addr}, frame: m.greeting, patience: greetPatience, prompt: true}
		e.answered = func(l letter) bool { return m.onWelcome(e, l) }
		e.failed = func() { m.greetLater(e) }
		m.greetings = append(m.greetings, m.run(e))
	}
}

func (m *Machine) greeting() *wire.Frame {
	return &wire.Frame{Body: &wire.Frame_Greet{Greet: &wire.Greet{Accord: m.accord()}}}
}

// greetLater puts an address at the back of the queue.
func (m *Machine) greetLater(e *errand) {
	m.endGreeting(e)
	m.seeds = append(m.seeds, e.to.Addr)
	if m.standing == joined {
		m.after(&m.greetTimer, m.jitter(greetRest), m.greet)
	} else {
		m.after(&m.greetTimer, retryAfterSilence, m.greet)
	}
}

const retryAfterSilence = 500 * time.Millisecond

func (m *Machine) endGreeting(e *errand) {
	m.greetings = slices.DeleteFunc(m.greetings, func(g *errand) bool { return g == e })
	m.seeds = slices.DeleteFunc(m.seeds, func(a Addr) bool { return a == e.to.Addr })
}

func (m *Machine) onGreet(l letter, g *wire.Greet) {
	// One that has left but still renews leases must not be taken for dead, so it answers to its name.
	if renews := errors.Is(m.departure, errLeft) && m.ledger.Len() > 0; m.standing == departed && (!renews || l.To == "") {
		return
	}
	if err := m.disagreement(g.GetAccord()); err != nil && m.now.Mono >= m.forbidAt {
		m.forbidAt = m.now.Mono + time.Second
		m.notice(Forbidden, slog.LevelWarn, fmt.Sprintf("turned away %q: %v", l.From, err), err)
	} else if err == nil && l.access >= MemberAccess && g.GetAccord().GetStrategy() != "" {
		m.listed = true
		m.considerFounding()
	}
	id := m.identity
	m.reply(l, &wire.Frame{Body: &wire.Frame_Welcome{Welcome: &wire.Welcome{
		Accord: m.accord(), Store: id.Store, Boot: m.boot, Admitted: id.Admitted, Since: id.Since, Left: m.standing == departed,
	}}})
}

func (m *Machine) onWelcome(e *errand, l letter) bool {
	w, addr := l.GetWelcome(), e.to.Addr
	if w == nil {
		return false
	}
	if err := m.disagreement(w.Accord); err != nil {
		err = fmt.Errorf("cannot join %s: %w", addr, err)
		m.batch.Notices = append(m.batch.Notices, Notice{Mismatched, slog.LevelError, addr, err.Error(), err})
		m.greetLater(e)
		m.after(&m.greetTimer, greetRest, m.greet)
		return true
	}
	switch {
	case m.cfg.Client && !w.Admitted:
		return false
	case m.cfg.Client:
		m.cfg.MaxTerm = time.Duration(w.Accord.GetMaxTerm())
		m.attach(addr)
		return true
	case w.Boot == m.boot:
		m.ownSeed = true
	default:
		m.invited = m.invited || w.Admitted
		m.meet(addr, m.now.Mono-e.sent(l))
	}
	m.endGreeting(e)
	if len(m.welcomed) >= maxGreetings {
		m.seeds = nil // enough of a long list has answered
	}
	m.considerFounding()
	return true
}

// meet introduces the node's maps to a member that has welcomed it.
func (m *Machine) meet(addr Addr, roundTrip time.Duration) {
	if !m.identity.Admitted && len(m.welcomed) == 0 {
		oneWay, known := m.distance(addr)
		if !known {
			oneWay = roundTrip / 2
		}
		m.identity.Band = uint32(bits.Len64(uint64(oneWay/nearby))+1) / 2
		m.enterNames()
	}
	if len(m.welcomed) < maxSeeds {
		m.welcomed = append(m.welcomed, addr)
	}
	if len(m.doors) < maxGreetings && !slices.Contains(m.doors, addr) {
		m.doors = append(m.doors, addr)
	}
	for _, a := range m.maps {
		a.Introduce(string(addr))
	}
	if m.standing == naming {
		m.after(&m.stitchTimer, m.jitter(knockEvery), m.knock)
	}
}

// knock has a node that is not admitted yet meet those that welcomed it again, in case
// its way in has been cut since.
func (m *Machine) knock() {
	if m.standing != naming {
		return
	}
	for _, addr := range m.doors {
		m.names[0].Introduce(string(addr))
	}
	m.after(&m.stitchTimer, m.jitter(knockEvery), m.knock)
}

// considerFounding starts a cluster soon, if this node is among those that all the
// others are told to join, and has found nobody else to join.
func (m *Machine) considerFounding() {
	answered := len(m.seeds) == 0 || m.ownSeed && len(m.welcomed) > 0
	switch {
	case m.cfg.Client || m.standing != naming || !m.listed || !answered || m.invited || m.names[0].Founded():
	case m.ownSeed && len(m.seeds)+len(m.welcomed) == 0:
		m.found()
	case !m.foundTimer.running():
		m.foundInTurn(0)
	}
}

// foundInTurn lets each node with a lesser address go first, so that only one starts the cluster.
func (m *Machine) foundInTurn(waited int) {
	m.after(&m.foundTimer, foundingDelay, func() {
		ahead := 0
		for _, addr := range m.welcomed {
			if addr < m.cfg.Addr {
				ahead++
			}
		}
		switch {
		case m.invited || m.names[0].Founded():
		case waited < ahead:
			m.foundInTurn(waited + 1)
		default:
			m.found()
		}
	})
}

func (m *Machine) found() {
	m.founder = true
	// A node's later maps in a tree hear of the cluster from its first.
	for _, all := range [][]*atlas.Map{m.names, m.places} {
		if len(all) > 0 {
			all[0].Found()
		}
	}
}

// refound starts the tree of places afresh, if nobody else is better placed to.
func (m *Machine) refound() {
	if m.standing != placing {
		return
	}
	if _, depth := m.names[0].Parent(); depth < 0 {
		m.found()
	} else {
		m.after(&m.foundTimer, rejoinPatience, m.refound)
	}
}

func (m *Machine) stopJoining() {
	for _, e := range m.greetings {
		m.abandon(e)
	}
	m.greetings = nil
	m.stop(&m.greetTimer)
	m.stop(&m.foundTimer)
	m.stop(&m.vetTimer)
}

// attach makes a member this client's way into the cluster.
func (m *Machine) attach(addr Addr) {
	m.stopJoining()
	m.member = addr
	if m.standing != joined {
		m.standing = joined
		m.notice(Joined, slog.LevelInfo, fmt.Sprintf("asking through %s", addr), nil)
	}
	m.soon(m.resumeClientCalls)
}

// detach has a client look for another member, since this one is silent.
func (m *Machine) detach(addr Addr) {
	if m.member == addr && addr != "" {
		m.member, m.standing = "", naming
		m.seeds = append(slices.DeleteFunc(m.seeds, func(a Addr) bool { return a == addr }), addr)
		m.greet()
	}
}
