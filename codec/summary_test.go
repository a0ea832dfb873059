package codec

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// equal reports whether two summaries say the same, shape for shape.
func (sm *Summary) equal(other *Summary) bool {
	return sm == other || (sm != nil && sm.Part) == (other != nil && other.Part) &&
		slices.EqualFunc(sm.shapes(), other.shapes(), func(a, b Shape) bool { return orderShapes(&a, &b) == 0 })
}

// allows reads a span as a matcher would, from its public fields alone.
func allows(s Span, v Value) bool {
	if !v.Known() {
		return s.Unknown
	}
	if s.Min.Known() && (v.Float() < s.Min.Float() || v.Float() > s.Max.Float()) {
		return false
	}
	return len(s.Values) <= maxSpanValues && (s.Open || slices.Contains(s.Values, v))
}

func checkPresent(t *testing.T, sh *Shape, keys []Key, h *Host, vnode int) {
	traits := Standard().Traits(h, vnode)
	ok := sh.Kind == h.Vnodes[vnode].Kind && sh.Most >= h.total(sh.Kind) && allows(sh.Label(KeyHost), Text(h.Name))
	for i, v := range traits.Values {
		ok = ok && allows(sh.Attribute(i), v)
	}
	for k, v := range h.Labels {
		ok = ok && allows(sh.Label(k), Text(v))
	}
	for _, k := range keys {
		ok = ok && (h.Labels[k] != "" || sh.Label(k).Unknown)
	}
	if !ok {
		t.Fatalf("shape %+v excludes vnode %d of %+v", sh, vnode, h)
	}
}

// checkedMerge merges, and checks every law of merging on the way.
func checkedMerge(t *testing.T, rng *rand.Rand, parts []*Summary) *Summary {
	merged := MergeSummaries(parts...)
	b := Standard().AppendSummary(nil, merged)
	shuffled := append(slices.Clone(parts), nil)
	rng.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	if !bytes.Equal(b, Standard().AppendSummary(nil, MergeSummaries(shuffled...))) {
		t.Fatal("the order of the parts mattered")
	}
	if again := MergeSummaries(append(shuffled, merged)...); !again.equal(merged) || MergeSummaries(merged, parts[0]) != merged {
		t.Fatal("merging again changed the summary")
	}
	decoded, err := Standard().DecodeSummary(b)
	if err != nil || !decoded.equal(merged) || len(merged.Shapes) > maxShapes {
		t.Fatalf("%d shapes came back changed: %v", len(merged.Shapes), err)
	}
	return decoded
}

func TestSummariesNeverExcludeWhatIsThere(t *testing.T) {
	full := 0
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 8))
		variety := pick(rng, 1, 2, 12, 60)
		var hosts []*Host
		var leaves []*Summary
		var shapes [][]int
		for range 1 + rng.IntN(120) {
			h := randomHost(t, rng, variety)
			sm, shapeOf := Standard().Summarize(h)
			hosts, leaves, shapes = append(hosts, h), append(leaves, sm), append(shapes, shapeOf)
		}
		queue := slices.Clone(leaves)
		for len(queue) > 1 {
			n := min(len(queue), pick(rng, 2, 3, 8, 50))
			queue = append(queue[n:], checkedMerge(t, rng, queue[:n]))
		}
		top, keys := queue[0], queue[0].LabelKeys()
		for i, h := range hosts {
			covering := top.Covering(leaves[i])
			for vnode, shape := range shapes[i] {
				if covering[shape] < 0 || h.Part && !top.Part {
					t.Fatalf("seed %d: host %s is not covered", seed, h.Name)
				}
				checkPresent(t, &leaves[i].Shapes[shape], keys, h, vnode)
				checkPresent(t, &top.Shapes[covering[shape]], keys, h, vnode)
			}
		}
		if len(top.Shapes) > maxShapes-4 {
			full++
		}
	}
	if full == 0 {
		t.Error("no summary came near its bound")
	}
}

func fleet(t testing.TB, n int, memory func(i int) Amount) []*Summary {
	summaries := make([]*Summary, n)
	for i := range summaries {
		h := NewHost(fmt.Sprint("n", i), Cores(32, Attributes{KeyISA: Text("x86_64"), KeyModel: Text("Xeon")}), MemoryPool(memory(i)))
		h.Labels = Labels{"rack": fmt.Sprint(i / 40), "site": "lyon"}
		summaries[i], _ = Standard().Summarize(normalized(t, Standard(), h))
	}
	return summaries
}

