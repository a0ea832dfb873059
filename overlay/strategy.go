package overlay

import (
	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/catalog"
	"github.com/gohard/go-hard/overlay/internal/journal"
	"github.com/gohard/go-hard/overlay/internal/origin"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/spans"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/query"
)

// A Strategy decides which owners are asked. Holding, fitting, leasing, storing and
// tracing are the same under all of them, so no strategy can cause a wrong or a
// double grant. One Strategy may start the agents of many nodes, and from several goroutines.
type Strategy interface {
	// Name identifies the strategy and its messages. Members must agree on it.
	Name() string

	// Start returns the agent for one node.
	Start(env *Env) Agent
}

// A Mingler is a Strategy that can ask for cells with several sorts of host in each. Otherwise,
// among near hosts with one host stamp, all that have the same sorts of vnode are kept together.
// That suits a search which is led by summaries, but not one that tries cell after cell.
// A Strategy that wraps another should pass the question on.
type Mingler interface {
	// Mingles may be called before Start, and must always give the same answer.
	Mingles() bool
}

// An Agent is a strategy's state machine on one node. Its methods are called one at
// a time, never from inside a call that it makes to its Env, and must not block. For
// a run to be repeatable it takes time and randomness from the Env alone, and
// decides nothing by the order of a map. Messages may be lost, repeated or overtaken.
type Agent interface {
	// Search begins a search at the request's origin. The agent brings owners'
	// offers back to this node, gives each to Env.Deliver, and calls Env.Finish once.
	// It need not meet the request's time-out: a search that runs over is cancelled.
	Search(sq SubQuery)

	// Cancel says that a search is no longer needed, and need not be finished.
	Cancel(id SearchID)

	// Receive takes a message from an agent of the same strategy.
	Receive(from Peer, msg Message)

	// Tick is called at the time asked for by Env.WakeAt.
	Tick()

	// Changed says what may be different since it was last called.
	Changed(what Change)
}

// A Change is a set of things that may have changed.
type Change uint8

// What may change.
const (
	InventoryChanged    Change = 1 << iota // Env.Host, in more than its dynamic values
	SupplyChanged                          // what is free on this node, or a dynamic value
	OverlayChanged                         // Env.Regions and Env.Cell
	RegionSupplyChanged                    // the Supply of some Region
)

// A SearchID names one search, across the cluster.
type SearchID struct {
	Request Call
	Serial  uint32
}

func (id SearchID) inner() origin.SearchID {
	return origin.SearchID{Request: uint64(id.Request), Serial: id.Serial}
}

// Everything is the Want of a search that should reach every owner that it can.
const Everything = catalog.Everything

// A SubQuery is one search for one part of a request. It is an immutable value,
// and the embedded query.SubQuery says what the part is.
type SubQuery struct {
	*query.SubQuery
	whole *query.Query
	msg   *wire.SubQuery
	in    spans.Scope
}

func subQueryOf(sq catalog.SubQuery) SubQuery { return SubQuery{sq.SubQuery, sq.Whole, sq.Msg, sq.In} }

func (sq SubQuery) inner() catalog.SubQuery {
	return catalog.SubQuery{SubQuery: sq.SubQuery, Whole: sq.whole, Msg: sq.msg, In: sq.in}
}

// ID names the search.
func (sq SubQuery) ID() SearchID { return SearchID{Call(sq.msg.Query), sq.msg.Search} }

// Valid reports whether this is a sub-query, and not the zero SubQuery, of which nothing else
// may be asked.
func (sq SubQuery) Valid() bool { return sq.msg != nil }

// Origin returns the node that the search began at.
func (sq SubQuery) Origin() Peer { return peerOf(rpc.PeerOf(sq.msg.Origin)) }

// Wanted returns how many portions the search should find before it stops.
func (sq SubQuery) Wanted() int64 { return sq.msg.Want }

// Round is zero for the first search for a part. A later round means that what the
// earlier ones found did not fit, so the search should find other owners too.
func (sq SubQuery) Round() int { return int(sq.msg.Round) }

// Takes reports whether the request means to take what it finds, and not only to look.
func (sq SubQuery) Takes() bool { return sq.msg.Hold > 0 }

// Priority returns the request's priority. Higher is more urgent.
func (sq SubQuery) Priority() int { return int(sq.msg.Terms.GetPriority()) }

// Deadline returns the request's deadline as a Time.Wall, or zero if it has none.
func (sq SubQuery) Deadline() int64 { return int64(sq.msg.Terms.GetDeadline()) }

// Start returns the Time.Wall at which a booking begins, or zero for a request that wants its resources now.
func (sq SubQuery) Start() int64 { return int64(sq.msg.Terms.GetStart()) }

// InWords writes portions for a Hop's reader, as "2.5 core" or "3 copies".
func (sq SubQuery) InWords(portions int64) string { return sq.inner().InWords(portions) }

// Traced reports whether the request is being followed, and so whether it is worth
// describing a Hop.
func (sq SubQuery) Traced() bool { return sq.in.Followed() }

// An Offer is an owner's answer to a sub-query. It is an immutable value.
type Offer struct {
	msg *wire.Offer
	at  journal.Point // that the writes must reach before anyone hears of it
}

// Owner returns the node that made the offer.
func (o Offer) Owner() Peer { return peerOf(rpc.PeerOf(o.msg.GetOwner())) }

// Portions returns how many of the portions that it was asked for the owner has.
func (o Offer) Portions() int64 { return o.msg.GetPortions() }

// Spare returns how many more it has. Beyond what the whole request needs, that is an
// estimate.
func (o Offer) Spare() int64 { return o.msg.GetSpare() + o.msg.GetSurplus() }

// A Message is what one agent sends another. Every field may be left out.
type Message struct {
	// SubQuery is the search that the message is for. The message then counts
	// towards that request's cost, and is part of its trace.
	SubQuery SubQuery

	// Riders are other searches that share the message, which counts towards none of
	// their costs, and ends their traces. Zero SubQueries are left out.
	Riders []SubQuery

	Offers []Offer

	// Body is the strategy's own. Neither side may change it, or append to it, once it is sent.
	Body []byte

	// Aside marks a message that leads to nothing which goes back to the origin.
	// Send it before the message that does, so that the origin hears of its cost.
	Aside bool
}

// An Ending says how far a search went.
type Ending uint8

// The endings.
const (
	// Enough means that it stopped on finding what was wanted. There may be more,
	// and another round may ask for it.
	Enough Ending = iota

	// Covered means that every owner on the rosters that could contribute has
	// answered, and its offer was delivered, even if nothing of it is free. Only
	// this ending can lead to a refusal as unsatisfiable.
	Covered

	// Partial means that it gave up.
	Partial

	// Explored means Covered as far as the strategy's own tables show. Before a
	// request is refused as unsatisfiable, a sweep makes sure.
	Explored
)

// A Hop describes one step of a search, for those who follow it in a trace.
type Hop struct {
	By    string // what chose the step, which names the span. Empty is the tier's own means: anycast, table or ring
	Tier  codec.Tier
	Event string // what the strategy calls the step, such as Forward
	Vnode string // where it is taken, if that is finer than the node
	To    string // where the search goes next
	Why   string // and why there
	Found int64  // portions
}
