package queue

// This file is the waiters of one origin.

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gohard/go-hard/overlay/internal/lease"
	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/policy"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/sorted"
	"github.com/gohard/go-hard/overlay/internal/spans"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/query"
)

// maxWaiters bounds the waiters of one origin. Past it, the least urgent is turned away.
const maxWaiters = 1 << 21

// A Waiter is a request that waits. There may be millions, so it is kept encoded.
type Waiter struct {
	lease.Rank
	Began, Until time.Duration
	Done         Done // nil if it only keeps a place for a caller that is to return
	Extras       *Extras
	Worked       time.Duration // on its attempts so far
	Frames       uint32        // that it has cost so far
	Attempts     uint32
	Resumed      bool // it has waited before, in another run of this node or at another
	Dynamic      bool // hosts may suit it at one time and not at another

	query              []byte // a wire.MainQuery, less what its rank and its line have
	line               *line
	due                time.Duration // when its wait ends, or it should find out why it is waiting
	activity           activity
	filed, sent, dirty bool
	foreign            bool // it was last called by the root, unknown to the head of its region
}

// Done takes a request's outcome, and a time no later than the sending of its grants. Again, unless
// it is nil, has the request wait once more in the place that it had, and reports whether it could.
// That is for a grant which lapses before it can be taken up.
type Done func(reply *wire.MainReply, sent time.Duration, again func() bool)

func abridge(msg *wire.MainQuery) []byte {
	t := msg.Terms
	terms := &wire.Terms{Term: t.Term, Holder: t.Holder, Note: t.Note, RunTime: t.RunTime, HolderAt: t.HolderAt, Grace: t.Grace, ImpliedRunTime: t.ImpliedRunTime}
	if msg.Secret == nil {
		terms.Lease = t.Lease
	}
	return wire.Encode(&wire.MainQuery{Mode: msg.Mode, Terms: terms, Secret: msg.Secret, Timeout: msg.Timeout, Compare: msg.Compare, Session: msg.Session})
}

// Query returns the waiter's request, for the caller to keep.
func (w *Waiter) Query() *wire.MainQuery {
	msg, n := &wire.MainQuery{}, w.line
	_ = msg.UnmarshalVT(w.query) // this node wrote it
	msg.Id, msg.Request, msg.Wait, msg.Local, msg.WaitForHosts = w.ID, []byte(n.request), int64(max(1, w.Until-w.Began)), n.local, n.forHosts
	t := msg.Terms
	if t.Priority, t.Deadline, t.Born, t.User, t.Start = w.Priority, w.Deadline, w.Born, n.user, n.start; msg.Secret != nil {
		id := lease.IDOf(msg.Secret)
		t.Lease = id[:]
	}
	return msg
}

// Extras is what few waiters have.
type Extras struct {
	Ranker      query.Ranker
	In          spans.Scope
	Span, Pause *spans.Span
	Steps       []*wire.Step
}

type activity uint8

const (
	idle activity = iota
	called
	searching
)

// A line is the waiters that are alike in all but their ranks, so that none can go unless the first can.
type line struct {
	lineKey
	waiters sorted.List[*Waiter, struct{}]
	born    time.Duration
	books   bool // for a start that is yet to come, so it is not filed, and asks again by itself

	filing
	verdict
}

type lineKey struct {
	request, user      string
	span               int64
	start              uint64 // of a booking
	alone              uint64 // the id of a waiter that has a ranker of its own
	local, forHosts    bool
	preemptible, timed bool
}

func keyOf(msg *wire.MainQuery, ranked bool) lineKey {
	t := msg.Terms
	key := lineKey{string(msg.Request), t.User, lease.Span(t), t.Start, 0, msg.Local, msg.WaitForHosts, lease.Preemptible(t), t.RunTime > 0}
	if ranked {
		key.alone = msg.Id
	}
	return key
}

// A Step is something that the origin is to do for a waiter.
type Step struct {
	*Waiter
	Offers  []*wire.Offer   // that its head has set aside; with none, it is to search
	Refusal *wire.MainReply // if not nil, it is to end so instead
}

// Lines is the waiters of one origin.
type Lines struct {
	loop  *loop.Loop
	self  rpc.Peer
	most  int
	rules *policy.Rules

	bookings int // among the waiters

	byID             map[uint64]*Waiter
	lines            map[lineKey]*line
	byRank, byDue    sorted.List[*Waiter, struct{}]
	timer, reviewing loop.Timer
	steps            []Step

	news
	searches
}

func byRank(a, b *Waiter) int { return a.Compare(b.Rank) }

func byDue(a, b *Waiter) int {
	if a.due != b.due {
		return cmp.Compare(a.due, b.due)
	}
	return byRank(a, b)
}

func newLines(l *loop.Loop, self rpc.Peer) *Lines {
	return &Lines{
		loop: l, self: self, most: maxWaiters, searches: searches{forgetUntil: l.Now()},
		byRank: sorted.New[*Waiter, struct{}](byRank), byDue: sorted.New[*Waiter, struct{}](byDue),
	}
}

// Len returns how many requests wait.
func (l *Lines) Len() int { return len(l.byID) }

// Get returns the waiter that has an id, or nil.
func (l *Lines) Get(id uint64) *Waiter { return l.byID[id] }

