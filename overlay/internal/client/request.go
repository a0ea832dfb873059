package client

// This file is a client's side of a main query.

import (
	"cmp"
	"time"

	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/origin"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/spans"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// An Outcome is how a request ended, or what a Discover found.
type Outcome struct {
	Reply  *wire.MainReply
	Sent   time.Duration // no later than the sending of its grants
	In     spans.Scope   // which has joined the member's trace, if the member began one
	Secret []byte
	Again  func() bool // as for queue.Done
}

type request struct {
	msg   *wire.MainQuery
	in    spans.Scope
	grows bool
	done  func(Outcome)

	waiter *waiter // nil unless it may wait

	askedAt time.Duration // or accepted; a term counts from then, whichever asking is answered
	pause   *spans.Span   // while the client has no member
	parked  *parked
	member  rpc.Addr // that was asked
	call    *rpc.Call
	offered bool
	timer   loop.Timer
}

// Len returns how many requests and other calls the client has under way.
func (c *Client) Len() int { return len(c.asked) + len(c.session.waiters) - c.session.asking }

// Ask sends a main query to the client's member. The query may be given another secret on the
// way, unless it grows a lease.
func (c *Client) Ask(msg *wire.MainQuery, in spans.Scope, grows bool, done func(Outcome)) {
	if msg.Local {
		c.AskLocally()
	}
	now := c.loop.Now()
	if msg.Wait == 0 {
		c.ask(&request{msg: msg, in: in, grows: grows, done: done, askedAt: now}, msg)
		return
	}
	wait := min(time.Duration(msg.Wait), origin.MaxAdvance)
	if deadline := int64(msg.Terms.Deadline); deadline != 0 {
		wait = min(wait, time.Duration(deadline-c.loop.Wall()))
	}
	c.addWaiter(msg, &waiter{in: in, done: done, grows: grows, askedAt: now, until: now + wait})
}

func (c *Client) ask(r *request, msg *wire.MainQuery) {
	c.asked[r.msg.Id] = r
	if !c.Attached() {
		r.pause = c.tracer.Begin(r.in, "wait")
		r.pause.Text("why", "the client has not reached a member yet")
	}
	patience := max(cmp.Or(time.Duration(r.msg.Timeout), origin.DefaultTimeout), time.Duration(r.msg.Wait))
	r.parked = c.whenAttached(patience, func() {
		r.pause.End()
		if !c.takeShortcut(r) {
			r.member = c.member
			c.send(r, msg)
		}
	}, func(err error) { c.fail(r, wire.Status_STATUS_INCOMPLETE, err.Error()) })
}

func (c *Client) fail(r *request, status wire.Status, why string) {
	delete(c.asked, r.msg.Id)
	r.pause.End()
	c.endWaiter(r)
	r.done(Outcome{Reply: &wire.MainReply{Status: status, Why: why}, In: r.in})
}

func mainFrame(msg *wire.MainQuery) func() *wire.Frame {
	return func() *wire.Frame { return &wire.Frame{Body: &wire.Frame_MainQuery{MainQuery: msg}} }
}

// send repeats a main query until its outcome comes. Each repeat also shows the member that the
// client is still there.
func (c *Client) send(r *request, msg *wire.MainQuery) {
	to, began := rpc.Peer{Addr: r.member}, c.loop.Now()
	if r.waiter != nil {
		c.session.sending++
		msg.Boot, msg.Sending = c.boot, c.session.sending
	}
	r.call = c.rpc.Start(&rpc.Call{
		To: to, In: r.in, Frame: mainFrame(msg), Patience: memberPatience, MaxGap: time.Second,
		Answered: func(m rpc.Message) bool {
			reply := m.GetMainReply()
			switch {
			case reply.GetDeparted() && r.waiter != nil:
				c.Detach(r.member)
				c.askAgain(r)
				return true
			case reply.GetDeparted() && reply.Status == wire.Status_STATUS_PENDING:
				c.Detach(r.member)
				c.ask(r, msg)
				return true
			case reply.GetBoot() != 0 && r.waiter != nil:
				c.onTurnedBack(r, reply.Boot)
				return true
			case reply.GetEpoch() != 0 && r.waiter != nil:
				c.onQueued(r, reply)
				return true
			case reply.GetStatus() == wire.Status_STATUS_PENDING:
				return false
			}
			r.offered = reply.Status == wire.Status_STATUS_OK && msg.Mode == wire.Mode_MODE_DISCOVER && msg.Verb == wire.MainQuery_VERB_ASK
			if reply.Shortcut && len(reply.Owners) == 1 {
				c.noteShortcut(r.msg.Request, rpc.PeerOf(reply.Owners[0].GetOwner()))
			}
			c.conclude(r, m.Frame)
			return true
		},
		Failed: func() {
			left := cmp.Or(time.Duration(msg.Timeout), origin.DefaultTimeout) - (c.loop.Now() - began)
			switch c.Detach(r.member); {
			case r.waiter != nil && c.loop.Now() < r.waiter.until:
				c.askAgain(r)
			case r.waiter == nil && msg.Verb == wire.MainQuery_VERB_ASK && !msg.Local && left > 0 && c.hasOthers(r.member):
				msg.Timeout = int64(left)
				c.ask(r, msg)
			default:
				c.fail(r, wire.Status_STATUS_INCOMPLETE, rpc.Silence(to).Error())
			}
		},
	})
}

// conclude takes the outcome of a main query.
func (c *Client) conclude(r *request, f *wire.Frame) {
	reply, id, again := f.GetMainReply(), r.msg.Id, c.endWaiter(r)
	reply.Messages += 2
	if r.offered {
		c.loop.After(&r.timer, origin.OfferKept, func() { delete(c.asked, id) })
	} else {
		delete(c.asked, id)
	}
	r.in = r.in.Join(spans.Of(f))
	r.done(Outcome{reply, r.askedAt, r.in, r.msg.Secret, again})
	c.tracer.TakeSteps(id)
}

// Accept turns what a Discover found into a lease, and reports whether it was still on offer.
func (c *Client) Accept(id uint64) bool {
	r := c.asked[id]
	if r == nil || !r.offered {
		return false
	}
	r.offered, r.askedAt = false, c.loop.Now()
	c.loop.Stop(&r.timer)
	c.send(r, &wire.MainQuery{Id: id, Secret: r.msg.Secret, Verb: wire.MainQuery_VERB_ACCEPT})
	return true
}

// Cancel ends a request, or declines what it discovered, and reports whether it was under way.
func (c *Client) Cancel(id uint64) bool {
	r := c.asked[id]
	if r == nil {
		return c.cancelWaiter(id)
	}
	if c.stopAsking(r); r.member != "" {
		c.withdraw(r)
	}
	if r.waiter != nil { // the withdrawal may be lost
		c.session.cancels = append(c.session.cancels, id)
	}
	if !r.offered {
		c.fail(r, wire.Status_STATUS_CANCELLED, "")
	}
	return true
}

func (c *Client) stopAsking(r *request) {
	c.unpark(r.parked)
	c.loop.Stop(&r.timer)
	c.rpc.Abandon(r.call)
	delete(c.asked, r.msg.Id)
}

// withdraw tells the node that was asked to give back whatever the request has.
func (c *Client) withdraw(r *request) {
	msg := &wire.MainQuery{Id: r.msg.Id, Secret: r.msg.Secret, Verb: wire.MainQuery_VERB_CANCEL, Session: r.msg.Session, Sending: r.msg.Sending}
	c.cancelling++
	c.rpc.Order(rpc.Peer{Addr: r.member}, spans.Scope{}, rpc.Patience, mainFrame(msg), func(error) { c.cancelling-- })
}
