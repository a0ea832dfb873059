package query

import (
	"iter"
	"math"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query/internal/match"
	"github.com/gohard/go-hard/query/internal/syntax"
)

// MayMatch is false only if no host under the summary could ever contribute.
// Where hosts are shared among nodes, a match for any one item is enough.
func (s *SubQuery) MayMatch(sm *codec.Summary) bool {
	if sm == nil {
		return false
	}
	some := false
	for i := range s.leaves {
		leaf := &s.leaves[i]
		most := s.mostOnOneHost(leaf, sm)
		if !sm.Part && leaf.need > 0 && most < leaf.ofKind {
			return false
		}
		some = some || most >= 0
	}
	return some
}

// mostOnOneHost bounds how much of a leaf's kind is on one host that may match
// it, and is negative if none may.
func (s *SubQuery) mostOnOneHost(leaf *subLeaf, sm *codec.Summary) int64 {
	most := int64(-1)
	for i := range sm.Shapes {
		if sh := &sm.Shapes[i]; int64(sh.Most) > most && s.q.filters[leaf.filter].mayMatch(sh) {
			most = int64(sh.Most)
		}
	}
	return most
}

// Estimate guesses how many portions are free under a summary, in all and on
// one host. Free is by shape; nil assumes one idle host of each. The guess may
// order a search, but never prune one.
func (s *SubQuery) Estimate(sm *codec.Summary, free []codec.Supply) (all, onOneHost int64) {
	if !s.MayMatch(sm) {
		return 0, 0
	}
	all, onOneHost = plenty, plenty
	for i := range s.leaves {
		leaf := &s.leaves[i]
		total, block, blocks, most := s.supplyFor(leaf, sm, free)
		need := leaf.need
		switch {
		case s.loose:
			return total, min(block, s.perHost)
		case need == 0 || most == 0:
			continue
		case leaf.All:
			need = most
		}
		all, onOneHost = min(all, total/need), min(onOneHost, block/need)
		if block < need { // only if one host has several of these shapes
			all = min(all, min(blocks, most)/need, 1)
		}
	}
	if all == plenty {
		return 0, 0
	}
	return all, min(onOneHost, s.perHost)
}

// supplyFor adds up the shapes that may match a leaf: what is free, the largest
// block, the sum of the blocks, and the most that one host has.
func (s *SubQuery) supplyFor(leaf *subLeaf, sm *codec.Summary, free []codec.Supply) (total, block, blocks, most int64) {
	for i := range sm.Shapes {
		sh := &sm.Shapes[i]
		if !s.q.filters[leaf.filter].mayMatch(sh) {
			continue
		}
		supply := codec.Supply{Free: sh.Most, Block: sh.Most}
		if i < len(free) {
			supply = codec.Supply{Free: max(free[i].Free, 0), Block: max(free[i].Block, 0)}
		}
		total, blocks = sum(total, int64(supply.Free)), sum(blocks, int64(supply.Block))
		block, most = max(block, int64(supply.Block)), max(most, int64(sh.Most))
	}
	return total, block, blocks, most
}

// Kind returns the kind of the leading item, the one that fewest hosts are
// likely to have. Portion, Constrains, Operands, Admits and Bounds describe the
// same item.
func (s *SubQuery) Kind() codec.Kind { return s.lead.Kind }

// Portion returns how much of Kind one portion takes: 1 for a loose item, and 0 if a
// portion may do without it.
func (s *SubQuery) Portion() codec.Amount {
	if s.loose {
		return 1
	}
	for i := range s.leaves {
		if s.leaves[i].member == s.lead {
			return codec.Amount(s.leaves[i].ofKind)
		}
	}
	return 0
}

func (s *SubQuery) leadCond() *match.Cond { return s.q.filters[s.lead.filter].cond }

// Constrains reports whether the leading item tests an attribute in the tier's
// stamp. The three answers are the paper's query scheme.
func (s *SubQuery) Constrains(t codec.Tier) (constrains bool) {
	s.leadCond().Tests(func(k *match.Key, _ syntax.Op) {
		if k.Source == match.Attribute || k.Source == match.Choice {
			constrains = constrains || s.q.schema.TierOf(k.Index) == t && !s.q.schema.Attributes()[k.Index].Dynamic
		}
	})
	return constrains
}

// Items returns how many items the sub-query has. If there are several, a node that
// offers part of a host may be needed although it has nothing for the leading one.
func (s *SubQuery) Items() int { return len(s.leaves) }

// Operands yields, for each test of an attribute in the leading item's condition, the
// attribute's index and the first value that it is compared with.
func (s *SubQuery) Operands() iter.Seq2[int, codec.Value] {
	return func(yield func(int, codec.Value) bool) { s.leadCond().Operands(yield) }
}

// Admits reports whether a resource with these values, by schema index, could
// meet the leading item's condition. Unknown entries and labels could be
// anything, so one tier's stamp can be tested alone.
func (s *SubQuery) Admits(values []codec.Value) bool { return s.leadCond().Admits(values) }

// Bounds returns a closed range that holds the attribute's value in whatever
// meets the leading item's condition. One end may be unknown; ok is false if both are.
func (s *SubQuery) Bounds(attribute int) (least, most codec.Value, ok bool) {
	attributes := s.q.schema.Attributes()
	if attribute < 0 || attribute >= len(attributes) {
		return least, most, false
	}
	low, high := s.leadCond().Range(attribute)
	if attributes[attribute].Bits > 0 {
		low, high = math.Ceil(low), math.Floor(high)
	}
	const exact = 1 << 53 // past this a float may have been rounded inwards
	if low >= exact {
		low = math.Nextafter(low, 0)
	}
	if high >= exact {
		high = math.Nextafter(high, math.Inf(1))
	}
	least, most = codec.Real(low, attributes[attribute].Dimension), codec.Real(high, attributes[attribute].Dimension)
	return least, most, least.Known() || most.Known()
}
