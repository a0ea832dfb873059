package client

// This file is a member's side of a client's main query.

import (
	"bytes"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/gohard/go-hard/overlay/internal/journal"
	"github.com/gohard/go-hard/overlay/internal/lease"
	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/origin"
	"github.com/gohard/go-hard/overlay/internal/roster"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/spans"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

const (
	// clientPatience is how long a member works for a client that it does not hear from.
	clientPatience = 2 * memberPatience
	// maxServed bounds the finished main queries whose replies are kept, for clients that ask again.
	maxServed = 1024
)

// A Server runs requests for a member's clients, and passes on their calls.
type Server struct {
	loop    *loop.Loop
	journal *journal.Journal
	tracer  *spans.Tracer
	rpc     *rpc.Endpoint
	roster  *roster.Roster
	origin  *origin.Origin

	services map[uint64]*service
	finished []uint64 // oldest first
	relaying int      // the bytes of the frames whose owners are being located

	forgotten forgotten
	storedKey []byte

	attendances
}

// NewServer returns a server.
func NewServer(l *loop.Loop, j *journal.Journal, t *spans.Tracer, e *rpc.Endpoint, r *roster.Roster, o *origin.Origin) *Server {
	return &Server{loop: l, journal: j, tracer: t, rpc: e, roster: r, origin: o}
}

// A service is a main query that this node runs for a client.
type service struct {
	secret   []byte
	holder   uint64
	asker    rpc.Message // the client's latest frame
	reply    *wire.MainReply
	in       spans.Scope // of the reply
	timer    loop.Timer
	accepted bool

	// Of a request that may wait.
	saved         bool
	round         uint32
	session, born uint64
	sending       uint64      // the latest that has come
	attendance    *attendance // nil unless it is in the queue
}

// awaits reports whether a main query accepts what the service has answered, for the first time.
func (s *service) awaits(msg *wire.MainQuery) bool {
	return msg.Verb == wire.MainQuery_VERB_ACCEPT && !s.accepted && s.reply != nil && bytes.Equal(s.secret, msg.Secret)
}

// OnMainQuery starts, accepts or cancels a client's request, or says how it stands.
func (v *Server) OnMainQuery(m rpc.Message, msg *wire.MainQuery) {
	id := msg.GetId()
	if id == 0 || len(msg.Secret) != lease.SecretSize {
		return
	}
	s := v.services[id]
	if (s == nil || msg.Round != s.round || !bytes.Equal(s.secret, msg.Secret)) && v.mayBeLate(msg) {
		v.reply(m, spans.Scope{Query: id}, &wire.MainReply{Boot: v.loop.Boot()})
		return
	}
	v.checkPlace(m, msg)
	switch {
	case s == nil:
		v.takePlace(msg)
	case s.reply == nil:
	case !bytes.Equal(s.secret, msg.Secret) && s.reply.Status != wire.Status_STATUS_OK:
		s = nil // its client tried this node as a shortcut, and now has it as its member
	case bytes.Equal(s.secret, msg.Secret) && msg.Round > s.round:
		s = nil // its client was too late for what it was granted
	}
	if s != nil && !bytes.Equal(s.secret, msg.Secret) || s == nil && v.origin.Runs(id) {
		return
	}
	if s != nil {
		s.sending = max(s.sending, msg.Sending)
	}
	if s == nil || s.awaits(msg) { // a client that waits repeats itself every second
		v.tracer.Arrival(m.Frame)
	}
	m.Body = nil // the message may be kept, to be answered later
	switch {
	case msg.Verb == wire.MainQuery_VERB_CANCEL:
		v.forgotten.note(msg.Session, msg.Sending)
		v.cancel(id, s, msg.Secret)
		v.rpc.ReplyDone(m, nil)
	case s == nil && v.roster.Departure() != nil && msg.Verb == wire.MainQuery_VERB_ASK:
		v.rpc.ReplyDeparted(m)
	case s == nil && msg.Verb == wire.MainQuery_VERB_ACCEPT:
		v.reply(m, spans.Scope{Query: id}, origin.Forgotten())
	case s == nil:
		v.begin(m, msg)
	case s.awaits(msg):
		s.accepted, s.reply = true, nil
		v.attend(id, s, m)
		if !v.origin.Accept(id) {
			v.finish(id, s, origin.Forgotten())
		}
	case s.accepted != (msg.Verb == wire.MainQuery_VERB_ACCEPT): // a late copy of the first frame, or an early acceptance
	case msg.Verb == wire.MainQuery_VERB_ASK && msg.Round != s.round:
	case s.reply != nil:
		v.reply(m, s.in, s.reply)
	case s.attendance != nil:
		v.acknowledge(id, s, m)
	default:
		v.attend(id, s, m)
		v.reply(m, spans.Scope{Query: id}, &wire.MainReply{})
	}
}

func (v *Server) begin(m rpc.Message, msg *wire.MainQuery) {
	id := msg.Id
	// Owners would take the fields of later versions in its terms for this node's word.
	msg.ProtoReflect().SetUnknown(nil)
	if t := msg.Terms; t != nil {
		t.ProtoReflect().SetUnknown(nil)
		if t.HolderAt = nil; t.Holder != 0 {
			t.HolderAt = &wire.Route{Addr: string(v.rpc.Self().Addr), Client: string(m.Back.Addr)}
		}
	}
	s := v.open(id, msg.Secret)
	if msg.Session == 0 { // nothing would keep it in the queue
		msg.Wait = 0
	}
	s.holder, s.in, s.session, s.round, s.sending = msg.Terms.GetHolder(), spans.Of(m.Frame), msg.Session, msg.Round, msg.Sending
	s.in.Query = id
	v.attend(id, s, m)
	var first *spans.Span
	if !s.in.Decided() { // the client has no tracer, and leaves the choice to this node
		first, s.in = v.tracer.BeginTrace(s.in, strings.ToLower(strings.TrimPrefix(msg.Mode.String(), "MODE_")), trace.SpanContext{})
	}
	v.origin.Register(msg, nil, s.in, func(reply *wire.MainReply, _ time.Duration, _ func() bool) {
		first.Outcome(reply)
		first.End()
		v.finish(id, s, reply)
	})
}

func (v *Server) reply(to rpc.Message, in spans.Scope, reply *wire.MainReply) {
	v.rpc.ReplyIn(to, in, &wire.Frame{Body: &wire.Frame_MainReply{MainReply: reply}})
}

func (v *Server) open(id uint64, secret []byte) *service {
	if v.services == nil {
		v.services = map[uint64]*service{}
	}
	v.forget(id)
	s := &service{secret: secret}
	v.services[id] = s
	return s
}

// attend notes that a client is still waiting.
func (v *Server) attend(id uint64, s *service, m rpc.Message) {
	s.asker = m
	v.loop.After(&s.timer, clientPatience, func() { v.abandon(id, s) })
}

func (v *Server) finish(id uint64, s *service, reply *wire.MainReply) {
	v.loop.Stop(&s.timer)
	switch s.reply = reply; {
	case v.services[id] != s: // it has been abandoned
		return
	case s.attendance != nil:
		v.deliver(id, s)
	default:
		v.reply(s.asker, s.in, reply)
	}
	v.retire(id)
}

// retire keeps a finished service until newer ones crowd it out, and any offer has lapsed.
func (v *Server) retire(id uint64) {
	v.finished = append(v.finished, id)
	for range len(v.finished) - maxServed {
		oldest := v.finished[0]
		v.finished = v.finished[1:]
		if !v.origin.Runs(oldest) {
			v.forget(oldest)
		} else if v.origin.Offered(oldest) {
			v.finished = append(v.finished, oldest)
		}
	}
}

// cancel gives back whatever a client's request has, even a lease: a client that cancels has
// stopped listening for one.
func (v *Server) cancel(id uint64, s *service, secret []byte) {
	cancelled := &wire.MainReply{Status: wire.Status_STATUS_CANCELLED}
	if s == nil {
		s = v.open(id, secret) // the request itself may yet come
		v.retire(id)
	}
	v.origin.End(id, cancelled)
	v.origin.Release(id, secret, s.holder, s.reply)
	s.reply = cancelled
}