func mergeAsTree(level []*Summary) *Summary {
	for len(level) > 1 {
		var above []*Summary
		for group := range slices.Chunk(level, 16) {
			above = append(above, MergeSummaries(group...))
		}
		level = above
	}
	return level[0]
}

func sameMemory(int) Amount  { return 64 << 30 }
func ownMemory(i int) Amount { return 16<<30 + Amount(i*7919%10_000)<<24 }

func TestIdenticalHostsStayExact(t *testing.T) {
	hosts := fleet(t, 10_000, sameMemory)
	top := mergeAsTree(hosts)
	if len(top.Shapes) != 2 || top.Shapes[0].Most != 32*Whole || top.Shapes[1].Most != 64<<30 || MergeSummaries(hosts[7], top) != top {
		t.Fatalf("got %+v", top)
	}
	if sh := &top.Shapes[0]; allows(sh.Label("site"), Text("nancy")) || allows(sh.Label("row"), Text("1")) || !slices.Equal(top.LabelKeys(), []Key{"rack", "site"}) {
		t.Error("labels rule nothing out")
	}
}

func TestRareHardwareStaysApartAmongHostsThatAllDiffer(t *testing.T) {
	rare, _ := Standard().Summarize(normalized(t, Standard(), NewHost("rare",
		Cores(4, Attributes{KeyISA: Text("arm64")}), GPUs(1, Attributes{KeyModel: Text("T4")}), MemoryPool(32<<30))))
	hosts := slices.Insert(fleet(t, 10_000, ownMemory), 5000, rare)
	for name, top := range map[string]*Summary{"tree": mergeAsTree(hosts), "at once": MergeSummaries(hosts...)} {
		for _, i := range top.Covering(rare) {
			if sh := &top.Shapes[i]; sh.Label(KeyHost).Open || len(sh.Label(KeyHost).Values) != 1 {
				t.Errorf("%s: the rare host's %s is blurred with others", name, sh.Kind)
			}
		}
		for _, sh := range top.Shapes {
			if span := sh.Attribute(standardIndex(KeyHostMemory)); !span.Min.Known() || span.Max.Float() > 2*span.Min.Float() {
				t.Errorf("%s: one shape spans memory from %s to %s, of 16 to 172 GiB in all", name, span.Min, span.Max)
			}
		}
		if size := len(Standard().AppendSummary(nil, top)); size > 2048 {
			t.Errorf("%s: %d bytes", name, size)
		}
	}
}

func TestEveryKindKeepsAShape(t *testing.T) {
	var vnodes []Vnode
	for i := range 100 {
		vnodes = append(vnodes, Units(Kind(fmt.Sprint("k", i/2)), 1, Attributes{KeyThreads: Number(uint64(i), Plain)}))
	}
	h := normalized(t, Standard(), NewHost("n", vnodes...))
	sm, shapeOf := Standard().Summarize(h)
	if len(sm.Shapes) != 50 {
		t.Fatalf("%d shapes for 50 kinds", len(sm.Shapes))
	}
	for vnode, shape := range shapeOf {
		checkPresent(t, &sm.Shapes[shape], nil, h, vnode)
	}
}

func FuzzDecodeSummary(f *testing.F) {
	some := mergeAsTree(fleet(f, 40, ownMemory))
	f.Add(Standard().AppendSummary(nil, some))
	f.Add(Standard().AppendSummary(nil, mergeAsTree(fleet(f, 3, sameMemory))))
	f.Fuzz(func(t *testing.T, b []byte) {
		sm, err := Standard().DecodeSummary(b)
		if err != nil {
			return
		}
		if again, err := Standard().DecodeSummary(Standard().AppendSummary(nil, sm)); !sm.equal(again) {
			t.Errorf("came back changed: %v", err)
		}
		if !MergeSummaries(sm, some).covers(some) {
			t.Error("merging lost a shape")
		}
	})
}

func BenchmarkMergeSixteenGroups(b *testing.B) {
	for name, memory := range map[string]func(int) Amount{"identical": sameMemory, "different": ownMemory} {
		var groups []*Summary
		for group := range slices.Chunk(fleet(b, 10_000, memory), 625) {
			groups = append(groups, mergeAsTree(group))
		}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				MergeSummaries(groups...)
			}
		})
	}
}