// HasLike reports whether a request would be in a line with others.
func (l *Lines) HasLike(msg *wire.MainQuery) bool {
	return len(l.lines) > 0 && l.lines[keyOf(msg, false)] != nil
}

// All yields the waiters in order. None may be added or removed meanwhile.
func (l *Lines) All(yield func(*Waiter) bool) { l.byRank.From(0)(yield) }

// Steps gives f each step that is due, and reports whether there were any.
func (l *Lines) Steps(f func(Step)) bool {
	l.startSearches()
	return loop.Drain(&l.steps, f)
}

// Add has a request wait. It fills in the waiter's Rank. The refusal is nil unless the
// request has searched already.
func (l *Lines) Add(w *Waiter, msg *wire.MainQuery, refusal *wire.MainReply) {
	if l.byID == nil {
		l.byID, l.lines = map[uint64]*Waiter{}, map[lineKey]*line{}
	}
	now, key := l.loop.Now(), keyOf(msg, w.Extras != nil && w.Extras.Ranker != nil)
	n := l.lines[key]
	if n == nil {
		n = &line{lineKey: key, waiters: sorted.New[*Waiter, struct{}](byRank), born: now, filing: filing{window: firstWindow, toldAt: loop.Never}}
		l.lines[key], n.books = n, int64(n.start) > l.loop.Wall()
	}
	w.Rank, w.query, w.line, l.byID[msg.Id] = lease.RankOf(msg.Id, msg.Terms), abridge(msg), n, w
	n.resumed, n.dynamic = n.resumed || w.Resumed, w.Dynamic
	if n.books {
		l.bookings++
	}
	l.byRank.Add(w)
	l.setDue(w, w.Until-min(explainAhead, (w.Until-now)/2))
	n.waiters.Add(w)
	l.fileNew(w)
	if refusal != nil {
		l.judge(n, refusal, w.Began)
	} else if n.books && n.waiters.Len() == 1 {
		l.want(n)
	}
	if len(l.byID) > l.most {
		last := l.byRank.Last()
		l.byRank.Remove(last)
		l.end(last, &wire.MainReply{
			Status: wire.Status_STATUS_INCOMPLETE,
			Why:    fmt.Sprintf("node %s has %d requests waiting, which is the most, and this is the least urgent", l.self.Name, l.most),
		})
	}
}

func (l *Lines) end(w *Waiter, refusal *wire.MainReply) {
	l.steps = append(l.steps, Step{Waiter: w, Refusal: refusal})
}

// Return takes back a waiter whose attempt has failed. The refusal is nil unless it has searched.
// Silent names the owners that did not answer, and unfit those that it was called to and cannot use.
func (l *Lines) Return(w *Waiter, refusal *wire.MainReply, silent, unfit []string) {
	began := w.Began
	if w.activity == searching {
		began = w.line.searchAt
	}
	l.rest(w)
	w.Attempts++
	l.refile(w, silent, unfit)
	if refusal != nil {
		l.judge(w.line, refusal, began)
	} else if len(silent) > 0 {
		w.line.refusal = nil // it may no longer be the reason
	}
	if l.loop.Now() >= w.Until {
		l.setDue(w, l.loop.Now())
	}
}

// Remove forgets a waiter that has ended. Owners names those that have granted it anything, and
// expected says that they are the very ones that its head chose.
func (l *Lines) Remove(w *Waiter, owners []string, expected bool) {
	n := w.line
	l.rest(w)
	delete(l.byID, w.ID)
	if n.books {
		l.bookings--
	}
	l.byRank.Remove(w)
	l.byDue.Remove(w)
	n.waiters.Remove(w)
	l.withdraw(w, owners, expected && !w.foreign)
	switch l.adjust(n); {
	case n.waiters.Len() == 0:
		delete(l.lines, n.lineKey)
		l.loop.Stop(&n.pause)
		l.loop.Stop(&n.forgiving)
	case len(owners) > 0:
		n.servedAt = l.loop.Now()
		if n.avoidedSince, n.unanswered = 0, nil; n.books || n.doubted {
			l.want(n)
		}
	}
	if len(l.byID) == 0 { // a map never shrinks
		l.byID, l.lines = nil, nil
		l.loop.Stop(&l.timer)
	}
}

// EndAll ends every wait with a refusal.
func (l *Lines) EndAll(refusal func() *wire.MainReply) {
	for w := range l.All {
		l.end(w, refusal())
	}
}

// summon takes a head's call, and reports whether the waiter will act on it.
func (l *Lines) summon(turn *wire.Summons_Turn, ownHead bool) bool {
	w := l.byID[turn.GetId()]
	switch {
	case w == nil:
		return false
	case len(turn.Offers) == 0:
		l.doubt(w.line, turn.Servable)
	case w.activity == called || w.Attempts != turn.Attempts || w.Done == nil: // a repeat, or its caller has yet to return
	default:
		l.rest(w)
		w.activity, w.line.servable, l.steps = called, true, append(l.steps, Step{Waiter: w, Offers: turn.Offers})
		w.foreign, w.line.doubted = !ownHead, false
		l.widen(w)
	}
	return true
}

// cancel ends a waiter on an operator's order, and reports whether there was one.
func (l *Lines) cancel(id uint64, who string) bool {
	w := l.byID[id]
	if w != nil {
		l.end(w, &wire.MainReply{Status: wire.Status_STATUS_CANCELLED, Why: who + " took it out of the queue"})
	}
	return w != nil
}
