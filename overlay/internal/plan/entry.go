package plan

// This file is the picture of the waiters.

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/gohard/go-hard/overlay/internal/lease"
	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/policy"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/sorted"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/query"
)

// A Key names a filing. A waiter that has moved, or whose origin has, may for a while have two.
type Key struct {
	ID     uint64
	Source *Source
}

// A Source is where some filings come from.
type Source struct {
	Serial uint64 // differs for each
	Share  int    // how many of them may be ahead of the horizon
}

// An Entry is a waiter that has been filed.
type Entry struct {
	rank     lease.Rank
	origin   rpc.Peer
	user     string // empty if there is no policy
	source   *Source
	class    *class
	attempts uint32
	more     bool
	timed    bool  // as in wire.Filing
	spares   bool  // likewise
	call     *call // nil while it waits
}

// A shape is a request, and the owners that it is held to.
type shape struct {
	key     shapeKey
	request []byte
	avoid   []string
	query   *query.Query
	need    need
	least   policy.Amounts  // nil unless the policy has caps
	lead    *query.SubQuery // whose piece the need has
	pieces  []amounts       // by sub-query
	kinds   kindSet
	classes []*class

	standing  standing
	servable  bool   // it has been at some time
	judged    uint64 // the planner's hardware then
	census    uint64
	sortsSeen int

	// What has been found not to fit, so that no fit is tried twice.
	failed     uint64 // the planner's version then
	failedSpan time.Duration
	failedLate bool   // it was tried only on what is left to those behind the horizon
	crowded    uint64 // a hash of the unclaimed hosts that could not hold it
	spared     spared
}

type shapeKey struct{ request, only, avoid string }

type standing uint8

const (
	unjudged standing = iota
	servable
	parked // the hosts could not serve it even if all their leases ended
)

// A class is the waiters with one shape, span and account. Only its first is ever looked at.
type class struct {
	shape   *shape
	account *account
	at      int // among the shape's
	span    time.Duration
	size    int
	waiting sorted.List[*Entry, struct{}]
	first   *Entry // that is in the planner's lists
}

type classKey struct {
	shape   *shape
	account *account
	span    time.Duration
}

// Key returns the entry's key.
func (e *Entry) Key() Key { return Key{e.rank.ID, e.source} }

func (e *Entry) need() need {
	n := e.class.shape.need
	n.span = after(0, e.class.span)
	return n
}

func byRank(a, b *Entry) int {
	if c := a.rank.Compare(b.rank); c != 0 {
		return c
	}
	return cmp.Compare(a.source.Serial, b.source.Serial)
}

// byLength is the order of backfilling.
func byLength(a, b *Entry) int {
	if c := cmp.Or(a.rank.Urgency(b.rank), cmp.Compare(after(0, a.class.span), after(0, b.class.span))); c != 0 {
		return c
	}
	return byRank(a, b)
}

// File adds a waiter, or takes news of one. It ignores one whose request it cannot read.
func (p *Planner) File(f *wire.Filing, from *Source) {
	key := Key{f.GetRank().GetId(), from}
	for _, name := range f.GetSilent() {
		p.silence(name)
	}
	e := p.entries[key]
	if e != nil && e.rank != lease.ReadRank(f.Rank) {
		p.Withdraw(key, nil)
		e = nil
	}
	c := p.classFor(f)
	if c == nil {
		return
	}
	if c.size++; e == nil {
		e = &Entry{rank: lease.ReadRank(f.Rank), source: from}
		p.entries[key] = e
		p.all.Add(e)
	} else {
		p.leaveClass(e)
	}
	if s := p.spent; s != nil && s.class == c && s.origin.Name == f.Origin.GetName() {
		p.spent = nil
	}
	failed := e.attempts != f.Attempts
	e.user, e.timed, e.spares = f.User, f.Timed, f.Spares
	e.class, e.origin, e.more, e.attempts = c, rpc.PeerOf(f.Origin), f.More, f.Attempts
	switch {
	case e.call == nil:
		p.wait(e)
	case failed:
		p.backOff(e)
	}
	if c.shape.standing == parked && !failed {
		p.sendSearching(e)
	}
	p.due = true
}

