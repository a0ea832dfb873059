package client

// This file is a client's requests that may wait. It asks for a few at a time, and once they are in
// its member's queue one message a second keeps them all there. If the member forgets them or dies,
// the client asks for each again, with the place that it had.

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/spans"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

const (
	// maxAsking bounds the waiters that are on their way to the member.
	maxAsking = 64
	// attendEvery is how often a client shows that it still waits.
	attendEvery = time.Second
	// maxCancels bounds the waiters that one Attend gives up.
	maxCancels = 4096
)

// A waiter is a request that may wait. There may be millions, so it is kept encoded.
type waiter struct {
	query          []byte // a wire.MainQuery
	in             spans.Scope
	done           func(Outcome)
	serial         uint64
	born           uint64 // its place, once it has had one
	askedAt, until time.Duration
	round          uint32
	grows          bool
	stage          stage
}

type stage uint8

const (
	unsent stage = iota
	asking
	queued
)

// A session is all of a client's waiters.
type session struct {
	id      uint64
	waiters map[uint64]*waiter
	unsent  []uint64
	asking  int
	serial  uint64
	sending uint64 // the latest, as in wire.MainQuery
	cancels []uint64

	member       rpc.Addr // that has those which are queued
	epoch, taken uint64
	call         *rpc.Call
	timer        loop.Timer
}

func (c *Client) addWaiter(msg *wire.MainQuery, w *waiter) {
	s := &c.session
	if s.waiters == nil {
		s.waiters, s.id = map[uint64]*waiter{}, cmp.Or(s.id, c.loop.NewID())
	}
	if s.serial++; msg.Local {
		c.countLocal(1)
	}
	msg.Session = s.id
	w.query, w.serial, w.stage, s.waiters[msg.Id], s.unsent = wire.Encode(msg), cmp.Or(w.serial, s.serial), unsent, w, append(s.unsent, msg.Id)
	c.sendWaiters()
	if !s.timer.Running() && s.call == nil {
		c.loop.After(&s.timer, attendEvery, c.attend)
	}
}

func (w *waiter) message() *wire.MainQuery {
	msg := &wire.MainQuery{}
	_ = msg.UnmarshalVT(w.query) // this node wrote it
	return msg
}

// sendWaiters asks for as many waiters as may be on the way at once.
func (c *Client) sendWaiters() {
	s := &c.session
	for c.Attached() && len(s.unsent) > 0 && s.asking < maxAsking {
		w := s.waiters[s.unsent[0]]
		if s.unsent = s.unsent[1:]; w == nil || w.stage != unsent {
			continue
		}
		msg := w.message()
		msg.Wait, msg.Round, msg.Terms.Born = int64(max(1, w.until-c.loop.Now())), w.round, w.born
		w.stage = asking
		s.asking++
		c.ask(&request{msg: msg, in: w.in, grows: w.grows, askedAt: w.askedAt, waiter: w}, msg)
	}
}

// setStage moves a waiter on, and stops whatever was asking for it.
func (c *Client) setStage(id uint64, w *waiter, to stage) {
	if w.stage == asking {
		c.session.asking--
		if r := c.asked[id]; r != nil {
			c.stopAsking(r)
			w.query = wire.Encode(r.msg) // its secret may have changed
		}
		c.loop.Soon(c.sendWaiters)
	}
	w.stage = to
}

// onQueued takes a member's word that a request is in its queue.
func (c *Client) onQueued(r *request, reply *wire.MainReply) {
	r.waiter.born, r.msg.Signature = reply.Born, bytes.Clone(reply.Signature)
	if r.member != c.member {
		c.askAgain(r)
		return
	}
	c.setEpoch(reply.Epoch)
	c.setStage(r.msg.Id, r.waiter, queued)
}

// onTurnedBack takes a member's word that it cannot tell a request from a late copy.
func (c *Client) onTurnedBack(r *request, boot uint64) {
	if r.member != c.member {
		c.askAgain(r)
		return
	}
	c.boot, r.msg.Wait = boot, int64(max(1, r.waiter.until-c.loop.Now()))
	c.send(r, r.msg)
}

// askAgain puts a waiter back among those that are to be sent.
func (c *Client) askAgain(r *request) {
	c.setStage(r.msg.Id, r.waiter, unsent)
	c.session.unsent = slices.Insert(c.session.unsent, 0, r.msg.Id)
}

// setEpoch notes which of the member's queues has the client's waiters. Those that another had are sent again.
func (c *Client) setEpoch(epoch uint64) {
	s := &c.session
	if epoch == s.epoch && s.member == c.member {
		return
	}
	s.member, s.epoch, s.taken, s.unsent = c.member, epoch, 0, nil
	for id, w := range s.waiters {
		if w.stage != asking {
			w.stage, s.unsent = unsent, append(s.unsent, id)
		}
	}
	slices.SortFunc(s.unsent, func(a, b uint64) int { return cmp.Compare(s.waiters[a].serial, s.waiters[b].serial) })
	c.loop.Soon(c.sendWaiters)
}

