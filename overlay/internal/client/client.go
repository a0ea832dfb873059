package client

// This file is a node's way to a member. A member's own way leads to itself.

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay/internal/join"
	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/origin"
	"github.com/gohard/go-hard/overlay/internal/roster"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/spans"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// memberPatience is how long a client waits to hear that its member is still at work.
const memberPatience = 4 * time.Second

// A Client makes calls through a member.
type Client struct {
	loop   *loop.Loop
	tracer *spans.Tracer
	rpc    *rpc.Endpoint

	accord  *wire.Accord
	seeds   *join.Seeds // nil if the node is a member itself
	member  rpc.Addr    // empty while it has none
	boot    uint64      // of that member
	maxTerm time.Duration
	choice

	parked    []*parked // oldest first
	asked     map[uint64]*request
	shortcuts []shortcut

	session    session
	cancelling int // how many withdrawals are on their way
}

// A parked is a call that waits for the client to have a member.
type parked struct {
	start func()
	timer loop.Timer
}

// New returns a client, which has no member until Join.
func New(l *loop.Loop, t *spans.Tracer, e *rpc.Endpoint, accord *wire.Accord) *Client {
	c := &Client{loop: l, tracer: t, rpc: e, accord: accord, asked: map[uint64]*request{}}
	c.seeds = join.New(l, e, accord, c.attach)
	c.seeds.Start()
	return c
}

// OfMember returns the client by which a member calls itself.
func OfMember(l *loop.Loop, e *rpc.Endpoint) *Client { return &Client{loop: l, rpc: e} }

// Join gives the client addresses of members.
func (c *Client) Join(addrs []rpc.Addr) {
	if c.given = withAddrs(c.given, addrs); c.awaited == "" {
		c.seeds.Add(addrs...)
	}
}

// Attached reports whether the client has a member.
func (c *Client) Attached() bool { return c.member != "" || c.seeds == nil }

// MaxTerm returns the cluster's longest term, or zero until the client has had a member.
func (c *Client) MaxTerm() time.Duration { return c.maxTerm }

// attach makes a member this client's way into the cluster.
func (c *Client) attach(addr rpc.Addr, w *wire.Welcome, _ time.Duration) {
	c.seeds.Stop()
	c.awaited = ""
	c.member, c.boot, c.maxTerm = addr, w.Boot, time.Duration(w.Accord.GetMaxTerm())
	c.rpc.SetRelay(addr)
	c.attachedAt = c.loop.Now()
	c.learn(w)
	c.loop.Notify(loop.Notice{Topic: loop.Joined, Level: slog.LevelInfo, Text: fmt.Sprintf("asking through %s", addr)})
	c.loop.Soon(func() {
		for len(c.parked) > 0 && c.Attached() {
			p := c.parked[0]
			c.unpark(p)
			p.start()
		}
		if c.Attached() && len(c.session.waiters) > 0 {
			c.setEpoch(0)
			c.sendWaiters()
		}
	})
}

// whenAttached calls start as soon as the client has a member, or fail if that takes too long. It
// returns nil if it has called start already.
func (c *Client) whenAttached(patience time.Duration, start func(), fail func(error)) *parked {
	if c.Attached() {
		start()
		return nil
	}
	p := &parked{start: start}
	c.parked = append(c.parked, p)
	c.loop.After(&p.timer, patience, func() {
		c.unpark(p)
		fail(c.unreachable())
	})
	return p
}

func (c *Client) unreachable() error {
	return fmt.Errorf("the members at %v %w", c.seeds.Addrs(), rpc.ErrSilent)
}

func (c *Client) unpark(p *parked) {
	if at := slices.Index(c.parked, p); at >= 0 {
		c.parked = slices.Delete(c.parked, at, at+1)
		c.loop.Stop(&p.timer)
	}
}

// Call makes a call to the client's member. A member that is still at work says so, with a
// MainReply that has no outcome. If it does not answer, the call is made once more through another.
func (c *Client) Call(frame func() *wire.Frame, done func(*wire.Frame, error)) {
	always := func() bool { return true }
	c.CallWhile(always, frame, func(reply *wire.Frame, err error) {
		if silent, ok := errors.AsType[silentMember](err); ok && c.hasOthers(silent.addr) {
			c.CallWhile(always, frame, done)
		} else {
			done(reply, err)
		}
	})
}

// A silentMember is the error of a call that its member did not answer.
type silentMember struct {
	error
	addr rpc.Addr
}

func (e silentMember) Unwrap() error { return e.error }

// CallWhile makes a call to one member, which may last. Once it is not wanted it may end without done.
func (c *Client) CallWhile(wanted func() bool, frame func() *wire.Frame, done func(*wire.Frame, error)) {
	if wanted() {
		c.whenAttached(origin.DefaultTimeout, func() { c.callMember(wanted, frame, done) }, func(err error) { done(nil, err) })
	}
}

func (c *Client) callMember(wanted func() bool, frame func() *wire.Frame, done func(*wire.Frame, error)) {
	addr := c.member
	if c.seeds == nil {
		addr = c.rpc.Self().Addr
	}
	c.rpc.Start(&rpc.Call{
		To: rpc.Peer{Addr: addr}, Frame: frame, Patience: 2 * memberPatience, MaxGap: time.Second,
		Answered: func(m rpc.Message) bool {
			switch progress := m.GetMainReply(); {
			case progress == nil:
				done(m.Frame, m.Err())
			case !progress.Departed:
				return !wanted()
			case c.seeds == nil:
				done(nil, roster.ErrLeft)
			default:
				c.Detach(addr)
				c.CallWhile(wanted, frame, done)
			}
			return true
		},
		Failed: func() {
			c.Detach(addr)
			done(nil, silentMember{fmt.Errorf("the cluster %w", rpc.ErrSilent), addr})
		},
	})
}

// Locate finds the nodes that have a name, or that offer a host of that name.
func (c *Client) Locate(name string, done func([]roster.Listing, error)) {
	c.Call(func() *wire.Frame { return roster.Lookup(name) }, func(reply *wire.Frame, err error) {
		if err != nil {
			done(nil, err)
		} else {
			done(roster.Found(name, reply.GetLocated()))
		}
	})
}