func (p *Planner) classFor(f *wire.Filing) *class {
	key := shapeKey{request: string(f.GetRequest()), avoid: strings.Join(f.GetAvoid(), "\n")}
	if f.GetLocal() {
		key.only = f.Origin.GetName()
	}
	s := p.shapes[key]
	if s == nil {
		q, err := p.catalog.Query(f.GetRequest())
		if err != nil {
			return nil
		}
		if s = newShape(key, q); p.rules.Capped() {
			s.least = policy.Least(q)
		}
		p.shapes[key], p.unjudged = s, append(p.unjudged, s)
	}
	id := classKey{s, p.accountFor(f.GetUser(), f.GetRank().GetPreemptible()), max(0, time.Duration(f.Span))}
	c := p.classes[id]
	if c == nil {
		c = &class{shape: s, account: id.account, at: len(s.classes), span: id.span, waiting: sorted.New[*Entry, struct{}](byRank)}
		p.classes[id], s.classes = c, append(s.classes, c)
		id.account.classes++
	}
	return c
}

func newShape(key shapeKey, q *query.Query) *shape {
	s := &shape{key: key, request: []byte(key.request), query: q, need: need{sorts: 1<<64 - 1}}
	if key.avoid != "" {
		s.avoid = strings.Split(key.avoid, "\n")
	}
	for _, sub := range q.SubQueries() {
		demands, _ := sub.Demands()
		for _, d := range demands {
			s.kinds |= setOf(d.Kind)
		}
		piece, total := pieceOf(sub)
		s.pieces = append(s.pieces, piece)
		s.need.total.addAll(total)
		if least, _ := sub.Want(); least > 0 && (s.lead == nil || piece[1] > s.need.piece[1]) { // GPUs are the scarcest
			s.lead, s.need.piece = sub, piece
		}
	}
	return s
}

// allows reports whether a shape's origin would take an owner's resources.
func (s *shape) allows(h *host) bool {
	return !h.silent && (s.key.only == "" || s.key.only == h.owner.Name) && !slices.Contains(s.avoid, h.owner.Name)
}

// wait has an entry take its place in its class.
func (p *Planner) wait(e *Entry) {
	e.class.waiting.Add(e)
	p.list(e.class)
}

func (p *Planner) leaveClass(e *Entry) {
	c, s := e.class, e.class.shape
	c.waiting.Remove(e)
	p.list(c)
	if c.size--; c.size > 0 {
		return
	}
	last := len(s.classes) - 1
	s.classes[c.at], s.classes[last].at = s.classes[last], c.at
	s.classes = s.classes[:last]
	p.leaveAccount(c.account)
	if delete(p.classes, classKey{s, c.account, c.span}); last == 0 {
		delete(p.shapes, s.key)
	}
}

// list puts a class's first in the lists that a pass goes through.
func (p *Planner) list(c *class) {
	var first *Entry
	if c.waiting.Len() > 0 && c.shape.standing == servable {
		first = c.waiting.At(0)
	}
	if first == c.first {
		return
	}
	if clear(p.fronts); c.first != nil {
		c.account.inOrder.Remove(c.first)
		c.account.shortest.Remove(c.first)
	}
	if c.first = first; first != nil {
		c.account.inOrder.Add(first)
		c.account.shortest.Add(first)
	}
}

// Withdraw removes a waiter. What it was promised by owners that have granted it is counted as
// taken until they report that.
func (p *Planner) Withdraw(key Key, owners []string) {
	e := p.entries[key]
	if e == nil {
		return
	}
	if c := e.call; c != nil {
		c.entry = nil
		p.forgo(e)
		p.takeBack(c, owners)
	}
	delete(p.entries, key)
	p.all.Remove(e)
	p.leaveClass(e)
	p.due = true
}

// Filing describes a waiter to the root. It is nil if the waiter has gone or has been called.
func (p *Planner) Filing(key Key) *wire.Filing {
	e := p.entries[key]
	if e == nil || e.call != nil {
		return nil
	}
	s := e.class.shape
	return &wire.Filing{
		Rank: e.rank.Wire(), Origin: e.origin.Wire(), Request: s.request, Span: int64(e.class.span),
		Local: s.key.only != "", More: e.more, Attempts: e.attempts, Avoid: s.avoid, User: e.user, Timed: e.timed, Spares: e.spares,
	}
}

// Keys yields every waiter's key, in order.
func (p *Planner) Keys(yield func(Key) bool) {
	for e := range p.all.From(0) {
		if !yield(e.Key()) {
			return
		}
	}
}

// never is the span of a lease with no run time, in a need.
const never = loop.Never
