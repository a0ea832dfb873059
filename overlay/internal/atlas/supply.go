package atlas

import (
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// A change of supply is reported at once, since a head that goes by old counts sends searches
// astray. After supplyBurst such reports, the rest keep supplyGap apart.
const (
	supplyGap   = 40 * time.Millisecond
	supplyBurst = 4
)

// supply is how much is free below a member. It flows up and never down, and is
// only ever a hint.
type supply struct {
	read     func() []codec.Supply // this member's own, by shape of its summary
	stale    bool
	revision uint64         // of the map, when sum was worked out
	sum      []codec.Supply // for the prefix that this member heads
	reported []codec.Supply
	paidAt   time.Duration // when the reports so far would have been sent, supplyGap apart
	dueAt    time.Duration
}

// ShareSupply has the map report what read returns. The member calls
// SupplyChanged whenever that may have changed.
func (m *Map) ShareSupply(read func() []codec.Supply) {
	m.supply.read = read
	m.SupplyChanged(m.now)
}

// SupplyChanged notes that this member's own supply may have changed.
func (m *Map) SupplyChanged(now time.Duration) {
	if sp := &m.supply; sp.read != nil {
		sp.stale = true
		if m.parent != nil && sp.dueAt == Never {
			sp.dueAt = max(now, sp.paidAt-(supplyBurst-1)*supplyGap)
		}
	}
}

func (m *Map) takeSupply(s *slot, reported []int64) {
	c := s.child
	changed := len(c.supply) != len(reported)/2
	if changed {
		c.supply = make([]codec.Supply, len(reported)/2)
	}
	for i := range c.supply {
		next := codec.Supply{Free: codec.Amount(reported[2*i]), Block: codec.Amount(reported[2*i+1])}
		changed = changed || next != c.supply[i]
		c.supply[i] = next
	}
	if changed {
		m.SupplyChanged(m.now)
	}
}

// supplyBelow returns the supply of the prefix that this member heads.
func (m *Map) supplyBelow() []codec.Supply {
	sp := &m.supply
	whole := m.Own(m.parent.depth + 1).Summary
	if !sp.stale && sp.revision == m.revision+m.epoch || whole == nil {
		return sp.sum
	}
	sp.sum, sp.stale, sp.revision = make([]codec.Supply, len(whole.Shapes)), false, m.revision+m.epoch
	add := func(part *codec.Summary, supplies []codec.Supply) {
		if part == nil || len(supplies) != len(part.Shapes) {
			return
		}
		for i, at := range whole.Covering(part) {
			if at >= 0 {
				sp.sum[at].Free += supplies[i].Free
				sp.sum[at].Block = max(sp.sum[at].Block, supplies[i].Block)
			}
		}
	}
	add(m.leaf.Summary, sp.read())
	for b := range m.Branches(m.parent.depth + 1) {
		add(b.Summary, b.Supply)
	}
	return sp.sum
}

func (m *Map) supplyToReport() []int64 {
	sp := &m.supply
	if sp.read == nil {
		return nil
	}
	sp.reported, sp.dueAt = m.supplyBelow(), Never
	flat := make([]int64, 0, 2*len(sp.reported))
	for _, s := range sp.reported {
		flat = append(flat, int64(s.Free), int64(s.Block))
	}
	return flat
}

// reportSupply tells the parent of a change that should not wait for the next
// beat: a shape has lost a third of what was free, or gained a half.
func (m *Map) reportSupply() {
	m.supply.dueAt = Never
	p := m.parent
	if p == nil || !p.accepted || slices.EqualFunc(m.supplyBelow(), m.supply.reported, alike) {
		return
	}
	m.supply.paidAt = max(m.supply.paidAt, m.now) + supplyGap
	r := m.newReport()
	r.To, r.OwnHash, r.Quiet, r.Supply = p.Key[:], m.Own(p.depth+1).hash, true, m.supplyToReport()
	m.cfg.Send(p.Addr, &wire.Frame{Body: &wire.Frame_Report{Report: r}})
}

func alike(a, b codec.Supply) bool {
	near := func(x, y codec.Amount) bool { return 3*min(x, y) >= 2*max(x, y) }
	return near(a.Free, b.Free) && near(a.Block, b.Block)
}
