package overlay

// This file is a request's life at its origin, from its registration to its end.

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/ledger"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/query"
)

// maxRequests bounds the requests that one origin has under way.
const maxRequests = 4096

// A request is a main query in the registry of its origin.
type request struct {
	*wire.MainQuery
	query  *query.Query
	ranker query.Ranker
	piece  uint32 // of the lease, for an owner that settles it
	span   *span
	pause  *span // while it waits
	in     scope
	tally

	// done takes the outcome, and a time no later than the sending of its grants.
	done func(reply *wire.MainReply, sent time.Duration)

	began     Time
	waitUntil time.Duration
	phase     Phase
	phaseAt   time.Duration
	spent     [phases]time.Duration
	over      bool
	timer     timer // of the phase
	deadline  timer // of the search
	errands   []*errand

	inquiry
	commitment
	vigil
}

func (r *request) asker() ledger.Asker { return ledger.Asker{Query: r.Id, Terms: r.Terms} }

// register takes on a main query, for this node's own caller or for a client.
func (m *Machine) register(msg *wire.MainQuery, ranker query.Ranker, in scope, done func(*wire.MainReply, time.Duration)) {
	r := &request{MainQuery: msg, ranker: ranker, done: done, began: m.now, phaseAt: m.now.Mono, piece: uint32(m.newID())}
	if r.ranker == nil {
		r.ranker = m.cfg.Ranker
	}
	r.Compare = m.compareFor(int(r.Compare))
	if len(m.requests) >= maxRequests || m.shedding {
		m.reject(r, &wire.MainReply{Status: wire.Status_STATUS_INCOMPLETE, Why: fmt.Sprintf("node %s is overloaded", m.cfg.Name)})
		return
	}
	if err := m.vet(r); err != nil {
		reply := &wire.MainReply{Status: wire.Status_STATUS_INVALID, Why: err.Error()}
		if input := (*codec.InputError)(nil); errors.As(err, &input) {
			reply.Why, reply.Line, reply.Column = input.Message, uint32(input.Line), uint32(input.Column)
		}
		m.reject(r, reply)
		return
	}
	m.requests[Call(r.Id)] = r
	m.traceMainQuery(r, in)
	r.waitUntil = m.now.Mono + min(time.Duration(r.Wait), maxAdvance)
	if deadline := int64(r.Terms.Deadline); deadline != 0 {
		r.waitUntil = min(r.waitUntil, m.now.Mono+time.Duration(deadline-m.now.Wall))
	}
	m.start(r)
}

// reject answers a request that never enters the registry.
func (m *Machine) reject(r *request, reply *wire.MainReply) {
	m.tell(r, reply)
	r.done(reply, 0)
}

func (m *Machine) tell(r *request, reply *wire.MainReply) {
	m.batch.Ended = append(m.batch.Ended, Ended{Mode(r.Mode), outcomeOf(reply.Status), m.now.Mono - r.began.Mono, int(reply.Messages)})
}

// Shed tells the machine whether its driver has fallen behind. While it has, new
// requests are refused at once, so that leases are still renewed in time.
func (m *Machine) Shed(behind bool) { m.shedding = behind }

// vet checks a request against the cluster's schema and limits, and completes its terms.
func (m *Machine) vet(r *request) (err error) {
	if r.query, err = m.compiled(r.Request); err != nil {
		return err
	}
	if r.Terms == nil || len(r.Secret) != ledger.SecretSize {
		return errors.New("the request has no terms")
	}
	t, id := r.Terms, ledger.IDOf(r.Secret)
	t.Born, t.Lease, t.Piece = uint64(m.now.Wall), id[:], r.piece
	t.Term = cmp.Or(t.Term, int64(min(DefaultTerm, m.cfg.MaxTerm)))
	if r.Timeout <= 0 {
		r.Timeout = int64(DefaultTimeout)
	}
	if term := time.Duration(t.Term); term < MinTerm || term > m.cfg.MaxTerm {
		return fmt.Errorf("the term is %v, but must be from %v to this cluster's longest, %v", term, MinTerm, m.cfg.MaxTerm)
	}
	if t.Start > uint64(m.now.Wall+int64(maxAdvance)) {
		return errors.New("a booking may start at most a year from now")
	}
	return errors.Join(checkText("the user", t.User), checkText("the note", t.Note))
}

