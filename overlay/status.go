package overlay

import (
	"cmp"
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// maxReported bounds the leases that one node lists in a survey.
const maxReported = 4096

// A Status is what a survey found.
type Status struct {
	Nodes  []NodeStatus // those that answered, by name
	Silent []string     // those on the rosters that did not
	Leases []LeaseInfo  // if they were asked for, by id
}

// Totals counts what the nodes that answered offer.
func (s *Status) Totals() (t codec.Totals) {
	hosts := map[string]bool{}
	for _, n := range s.Nodes {
		if n.Host != "" {
			hosts[n.Host] = true
		}
		t.Cores, t.Threads, t.GPUs, t.MemoryBytes = t.Cores+n.Cores, t.Threads+n.Threads, t.GPUs+n.GPUs, t.MemoryBytes+n.MemoryBytes
	}
	t.Hosts = len(hosts)
	return t
}

// A NodeStatus describes one member.
type NodeStatus struct {
	Peer
	Host string // empty if it offers nothing
	Role Role

	Cores, Threads, GPUs int
	MemoryBytes          int64

	FreeCores, FreeGPUs float64
	FreeMemoryBytes     int64

	Leases int       // how many it has granted, bookings included
	Closed []Blocker // the reasons that it grants nothing, if any
}

// A LeaseInfo describes a lease or booking, and gives no power over it.
type LeaseInfo struct {
	ID         LeaseID
	User, Note string
	Left       time.Duration // until it ends at its first owner, unless renewed
	Start      time.Time     // of a booking that has not begun
	Resources  []Resource    // without attributes
}

// report describes this node for a survey.
func (m *Machine) report(leases bool) *wire.NodeReport {
	r := &wire.NodeReport{Node: m.self().wire(), Role: uint32(m.role()), Closed: m.ledger.Closures(), LeaseCount: uint32(m.ledger.Len())}
	if leases {
		r.Leases = m.ledger.Reports(maxReported)
	}
	if m.own == nil {
		return r
	}
	h := m.own.host
	t := codec.Inventory{Schema: m.cfg.Schema, Hosts: []codec.Host{*h}}.Totals()
	r.Host, r.Cores, r.Threads, r.Gpus, r.Memory = h.Name, int64(t.Cores), int64(t.Threads), int64(t.GPUs), t.MemoryBytes
	sums := map[codec.Kind]*int64{codec.Core: &r.FreeCores, codec.GPU: &r.FreeGpus, codec.Memory: &r.FreeMemory}
	for v, amounts := range m.own.byVnode(m.unclaimed()) {
		if sum := sums[h.Vnodes[v].Kind]; sum != nil {
			for _, a := range amounts {
				*sum += int64(a)
			}
		}
	}
	return r
}

// survey asks every member for its report.
func (m *Machine) survey(leases bool, done func(*wire.Survey)) {
	s := &wire.Survey{}
	m.startWalk(&walk{
		window: maxWindow,
		probe:  func() *wire.Probe { return &wire.Probe{Leases: leases} },
		answer: func(f *wire.Findings) {
			if f.GetReport() != nil {
				s.Nodes = append(s.Nodes, f.Report)
			}
		},
		done: func(silent []string) {
			s.Silent = silent
			done(s)
		},
	}, nil)
}

func nodeStatusOf(r *wire.NodeReport) NodeStatus {
	whole := float64(codec.Whole)
	n := NodeStatus{
		Peer: peerOf(r.Node), Host: r.Host, Role: Role(r.Role), Leases: int(r.LeaseCount),
		Cores: int(r.Cores), Threads: int(r.Threads), GPUs: int(r.Gpus), MemoryBytes: r.Memory,
		FreeCores: float64(r.FreeCores) / whole, FreeGPUs: float64(r.FreeGpus) / whole, FreeMemoryBytes: r.FreeMemory,
	}
	for _, b := range r.Closed {
		b.Host = cmp.Or(r.Host, n.Name)
		n.Closed = append(n.Closed, blockerOf(b))
	}
	return n
}

func statusOf(s *wire.Survey) *Status {
	// A node that is changing its place answers for both.
	reports := slices.SortedFunc(slices.Values(s.GetNodes()), func(a, b *wire.NodeReport) int { return cmp.Compare(a.Node.GetName(), b.Node.GetName()) })
	reports = slices.CompactFunc(reports, func(a, b *wire.NodeReport) bool { return a.Node.GetName() == b.Node.GetName() })
	status := &Status{Silent: slices.Compact(slices.Sorted(slices.Values(s.GetSilent())))}
	at := map[LeaseID]int{}
	for _, r := range reports {
		status.Nodes = append(status.Nodes, nodeStatusOf(r))
		host := &description{host: &codec.Host{Name: r.Host}}
		for _, l := range r.Leases {
			id := leaseIDOf(l.Id)
			if _, ok := at[id]; !ok {
				at[id] = len(status.Leases)
				status.Leases = append(status.Leases, LeaseInfo{ID: id, User: l.User, Note: l.Note, Left: Never})
			}
			info := &status.Leases[at[id]]
			if info.Left = min(info.Left, time.Duration(l.Left)); l.Start != 0 {
				info.Start = time.Unix(0, l.Start)
			}
			for _, c := range l.Claims {
				resource := host.resourceOf(c)
				resource.Owner, resource.Fence = r.Node.GetName(), l.Fence
				info.Resources = append(info.Resources, resource)
			}
		}
	}
	slices.SortFunc(status.Leases, func(a, b LeaseInfo) int { return slices.Compare(a.ID[:], b.ID[:]) })
	return status
}

// A Position says where a node stands, as far as it knows.
type Position struct {
	NodeStatus
	Joined bool
	Parent string // the node that it reports to; empty at the root
	Cell   *Cell  // nil until it has a place

	// MaxTerm is the cluster's longest term. A client learns it when it joins.
	MaxTerm time.Duration

	Members  int // on the rosters, silent ones too
	Regions  int
	Requests int // under way with this node as their origin
	Holding  int // leases that it renews
}

// Position returns where this node stands. It sends nothing.
func (m *Machine) Position() Position {
	p := Position{Joined: m.standing == joined, Requests: len(m.requests) + len(m.asked), Holding: len(m.liens), Cell: m.currentCell()}
	p.NodeStatus, p.MaxTerm = nodeStatusOf(m.report(false)), m.cfg.MaxTerm
	if place := m.place(); place != nil {
		parent, _ := place.Parent()
		p.Parent, p.Members = parent.Name, 1
		for b := range place.Branches(0) {
			p.Members, p.Regions = p.Members+b.Size, p.Regions+1
		}
	}
	return p
}
