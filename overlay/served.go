package overlay

// This file is a member's side of a client's main query.

import (
	"bytes"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/gohard/go-hard/overlay/internal/ledger"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

const (
	// clientPatience is how long a member works for a client that it does not hear from.
	clientPatience = 2 * memberPatience
	// maxServed bounds the finished main queries whose replies are kept, for clients
	// that ask again.
	maxServed = 1024
)

type served struct {
	byID     map[Call]*service
	finished []Call // oldest first
}

// A service is a main query that this node runs for a client.
type service struct {
	secret   []byte
	holder   uint64
	asker    letter // the client's latest frame
	reply    *wire.MainReply
	in       scope // of the reply
	accepted bool
	timer    timer
}

// awaits reports whether a main query accepts what the service has answered, for the first time.
func (s *service) awaits(msg *wire.MainQuery) bool {
	return msg.Verb == wire.MainQuery_VERB_ACCEPT && !s.accepted && s.reply != nil && bytes.Equal(s.secret, msg.Secret)
}

func (m *Machine) onMainQuery(l letter, msg *wire.MainQuery) {
	id := Call(msg.GetId())
	s := m.served.byID[id]
	if s != nil && s.reply != nil && s.reply.Status != wire.Status_STATUS_OK && !bytes.Equal(s.secret, msg.Secret) {
		s = nil // its client tried this node as a shortcut, and now has it as its member
	}
	switch {
	case id == 0 || len(msg.Secret) != ledger.SecretSize || s != nil && !bytes.Equal(s.secret, msg.Secret) || s == nil && m.requests[id] != nil:
	case msg.Verb == wire.MainQuery_VERB_CANCEL:
		m.cancelService(id, s, msg.Secret)
		m.replyDone(l, nil)
	case s == nil && m.standing == departed && msg.Verb == wire.MainQuery_VERB_ASK:
		m.replyDeparted(l)
	case s == nil && msg.Verb == wire.MainQuery_VERB_ACCEPT:
		m.replyMain(l, scope{query: id}, offerForgotten())
	case s == nil:
		dropUnknown(msg)
		s = m.openService(id, msg.Secret)
		s.holder = msg.Terms.GetHolder()
		if t, ok := m.tallies[id]; ok {
			m.tallies[id] = tally{steps: t.steps} // the client counts its own frames
		}
		m.attend(id, s, l)
		s.in = scopeOf(l.Frame)
		s.in.query = id
		var first *span
		if !s.in.traceID.IsValid() { // the client has no tracer, and leaves the choice to this node
			first, s.in = m.beginTrace(s.in, Mode(msg.Mode).String(), trace.SpanContext{})
		}
		m.register(msg, nil, s.in, func(reply *wire.MainReply, _ time.Duration) {
			first.outcome(reply)
			first.end()
			m.closeService(id, s, reply)
		})
	case s.awaits(msg):
		m.acceptService(id, s, l)
	case s.accepted != (msg.Verb == wire.MainQuery_VERB_ACCEPT): // a late copy of the first frame, or an early acceptance
	case s.reply != nil:
		m.replyMain(l, s.in, s.reply)
	default:
		m.attend(id, s, l)
		m.replyMain(l, scope{query: id}, &wire.MainReply{})
	}
}

func (m *Machine) replyMain(to letter, in scope, reply *wire.MainReply) {
	m.replyIn(to, in, &wire.Frame{Body: &wire.Frame_MainReply{MainReply: reply}})
}

func (m *Machine) replyDeparted(to letter) { m.replyMain(to, scope{}, &wire.MainReply{Departed: true}) }

func (m *Machine) openService(id Call, secret []byte) *service {
	if m.served.byID == nil {
		m.served.byID = map[Call]*service{}
	}
	s := &service{secret: secret}
	m.served.byID[id] = s
	return s
}

// attend notes that a client is still waiting.
func (m *Machine) attend(id Call, s *service, l letter) {
	s.asker = l
	m.after(&s.timer, clientPatience, func() {
		if r := m.requests[id]; r != nil {
			m.end(r, &wire.MainReply{Status: wire.Status_STATUS_INCOMPLETE, Why: "the client fell silent"})
		}
	})
}

func (m *Machine) closeService(id Call, s *service, reply *wire.MainReply) {
	m.stop(&s.timer)
	s.reply = reply
	m.replyMain(s.asker, s.in, reply)
	m.retire(id)
}

// retire keeps a finished service until newer ones crowd it out, and any offer has lapsed.
func (m *Machine) retire(id Call) {
	all := &m.served
	all.finished = append(all.finished, id)
	for range len(all.finished) - maxServed {
		oldest := all.finished[0]
		all.finished = all.finished[1:]
		if r := m.requests[oldest]; r == nil {
			delete(all.byID, oldest)
		} else if r.phase == Offered {
			all.finished = append(all.finished, oldest)
		}
	}
}

func (m *Machine) acceptService(id Call, s *service, l letter) {
	s.accepted, s.reply = true, nil
	m.attend(id, s, l)
	if r := m.requests[id]; r != nil && r.phase == Offered {
		m.accept(r)
	} else {
		m.closeService(id, s, offerForgotten())
	}
}

// cancelService gives back whatever a client's request has, even a lease: a client
// that cancels has stopped listening for one.
func (m *Machine) cancelService(id Call, s *service, secret []byte) {
	cancelled := &wire.MainReply{Status: wire.Status_STATUS_CANCELLED}
	if s == nil {
		s = m.openService(id, secret) // the request itself may yet come
		m.retire(id)
	}
	if r := m.requests[id]; r != nil {
		m.end(r, cancelled)
	}
	for _, g := range s.reply.GetOwners() {
		for _, p := range g.Pieces {
			if p.Id != 0 {
				m.abortPiece(peerOf(g.Owner), secret, s.holder, p.Id, func(error) {})
			}
		}
	}
	s.reply = cancelled
}
