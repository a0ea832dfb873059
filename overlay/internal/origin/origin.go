package origin

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/catalog"
	"github.com/gohard/go-hard/overlay/internal/journal"
	"github.com/gohard/go-hard/overlay/internal/lease"
	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/owner"
	"github.com/gohard/go-hard/overlay/internal/policy"
	"github.com/gohard/go-hard/overlay/internal/queue"
	"github.com/gohard/go-hard/overlay/internal/roster"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/spans"
	"github.com/gohard/go-hard/overlay/internal/walk"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/query"
)

// DefaultTimeout is how long a request searches unless it says otherwise.
const DefaultTimeout = 10 * time.Second

// maxRequests bounds the requests that one origin has under way.
const maxRequests = 4096

// MaxAdvance is how far ahead a booking may start, and the longest wait and run time.
const MaxAdvance = 366 * 24 * time.Hour

// A Searcher finds owners for sub-queries. It answers through Deliver, Finish and Sweep.
type Searcher interface {
	Search(catalog.SubQuery)
	Cancel(SearchID)
}

// Config ties an origin to its node.
type Config struct {
	Loop    *loop.Loop
	Journal *journal.Journal
	Tracer  *spans.Tracer
	RPC     *rpc.Endpoint
	Catalog *catalog.Catalog
	Roster  *roster.Roster
	Owner   *owner.Owner
	Walker  *walk.Walker
	Queue   *queue.Queue

	Searcher Searcher
	Ranker   query.Ranker // for the requests that have none; may be nil
	Compare  int          // likewise
	MaxTerm  time.Duration
}

// An Origin is one node's query registry.
type Origin struct {
	Config
	requests map[uint64]*request
	spare    *request // to use again; may be nil
	history  History
	ended    []Ended
	saving   loop.Timer

	rules    *policy.Rules
	ready    bool
	shedding bool

	repeats bool
	recent  []*recentPlan // oldest first

	backlog  []func() // the work that was put off to a later turn
	resuming loop.Timer

	packing packing

	queueing
}

// Ended is the gist of a finished request.
type Ended struct {
	Mode     wire.Mode
	Status   wire.Status
	Took     time.Duration
	Waited   time.Duration
	Messages int
}

// New returns an origin with the history that its node has stored. Its requests wait until SetReady.
func New(cfg Config, h History) *Origin {
	return &Origin{Config: cfg, requests: map[uint64]*request{}, history: h}
}

// Len returns how many requests are under way, waiters included.
func (o *Origin) Len() int {
	n := o.Queue.Len()
	for _, r := range o.requests {
		if r.waiter == nil {
			n++
		}
	}
	return n
}

// Ended gives f each request that has ended since the last call.
func (o *Origin) Ended(f func(Ended)) { loop.Drain(&o.ended, f) }

// Shed says whether the node has fallen behind. While it has, new requests are refused at once.
func (o *Origin) Shed(behind bool) { o.shedding = behind }

// SetReady says whether the node knows the cluster well enough to search it. The requests that
// were waiting for that go on, or end if the node has departed.
func (o *Origin) SetReady(ready bool) {
	if o.ready = ready; !ready && o.Roster.Departure() == nil {
		return
	}
	if err := o.Roster.Departure(); err != nil {
		o.Queue.EndAll(func() *wire.MainReply { return departed(err) })
	}
	for _, r := range o.byAge() {
		if r.phase == Joining {
			o.start(r)
		}
	}
}

// departed is the refusal of a node that has left. A client that waits asks another.
func departed(why error) *wire.MainReply {
	return &wire.MainReply{Status: wire.Status_STATUS_INCOMPLETE, Why: why.Error(), Departed: true}
}

func (o *Origin) byAge() []*request { return slices.SortedFunc(maps.Values(o.requests), byAge) }

func byAge(a, b *request) int {
	return cmp.Or(cmp.Compare(a.began, b.began), cmp.Compare(a.Terms.Born, b.Terms.Born), cmp.Compare(a.Id, b.Id))
}

// Register takes on a main query. A Discover that is accepted has a second outcome.
func (o *Origin) Register(msg *wire.MainQuery, ranker query.Ranker, in spans.Scope, done queue.Done) {
	now := o.Loop.Now()
	r := o.spare
	if o.spare = nil; r == nil {
		r = &request{}
	}
	r.MainQuery, r.ranker, r.done, r.began, r.born, r.phaseAt = msg, ranker, done, now, o.Loop.Wall(), now
	if r.ranked = ranker != nil; !r.ranked {
		r.ranker = o.Ranker
	}
	r.Compare = cmp.Or(r.Compare, uint32(min(o.Compare, math.MaxInt32)))
	if (len(o.requests) >= maxRequests || o.shedding) && (r.Wait <= 0 || r.AtOnce) {
		o.reject(r, o.overloaded())
		return
	}
	if err := o.check(r); err != nil {
		reply := &wire.MainReply{Status: wire.Status_STATUS_INVALID, Why: err.Error()}
		if input, ok := errors.AsType[*codec.InputError](err); ok {
			reply.Why, reply.Line, reply.Column = input.Message, uint32(input.Line), uint32(input.Column)
		}
		o.reject(r, reply)
		return
	}
	o.choosePacking(r)
	o.open(r)
	r.in = spans.Scope{Query: in.Query} // other nodes need not hear of a trace that is not sampled
	if r.span = o.Tracer.Begin(in, "main query"); r.span != nil {
		r.span.Text("request", r.query.Request().String())
		r.in = r.span.Within(in)
	}
	r.waitUntil = now + min(time.Duration(r.Wait), MaxAdvance)
	if deadline := int64(r.Terms.Deadline); deadline != 0 {
		r.waitUntil = min(r.waitUntil, now+time.Duration(deadline-r.born))
	}
	// Nothing refers to one that this node has granted at once, unless it may have to wait again.
	if o.start(r); r.over && r.Wait == 0 && r.byName == nil && r.settler == o.RPC.Self() {
		*r, o.spare = request{}, r
	}
}

