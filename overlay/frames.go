package overlay

// This file is how frames come in, reach the function for their message, and go out.

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/gohard/go-hard/overlay/internal/wire"
)

type network struct {
	distances  map[Addr]time.Duration
	assemblies []*assembly
	echoes     echoes
	relaying   int           // the bytes of clients' frames whose owners are being located
	forbidAt   time.Duration // when a forbidden frame may next be noticed
}

// A route leads to a node.
type route struct {
	addr Addr

	// client is set when the node is a client behind the member at addr.
	client string
}

// A letter is a frame that has arrived.
type letter struct {
	*wire.Frame
	from   route
	access Access
}

func (l letter) sender() Peer { return Peer{l.From, l.from.addr} }

func hashText(s string) uint64 { return xxhash.Sum64String(s) }

// Receive takes a frame from the transport. The machine may keep the bytes, so they
// must never change. It ignores any that it cannot read.
func (m *Machine) Receive(now Time, from Addr, access Access, frame []byte) {
	m.advance(now)
	m.open(route{addr: from}, access, frame)
}

func (m *Machine) open(from route, access Access, frame []byte) {
	f, err := m.readFrame(access, frame)
	if err != nil || f.To != "" && f.To != m.cfg.Name {
		return
	}
	// Greetings cross clusters, so that both sides can say what differs.
	if f.Cluster != m.cluster && f.GetGreet() == nil && f.GetWelcome() == nil {
		return
	}
	if !understood(f) {
		if f.Answers == 0 {
			m.replyDone(letter{f, from, access}, fmt.Errorf("node %s does not know that message: it may run an older version", m.cfg.Name))
		}
		return
	}
	if need := accessFor(f); access < need {
		m.forbid(letter{f, from, access}, need)
		return
	}
	if access >= MemberAccess {
		m.charge(Call(f.Query), f.Cost, f.Trace.GetSteps())
	}
	if f.Trace != nil {
		m.traceArrival(f)
	}
	m.dispatch(letter{f, from, access})
}

// readFrame decodes a frame. A member's shares its bytes, which saves copying every row and request.
func (m *Machine) readFrame(access Access, frame []byte) (*wire.Frame, error) {
	if access < MemberAccess {
		return m.readClientFrame(frame)
	}
	f := &wire.Frame{}
	return f, f.UnmarshalVTUnsafe(frame)
}

// understood reports whether this version knows what a frame asks. To take a later version's
// verb for some known one would be to do what nobody asked for.
func understood(f *wire.Frame) bool {
	switch body := f.Body.(type) {
	case nil:
		return false
	case *wire.Frame_MainQuery:
		return named(body.MainQuery.GetMode(), wire.Mode_name) && named(body.MainQuery.GetVerb(), wire.MainQuery_Verb_name)
	case *wire.Frame_Hold:
		return named(body.Hold.GetAs(), wire.Obstacle_name)
	case *wire.Frame_Release:
		return named(body.Release.GetManner(), wire.Release_Manner_name)
	case *wire.Frame_Command:
		return named(body.Command.GetVerb(), wire.Command_Verb_name)
	case *wire.Frame_Drain:
		return named(body.Drain.GetVerb(), wire.Drain_Verb_name)
	case *wire.Frame_Report:
		return named(body.Report.GetTree(), wire.Tree_name)
	case *wire.Frame_Chart:
		return named(body.Chart.GetTree(), wire.Tree_name)
	case *wire.Frame_Gone:
		return named(body.Gone.GetTree(), wire.Tree_name)
	case *wire.Frame_Locate:
		return named(body.Locate.GetTree(), wire.Tree_name)
	}
	return true
}

// named reports whether an enum has a value. Ours are numbered from zero, with no gaps.
func named[E ~int32](value E, names map[int32]string) bool {
	return value >= 0 && int(value) < len(names)
}

// accessFor returns what a frame's sender must have proved.
func accessFor(f *wire.Frame) Access {
	switch body := f.Body.(type) {
	case *wire.Frame_Drain, *wire.Frame_Revoke:
		return OperatorAccess
	case *wire.Frame_Command:
		if body.Command.GetVerb() == wire.Command_VERB_FORGET {
			return OperatorAccess
		}
	case *wire.Frame_Locate:
		if body.Locate.GetForget() || body.Locate.GetReplyTo() != "" {
			return MemberAccess
		}
	case *wire.Frame_Greet, *wire.Frame_MainQuery, *wire.Frame_Renew, *wire.Frame_Release, *wire.Frame_Shrink,
		*wire.Frame_Relay, *wire.Frame_Fragment:
	default:
		return MemberAccess
	}
	if f.Answers != 0 {
		return MemberAccess
	}
	return ClientAccess
}

