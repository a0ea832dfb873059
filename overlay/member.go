package overlay

// This file puts together the parts that only a member has, and passes events between them.

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/gohard/go-hard/overlay/internal/admin"
	"github.com/gohard/go-hard/overlay/internal/catalog"
	"github.com/gohard/go-hard/overlay/internal/client"
	"github.com/gohard/go-hard/overlay/internal/gossip"
	"github.com/gohard/go-hard/overlay/internal/journal"
	"github.com/gohard/go-hard/overlay/internal/keeper"
	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/origin"
	"github.com/gohard/go-hard/overlay/internal/owner"
	"github.com/gohard/go-hard/overlay/internal/queue"
	"github.com/gohard/go-hard/overlay/internal/quota"
	"github.com/gohard/go-hard/overlay/internal/registrar"
	"github.com/gohard/go-hard/overlay/internal/roster"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/spans"
	"github.com/gohard/go-hard/overlay/internal/usage"
	"github.com/gohard/go-hard/overlay/internal/walk"
	"github.com/gohard/go-hard/overlay/internal/watch"
	"github.com/gohard/go-hard/store"
)

type member struct {
	roster    *roster.Roster
	owner     *owner.Owner
	registrar *registrar.Registrar
	gossip    *gossip.Gossip
	keeper    *keeper.Keeper
	queue     *queue.Queue
	walker    *walk.Walker
	origin    *origin.Origin
	clients   *client.Server
	admin     *admin.Server
	watch     *watch.Server
	env       *Env
}

func newMember(cfg *Config, l *loop.Loop, j *journal.Journal, t *spans.Tracer, e *rpc.Endpoint, c *catalog.Catalog) (*member, error) {
	var own *catalog.Own
	var err error
	if cfg.Host != nil {
		if own, err = c.Describe(*cfg.Host); err != nil {
			return nil, err
		}
	}
	m := &member{owner: owner.New(l, j, t, e, c)}
	used := usage.New(l, j, usage.Config{Logs: cfg.LogLeases, Marks: cfg.KeepsMark})
	s, err := load(cfg, l, m.owner, used)
	if err != nil {
		return nil, err
	}
	m.owner.Resume(cfg.Intact)
	m.owner.Meter(used, cfg.Mark)
	mingler, _ := cfg.Strategy.(Mingler)
	m.roster = roster.New(l, j, e, c, roster.Config{Accord: cfg.accord(), Seeking: cfg.Seeking, NewNetwork: cfg.NewNetwork, Mingles: mingler != nil && mingler.Mingles()},
		&s.roster, own, s.tenure.HostName(own))
	notes := make([]registrar.Note, len(cfg.Notes))
	for i, n := range cfg.Notes {
		notes[i] = registrar.Note(n)
	}
	m.registrar = registrar.New(registrar.Parts{Loop: l, Journal: j, RPC: e, Catalog: c, Roster: m.roster, Owner: m.owner}, cfg.MaxTerm, &s.tenure, own, notes)
	if cfg.LeavesNotes {
		m.owner.KeepNote()
	}
	m.gossip = gossip.New(l, j, e, s.policy)
	count := &quota.Count{}
	m.queue = queue.New(queue.Parts{Loop: l, RPC: e, Catalog: c, Roster: m.roster, Owner: m.owner, Ranker: cfg.Ranker, Count: count})
	m.walker = walk.New(j, e, c, m.roster, m.owner, m.queue, m.gossip)
	m.keeper = keeper.New(keeper.Parts{Loop: l, RPC: e, Roster: m.roster, Walker: m.walker, Gossip: m.gossip, Count: count})
	m.env = &Env{loop: l, journal: j, tracer: t, rpc: e, catalog: c, roster: m.roster, owner: m.owner, random: l.NewRand(), name: cfg.Strategy.Name()}
	m.origin = origin.New(origin.Config{
		Loop: l, Journal: j, Tracer: t, RPC: e, Catalog: c, Roster: m.roster, Owner: m.owner, Walker: m.walker, Queue: m.queue,
		Searcher: searcher{m.env}, Ranker: cfg.Ranker, Compare: cfg.Compare, MaxTerm: cfg.MaxTerm,
	}, s.history)
	m.clients = client.NewServer(l, j, t, e, m.roster, m.origin)
	m.admin = admin.NewServer(e, m.roster, m.registrar, m.walker, m.origin, m.queue, admin.Policies{Loop: l, Journal: j, Gossip: m.gossip})
	m.watch = watch.NewServer(l, e, m.roster, m.owner, m.walker)
	m.clients.Restore(s.waiters)
	m.clients.RestoreKey(s.key)
	m.followPolicy()
	m.env.start(cfg.Strategy, m.origin, s.strategy, s.roster.Identity.GetSchema() == cfg.accord().Schema)
	return m, nil
}