// open begins a run of a request.
func (o *Origin) open(r *request) {
	o.requests[r.Id], r.pieces = r, newPieces(o.RPC, r.Id, r.Secret, r.Terms.Holder, r.Terms.Piece)
	o.Tracer.Open(r.Id, &r.tally)
}

func incomplete(format string, name string) *wire.MainReply {
	return &wire.MainReply{Status: wire.Status_STATUS_INCOMPLETE, Why: fmt.Sprintf(format, name)}
}

func (o *Origin) overloaded() *wire.MainReply {
	return incomplete("node %s is overloaded", o.RPC.Self().Name)
}

// reject answers a request that never enters the registry.
func (o *Origin) reject(r *request, reply *wire.MainReply) {
	o.count(r, reply)
	r.done(reply, 0, nil)
}

func (o *Origin) count(r *request, reply *wire.MainReply) {
	o.ended = append(o.ended, Ended{r.Mode, reply.Status, o.Loop.Now() - r.began, r.spent[Waiting], int(reply.Messages)})
}

// check holds a request to the cluster's schema and limits, and completes its terms.
func (o *Origin) check(r *request) (err error) {
	if r.query, err = o.Catalog.Query(r.Request); err != nil {
		return err
	}
	if r.Terms == nil || len(r.Secret) != lease.SecretSize {
		return errors.New("the request has no terms")
	}
	t, id := r.Terms, lease.IDOf(r.Secret)
	if r.Wait = max(r.Wait, 0); r.Wait == 0 || r.Session == 0 || t.Born == 0 {
		t.Born = o.place()
	} else {
		r.resumed, r.began = true, r.began-min(max(0, time.Duration(r.born-int64(t.Born))), MaxAdvance)
	}
	t.Lease, t.Piece, t.Called, t.Brief, t.ImpliedRunTime = id[:], uint32(o.Loop.NewID()), false, r.resumed, false
	t.Term = cmp.Or(t.Term, int64(min(lease.DefaultTerm, o.MaxTerm)))
	if r.Timeout <= 0 {
		r.Timeout = int64(DefaultTimeout)
	}
	switch term, runTime := time.Duration(t.Term), time.Duration(t.RunTime); {
	case term < lease.MinTerm || term > o.MaxTerm:
		return fmt.Errorf("the term is %v, but must be from %v to this cluster's longest, %v", term, lease.MinTerm, o.MaxTerm)
	case runTime != 0 && (runTime < lease.MinTerm || runTime > MaxAdvance):
		return fmt.Errorf("the run time is %v, but must be from %v to a year", runTime, lease.MinTerm)
	case t.GetGrace() < 0 || t.GetGrace() > int64(MaxAdvance):
		return fmt.Errorf("the grace is %v, but must be from nothing to a year", time.Duration(t.GetGrace()))
	case t.Start > uint64(r.born+int64(MaxAdvance)):
		return errors.New("a booking may start at most a year from now")
	case runTime != 0:
		t.Term = min(t.Term, t.RunTime)
	}
	return errors.Join(rpc.CheckText("the user", t.User), rpc.CheckText("the note", t.Note))
}

// Runs reports whether a request is under way, or waits.
func (o *Origin) Runs(id uint64) bool { return o.requests[id] != nil || o.Queue.Get(id) != nil }

// Offered reports whether a request is a Discover that waits to be accepted.
func (o *Origin) Offered(id uint64) bool {
	return o.requests[id] != nil && o.requests[id].phase == Offered
}

// Accept turns what a Discover found into a lease, and reports whether it was still on offer.
func (o *Origin) Accept(id uint64) bool {
	if !o.Offered(id) {
		return false
	}
	r := o.requests[id]
	r.Mode, r.timedOut = wire.Mode_MODE_RESERVE, false
	r.span = o.Tracer.Begin(r.in, "accept")
	r.in = r.span.Within(r.in)
	if o.limitTime(r); !o.forbids(r) {
		o.grant(r)
	}
	return true
}

// Forgotten returns the refusal of an acceptance that came too late.
func Forgotten() *wire.MainReply {
	return &wire.MainReply{Status: wire.Status_STATUS_INCOMPLETE, Why: "the offer was declined or is forgotten: ask again"}
}

// End ends a request with a refusal, and reports whether it was under way.
func (o *Origin) End(id uint64, refusal *wire.MainReply) bool {
	r := o.requests[id]
	if w := o.Queue.Get(id); w != nil && w.Done == nil {
		o.Queue.Remove(w, nil, false)
	} else if w != nil && r == nil {
		r = o.resumeWaiter(w)
	}
	if r != nil {
		o.end(r, refusal)
	}
	return r != nil
}

// putOff keeps some work for a later turn if this one has done enough, and reports whether it did.
// Frames are served between turns, so renewals never wait behind more than one fit.
func (o *Origin) putOff(work func(*Origin, *request), r *request) bool {
	if !o.Loop.Spent() {
		return false
	}
	o.backlog = append(o.backlog, func() { work(o, r) })
	o.Loop.After(&o.resuming, 0, o.resume)
	return true
}

func (o *Origin) resume() {
	for len(o.backlog) > 0 && !o.Loop.Spent() {
		work := o.backlog[0]
		o.backlog[0], o.backlog = nil, o.backlog[1:]
		work()
	}
	if len(o.backlog) > 0 {
		o.Loop.After(&o.resuming, 0, o.resume)
	}
}