// start tries the node's own resources, and then searches.
func (m *Machine) start(r *request) {
	if m.standing == departed {
		m.end(r, &wire.MainReply{Status: wire.Status_STATUS_INCOMPLETE, Why: m.departure.Error()})
		return
	}
	m.limitTime(r)
	if r.settles() && m.settle(r.query, r.asker(), r.piece, m.self(), r.in) {
		m.shift(r, Granting)
		return
	}
	if r.AtOnce {
		m.end(r, &wire.MainReply{Status: wire.Status_STATUS_INCOMPLETE, Why: fmt.Sprintf("node %s cannot serve it alone, so its client asks another", m.cfg.Name)})
		return
	}
	if place := m.place(); m.standing == joined || m.vetted && place != nil && place.Founded() && !m.ledger.Withholds() {
		m.inquire(r)
	} else {
		m.traceWait(r, "the node has not joined the cluster yet")
	}
}

// choosy reports whether hosts must be compared before any is chosen.
func (r *request) choosy() bool { return r.ranker != nil || r.query.Choosy() }

// resumeRequests starts the requests that were waiting for the node to join.
func (m *Machine) resumeRequests() {
	for _, r := range m.requestsByAge() {
		if r.phase == Joining {
			m.start(r)
		}
	}
}

func (m *Machine) requestsByAge() []*request {
	return slices.SortedFunc(maps.Values(m.requests), func(a, b *request) int {
		return cmp.Or(cmp.Compare(a.began.Mono, b.began.Mono), cmp.Compare(a.Id, b.Id))
	})
}

// shift moves a request to a phase, and drops whatever the last one had under way.
func (m *Machine) shift(r *request, to Phase) {
	r.spent[r.phase] += m.now.Mono - r.phaseAt
	r.phase, r.phaseAt = to, m.now.Mono
	if to != Waiting {
		r.pause.end()
	}
	m.stop(&r.timer)
	for _, e := range r.errands {
		m.abandon(e)
	}
	r.errands = r.errands[:0]
}

// limitTime starts a request's time-out, unless that is running.
func (m *Machine) limitTime(r *request) {
	if !r.deadline.running() {
		m.after(&r.deadline, time.Duration(r.Timeout), func() { m.timeOut(r) })
	}
}

// timeOut makes do with what the request has found so far.
func (m *Machine) timeOut(r *request) {
	r.timedOut = true
	switch {
	case r.phase == Joining:
		m.end(r, &wire.MainReply{Status: wire.Status_STATUS_INCOMPLETE, Why: fmt.Sprintf("node %s has not joined the cluster yet", m.cfg.Name)})
	case r.phase == Granting && r.plan == nil:
		m.end(r, &wire.MainReply{Status: wire.Status_STATUS_INCOMPLETE, Why: fmt.Sprintf("the store of node %s is not answering", m.cfg.Name)})
	case r.phase == Searching || r.phase == Measuring:
		m.shift(r, Searching)
		m.stopSearches(r, Partial)
		m.evaluate(r)
	}
}

// end takes a request out of the registry, gives back what it does not keep, and
// reports its outcome.
func (m *Machine) end(r *request, reply *wire.MainReply) {
	silent := r.phase == Offered // its caller has had an outcome, and has not asked for another
	m.shift(r, r.phase)
	m.stop(&r.deadline)
	m.stopSearches(r, Partial)
	if reply.Status != wire.Status_STATUS_OK {
		m.abort(r)
	}
	m.declineAll(r)
	r.over = true
	r.pause.end()
	r.span.outcome(reply)
	r.span.end()
	reply.Messages, reply.Path, reply.Shortcut = r.frames, r.steps, m.offersShortcut(r)
	delete(m.requests, Call(r.Id))
	if !r.AtOnce || reply.Status == wire.Status_STATUS_OK { // otherwise it goes on at another node
		m.record(r, reply)
		m.tell(r, reply)
	}
	if !silent {
		r.done(reply, r.sentAt)
	}
}