// stored is what a node finds in its store, beside the ledger.
type stored struct {
	roster   roster.Stored
	tenure   registrar.Stored
	history  origin.History
	waiters  []store.Record
	key      []byte
	strategy []store.Record
	policy   []byte
	usage    *usage.Record
}

// load reads a node's store, and gives each part its records.
func load(cfg *Config, l *loop.Loop, o *owner.Owner, used *usage.Record) (*stored, error) {
	s := &stored{usage: used}
	if cfg.Store == nil {
		return s, nil
	}
	var unreadable error
	err := cfg.Store.Scan(func(r store.Record) error {
		unreadable = errors.Join(unreadable, s.restore(r, o))
		return nil
	})
	damage, damaged := errors.AsType[*store.DamageError](err)
	if err != nil && !damaged {
		return nil, fmt.Errorf("reading the store: %w", err)
	}
	if err := s.roster.Check(cfg.Name, cfg.Cluster); err != nil {
		return nil, err
	}
	if err = errors.Join(err, unreadable); err != nil {
		l.Notify(loop.Notice{Topic: loop.Damaged, Level: slog.LevelError, Text: err.Error(), Err: errors.Join(store.ErrDamaged, err)})
	}
	lost := unreadable != nil || damaged && (len(damage.Tables) == 0 || slices.Contains(damage.Tables, owner.Table))
	s.roster.Lost, s.tenure.Lost, s.tenure.Identity = lost, lost, s.roster.Identity
	return s, nil
}

// restore takes one record. It fails only for one that cannot be learnt again.
func (s *stored) restore(r store.Record, o *owner.Owner) error {
	switch r.Table {
	case owner.Table:
		if taken, err := s.tenure.Restore(r); taken {
			return err
		}
		return o.Restore(r)
	case origin.Table:
		if client.IsWaiter(r) {
			s.waiters = append(s.waiters, r)
		} else {
			s.history.Restore(r.Value)
		}
	case client.KeyTable:
		s.key = r.Value
	case usage.Table:
		s.usage.Restore(r)
	case gossip.Table:
		s.policy = r.Value
	case strategyTable:
		s.strategy = append(s.strategy, r)
	}
	return s.roster.Restore(r)
}

// followPolicy gives each part the policy, if that has changed.
func (m *member) followPolicy() {
	if m.gossip.Changed() {
		rules := m.gossip.Rules()
		m.roster.ShowPolicy(rules.Stamp())
		m.owner.SetPolicy(rules)
		m.queue.SetPolicy(rules)
		m.keeper.OnPolicyChanged()
		m.origin.SetPolicy(rules)
	}
}

// step lets each part do what is due, and hands its events to those that act on them. It reports
// whether there were any, since those may lead to more.
func (m *member) step() (busy bool) {
	m.followPolicy()
	var changes Change
	if m.owner.Step(m.registrar.OnLeaseEnded) {
		if m.owner.Unreported() {
			m.roster.WithdrawCeiling()
		}
		m.roster.SupplyChanged()
		changes |= SupplyChanged
	}
	news := m.roster.Step()
	m.owner.SetPromised(m.roster.Promised())
	if news&roster.Changed != 0 {
		changes |= OverlayChanged
		m.queue.OnRosterChanged()
		m.keeper.OnRosterChanged()
		m.watch.OnRosterChanged()
	}
	if news&roster.Restocked != 0 {
		changes |= RegionSupplyChanged
	}
	if news&roster.NamesChanged != 0 {
		m.registrar.OnNamesChanged()
	}
	standing := m.registrar.Step()
	if standing&registrar.HostChanged != 0 {
		changes |= InventoryChanged
	}
	if standing&registrar.ReadyChanged != 0 {
		m.origin.SetReady(m.registrar.Ready())
		m.queue.SetReady(m.registrar.Ready())
	}
	if changes != 0 {
		m.env.agent.Changed(changes)
	}
	busy = news != 0 || standing != 0 || !m.owner.Idle()
	if !m.queue.Idle() {
		m.clients.Step()
		busy = m.origin.Step() || busy
		m.queue.Step()
	}
	return busy
}

func (m *member) checkpoint() {
	m.roster.Checkpoint()
	m.owner.Checkpoint()
	m.origin.Checkpoint()
	m.clients.Checkpoint()
	m.env.checkpoint()
}

func (m *member) describe(p *Position) {
	p.NodeStatus, p.Joined, p.Requests, p.Cell = nodeStatusOf(m.walker.Report(false)), m.roster.Joined(), m.origin.Len(), m.env.Cell()
	p.Queueing = m.queue.Waiting() || m.queue.Len() > 0
	if place := m.roster.Place(); place != nil {
		parent, _ := place.Parent()
		p.Parent, p.Members = parent.Name, 1
		for b := range place.Branches(0) {
			p.Members, p.Regions = p.Members+b.Size, p.Regions+1
		}
	}
}
