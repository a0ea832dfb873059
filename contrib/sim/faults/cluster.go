package faults

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/query"
)

// A member is a node, client or not, and what the script has done to it.
type member struct {
	*sim.Node
	client bool
	moves  int

	// remembered says that every member has known it from the start, and so would have
	// it wait out its leases if it lost its store.
	remembered bool
	lostStore  time.Duration // when it last did
	refitted   bool
	gone       bool          // it has left, and not come back
	wallLead   time.Duration // how far behind its latest reading its wall clock is

	drainedAt time.Duration // when a drain that is still in force was acknowledged
	drains    int           // counts the orders about that
}

func (m *member) running() bool { return m.State() == sim.Running }

func (m *member) owner() bool { return !m.client }

// randomHost returns one of a few sorts of host, so that cells have several members.
func (r *run) randomHost(name string) codec.Host {
	sort := r.rand.IntN(4)
	clock := codec.Attributes{codec.KeyClock: query.GHz(2 + float64(sort%2))}
	vnodes := []codec.Vnode{
		codec.Cores(2, clock).At(0, 0, 0), codec.MemoryPool(8<<30).At(codec.Nowhere, 0, 0),
	}
	if sort > 0 {
		vnodes = append(vnodes, codec.GPUs(sort, nil).At(codec.Nowhere, 0, 0))
	}
	if sort != 1 {
		vnodes = append(vnodes, codec.Cores(2, clock).At(1, 1, 1))
	}
	h := codec.NewHost(name, vnodes...)
	h.Labels = codec.Labels{"rack": fmt.Sprint("r", r.rand.IntN(2))}
	return h
}

// seeds returns the addresses of a few members but one.
func (r *run) seeds(but *member) []overlay.Addr {
	var addrs []overlay.Addr
	for range 3 {
		if m := pick(r, r.members, func(m *member) bool { return m.owner() && m != but }); m != nil {
			addrs = append(addrs, m.Addr())
		}
	}
	return addrs
}

func (r *run) add(client bool) (*member, error) {
	cfg := sim.NodeConfig{Name: fmt.Sprint("n", len(r.members)), Client: client, Join: r.seeds(nil), MaxTerm: maxTerm}
	if !client {
		host := r.randomHost(cfg.Name)
		cfg.Host, cfg.Strategy = &host, r.Options.Strategy
		cfg.CommitTime, cfg.WriteBehind = r.between(0, 30*time.Millisecond), r.between(0, time.Second)
		r.Hosts++
	}
	if r.chance(0.1) {
		cfg.MaxFrame = 512
	}
	n, err := r.world.Add(cfg)
	if err != nil {
		return nil, err
	}
	m := &member{Node: n, client: client}
	r.members = append(r.members, m)
	return m, nil
}

// form starts the cluster in fair weather.
func (r *run) form(ctx context.Context) error {
	hosts := 2 + r.rand.IntN(8)
	if r.chance(0.1) {
		hosts += r.rand.IntN(40)
	}
	for i := range hosts + 2 {
		m, err := r.add(i >= hosts)
		if err != nil {
			return err
		}
		m.remembered = true
	}
	if _, err := r.world.Run(ctx, 10*time.Second, nil); err != nil {
		return err
	}
	for _, m := range r.members {
		if !m.Joined() {
			return errors.New(m.Name() + " did not join a healthy cluster")
		}
	}
	return nil
}
