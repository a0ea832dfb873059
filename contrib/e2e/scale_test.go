//go:build linux

package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestThirtyTwoProcessesFormOneCluster(t *testing.T) {
	const hosts = 32
	sh, first, began := newShell(t, hosts), fixedAddr(t), time.Now()
	var nodes []*process
	for i := hosts - 1; i > 0; i-- {
		nodes = append(nodes, sh.serve(fmt.Sprint("n", i), "--join", first))
	}
	nodes = append(nodes, sh.serve("n0", "--join", first, "--listen", first))
	sh = sh.with("HARD_JOIN=" + first)
	eventually(t, "every host shows", func() bool {
		r, _ := sh.try("status")
		return r.Hosts == hosts
	})
	t.Logf("%d hosts showed after %v", hosts, time.Since(began).Round(time.Millisecond))
	for _, node := range nodes {
		node.ready()
	}
	if r := sh.ask(done, "reserve", "32 x [2 core + 1 gpu]"); len(r.Resources) != 3*hosts {
		t.Errorf("a lease on everything has %d resources", len(r.Resources))
	}
	if seconds := setting(t, "HARD_TEST_IDLE", 0); seconds > 0 {
		measureIdle(t, nodes, time.Duration(seconds)*time.Second)
	}
}

// measureIdle logs what the nodes use at rest. It judges nothing, since machines differ.
func measureIdle(t *testing.T, nodes []*process, span time.Duration) {
	time.Sleep(5 * time.Second)
	shares, resident := make([]float64, len(nodes)), make([]float64, len(nodes))
	for i, node := range nodes {
		shares[i] = -cpuSeconds(t, node)
	}
	time.Sleep(span)
	for i, node := range nodes {
		shares[i] = 100 * (shares[i] + cpuSeconds(t, node)) / span.Seconds()
		var size, pages int
		scan(t, fmt.Sprintf("/proc/%d/statm", node.cmd.Process.Pid), &size, &pages)
		resident[i] = float64(pages*os.Getpagesize()) / (1 << 20)
	}
	slices.Sort(shares)
	slices.Sort(resident)
	middle, last := len(nodes)/2, len(nodes)-1
	t.Logf("share of a core: median %.2f%%, most %.2f%%", shares[middle], shares[last])
	t.Logf("resident memory: median %.1f MiB, most %.1f MiB", resident[middle], resident[last])
}

func cpuSeconds(t *testing.T, p *process) (seconds float64) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.cmd.Process.Pid))
	if err != nil || len(threads) == 0 {
		t.Skip("this kernel has no schedstat")
	}
	for _, file := range threads {
		var ran time.Duration
		scan(t, file, &ran)
		seconds += ran.Seconds()
	}
	return seconds
}

func scan(t *testing.T, file string, into ...any) {
	text, err := os.ReadFile(file)
	check(t, err)
	_, err = fmt.Sscan(string(text), into...)
	check(t, err)
}
