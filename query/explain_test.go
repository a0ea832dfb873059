package query_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query"
)

func threeSites() []query.Stock {
	xeon := traits("clock=2.1GHz;model=Xeon Gold 6130;features=avx2 avx512f")
	return many(12, func(i int, name string) query.Stock {
		where := fmt.Sprintf("site=%s;rack=r%d", []string{"lyon", "nancy", "lille"}[i/4], i/2)
		switch {
		case i < 2:
			return idle(name, where+";isa=arm64", cores(32), gib(128))
		case i >= 10:
			return idle(name, where+";isa=x86_64", codec.Cores(8, xeon), gib(64), codec.GPUs(4, traits("model=Tesla V100;vram=32GiB")))
		}
		return idle(name, where+";isa=x86_64", codec.Cores(8, xeon).At(0, 0, 0), codec.Cores(8, xeon).At(1, 1, 1), gib(64), codec.Units("fpga", 1, nil))
	})
}

// Each case is explained as the overlay would: from the hosts that summaries
// leave, and a summary of them all.
func TestExplanations(t *testing.T) {
	all := threeSites()
	for _, c := range []struct{ request, clause, nearest, why string }{
		{"4 x [1 core(isa = arm64)] spread site", "spread site", "[1 core(isa = arm64)] spread site",
			"spread site needs 4 different values, but only 1 site has 1 core(isa = arm64) available: lyon; the most that fits is 1 copy, of the 4 asked for"},
		{"4 core spread site", "spread site", "3 core spread site",
			"spread site needs 4 different values, but only 3 sites have core available: lille, lyon, nancy; the most that fits is 3 core, of the 4 asked for"},
		{"1 core(rakc = r1)", "rakc = r1", "rack",
			"no host has the key rakc; the nearest is rack"},
		{"2 core same zone", "same zone", "",
			"no host has the key zone; the labels that there are: rack, site"},
		{"1 core(isa = riscv64)", "isa = riscv64", "isa: arm64, x86_64",
			"no core meets isa = riscv64; the values of isa that were found are arm64, x86_64"},
		{"1 core(clock >= 3GHz)", "clock >= 3GHz", "clock = 2.1GHz",
			"no core meets clock >= 3GHz; the nearest is clock = 2.1GHz; for some, clock is unknown, which meets no comparison"},
		{"1 core(features has avx512)", "features has avx512", "features has avx512f",
			"no core meets features has avx512; the nearest is features has avx512f; for some, features is unknown, which meets no comparison"},
		{"1 gpu(model has A100)", "model has A100", "model: Tesla V100",
			"no gpu meets model has A100; the values of model that were found are Tesla V100"},
		{"1 gpu(vram >= 80GiB)", "vram >= 80GiB", "vram = 32GiB",
			"no gpu meets vram >= 80GiB; the nearest is vram = 32GiB"},
		{"1 core(isa = arm64 and site = nancy)", "site = nancy", "site: lyon",
			"no core(isa = arm64) meets site = nancy; the values of site that were found are lyon"},
		{"1 core(l3 > 1MiB)", "l3 > 1MiB", "",
			"l3 is unknown for every core, and an unknown value meets no comparison or rule: the operator can supply it in the inventory"},
		{"1 fgpa", "1 fgpa", "fpga",
			"no host has any fgpa; did you mean fpga?"},
		{"1GiB fpga", "1GiB fpga", "",
			"fpga is counted, not measured in bytes: ask for it as in 2 fpga"},
		{"1 tpu", "1 tpu", "gpu",
			"no host has any tpu; did you mean gpu?"},
		{"300 core", "300 core", "208 core",
			"the request needs 300 core, and the hosts that could serve it have 208 available; the most that fits is 208 core, of the 300 asked for"},
		{"64 core same host", "64 core same host", "32 core on one host",
			"this needs 64 core on one host, and the most that one host has is 32"},
		{"12 core(isa = x86_64) same die", "same die", "8 core(isa = x86_64) same die",
			"no one die has 12 core(isa = x86_64) available; the most that fits is 8 core(isa = x86_64), of the 12 asked for"},
		{"16 core + 1 gpu", "16 core + 1 gpu", "8 core beside gpu",
			"no one host has all of 16 core + 1 gpu, which must share a host; a host with gpu has at most 8 core"},
		{"1 core(isa = arm64) + 1 gpu", "1 core(isa = arm64) + 1 gpu", "0 gpu beside core(isa = arm64)",
			"no one host has all of 1 core(isa = arm64) + 1 gpu, which must share a host; a host with core(isa = arm64) has at most 0 gpu"},
		{"200GiB memory", "200GiB memory", "128GiB memory on one host",
			"this needs 200GiB memory on one host, and the most that one host has is 128GiB"},
		{"3 x [100GiB memory]", "100GiB memory", "2 x [100GiB memory]",
			"too few hosts have 100GiB memory: the request needs 300GiB memory from them, and they have 256GiB available; the most that fits is 2 copies, of the 3 asked for"},
		{"3 x [8 core + 1 gpu]", "8 core + 1 gpu", "2 x [8 core + 1 gpu]",
			"too few hosts have 8 core + 1 gpu: the request needs 24 core from them, and they have 16 available; the most that fits is 2 copies, of the 3 asked for"},
		{"100 core same rack", "same rack", "64 core same rack",
			"no one rack has 100 core available; the most that fits is 64 core, of the 100 asked for"},
		{"3 x [20 core same host]", "same host", "2 x [20 core same host]",
			"there are too few places where one host has 20 core available; the most that fits is 2 copies, of the 3 asked for"},
		{"200 core + 64 core(isa = arm64)", "64 core(isa = arm64)", "144 core + 64 core(isa = arm64)",
			"64 core(isa = arm64) is available, but earlier items need too much of it to leave 64; the most that fits is 144 core, of the 200 asked for"},
		{"2 x [1 core] spread host within 1ms", "within 1ms", "[1 core] spread host within 1ms",
			"no set of resources that large has every pair within 1ms (the latency between some hosts is unknown, which meets no bound: declare or measure it); the most that fits is 1 copy, of the 2 asked for"},
		{"2 x [1 core] spread host bandwidth 1Gbps", "bandwidth 1Gbps", "[1 core] spread host bandwidth 1Gbps",
			"no set of resources that large has bandwidth >= 1Gbps for every pair (the bandwidth between some hosts is unknown, which meets no bound: declare it); the most that fits is 1 copy, of the 2 asked for"},
		{"1 gpu same clock", "same clock", "",
			"clock is unknown for every gpu, and an unknown value meets no comparison or rule: the operator can supply it in the inventory"},
		{"13 x [all core]", "all core", "12 x [all core]",
			"too few hosts have all their core available; the most that fits is 12 copies, of the 13 asked for"},
		{"9 x [0.6 gpu]", "0.6 gpu", "8 x [0.6 gpu]",
			"8 gpu is available in all, but in pieces too small for 0.6; the most that fits is 8 copies, of the 9 asked for"},
		{"1 core(host = n99)", "host = n99", "host = n9",
			"no core meets host = n99; the nearest is host = n9"},
		{"1 core(load < 0.5)", "load < 0.5", "",
			"load is unknown for every core, and an unknown value meets no comparison or rule: the operator can supply it in the inventory"},
		{"4 x [8 core + 2 gpu + 32GiB memory] spread host same site", "8 core + 2 gpu + 32GiB memory", "2 x [8 core + 2 gpu + 32GiB memory] spread host same site",
			"too few hosts have 8 core + 2 gpu + 32GiB memory: the request needs 32 core from them, and they have 16 available; the most that fits is 2 copies, of the 4 asked for"},
	} {
		q := compiled(t, c.request)
		stocks := slices.DeleteFunc(slices.Clone(all), func(st query.Stock) bool {
			return !slices.ContainsFunc(q.SubQueries(), func(s *query.SubQuery) bool { return s.MayMatch(summarize(st)) })
		})
		got, want := q.Explain(stocks, summarize(all...), query.Options{}), query.Miss{Clause: c.clause, Nearest: c.nearest, Why: c.why}
		if got != want {
			t.Errorf("%s\n got %q\nwant %q", c.request, got, want)
		}
	}
}
