package probe_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/probe"
	"github.com/gohard/go-hard/contrib/probe/internal/probetest"
)

func applied(t testing.TB, matrix string, inv codec.Inventory, label codec.Key) (codec.Inventory, error) {
	l, err := probe.LoadLatencies(write(t, "m.csv", matrix))
	if err != nil {
		return codec.Inventory{}, err
	}
	return l.Apply(inv, label)
}

func TestThreadMatrices(t *testing.T) {
	const triangle = ",,,\n40,,,\n7,41.2,,\n39,7,40,\n"
	for name, matrix := range map[string]string{
		"triangle":        triangle,
		"no blank row":    "40\n7,41.2\n39,7,40",
		"decimal commas":  "Latency\n" + strings.NewReplacer(",", ";", ".", ",").Replace(triangle),
		"square":          "0,40,7,39\n40,0,41.2,7\n7,30,0,40\n39,7,40,0",
		"upper triangle":  ",40,7,39\n,,41.2,7\n,,,40\n,,,",
		"threads in turn": "\n7\n40,0.0412us\n39,40,7",
	} {
		inv, err := applied(t, matrix, hosts("host,cores\na,2"), "")
		if err != nil || inv.Validate() != nil || fmt.Sprint(inv.Hosts[0].CoreLatency) != "[[] [42ns]]" {
			t.Errorf("%s: got %v, %v", name, inv.Hosts, err)
		}
	}
	if _, err := applied(t, triangle, hosts("host,cores\na,3"), ""); err == nil || !strings.Contains(err.Error(), "cannot tell") {
		t.Errorf("with 3 cores for 4 threads: %v", err)
	}
	if _, err := applied(t, triangle, wired(), ""); err == nil || !strings.Contains(err.Error(), "not among") {
		t.Errorf("with 8 CPUs for 4 threads: %v", err)
	}
}

func TestCoreLatencyFollowsIndexes(t *testing.T) {
	var matrix strings.Builder
	for a := range 8 {
		for b := range a {
			fmt.Fprintf(&matrix, "%d,", 10*a+b)
		}
		matrix.WriteString("\n")
	}
	inv, err := applied(t, matrix.String(), must(probe.KeepBack(wired(), probe.Keep{CPUs: []int{0, 2}})), "")
	if err != nil || fmt.Sprint(inv.Hosts[0].CoreLatency) != "[[] [0s] [] [0s 75ns 0s]]" {
		t.Errorf("got %v, %v", inv.Hosts, err)
	}
}

func TestPlaceMatrices(t *testing.T) {
	inv := hosts("host,cores,region,rack\na,1,East,west\nb,1,west,r\nc,1,moon,r")
	for _, matrix := range []string{
		"from,east,west\neast,0.2,60\nwest,61.5,",
		"Round trips\n;east;west\nwest;61,5;\neast;0,2;",
		"RTT (us)\teast\twest\neast\t200\t61.5ms",
	} {
		got, err := applied(t, matrix, inv, "")
		if err != nil {
			t.Fatal(err)
		}
		const want = "[{region east 100µs 0} {region west 30.75ms 0}] [{region east 30.75ms 0}] []"
		if links := fmt.Sprint(got.Hosts[0].Links, got.Hosts[1].Links, got.Hosts[2].Links); links != want || inv.Hosts[0].Links != nil {
			t.Errorf("got %s, want %s", links, want)
		}
	}
	if _, err := applied(t, "from,east\neast,1", inv, "site"); err == nil || !strings.Contains(err.Error(), "site") {
		t.Errorf("with a label that no host has: %v", err)
	}
	for matrix, want := range map[string]string{
		"": "m.csv:1:1:", "from,a\na,1\nTotal,1": "m.csv:3:1:", "from,a,a\na,1,1": "m.csv:1:8:", "from,a\na,fast": "m.csv:2:3:", "from,a\na,1,2": "m.csv:2:5:",
		"\n5\n-1,2": "m.csv:3:1:", ",0,1\n0,,\n1,40,": "numbers the columns", "from,a\na,1GB": "m.csv:2:3:",
	} {
		_, err := applied(t, matrix, inv, "")
		probetest.Refused(t, err, want)
	}
}

func TestRealMatrices(t *testing.T) {
	for file, cores := range map[string]int{"c2c-dual-xeon-6242.csv": 32, "c2c-ryzen9-5950X.csv": 16} {
		inv := must(must(probe.LoadLatencies(public(t, "data/latency/"+file))).Apply(hosts(fmt.Sprint("host,cores\na,", cores)), ""))
		if rows := inv.Hosts[0].CoreLatency; len(rows) != cores || rows[1][0] < 15 || rows[cores-1][0] < 2*rows[1][0] {
			t.Errorf("%s gave %v", file, rows)
		}
	}
	regions := must(probe.LoadLatencies(public(t, "data/latency/wan-aws-2020-06-05-avg-rtt-ms.csv")))
	links := must(regions.Apply(hosts("host,cores,site\na,1,af-south-1"), "site")).Hosts[0].Links
	if len(links) != 19 || links[1].Latency != 382873*time.Microsecond/2 {
		t.Errorf("got %v", links)
	}
}

func FuzzLatencies(f *testing.F) {
	f.Add(",,,\n40,,,\n7,41.2,,\n39,7,40,\n")
	f.Add("from;a;b\na;0,2;60\nb;61;")
	f.Fuzz(func(t *testing.T, matrix string) {
		if inv, err := applied(t, matrix, hosts("host,cores\na,2"), ""); err == nil {
			probetest.Sound(t, inv, nil)
		}
	})
}
