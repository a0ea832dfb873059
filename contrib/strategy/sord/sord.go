package sord

import (
	"strings"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/strategy/internal/mesh"
	"github.com/gohard/go-hard/contrib/strategy/internal/wire"
	"github.com/gohard/go-hard/overlay"
)

// ServiceLabel is the label that gives a host its Class.
const ServiceLabel codec.Key = "service"

// A Class is a class of service, as the value of ServiceLabel in any letter case.
type Class string

// The classes.
const (
	Gold   Class = "gold"   // one job at a time
	Silver Class = "silver" // Options.SilverJobs
	Bronze Class = "bronze" // any number
)

func classOf(h *codec.Host) Class {
	if h != nil {
		if c := Class(strings.ToLower(h.Labels[ServiceLabel])); c == Gold || c == Silver {
			return c
		}
	}
	return Bronze
}

// None turns off what an option of Options counts, since zero takes the default.
const None = -1

// maxTTL bounds the hops of a query or an advertisement.
const maxTTL = 16

// Options adjusts the strategy. The zero Options works, and members need not agree.
type Options struct {
	// Near and Far are how many neighbours of each sort a node chooses: 4 and 1. It also
	// keeps those that chose it.
	Near, Far int

	// Neighbours, if set, lists a node's near neighbours, in place of those that the overlay
	// has nearest. It must not block.
	Neighbours func(self overlay.Peer) []overlay.Peer

	// QTTL and ATTL are the most hops of a query and of an advertisement: 5 and 2, up to 16.
	QTTL, ATTL int

	// CacheSize is how many nodes are remembered for each type of resource, 32, and CacheAge
	// for how long after they were last heard of: 5 minutes.
	CacheSize int
	CacheAge  time.Duration

	// SilverJobs is how many jobs a Silver host takes at once: 3.
	SilverJobs int

	// Patience is how long an answer from another node may take: 300 ms.
	Patience time.Duration
}

// New returns the strategy, which is named "sord".
func New(o Options) overlay.Strategy { return &strategy{Options: o.complete(4, 1)} }

// Random returns what the paper compares with, which is named "random": a query goes from
// one random node to the next until it has found enough. It has the same classes of service,
// and no caches or advertisements. A node has no near neighbours unless the options say so,
// and chooses four far ones.
func Random(o Options) overlay.Strategy {
	o.ATTL, o.CacheSize = None, None
	return &strategy{Options: o.complete(0, 4), random: true}
}

func (o Options) complete(near, far int) Options {
	o.Near, o.Far = min(counted(o.Near, near), maxChosen), min(counted(o.Far, far), maxChosen)
	o.QTTL, o.ATTL = min(counted(o.QTTL, 5), maxTTL), min(counted(o.ATTL, 2), maxTTL)
	o.CacheSize, o.CacheAge = counted(o.CacheSize, 32), counted(o.CacheAge, 5*time.Minute)
	o.SilverJobs, o.Patience = counted(max(o.SilverJobs, 0), 3), counted(max(o.Patience, 0), 300*time.Millisecond)
	return o
}

func counted[T int | time.Duration](n, otherwise T) T {
	if n == 0 {
		return otherwise
	}
	return max(n, 0)
}

type strategy struct {
	Options
	random bool
}

func (s *strategy) Name() string {
	if s.random {
		return "random"
	}
	return "sord"
}

func (s *strategy) Start(env *overlay.Env) overlay.Agent {
	a := &agent{strategy: s, env: env, searches: map[overlay.SearchID]*search{}}
	a.advertiseAt = overlay.Never
	a.growth.Note(env)
	a.admit()
	a.greetSoon()
	return a
}

type agent struct {
	*strategy
	env *overlay.Env

	world
	advertising
	caches []*cache
	seen   seen
	growth mesh.Growth

	searches map[overlay.SearchID]*search
	underWay []*search // in the order that they began
}

func (a *agent) now() time.Duration { return a.env.Now().Mono }

func (a *agent) admit() {
	switch classOf(a.env.Host()) {
	case Gold:
		a.env.Admit(1)
	case Silver:
		a.env.Admit(a.SilverJobs)
	case Bronze:
		a.env.Admit(0)
	}
}

func (a *agent) Receive(from overlay.Peer, msg overlay.Message) {
	var m wire.Sord
	if m.UnmarshalVT(msg.Body) != nil {
		m.Body = nil
	}
	if msg.SubQuery.Valid() {
		a.receiveQuery(from, msg, &m)
		return
	}
	switch body := m.Body.(type) {
	case *wire.Sord_Hello:
		a.onHello(from, body.Hello)
	case *wire.Sord_Sample:
		a.onSample(body.Sample)
	case *wire.Sord_Sampled:
		a.onSampled(from)
	case *wire.Sord_Advertisement:
		a.onAdvertisement(from, body.Advertisement)
	}
}

func (a *agent) receiveQuery(from overlay.Peer, msg overlay.Message, m *wire.Sord) {
	switch body := m.Body.(type) {
	case *wire.Sord_Query:
		a.onQuery(from, msg.SubQuery, body.Query)
	case *wire.Sord_Probe:
		a.onProbe(msg.SubQuery, body.Probe, msg.Offers)
	default:
		a.onReply(from, msg.SubQuery, m.GetReply(), msg.Offers)
	}
}

func (a *agent) Changed(what overlay.Change) {
	if what&overlay.InventoryChanged != 0 {
		a.admit()
	}
	if what&(overlay.InventoryChanged|overlay.SupplyChanged) != 0 {
		a.advertiseIn(advertiseDelay, what&overlay.InventoryChanged != 0)
	}
	if what&overlay.OverlayChanged != 0 {
		if a.growth.Note(a.env); a.outgrown(mesh.Members(a.env)) {
			a.greetSoon()
		}
	}
}

func (a *agent) Tick() {
	a.tickWorld()
	a.tickAdvertising()
	a.tickSearches()
}

// tell sends a message that is for no search.
func (a *agent) tell(to overlay.Peer, m *wire.Sord) { a.send(to, overlay.SubQuery{}, m) }

func (a *agent) send(to overlay.Peer, sq overlay.SubQuery, m *wire.Sord, offers ...overlay.Offer) {
	a.env.Send(to, overlay.Message{SubQuery: sq, Offers: offers, Body: wire.Encode(m)})
}
