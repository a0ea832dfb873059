package probe_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/probe"
	"github.com/gohard/go-hard/contrib/probe/hostlist"
	"github.com/gohard/go-hard/contrib/probe/internal/probetest"
)

func hosts(csv string) codec.Inventory {
	return must(hostlist.Read("hosts.csv", strings.NewReader(csv)))
}

func Example() {
	inv, err := hostlist.Read("hosts.csv", strings.NewReader("host,cores,memory\nvm1,8,32GiB"))
	if err != nil {
		panic(err)
	}
	if inv, err = probe.Supply(inv, probe.Setting{Key: "clock", Value: codec.Text("2.4GHz")}); err != nil {
		panic(err)
	}
	if inv, err = probe.KeepBack(inv, probe.Keep{Cores: 1, Memory: 2 << 30}); err != nil {
		panic(err)
	}
	fmt.Println(inv.Totals().Cores, inv.Totals().MemoryBytes>>30, inv.Hosts[0].Vnodes[0].Attributes["clock"])
	// Output: 7 30 2.4GHz
}

func settings(texts ...string) (list []probe.Setting) {
	for _, text := range texts {
		list = append(list, must(probe.ParseSetting(text)))
	}
	return list
}

func TestOperatorsSupplyAndOverride(t *testing.T) {
	inv := hosts("host,cores,clock,gpus,gpu_model,rack,row\nvm,1,,,,a,1\nn[1-2],1,3GHz,1,T4,a,1")
	before := probetest.Text(inv)

	got, err := probe.Supply(inv, settings("Frequency = 2GHz", "GPUs.vram=16GiB", "arch=aarch64")...)
	got = probe.Label(got, codec.Labels{"Rack": "b", "row": ""})
	const n = " isa=arm64 rack=b\n  core 0 clock=3GHz\n  gpu 0 model=T4 vram=16GiB\n"
	probetest.Expect(t, got, err, "vm isa=arm64 rack=b\n  core 0 clock=2GHz\nn1"+n+"n2"+n)
	if &got.Hosts[1].Vnodes[0] != &got.Hosts[2].Vnodes[0] {
		t.Error("like hosts no longer share their vnodes")
	}

	got, err = probe.Override(inv, settings("clock=2GHz", "gpu.model=")...)
	got.Hosts = got.Hosts[2:]
	probetest.Expect(t, got, err, "n2 rack=a row=1\n  core 0 clock=2GHz\n  gpu 0")
	probetest.Expect(t, inv, nil, before)

	for text, want := range map[string]string{"clok=1GHz": "clock", "clock=2GB": "GHz", "fpga.model=x": "no host has", "gpu.isa=arm64": "no kind"} {
		if _, err := probe.Override(inv, settings(text)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", text, err, want)
		}
	}
}

// wired has two NUMA nodes, each of two cores of two threads.
func wired() codec.Inventory {
	h := codec.Host{Name: "w"}
	for n := range 2 {
		cores := codec.Vnode{Kind: codec.Core, Die: n, Package: n, NUMA: n}
		for i := 2 * n; i < 2*n+2; i++ {
			cores.Units = append(cores.Units, codec.Unit{Index: i, CPUs: []int{i, i + 4}})
		}
		h.Vnodes = append(h.Vnodes, cores, codec.Vnode{Kind: codec.Memory, Die: codec.Nowhere, Package: n, NUMA: n,
			Units: []codec.Unit{{Index: n}}, Pool: codec.Amount(2+4*n) << 30, Measure: codec.Bytes})
	}
	return codec.Inventory{Hosts: []codec.Host{h}}
}

func TestKeepBack(t *testing.T) {
	inv := wired()
	got, err := probe.KeepBack(inv, probe.Keep{CPUs: []int{7}, Cores: 2, Memory: 4 << 30})
	probetest.Expect(t, got, err, `w (part) host_cores=4 host_gpus=0 host_memory=8GiB
  memory 0 1GiB package:0 numa:0
  core 2 cpus:2,6 die:1 package:1 numa:1
  memory 1 3GiB package:1 numa:1`)
	probetest.Expect(t, inv, nil, probetest.Text(wired()))
	if n := must(probe.KeepBack(inv, probe.Keep{Memory: probe.AllMemory})).Totals(); n.MemoryBytes != 0 || n.Cores != 4 {
		t.Errorf("without its memory it has %+v", n)
	}
	for _, keep := range []probe.Keep{{Cores: 5}, {Memory: 9 << 30}, {Cores: -1}} {
		if _, err := probe.KeepBack(inv, keep); err == nil {
			t.Errorf("%+v was accepted", keep)
		}
	}
	if _, err := probe.KeepBack(hosts("host,cores\na,4"), probe.Keep{CPUs: []int{0}}); err == nil {
		t.Error("CPUs were kept back of a host that numbers none")
	}
}
