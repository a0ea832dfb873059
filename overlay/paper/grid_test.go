package paper_test

import (
	"encoding/csv"
	"errors"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/guided"
	"github.com/gohard/go-hard/overlay/paper"
	"github.com/gohard/go-hard/query"
)

// grid5000 reads the hosts of the Grid'5000 testbed.
func grid5000(t testing.TB) (hosts []codec.Host) {
	f, err := os.Open("../../../shared/data/grid5000/nodes.csv")
	if err != nil {
		t.Skip("the Grid'5000 host list is not beside this checkout")
	}
	defer f.Close()
	rows, err := csv.NewReader(f).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows[1:] {
		text := func(column string) string { return row[slices.Index(rows[0], column)] }
		number := func(column string) int {
			n, _ := strconv.Atoi(text(column)) // an empty cell is none
			return n
		}
		vnodes := []codec.Vnode{codec.MemoryPool(codec.Amount(number("ram_bytes")))}
		for range number("packages") {
			vnodes = append(vnodes, codec.Cores(number("cores")/number("packages"), codec.Attributes{codec.KeyModel: codec.Text(text("cpu_model"))}))
		}
		if n := number("gpus"); n > 0 {
			vnodes = append(vnodes, codec.GPUs(n, codec.Attributes{codec.KeyModel: codec.Text(text("gpu_model"))}))
		}
		h := codec.NewHost(text("node"), vnodes...)
		h.Attributes = codec.Attributes{codec.KeyISA: codec.Text(text("arch"))}
		h.Labels = codec.Labels{"site": text("site"), "cluster": text("cluster")}
		hosts = append(hosts, h)
	}
	return hosts
}

var gridRequests = []struct {
	text string
	err  error
}{
	{"2 gpu(model has V100) + 8 core + 64GiB memory", nil},
	{"256 core(site = nancy)", nil},
	{"1 core(model has ThunderX2)", nil},
	{"1 core(model has Z80)", overlay.ErrUnsatisfiable},
}

func TestHARD3OnGrid5000(t *testing.T) {
	t.Parallel()
	c := form(t, paper.HARD3(paper.Options{}), 1, grid5000(t))
	c.Wait(settle / 2)
	for _, want := range gridRequests {
		r := c.Ask(0, overlay.Ask{Mode: overlay.Reserve, Request: query.MustParse(want.text)})
		if !errors.Is(r.Err, want.err) {
			t.Errorf("%s: got %v, want %v", want.text, r.Err, want.err)
		}
	}
}

// BenchmarkGrid5000 reports the messages for each request, as a mean over 32 requesters.
func BenchmarkGrid5000(b *testing.B) {
	hosts, strategies := grid5000(b), []overlay.Strategy{guided.New()}
	for _, strategy := range all {
		strategies = append(strategies, strategy(paper.Options{}))
	}
	for _, s := range strategies {
		b.Run(s.Name(), func(b *testing.B) {
			const requesters = 32
			for b.Loop() {
				c := form(b, s, 1, hosts)
				c.Wait(settle / 2)
				for i, want := range gridRequests {
					frames := 0
					for node := range requesters {
						r := c.Ask(node*len(hosts)/requesters, overlay.Ask{Request: query.MustParse(want.text)})
						if frames += c.Frames(r.Call); !errors.Is(r.Err, want.err) {
							b.Errorf("%s: got %v, want %v", want.text, r.Err, want.err)
						}
					}
					b.ReportMetric(float64(frames)/requesters, "messages/request"+strconv.Itoa(i+1))
				}
			}
		})
	}
}
