package query_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query"
	"github.com/gohard/go-hard/query/querytest"
)

func matcher(t testing.TB, text string, s *codec.Schema) *query.Matcher {
	t.Helper()
	c, err := query.ParseCondition(text)
	if err != nil {
		t.Fatal(err)
	}
	m, err := c.Compile(s)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestConditions(t *testing.T) {
	st := idle("n1", "isa=aarch64;rack=R7;slots=8;scratch=2TB;build=10g",
		codec.Cores(1, traits("clock=2.2GHz;model=Neoverse-N1 r3;features=asimd sve")))
	for want, conditions := range map[bool][]string{
		true: {
			"isa = ARM64", "clock >= 2.2GHz", "clock <= 2.2GHz", "not clock < 2.2GHz", "not clock > 2.2GHz",
			"arch = aarch64", "clock = 2200MHz", "clock ~ 2GHz", "not clock ~ 2GHz within 9%", "model has n1",
			"features has SVE", "rack = r7", "racks in (r1, r7)", "slots < 10", "slots = 8.0", "slots != many", "scratch > 1TiB",
			"build = 10G", "host = N1", "not known l3", "l3 > 1MiB or known clock", "not (l3 > 1MiB and slots = 9)",
			"slots = 1 and slots = 2 or slots = 8", "not slots = 8 or slots = 8",
		},
		false: {
			"isa = amd64", "clock > 2.2GHz", "clock < 2.2GHz", "not clock <= 2.2GHz", "not clock >= 2.2GHz", "l3 < 1MiB",
			"clock ~ 1.99GHz", "model has neo", "features has sv", "slots > 10", "rack > 5", "not rack > 5", "scratch > 5",
			"l3 > 1MiB", "not l3 > 1MiB", "l3 != 1MiB", "zone not in (a)", "not zone has a", "l3 > 1MiB or not l3 > 1MiB",
			"not (l3 > 1MiB or slots = 9)", "slots = 1 and (slots = 2 or slots = 8)",
		},
	} {
		for _, text := range conditions {
			if got := matcher(t, text, nil).Matches(&st.Traits[0]); got != want {
				t.Errorf("%s: got %v", text, got)
			}
			if want && !compiled(t, "1 core("+text+")").SubQueries()[0].MayMatch(summarize(st)) {
				t.Errorf("%s: the summary prunes a match", text)
			}
			if got := (querytest.Oracle{Stocks: []query.Stock{st}}).Feasible(query.MustParse("1 core(" + text + ")")); got != want {
				t.Errorf("%s: the oracle says %v", text, got)
			}
		}
	}
}

func TestASchemasNamesAreKeys(t *testing.T) {
	s, err := codec.NewSchema("own", []string{"one", "two"}, []codec.Attribute{
		{ID: 1, Name: "CCR", Form: codec.FormNumber, Bits: 16},
		{ID: 2, Name: "PT", Form: codec.FormNumber, Bits: 2, Choices: []codec.Choice{{Name: "CPU"}, {Name: "GPU", Code: 1}}},
		{ID: 3, Name: "EXT", Form: codec.FormSet, Bits: 4, Choices: []codec.Choice{{Name: "SSE"}, {Name: "AVX", Code: 1}}},
		{ID: 4, Name: "INL", Form: codec.FormNumber, Bits: 16, Layer: codec.Independent},
	})
	if err != nil {
		t.Fatal(err)
	}
	h, err := s.Normalize(codec.NewHost("h", codec.Cores(2, traits("ccr=2000;pt=GPU;ext=AVX"))))
	if err != nil {
		t.Fatal(err)
	}
	stocks := []query.Stock{query.NewStock(s, &h)}
	for text, want := range map[string]bool{
		"CCR >= 2000 and PT = gpu": true, "PT = 1": true, "GPU = true and cpu = 0": true, "EXT has AVX and avx = yes": true,
		"PT = CPU": false, "SSE = true": false, "clock > 1": false,
	} {
		r := query.MustParse("2 core(" + text + ") same PT")
		q, err := query.Compile(r, s)
		if err != nil {
			t.Fatal(err)
		}
		if got := q.Fit(stocks, query.Options{}).Outcome == query.Fits; got != want || (querytest.Oracle{Schema: s, Stocks: stocks}).Feasible(r) != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
	for _, text := range []string{"1 core(INL < 5)", "1 core same INL", "1 core(PT = DSP)", "1 core(CCR = 70000)"} {
		if _, err := query.Compile(query.MustParse(text), s); err == nil {
			t.Errorf("%s compiled", text)
		}
	}
}

func TestSubQueries(t *testing.T) {
	for text, want := range map[string][]string{
		"2..8 core + 1 fpga":                     {"2..8 core: 2000 to 8000", "1 fpga: 1000 to 1000"},
		"8 core + 1 gpu":                         {"8 core + 1 gpu: 1 to 1"},
		"8 core + 1GiB memory any host":          {"8 core: 8000 to 8000", "1GiB memory: 1 to 1"},
		"2..4 x [3 x [2 core] + 0.5 gpu]":        {"2 core: 12000 to 24000", "0.5 gpu: 2 to 4"},
		"4 x [2 core] spread host":               {"2 core: 4 to 4"},
		"4 x [2 x [1 core] same numa] same rack": {"2 x [1 core] same numa: 4 to 4"},
		"1 core + 1 gpu + 0..2 x [all core]":     {"1 core + 1 gpu: 1 to 1", "all core: 0 to 2"},
	} {
		var got []string
		for _, s := range compiled(t, text).SubQueries() {
			least, most := s.Want()
			got = append(got, fmt.Sprintf("%s: %d to %d", s, least, most))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q", text, got)
		}
	}
}

func TestTakeAndEstimateCountPortions(t *testing.T) {
	st := idle("a", "rack=r1", cores(6).At(0, 0, 0), cores(6).At(1, 1, 1), gpus(3).At(codec.Nowhere, 0, 0), gib(64))
	for text, want := range map[string][2]int64{ // taken, and estimated on one host
		"20 core":                          {12000, 12000},
		"2.5 core":                         {2500, 2500},
		"5 core spread host":               {1000, 1000},
		"5 core spread numa":               {2000, 5000},
		"9 x [4 core + 20GiB memory]":      {3, 3},
		"9 x [4 core same numa]":           {2, 3},
		"9 x [0.4 gpu]":                    {6, 7},
		"9 x [1.5 core + 0.25 gpu]":        {8, 8},
		"9 x [1 core + 1 gpu] spread rack": {1, 1},
		"9 x [all gpu]":                    {1, 1},
		"13 core + 1 gpu":                  {0, 0},
	} {
		s := compiled(t, text).SubQueries()[0]
		_, most := s.Want()
		_, taken := s.Take(&st, most)
		if _, estimated := s.Estimate(summarize(st), nil); [2]int64{taken, estimated} != want {
			t.Errorf("%s: took %d and estimated %d, want %v", text, taken, estimated, want)
		}
	}
}

func TestTheLeadingItemGuidesTheTiers(t *testing.T) {
	s := compiled(t, "8 core + 1 gpu(vram >= 16GiB and not vram > 40GiB and isa = arm64 and rack = r1)").SubQueries()[0]
	if s.Kind() != codec.GPU || !s.Constrains(codec.TierLeaf) || s.Constrains(codec.TierAggregate) || !s.Constrains(codec.TierSuper) {
		t.Errorf("the wrong scheme for %s", s.Kind())
	}
	vram, _ := codec.Standard().Lookup("vram")
	if least, most, ok := s.Bounds(vram); !ok || least.String() != "16GiB" || most.String() != "40GiB" {
		t.Errorf("got %v to %v", least, most)
	}
	if _, _, ok := s.Bounds(vram - 1); ok {
		t.Error("an attribute that is not tested has bounds")
	}
	values := make([]codec.Value, len(codec.Standard().Attributes()))
	for size, want := range map[uint64]bool{8: false, 24: true, 80: false} {
		if values[vram] = codec.Number(size<<30, codec.Bytes); s.Admits(values) != want {
			t.Errorf("%d GiB: want %v", size, want)
		}
	}
}

// Past a few values a span keeps only its ends, and must still admit every match.
func TestMergedSummariesPruneOnlyBeyondTheirRange(t *testing.T) {
	world := summarize(many(200, func(i int, name string) query.Stock {
		return idle(name, "", codec.Cores(1, traits(fmt.Sprintf("clock=%dMHz", 2000+i))))
	})...)
	for text, want := range map[string]bool{
		"clock = 2077MHz": true, "clock >= 2199MHz": true, "not clock > 2GHz": true, "clock ~ 2.4GHz": true, "host = n177": true,
		"clock > 2.2GHz": false, "not clock >= 1.9GHz": false, "clock in (1GHz, 1.5GHz)": false, "clock ~ 3GHz": false, "not known clock": false,
	} {
		if got := compiled(t, "1 core("+text+")").SubQueries()[0].MayMatch(world); got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

const threeAttributes = "clock >= 2GHz and l2 >= 512KiB and isa = arm64"

// distinctTraits are all different, and all but a few reach the third test.
func distinctTraits(n int) (all []codec.Traits) {
	for i := range n {
		core := traits(fmt.Sprintf("clock=%dkHz;l2=%dKiB", 1_999_900+i, 512<<(i%3)))
		all = append(all, idle("h", "isa="+[]string{"arm64", "x86_64"}[i*7/3%2], codec.Cores(1, core)).Traits[0])
	}
	return all
}

func TestMatchingAllocatesNothing(t *testing.T) {
	all := distinctTraits(200)
	for _, text := range []string{threeAttributes, "model has xeon or features has avx2 or rack = r1 or clock ~ 2GHz"} {
		m := matcher(t, text, nil)
		if n := testing.AllocsPerRun(10, func() { m.Matches(&all[150]) }); n != 0 {
			t.Errorf("%s: %v allocations", text, n)
		}
	}
}

func BenchmarkMatchThreeAttributes(b *testing.B) {
	m, all := matcher(b, threeAttributes, nil), distinctTraits(1<<12)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		m.Matches(&all[i&(len(all)-1)])
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds()/1e6, "Mstamps/s")
}
