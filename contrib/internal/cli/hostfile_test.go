package cli

import (
	"io"
	"strings"
	"testing"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/hard"
)

func TestHostfilesAndRankfiles(t *testing.T) {
	core := func(host string, index int, cpus ...int) hard.Resource {
		return hard.Resource{Kind: codec.Core, Host: host, Index: index, CPUs: cpus}
	}
	gpu, memory := hard.Resource{Kind: codec.GPU, Host: "g1"}, hard.Resource{Kind: codec.Memory, Host: "m1"}
	for _, c := range []struct {
		resources          []hard.Resource
		hostfile, rankfile string // "" for an error
	}{
		{
			[]hard.Resource{core("b.lab", 2, 2, 34), gpu, core("a", 5), memory, core("b.lab", 8, 8, 40)},
			"b.lab\nb.lab\na\n", "rank 0=b.lab slot=2\nrank 1=b.lab slot=8\nrank 2=a slot=5\n",
		},
		{[]hard.Resource{gpu, memory, gpu}, "g1\ng1\n", ""},
		{[]hard.Resource{memory}, "", ""},
		{[]hard.Resource{core("a", 0), core("b slots=9", 0)}, "", ""},
		{[]hard.Resource{core("-b", 0)}, "", ""},
	} {
		check := func(write func(io.Writer, []hard.Resource) error, want string) {
			var got strings.Builder
			if err := write(&got, c.resources); got.String() != want || (err != nil) != (want == "") {
				t.Errorf("got %q, %v; want %q", &got, err, want)
			}
		}
		check(writeHostfile, c.hostfile)
		check(writeRankfile, c.rankfile)
	}
}
