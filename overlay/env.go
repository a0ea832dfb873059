package overlay

import (
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/store"
)

// An Env is all that an agent knows of the world, and all that it can do to it.
// It may be used only from inside Strategy.Start and the agent's own methods.
//
// An owner's agent answers a sub-query in one of four ways, each more binding than the last:
// [Env.Count] looks, [Env.Offer] holds, [Env.Pledge] grants the sub-query's portions, and
// [Env.Settle] grants the whole request. Offer alone makes a correct strategy. The last two
// only save a round trip, and the origin undoes whatever it does not use.
type Env struct {
	m       *Machine
	random  *rand.Rand
	wake    timer
	stored  []store.Record
	unsaved map[string]func() []byte
	changes Change
}

// Now returns the time.
func (e *Env) Now() Time { return e.m.now }

// Rand returns the agent's own source of randomness.
func (e *Env) Rand() *rand.Rand { return e.random }

// WakeAt asks for a Tick at a Time.Mono, unless an earlier one is due. Each Tick
// must ask again for the next.
func (e *Env) WakeAt(at time.Duration) {
	if !e.wake.running() || at < e.wake.at {
		e.m.after(&e.wake, at-e.m.now.Mono, func() { e.m.agent.Tick() })
	}
}

// Self returns this node.
func (e *Env) Self() Peer { return e.m.self() }

// Joined reports whether this node is a member of the overlay yet, and still.
func (e *Env) Joined() bool { return e.m.standing == joined }

// Schema returns the cluster's schema.
func (e *Env) Schema() *codec.Schema { return e.m.cfg.Schema }

// Host returns what this node offers, or nil. It must not be changed.
func (e *Env) Host() *codec.Host {
	if e.m.own == nil {
		return nil
	}
	return e.m.own.host
}

// Summary returns the summary of Host, or nil.
func (e *Env) Summary() *codec.Summary { return e.m.summary }

// Supply returns how much is free on this node, by shape of Summary.
func (e *Env) Supply() []codec.Supply { return e.m.supply() }

// Free returns how much is free on this node, by vnode and unit of Host, or nil. The
// caller owns the result.
func (e *Env) Free() [][]codec.Amount {
	if e.m.own == nil {
		return nil
	}
	return e.m.own.byVnode(e.m.unclaimed())
}

// Admit limits how many jobs this node takes at once, where zero is any number. A job is
// a lease, a booking or an earlier request's hold. At the limit nothing here is free for
// another, however it asks, and those that are here stay and may grow.
func (e *Env) Admit(jobs int) { e.m.ledger.Limit(jobs) }

// Distance returns the one-way latency to a node, if it is known.
func (e *Env) Distance(to Peer) (time.Duration, bool) { return e.m.distance(to.Addr) }

// Measure times one round trip to a node, so that Distance will know it. That counts
// towards the cost of a search, unless that is the zero SubQuery.
func (e *Env) Measure(to Peer, sq SubQuery) {
	e.m.ping(to, scope{query: sq.in.query}, 1, func(time.Duration, bool) {})
}

// Send sends a message to the agent on a node, which may be this one.
func (e *Env) Send(to Peer, msg Message) {
	s := &wire.Strategy{SubQuery: msg.SubQuery.msg, Body: msg.Body, Serial: e.m.nextSerial()}
	var batch uint64
	for _, o := range msg.Offers {
		if o.msg != nil {
			s.Offers, batch = append(s.Offers, o.msg), max(batch, o.batch)
		}
	}
	for _, sq := range msg.Riders {
		if sq.Valid() {
			s.Riders = append(s.Riders, sq.msg)
		}
	}
	e.m.whenDurable(batch, func() {
		e.m.post(route{addr: to.Addr}, msg.SubQuery.in, &wire.Frame{Body: &wire.Frame_Strategy{Strategy: s}}, !msg.Aside)
	})
}

func (m *Machine) onStrategy(l letter, s *wire.Strategy) {
	if m.echoes.repeated(s.GetSerial()) {
		return
	}
	msg := Message{Body: s.GetBody()}
	if s.GetSubQuery() != nil {
		var err error
		if msg.SubQuery, err = m.openSubQuery(s.SubQuery, scopeOf(l.Frame)); err != nil {
			return
		}
	}
	for _, o := range s.GetOffers() {
		msg.Offers = append(msg.Offers, Offer{msg: o})
	}
	for _, rider := range s.GetRiders() {
		sq, err := m.openSubQuery(rider, scope{query: Call(rider.Query)})
		if err != nil {
			return
		}
		msg.Riders = append(msg.Riders, sq)
	}
	m.agent.Receive(l.sender(), msg)
}

// Count returns how many portions this node could offer now, up to most, without taking
// any other request's hold. It holds nothing.
func (e *Env) Count(sq SubQuery, most int64) int64 {
	if e.m.own == nil || !sq.MayMatch(e.m.summary) {
		return 0
	}
	return e.m.count(sq, most, e.m.ledger.View(askerOf(sq.msg)).Clear)
}