func (m *Machine) forbid(l letter, need Access) {
	role := map[Access]string{MemberAccess: "member", OperatorAccess: "operator"}[need]
	if l.Call != 0 {
		m.replyDone(l, fmt.Errorf("%w: that takes the %s role", ErrForbidden, role))
	}
	if m.now.Mono >= m.forbidAt {
		m.forbidAt = m.now.Mono + time.Second
		m.notice(Forbidden, slog.LevelWarn, fmt.Sprintf("refused a frame from %q: it takes the %s role", l.from.addr, role), ErrForbidden)
	}
}

// dispatch hands a frame to the function for its message.
func (m *Machine) dispatch(l letter) {
	switch body := l.Body.(type) {
	case *wire.Frame_Fragment:
		m.onFragment(l, body.Fragment)
	case *wire.Frame_Relay:
		m.onRelay(l, body.Relay)
	default:
		if l.Answers != 0 {
			m.onReply(l)
		} else if !m.cfg.Client {
			m.serve(l)
		}
	}
}

func (m *Machine) serve(l letter) {
	message := l.Body
	if l.access < MemberAccess {
		l.Body = nil // the letter may be kept, to be answered later
	}
	switch body := message.(type) {
	case *wire.Frame_Greet:
		m.onGreet(l, body.Greet)
	case *wire.Frame_Report:
		m.onReport(l, body.Report)
	case *wire.Frame_Chart:
		m.onChart(l, body.Chart)
	case *wire.Frame_Gone:
		m.onGone(l, body.Gone)
	case *wire.Frame_Locate:
		m.onLocate(l, body.Locate)
	case *wire.Frame_MainQuery:
		m.onMainQuery(l, body.MainQuery)
	case *wire.Frame_Strategy:
		m.onStrategy(l, body.Strategy)
	case *wire.Frame_Probe:
		m.onProbe(l, body.Probe)
	case *wire.Frame_Measure:
		m.onMeasure(l, body.Measure)
	case *wire.Frame_Offer:
		m.takeOffer(body.Offer, nil)
	case *wire.Frame_Hold:
		m.onHold(l, body.Hold)
	case *wire.Frame_Decline:
		m.ledger.Decline(l.Query, body.Decline.GetSerial())
	case *wire.Frame_Grant:
		m.onGrant(l, body.Grant)
	case *wire.Frame_Granted:
		m.onSettled(l, body.Granted)
	case *wire.Frame_Renew:
		m.onRenew(l, body.Renew)
	case *wire.Frame_Shrink:
		m.onShrink(l, body.Shrink)
	case *wire.Frame_Release:
		m.onRelease(l, body.Release)
	case *wire.Frame_Command:
		m.onCommand(l, body.Command)
	case *wire.Frame_Drain:
		m.onDrain(l, body.Drain)
	case *wire.Frame_Revoke:
		m.onRevoke(l, body.Revoke)
	}
}

// send sends a frame on behalf of a scope, which may be empty. A frame for this
// node never touches the transport. The frame must not be changed afterwards.
func (m *Machine) send(to route, in scope, f *wire.Frame) { m.post(to, in, f, true) }

// post is send, for a frame that may not lead back to its request's origin.
func (m *Machine) post(to route, in scope, f *wire.Frame, leadsBack bool) {
	f.Cluster, f.From, f.Query, f.Trace = m.cluster, m.cfg.Name, uint64(in.query), m.carry(in)
	if to == (route{addr: m.cfg.Addr}) && !m.cfg.Client {
		m.soon(func() {
			if f.To == "" || f.To == m.cfg.Name {
				m.dispatch(letter{f, to, OperatorAccess})
			}
		})
		return
	}
	if m.charge(in.query, 1, nil); leadsBack {
		m.pass(in.query, f)
	}
	if to.client != "" {
		f = m.relayed(&wire.Relay{Client: to.client}, f)
	}
	m.transmit(to.addr, in.query, f)
}

// reply answers a call.
func (m *Machine) reply(to letter, f *wire.Frame) { m.replyIn(to, scopeOf(to.Frame), f) }

func (m *Machine) replyIn(to letter, in scope, f *wire.Frame) {
	if to.Call != 0 {
		f.Answers, f.Attempt = to.Call, to.Attempt
		m.send(to.from, in, f)
	}
}

func (m *Machine) replyDone(to letter, err error) {
	m.reply(to, &wire.Frame{Body: &wire.Frame_Done{Done: doneOf(err)}})
}
