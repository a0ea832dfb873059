package query_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query"
)

// fleet has 3,000 hosts in 150 racks, of four sizes, with no two memories alike.
func fleet() []query.Stock {
	return many(3000, func(i int, name string) query.Stock {
		about := fmt.Sprintf("rack=r%d;isa=%s", i/20, []string{"x86_64", "arm64", "ppc64le"}[i%3])
		n := 6 + i%4*2
		return idle(name, about, cores(n).At(0, 0, 0), cores(n).At(1, 1, 1), gpus(1).At(codec.Nowhere, 0, 0),
			codec.MemoryPool(codec.Amount(64<<30+i)).At(codec.Nowhere, 1, 1))
	})
}

func TestLargeSystemsAreDecidedWithinTheBudget(t *testing.T) {
	stocks := fleet()
	const notARM, notX86, notPower = "(isa != arm64)", "(isa != x86_64)", "(isa != ppc64le)"
	for _, c := range []struct {
		text string
		most int
	}{
		{"%d core", 54000},
		{"%d core(isa = arm64) + 36000 core", 18000},
		{"%d core" + notARM + " + 20000 core" + notX86 + " + 20000 core" + notPower, 14000},
		{"%d core spread host", 3000},
		{"%d core spread rack", 150},
		{"%d core same rack", 360},
		{"%d x [8 core same numa]", 4500},
		{"%d x [13 core + 1 gpu]", 2250},
		{"%d x [8 core + 1 gpu same numa] spread host same rack", 15},
		{"%d x [15 x [8 core same die] spread host same rack]", 300},
		{"%d x [0.6 gpu + 1 core]", 3000},
		{"%d x [all core]", 3000},
		{"%d x [0.3 core] + 20 core same host", 12},
		{"%d x [40GiB memory]", 3000},
		{"%d core" + notARM + " + 1500 core" + notX86 + " spread host", 1500},
		{"%d x [1 gpu + 1 core" + notARM + "] + 1500 x [1 gpu + 1 core" + notX86 + "]", 1500},
		{"%d x [[7 core same numa] + [7 core same numa] same host]", 2250},
		{"%d core within 60ns", 12},
	} {
		fitted(t, fmt.Sprintf(c.text, c.most), stocks...)
		if text := fmt.Sprintf(c.text, c.most+1); compiled(t, text).Fit(stocks, query.Options{}).Outcome != query.NoFit {
			t.Errorf("%s was not refuted", text)
		}
	}
	fitted(t, "6000 x [0.3 gpu] + 1000 x [0.8 gpu]", stocks...)
}

func TestLargeRequestsUnderABound(t *testing.T) {
	stocks := fleet()[:1000]
	o := query.Options{Measured: func(a, b int) (time.Duration, bool) { return time.Duration(1+b/500-a/500) * time.Millisecond, true }}
	for text, want := range map[string]query.Outcome{
		"9000 core within 1ms":              query.Fits,
		"9001 core within 1ms":              query.NoFit,
		"500 x [8 core + 1 gpu] within 1ms": query.Fits,
		"501 x [8 core + 1 gpu] within 1ms": query.NoFit,
		"501 x [8 core + 1 gpu] within 2ms": query.Fits,
	} {
		if got := compiled(t, text).Fit(stocks, o).Outcome; got != want {
			t.Errorf("%s: %v, want %v", text, got, want)
		}
	}
}

func TestTheLargestRequestFits(t *testing.T) {
	stocks := many(1024, func(_ int, name string) query.Stock { return idle(name, "", cores(64)) })
	for _, text := range []string{"65536 x [1 core]", "1..65536 x [1 core same host]", "256 x [100 x [0.5 core]]", "64 x [16 x [1..64 core same host] spread host]"} {
		if fit := compiled(t, text).Fit(stocks, query.Options{}); fit.Outcome != query.Fits || !fit.Full {
			t.Errorf("%s: %v with %d picks", text, fit.Outcome, len(fit.Picks))
		}
	}
}

func TestAHardSearchGivesUp(t *testing.T) {
	stocks := many(200, func(_ int, name string) query.Stock { return idle(name, "", cores(1)) })
	asked := 0
	o := query.Options{Measured: func(a, b int) (time.Duration, bool) {
		asked++
		return time.Duration(uint32(a*1000+b)*2654435761>>7%10) * time.Microsecond, true // a random graph, nine tenths dense
	}}
	q := compiled(t, "70 core within 8us")
	for _, budget := range []int{10_000, query.DefaultBudget} {
		asked, o = 0, o.WithBudget(budget)
		if fit := q.Fit(stocks, o); fit.Outcome != query.GaveUp || asked > budget+50_000 {
			t.Errorf("with a budget of %d: %v after %d pairs", budget, fit.Outcome, asked)
		}
	}
}

func alibaba(t testing.TB) (stocks []query.Stock) {
	for _, row := range sharedTable(t, "traces/openb_node_list_all_node.csv")[1:] {
		var n [4]int
		for i := 1; i < len(n); i++ {
			var err error
			if n[i], err = strconv.Atoi(row[i]); err != nil {
				t.Fatal(err)
			}
		}
		vnodes := []codec.Vnode{cores(n[1] / 1000), codec.MemoryPool(codec.Amount(n[2]) << 20)}
		if n[3] > 0 {
			vnodes = append(vnodes, codec.GPUs(n[3], traits("model="+row[4])))
		}
		stocks = append(stocks, idle(row[0], "", vnodes...))
	}
	return stocks
}

func benchmarkFit(b *testing.B, text string, stocks []query.Stock) {
	fitted(b, text, stocks...)
	q := compiled(b, text)
	b.ReportAllocs()
	for b.Loop() {
		q.Fit(stocks, query.Options{})
	}
}

func BenchmarkFitGangOnAlibaba(b *testing.B) {
	benchmarkFit(b, "512 x [8 core + 1 gpu + 32GiB memory]", alibaba(b))
}

func BenchmarkFitOneCore(b *testing.B) {
	benchmarkFit(b, "1 core", []query.Stock{idle("a", "", cores(16), cores(16), gib(64))})
}

func BenchmarkFitOnFourStocks(b *testing.B) {
	benchmarkFit(b, "20 core", many(4, func(_ int, name string) query.Stock { return idle(name, "", cores(8), gib(64)) }))
}

func BenchmarkTake(b *testing.B) {
	st := idle("a", "", cores(16).At(0, 0, 0), cores(16).At(1, 1, 1), gpus(4).At(codec.Nowhere, 0, 0), gib(256))
	for _, text := range []string{"20 core", "4 x [8 core + 1 gpu + 32GiB memory]", "4 x [8 core + 1 gpu same numa]"} {
		b.Run(text, func(b *testing.B) {
			s := compiled(b, text).SubQueries()[0]
			_, most := s.Want()
			for b.Loop() {
				s.Take(&st, most)
			}
		})
	}
}
