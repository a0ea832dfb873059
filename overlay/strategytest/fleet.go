package strategytest

import (
	"fmt"

	"github.com/gohard/go-hard/codec"
)

// fleetSize is enough for the commonest sort of host to need two cells.
const fleetSize = 30

// Positions in a fleet.
const (
	emptyNode = 1 // offers nothing
	rareNode  = 2 // has the only FPGAs
	gpuNode   = 3
)

func server(name string, model string, ghz float64, more ...codec.Vnode) codec.Host {
	cores := codec.Cores(4, codec.Attributes{codec.KeyModel: codec.Text(model), codec.KeyClock: codec.GHz(ghz)})
	h := codec.NewHost(name, append([]codec.Vnode{cores, codec.MemoryPool(16 << 30)}, more...)...)
	h.Attributes, h.Labels = codec.Attributes{codec.KeyISA: codec.Text("x86_64")}, codec.Labels{"site": "north"}
	return h
}

func gpus(model string) codec.Vnode {
	return codec.GPUs(2, codec.Attributes{codec.KeyModel: codec.Text(model), codec.KeyVRAM: codec.Text("24GiB")})
}

// fleet returns hosts that differ in every tier, and a member that offers nothing.
func fleet(size int) []Member {
	hosts := make([]codec.Host, size)
	for i := range hosts {
		name := fmt.Sprintf("n%02d", i)
		h := server(name, []string{"Alder", "Birch", "Cedar"}[i%3], 2+float64(i%4)/2)
		switch {
		case i == rareNode:
			h = server(name, "Alder", 2, codec.Units("fpga", 2, nil))
		case i%10 == gpuNode:
			h = server(name, "Birch", 3, gpus([]string{"Heron", "Kite"}[i/10%2]))
		case i%10 == 7:
			h.Attributes[codec.KeyISA], h.Labels["site"] = codec.Text("arm64"), "south"
		}
		hosts[i] = h
	}
	members := Members(hosts...)
	members[emptyNode].Host = nil
	return members
}

// What an idle fleet has, and what it could never serve.
var (
	present = []string{
		"1 core", "10 core", "1 fpga", "2 core(isa = arm64)", "3 core(clock >= 3GHz)", "2 core(model = Cedar and clock = 2.5GHz)",
		"1 core(clock ~ 3.4GHz)", "2 gpu(model has Kite) + 2 core + 8GiB memory", "2 core(site = south)",
		"2 x [1 gpu + 4 core]", "12GiB memory",
	}
	absent = []string{"1 core(isa = riscv64)", "1 core(clock > 5GHz)", "1 gpu(model has Wren)", "3 fpga", "1 gpu + 1 core(model = Cedar)", "500 core"}
)