// Offer returns this node's answer to a sub-query. If the request is to reserve, it
// also holds up to so many portions, for a few seconds. It returns false if nothing
// here could ever contribute. An offer of no portions is still worth delivering: it
// tells a busy cluster from one that could never serve the request.
func (e *Env) Offer(sq SubQuery, portions int64) (Offer, bool) {
	o := e.m.offerPart(sq, portions)
	return o, o.msg != nil
}

// Pledge is Offer, but where the request allows, it grants the portions in place of holding
// them. If the origin can use them all, that saves a round trip, and otherwise it costs a write
// and an undoing. So an agent should pledge only portions that no other owner is being asked
// for. A message that carries a pledge leaves once the grant is durable.
func (e *Env) Pledge(sq SubQuery, portions int64) (Offer, bool) {
	if o, ok := e.m.pledge(sq, portions); ok {
		return o, true
	}
	return e.Offer(sq, portions)
}

// Settle grants the whole request on this node and tells its origin, if the request
// allows that and fits here. That saves a round trip. If it reports true, the search
// needs nothing more from this node, and will be cancelled. An agent should call it
// only where no other branch of the search is under way, since a second grant is waste.
func (e *Env) Settle(sq SubQuery) bool {
	return sq.msg.Settles && e.m.settle(sq.whole, askerOf(sq.msg), sq.msg.Terms.Piece, sq.Origin(), sq.in)
}

// Settler returns the node that settled a search's request, if one did. It is for
// Agent.Cancel, so that a strategy can learn from a search that sent back no offer.
func (e *Env) Settler(id SearchID) (Peer, bool) {
	f := e.m.history.find(id.Request)
	if f == nil {
		return Peer{}, false
	}
	return f.winner, f.winner.Name != ""
}

// Deliver gives an offer to its request. It must be called at the origin, and should
// be even after the search has ended, so that what the offer holds is given back.
func (e *Env) Deliver(id SearchID, o Offer) {
	if o.msg != nil {
		e.m.whenDurable(o.batch, func() { e.m.takeOffer(o.msg, e.m.searchOf(id)) })
	}
}

// Finish ends a search at its origin. Silent names any nodes that did not answer.
func (e *Env) Finish(id SearchID, ending Ending, silent ...string) {
	e.m.endSearch(e.m.searchOf(id), ending, silent)
}

// Sweep takes over a search at its origin, and does it the sure way: it asks every
// owner that the rosters' summaries do not rule out, most promising first, without
// holding, and in a first round only until it has found what is wanted. It delivers
// their offers, shows each to seen, which may be nil, and finishes the search. An owner
// may be asked twice, if a member leaves meanwhile.
func (e *Env) Sweep(id SearchID, seen func(Offer)) {
	if s := e.m.searchOf(id); s != nil && s.running && s.walk == nil {
		e.m.sweep(s, seen)
	}
}

// Hop records a step of a search, and returns the sub-query to go on with.
func (e *Env) Hop(sq SubQuery, h Hop) SubQuery {
	if sq.Traced() {
		sq.in = e.m.traceHop(sq, h)
	}
	return sq
}

// Stored yields what this strategy had saved when the node last stopped. It works
// only inside Strategy.Start. Records may be missing, but never altered.
func (e *Env) Stored() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for _, r := range e.stored {
			if key, ok := strings.CutPrefix(r.Key, e.keyPrefix()); ok && !yield(key, r.Value) {
				return
			}
		}
	}
}

// Save has a record written within a few seconds, or when the node stops. Value is
// called then, once however often the key was saved, and returns nil to delete it.
// A key may have up to 512 bytes. The strategy must bound how many it keeps.
func (e *Env) Save(key string, value func() []byte) {
	if e.unsaved == nil {
		e.unsaved = map[string]func() []byte{}
	}
	e.unsaved[key] = value
	e.m.saveLater()
}

func (e *Env) keyPrefix() string { return e.m.cfg.Strategy.Name() + "/" }

func (e *Env) flush() {
	unsaved := e.unsaved
	e.unsaved = nil
	for _, key := range slices.Sorted(maps.Keys(unsaved)) {
		r := store.Record{Table: strategyTable, Key: e.keyPrefix() + key, Value: unsaved[key]()}
		if len(r.Key) <= store.MaxKey && len(r.Value) <= store.MaxValue {
			e.m.save(r)
		}
	}
}

// changed tells the agent of a change, once for all that come before the next flush.
func (m *Machine) changed(what Change) {
	e := m.env
	if e == nil {
		return
	}
	if e.changes == 0 {
		m.soon(func() {
			what := e.changes
			e.changes = 0
			m.agent.Changed(what)
		})
	}
	e.changes |= what
}
