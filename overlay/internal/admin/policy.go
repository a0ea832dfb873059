package admin

// This file sets the cluster's policy.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/gossip"
	"github.com/gohard/go-hard/overlay/internal/journal"
	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/policy"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/walk"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// maxSettings bounds the orders to set a policy that are remembered, so that a late copy does not set it again.
const maxSettings = 16

// Policies is what a server needs to set and show the policy.
type Policies struct {
	Loop    *loop.Loop
	Journal *journal.Journal
	Gossip  *gossip.Gossip

	settings []setting
}

type setting struct {
	call uint64
	news *wire.PolicyNews
}

func newsFrame(n *wire.PolicyNews) *wire.Frame {
	return &wire.Frame{Body: &wire.Frame_PolicyNews{PolicyNews: n}}
}

// setPolicy finds the latest version that any member has, and then gives every member the next.
func (s *Server) setPolicy(m rpc.Message, p *wire.Policy, over func()) {
	ps := &s.policies
	if at := slices.IndexFunc(ps.settings, func(old setting) bool { return old.call == m.Call }); at >= 0 {
		over()
		s.rpc.Reply(m, newsFrame(ps.settings[at].news))
		return
	}
	if err := s.checkPolicy(m, p); err != nil {
		over()
		s.rpc.Reply(m, newsFrame(&wire.PolicyNews{Fault: err.Error()}))
		return
	}
	var latest uint64
	s.walker.Start(&walk.Walk{
		Probe:  func() *wire.Probe { return &wire.Probe{Policy: &wire.PolicyNews{}} },
		Answer: func(f *wire.Findings) { latest = max(latest, f.GetPolicy().GetVersion()) },
		Done: func([]string, bool) {
			p.Stamp = &wire.PolicyStamp{
				Version: max(latest, ps.Gossip.Rules().Stamp().GetVersion()) + 1, Set: uint64(ps.Loop.Wall()), Setter: uint32(xxhash.Sum64String(s.rpc.Self().Name)),
			}
			s.spread(p, func(silent []string, err error) {
				news := &wire.PolicyNews{Stamp: p.Stamp, Silent: silent}
				if over(); err != nil {
					s.rpc.ReplyDone(m, fmt.Errorf("version %d of the policy is in force, but: %w", p.Stamp.Version, err))
					return
				}
				ps.settings = append(ps.settings[max(0, len(ps.settings)+1-maxSettings):], setting{m.Call, news})
				s.rpc.Reply(m, newsFrame(news))
			})
		},
	}, nil)
}

func (s *Server) checkPolicy(m rpc.Message, p *wire.Policy) error {
	if p == nil {
		return &codec.InputError{Message: "the order has no policy"}
	}
	rules, err := policy.Compile(p)
	if err == nil && rules.Revokes(m.Name) {
		return &codec.InputError{Message: fmt.Sprintf("revoked: %q is the operator who is setting this policy, and could then set no other", m.Name)}
	}
	world := s.roster.Place().Own(0).Summary
	return cmp.Or(err, policy.CheckKinds(p, func(kind codec.Kind) bool {
		return world != nil && slices.ContainsFunc(world.Shapes, func(shape codec.Shape) bool { return shape.Kind == kind })
	}))
}

// spread calls done once every member that answers has stored a policy.
func (s *Server) spread(p *wire.Policy, done func(silent []string, err error)) {
	batch := s.policies.Gossip.Adopt(p)
	s.walker.Start(&walk.Walk{
		Thorough: true,
		Probe:    func() *wire.Probe { return &wire.Probe{Policy: &wire.PolicyNews{Policy: p}} },
		Answer:   func(*wire.Findings) {},
		Done: func(silent []string, _ bool) {
			s.policies.Journal.Await(batch, func(err error) { done(silent, err) })
		},
	}, nil)
}

// askStandings fetches, from the root, how the users who wait stand. There are none if it does not answer.
func (s *Server) askStandings(done func([]*wire.UserStanding)) {
	s.rpc.Start(&rpc.Call{
		To: s.queue.Root(), Patience: walk.Patience,
		Frame: func() *wire.Frame {
			return &wire.Frame{Body: &wire.Frame_Command{Command: &wire.Command{Verb: wire.Command_VERB_STANDINGS}}}
		},
		Answered: func(m rpc.Message) bool {
			done(m.GetQueue().GetStandings())
			return true
		},
		Failed: func() { done(nil) },
	})
}
