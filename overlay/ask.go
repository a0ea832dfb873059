package overlay

// This file is a request from its caller's side: how it is asked, and how its outcome comes back.

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/ledger"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/query"
)

// A Mode says what a request does with what it finds.
type Mode uint8

// The modes.
const (
	Find     Mode = iota // looks, and holds nothing
	Discover             // holds for OfferTerm, until Accept or Cancel
	Reserve              // takes a lease
)

// String returns the mode in lower case.
func (m Mode) String() string { return wordFor(m, []string{"find", "discover", "reserve"}) }

// MarshalText returns String.
func (m Mode) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// OfferTerm is how long Discover holds what it found.
const OfferTerm = ledger.OfferTerm

// maxAdvance is how far ahead a booking may start.
const maxAdvance = 366 * 24 * time.Hour

// An Ask is a request, and how to go about it.
type Ask struct {
	Mode    Mode
	Request query.Request

	Term    time.Duration // of the lease; zero is DefaultTerm, or MaxTerm if that is less
	Timeout time.Duration // of a search; zero is DefaultTimeout
	Wait    time.Duration // how long to wait for resources that are busy

	// Requests are ordered by priority, highest first, then by deadline, then by age.
	// The deadline, a Time.Wall or zero, also ends a wait.
	Priority int
	Deadline int64

	// Start, a Time.Wall in the future, makes the lease a booking.
	Start int64

	// Detached has nobody keep a share of the lease, which then runs out its term.
	Detached bool

	// Local looks at one node only: this one, or a client's member.
	Local bool

	// Ranker, if set, takes the place of Config.Ranker. A client cannot have one.
	Ranker query.Ranker

	// Compare, if not zero, is enough hosts for a preference or a ranker to choose
	// among; it makes do with fewer once several times as many have answered. Zero is
	// Config.Compare, and without that every host that could serve the request is asked.
	Compare int

	// Grow, if set, adds what is reserved to a lease that this node holds.
	Grow LeaseID

	User, Note string // shown to whoever lists the lease or is blocked by it

	Span trace.SpanContext // the caller's
	Path bool              // brings the request's steps back in Cost.Path
}

// An Answer is what a request found.
type Answer struct {
	Resources []Resource

	// Latency is the worst between any two resources under a bound, and how it is known.
	Latency query.Latency

	Cost
}

// A Cost says what a request took.
type Cost struct {
	Messages int // frames between nodes, as far as its origin heard of them
	TraceID  trace.TraceID
	Path     []Step
}

// A pending is a request from its caller's side.
type pending struct {
	call   Call
	ask    Ask
	secret []byte
	holder uint64
	span   *span
	pause  *span // while a client has no member
	in     scope

	askedAt    time.Duration // or accepted; a client counts a term from then, whichever asking is answered
	discovered bool          // the caller has had what it may accept
}

// Ask starts a request. Its Result has an Answer, or a *Refusal or a
// *codec.InputError as its error.
func (m *Machine) Ask(now Time, a Ask) Call {
	m.advance(now)
	p := &pending{call: Call(m.newID()), ask: a, askedAt: m.now.Mono}
	msg, err := m.mainQuery(p)
	if err != nil {
		m.finish(Result{Call: p.call, Err: err})
		return p.call
	}
	if p.span, p.in = m.beginTrace(scope{query: p.call, path: a.Path}, a.Mode.String(), a.Span); p.span != nil {
		p.span.text("request", a.Request.String())
	}
	if m.cfg.Client {
		m.askMember(p, msg)
	} else {
		m.register(msg, a.Ranker, p.in, func(reply *wire.MainReply, sent time.Duration) {
			m.conclude(p, reply, sent)
		})
	}
	return p.call
}

func (m *Machine) mainQuery(p *pending) (*wire.MainQuery, error) {
	a := &p.ask
	if err := m.checkAsk(a); err != nil {
		return nil, err
	}
	request, err := a.Request.MarshalBinary()
	if err != nil {
		return nil, err
	}
	terms := &wire.Terms{
		Priority: int32(a.Priority), Deadline: uint64(a.Deadline), Term: int64(a.Term), Start: uint64(a.Start),
		User: a.User, Note: a.Note,
	}
	switch h := m.liens[a.Grow]; {
	case a.Grow == (LeaseID{}) && a.Detached:
		p.secret = m.newSecret()
	case a.Grow == (LeaseID{}):
		p.secret, p.holder = m.newSecret(), m.newID()
	case h == nil || !h.begun() || a.Start != 0:
		return nil, fmt.Errorf("lease %v cannot grow: it has ended, or it or the growth is a booking", a.Grow)
	case slices.ContainsFunc(h.stakes, func(s *stake) bool { return len(s.pieces) >= ledger.MaxPieces }):
		return nil, fmt.Errorf("lease %v cannot grow more than %d times at one owner", a.Grow, ledger.MaxPieces)
	default:
		p.secret, p.holder, terms.Term = h.secret, h.holder, int64(h.term)
	}
	terms.Holder = p.holder
	return &wire.MainQuery{
		Id: uint64(p.call), Mode: wire.Mode(a.Mode), Request: request, Terms: terms, Secret: p.secret,
		Timeout: int64(a.Timeout), Wait: int64(a.Wait), Local: a.Local, Compare: m.compareFor(a.Compare),
	}, nil
}

