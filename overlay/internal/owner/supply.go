package owner

// This file says how much is free, to strategies and to surveys.

import (
	"iter"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/lease"
	"github.com/gohard/go-hard/overlay/internal/ledger"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// maxReported bounds the leases that one node lists in a survey.
const maxReported = 4096

// Free returns what is free for a new request, by vnode and unit, or nil.
func (o *Owner) Free() [][]codec.Amount {
	if o.host == nil {
		return nil
	}
	return o.host.ByVnode(o.ledger.View(ledger.Asker{Terms: &wire.Terms{Born: uint64(o.loop.Wall())}}).Clear)
}

// Supply returns what is free for a new request, by shape of the node's summary.
func (o *Owner) Supply() []codec.Supply { return o.supplyOf(o.Free()) }

func (o *Owner) supplyOf(free [][]codec.Amount) []codec.Supply {
	if o.host == nil {
		return nil
	}
	supplies := make([]codec.Supply, len(o.host.Summary.Shapes))
	for v, amounts := range free {
		s := &supplies[o.host.ShapeOf[v]]
		for _, a := range amounts {
			s.Free += a
		}
		s.Block = s.Free
	}
	return supplies
}

// Room returns what no lease has, whatever else may keep a request from it, or nil if the node has no
// lease or has yet to report one's end. It is not firm while one may be about to be released, and none runs out before until.
func (o *Owner) Room() (room codec.Room, firm bool, until time.Duration) {
	if o.host == nil || o.ledger.Len() == 0 || o.ledger.Unreported() {
		return nil, false, 0
	}
	h := o.host
	free := h.Capacities()
	for u, leased := range o.ledger.Leased() {
		free[u] -= leased
	}
	return codec.RoomOf(h.Host.Host, h.Summary, h.ShapeOf, h.ByVnode(free)), o.ledger.Firm(), o.ledger.FirstDeadline()
}

// SetPromised says whether a head may still go by an earlier Room. What comes free is withheld until none does.
func (o *Owner) SetPromised(promised bool) { o.ledger.SetPromised(promised) }

// Unreported reports whether anything is withheld for that reason.
func (o *Owner) Unreported() bool { return o.ledger.Unreported() }

// Outlook yields the next wall times at which Supply is due to change, each with what a booking
// could have from then.
func (o *Owner) Outlook() iter.Seq2[int64, []codec.Supply] {
	return func(yield func(int64, []codec.Supply) bool) {
		for _, at := range o.ledger.Turns() {
			booking := ledger.Asker{Terms: &wire.Terms{Born: uint64(o.loop.Wall()), Start: uint64(at), Term: int64(lease.MinTerm)}}
			if o.host == nil || !yield(at, o.supplyOf(o.host.ByVnode(o.ledger.View(booking).Free))) {
				return
			}
		}
	}
}

// Report describes the node for a survey, but for its role.
func (o *Owner) Report(leases bool) *wire.NodeReport {
	r := &wire.NodeReport{Node: o.rpc.WireSelf(), Closed: o.ledger.Closures(), LeaseCount: uint32(o.ledger.Len())}
	if leases {
		r.Leases = o.ledger.Reports(maxReported)
	}
	if o.host == nil {
		return r
	}
	h := o.host.Host.Host
	t := codec.Inventory{Schema: o.catalog.Schema(), Hosts: []codec.Host{*h}}.Totals()
	r.Host, r.Cores, r.Threads, r.Gpus, r.Memory = h.Name, int64(t.Cores), int64(t.Threads), int64(t.GPUs), t.MemoryBytes
	o.sum(o.Free(), &r.FreeCores, &r.FreeGpus, &r.FreeMemory)
	o.sum(o.host.ByVnode(o.ledger.Leased()), &r.LeasedCores, &r.LeasedGpus, &r.LeasedMemory)
	o.sum(o.host.ByVnode(o.ledger.Kept()), &r.KeptCores, &r.KeptGpus, &r.KeptMemory)
	return r
}

// sum adds up amounts by vnode and unit, for each kind that a survey tells of.
func (o *Owner) sum(byVnode [][]codec.Amount, cores, gpus, memory *int64) {
	sums := map[codec.Kind]*int64{codec.Core: cores, codec.GPU: gpus, codec.Memory: memory}
	for v, amounts := range byVnode {
		if sum := sums[o.host.Vnodes[v].Kind]; sum != nil {
			for _, a := range amounts {
				*sum += int64(a)
			}
		}
	}
}
