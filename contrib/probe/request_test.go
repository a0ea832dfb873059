package probe_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/probe"
	"github.com/gohard/go-hard/query"
)

// granted returns the ids that a request gets of an idle inventory.
func granted(inv codec.Inventory, request string) string {
	inv = must(inv.Normalize())
	var stocks []query.Stock
	for i := range inv.Hosts {
		s := query.Stock{Host: &inv.Hosts[i]}
		for j, v := range s.Host.Vnodes {
			free := make([]codec.Amount, len(v.Units))
			for k := range free {
				free[k] = v.Capacity()
			}
			s.Traits, s.Free = append(s.Traits, inv.Schema.Traits(s.Host, j)), append(s.Free, free)
		}
		stocks = append(stocks, s)
	}
	var ids []string
	for _, p := range must(query.Compile(must(query.Parse(request)), codec.Standard())).Fit(stocks, query.Options{}).Picks {
		ids = append(ids, inv.Hosts[p.Stock].UnitID(p.Vnode, p.Unit))
	}
	return strings.Join(ids, " ")
}

func TestRequestsMeetWhatWasRead(t *testing.T) {
	// NUMA node 0 has two cores and the last two GPUs by address; node 1 has one core.
	node := func(id int, cpuset string, cpus []int, buses ...int) string {
		text := fmt.Sprintf(`<object type="Package" cpuset=%q><object type="NUMANode" os_index="%d" cpuset=%[1]q/>`, cpuset, id)
		for _, cpu := range cpus {
			text += fmt.Sprintf(`<object type="PU" os_index="%d"/>`, cpu)
		}
		for _, bus := range buses {
			text += fmt.Sprintf(`<object type="PCIDev" pci_busid="0000:%02x:00.0" pci_type="0302 [10de:0001]"/>`, bus)
		}
		return text + "</object>"
	}
	crossed := must(probe.Load(write(t, "x.xml", `<topology version="2.0"><object type="Machine">`+
		node(0, "0x3", []int{0, 1}, 50, 60)+node(1, "0x4", []int{2}, 10, 20, 30, 40)+`</object></topology>`)))
	cluster := must(probe.Load(write(t, "slurm.conf", "NodeName=a\nNodeName=b Features=ib,big-mem Gres=gpu:1\n"+
		"PartitionName=batch Nodes=ALL\nPartitionName=high-mem Nodes=b")))
	list := hosts("host,cores,sockets,gpus,vendor,class,l3\ntwo,2,2,1,,,\none,1,1,1,Dell,gold,32MiB")
	for _, c := range []struct {
		inv           codec.Inventory
		request, want string
	}{
		{crossed, "2 core + 2 gpu same numa", "x/core/0 x/core/1 x/gpu/4 x/gpu/5"},
		{crossed, "1 core(clock >= 2GHz)", ""},
		{must(probe.Supply(crossed, settings("clock=2GHz")...)), "3 core(clock >= 2GHz)", "x/core/0 x/core/1 x/core/2"},
		{cluster, "1 core(partition has high-mem and partition has batch and features has big-mem)", "b/core/0"},
		{cluster, "1 gpu(features has ib)", "b/gpu/0"},
		{list, "1 core + 1 gpu same numa", "one/core/0 one/gpu/0"},
		{list, "1 core(vendor = Dell and l3 >= 32MiB)", "one/core/0"},
		{list, "2 core + 1 gpu same numa", ""},
	} {
		if got := granted(c.inv, c.request); got != c.want {
			t.Errorf("%s: got %q, want %q", c.request, got, c.want)
		}
	}
}