// compareFor returns how many hosts to compare for a request that asks for so many.
func (m *Machine) compareFor(asked int) uint32 {
	return uint32(min(cmp.Or(asked, m.cfg.Compare), math.MaxInt32))
}

func (m *Machine) checkAsk(a *Ask) error {
	var err error
	switch {
	case a.Mode > Reserve:
		err = fmt.Errorf("there is no mode %d", a.Mode)
	case a.Priority < math.MinInt32 || a.Priority > math.MaxInt32:
		err = fmt.Errorf("the priority is %d, but must fit in 32 bits", a.Priority)
	case a.Timeout < 0 || a.Wait < 0 || a.Deadline < 0 || a.Start < 0 || a.Compare < 0:
		err = errors.New("a time-out, wait, deadline, start or number to compare cannot be negative")
	case a.Ranker != nil && m.cfg.Client:
		err = errors.New("a client cannot rank hosts: give the ranker to its member, or use a preference")
	default:
		err = errors.Join(checkText("the user", a.User), checkText("the note", a.Note))
	}
	if err != nil {
		return &codec.InputError{Message: err.Error()}
	}
	return nil
}

func (m *Machine) newSecret() []byte {
	secret := make([]byte, 0, ledger.SecretSize)
	for len(secret) < ledger.SecretSize {
		secret = binary.BigEndian.AppendUint64(secret, m.secrets.Uint64())
	}
	return secret
}

// Accept turns what a Discover found into a lease. The call then gets a second
// Result. If the hold has lapsed or been taken, the request searches again. An offer is
// forgotten a minute after its hold has lapsed, and is then refused as incomplete.
func (m *Machine) Accept(now Time, call Call) {
	m.advance(now)
	if c := m.asked[call]; c != nil && c.offered {
		m.acceptThroughMember(c)
	} else if r := m.requests[call]; r != nil && r.phase == Offered {
		m.accept(r)
	} else {
		m.finish(Result{Call: call, Err: errorFor(offerForgotten(), Cost{})})
	}
}

func offerForgotten() *wire.MainReply {
	return &wire.MainReply{Status: wire.Status_STATUS_INCOMPLETE, Why: "the offer was declined or is forgotten: ask again"}
}

// Cancel ends a request, or declines what it discovered, and gives back whatever it
// holds. A request that had no Result yet gets ErrCancelled.
func (m *Machine) Cancel(now Time, call Call) {
	m.advance(now)
	if c := m.asked[call]; c != nil {
		m.cancelThroughMember(c)
	} else if r := m.requests[call]; r != nil {
		m.end(r, &wire.MainReply{Status: wire.Status_STATUS_CANCELLED})
	} else if end := m.confirming[call]; end != nil {
		end(ErrCancelled)
	}
}

// conclude gives the caller a request's outcome. Any grants in it were sent no
// earlier than the time given.
func (m *Machine) conclude(p *pending, reply *wire.MainReply, sent time.Duration) {
	cost := Cost{Messages: int(reply.Messages)}
	if p.span != nil || p.in.sampled {
		cost.TraceID, cost.Path = m.traceOutcome(p, reply)
	}
	if reply.Status != wire.Status_STATUS_OK {
		m.finish(Result{Call: p.call, Err: errorFor(reply, cost)})
		return
	}
	answer := &Answer{Cost: cost, Latency: query.Latency{Worst: time.Duration(reply.Latency), Basis: query.Basis(reply.LatencyBasis)}}
	if p.ask.Mode == Reserve || p.discovered {
		m.takeLease(p, answer, reply.Owners, sent)
		return
	}
	for _, g := range reply.Owners {
		for _, piece := range g.Pieces {
			answer.Resources = m.appendResources(answer.Resources, g, piece)
		}
	}
	sortResources(answer.Resources)
	p.discovered = true
	m.finish(Result{Call: p.call, Answer: answer})
}