// attend shows the member that the client still waits, and fetches any outcomes that it has missed.
func (c *Client) attend() {
	s := &c.session
	switch {
	case len(s.waiters) == 0 && (len(s.cancels) == 0 || !c.Attached()):
		s.waiters, s.unsent, s.cancels = nil, nil, nil
		return
	case !c.Attached():
		c.expireWaiters()
		c.loop.After(&s.timer, attendEvery, c.attend)
		return
	}
	member, n := c.member, min(len(s.cancels), maxCancels)
	msg := &wire.Attend{Session: s.id, Epoch: s.epoch, Taken: s.taken, Asking: len(s.unsent)+s.asking > 0, Cancels: s.cancels[:n:n]}
	if n > 0 {
		msg.Sending = s.sending
	}
	over := func(next time.Duration) {
		s.call = nil
		c.loop.After(&s.timer, next, c.attend)
	}
	s.call = c.rpc.Start(&rpc.Call{
		To: rpc.Peer{Addr: member}, Patience: memberPatience,
		Frame: func() *wire.Frame { return &wire.Frame{Body: &wire.Frame_Attend{Attend: msg}} },
		Answered: func(m rpc.Message) bool {
			a, next := m.GetAttended(), attendEvery
			if s.cancels = s.cancels[n:]; len(a.GetOutcomes()) == maxOutcomes || n == maxCancels {
				next = 0
			}
			switch over(next); {
			case a == nil: // it has left
				c.Detach(member)
			case member == c.member && msg.Epoch == s.epoch:
				c.setEpoch(a.Epoch)
				s.taken = max(s.taken, a.First)
				c.takeOutcomes(a)
			}
			return true
		},
		Failed: func() {
			over(0)
			c.Detach(member)
		},
	})
}

// OnAttended takes outcomes that the member has sent unasked.
func (c *Client) OnAttended(a *wire.Attended) {
	if s := &c.session; s.member == c.member && a.GetEpoch() == s.epoch && s.epoch != 0 {
		c.takeOutcomes(a)
	}
}

func (c *Client) takeOutcomes(a *wire.Attended) {
	s := &c.session
	if a.First <= s.taken {
		s.taken = max(s.taken, a.First+uint64(len(a.Outcomes)))
	}
	for _, o := range a.Outcomes {
		w := s.waiters[o.GetId()]
		if w == nil || w.round != o.Round || o.Reply == nil {
			continue
		}
		if o.Reply.Departed {
			c.Detach(c.member)
			return
		}
		c.setStage(o.Id, w, queued)
		r := &request{msg: w.message(), in: w.in, grows: w.grows, askedAt: w.askedAt, member: c.member, waiter: w}
		r.offered, c.asked[o.Id] = o.Reply.Status == wire.Status_STATUS_OK && r.msg.Mode == wire.Mode_MODE_DISCOVER, r
		c.conclude(r, &wire.Frame{Trace: o.Trace, Body: &wire.Frame_MainReply{MainReply: o.Reply}})
	}
}

// endWaiter forgets the waiter of a request that has an outcome, and returns what puts it back in its place.
func (c *Client) endWaiter(r *request) (again func() bool) {
	w, msg := r.waiter, r.msg
	if w == nil {
		return nil
	}
	if w.stage == asking {
		c.session.asking--
		c.loop.Soon(c.sendWaiters)
	}
	if delete(c.session.waiters, msg.Id); msg.Local {
		c.countLocal(-1)
	}
	r.waiter, r.done = nil, w.done
	return func() bool {
		if c.loop.Now() >= w.until || msg.Mode != wire.Mode_MODE_RESERVE {
			return false
		}
		w.round, w.askedAt, msg.AtOnce = w.round+1, c.loop.Now(), false // it may have had that grant by a shortcut
		c.addWaiter(msg, w)
		return true
	}
}

// expireWaiters ends the waits that have run out while the client has had no member.
func (c *Client) expireWaiters() {
	now, s := c.loop.Now(), &c.session
	over := slices.DeleteFunc(slices.Collect(maps.Keys(s.waiters)), func(id uint64) bool { return now < s.waiters[id].until })
	slices.Sort(over)
	for _, id := range over {
		if w := s.waiters[id]; w.stage != asking {
			c.fail(&request{msg: w.message(), in: w.in, waiter: w}, wire.Status_STATUS_INCOMPLETE, c.unreachable().Error())
		}
	}
}

// cancelWaiter ends a waiter that is not on its way, and reports whether there was one.
func (c *Client) cancelWaiter(id uint64) bool {
	s := &c.session
	w := s.waiters[id]
	if w == nil {
		return false
	}
	r := &request{msg: w.message(), in: w.in, member: c.member, waiter: w}
	if w.born != 0 || w.stage != unsent {
		s.cancels = append(s.cancels, id)
		if c.Attached() && c.cancelling < maxAsking { // sooner than the next Attend, but it may be lost
			c.withdraw(r)
		}
	}
	c.fail(r, wire.Status_STATUS_CANCELLED, "")
	return true
}
