package sysfs

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/internal/cpuset"
	"github.com/gohard/go-hard/contrib/probe"
	"github.com/gohard/go-hard/contrib/probe/internal/machine"
)

// Probe describes this machine.
func Probe(ctx context.Context) (codec.Inventory, error) { return new(Prober).Describe(ctx) }

// A Prober describes a machine and samples its load; a pointer to one is a
// node's probe. The zero value probes this machine. Its methods are safe for
// concurrent use; do not change its fields or copy it once one has been called.
type Prober struct {
	// Root is a folder that holds sys and proc. If it is empty the probe is of
	// this machine, and also asks the kernel, the environment and nvidia-smi.
	Root string

	// Name names the host. By default it is the machine's own name.
	Name string

	// Adjust, if set, changes each description before it is returned, as
	// probe.Override and probe.KeepBack do. Samples follow the adjusted vnodes.
	Adjust func(codec.Inventory) (codec.Inventory, error)

	mu      sync.Mutex
	sampler *sampler
}

// Describe returns an inventory of one host. It may wait for nvidia-smi, until
// ctx ends or 30 seconds pass.
func (p *Prober) Describe(ctx context.Context) (codec.Inventory, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.describe(ctx)
}

// Lock claims what was described against other nodes on this machine, as [probe.Lock]
// does, and so makes a Prober a hard.Locker. A captured tree is not this machine, and
// nothing is claimed for it.
func (p *Prober) Lock(inv codec.Inventory) (io.Closer, error) {
	if p.Root != "" && filepath.Clean(p.Root) != string(filepath.Separator) {
		inv = codec.Inventory{}
	}
	return probe.Lock(inv)
}

// Sample returns the dynamic attributes of the last description's vnodes, by
// position: load since the sample or description before, and the run queue. It
// leaves out what it cannot read. The caller owns the result.
func (p *Prober) Sample(ctx context.Context) (map[int]codec.Attributes, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sampler == nil {
		if _, err := p.describe(ctx); err != nil {
			return nil, err
		}
	}
	values := p.sampler.sample(ctx)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return values, nil
}

func (p *Prober) describe(ctx context.Context) (codec.Inventory, error) {
	var sys *system
	if p.Root == "" {
		sys = thisSystem()
	} else if root, err := filepath.Abs(p.Root); err != nil {
		return codec.Inventory{}, err
	} else if _, err := os.Stat(root); err != nil {
		return codec.Inventory{}, &codec.InputError{File: p.Root, Message: "cannot be read; expected a folder that holds sys and proc"}
	} else {
		sys = &system{tree: tree{os.DirFS(root)}, name: filepath.Base(root)}
	}
	host, gauges, err := sys.describe(ctx)
	if ctx.Err() != nil {
		return codec.Inventory{}, ctx.Err()
	} else if err != nil {
		return codec.Inventory{}, &codec.InputError{File: p.Root, Message: err.Error()}
	}
	if p.Name != "" {
		host.Name = p.Name
	}
	inv := codec.Inventory{Hosts: []codec.Host{host}}
	if p.Adjust != nil {
		if inv, err = p.Adjust(inv); err != nil {
			return codec.Inventory{}, err
		}
		if len(inv.Hosts) != 1 {
			return codec.Inventory{}, fmt.Errorf("the probe's Adjust returned %d hosts; it must return one", len(inv.Hosts))
		}
	}
	p.sampler = newSampler(sys, inv.Hosts[0].Vnodes, gauges)
	return inv, nil
}

// A system is everything that a probe can ask. A captured one has only files.
type system struct {
	tree
	name, isa string // where the files do not say
	live      bool
	affinity  cpuset.Set // empty if unknown

	// These are nil for a captured system.
	outline   func() machine.Outline // where the files show no CPU
	nvidiaSMI func(ctx context.Context, args ...string) (string, error)
	canOpen   func(device string) bool
	getenv    func(name string) (string, bool)
}

func (s *system) describe(ctx context.Context) (codec.Host, map[int]gauge, error) {
	info := s.cpuinfo()
	m := &machine.Machine{Name: s.hostName(), ISA: s.instructionSet(info)}
	limits := s.limits()
	s.readNodes(m, limits)
	s.readCores(m, info, limits)
	if len(m.Cores) == 0 {
		host, err := s.describeOutline(m)
		return host, nil, err
	}
	gauges := s.readGPUs(ctx, m)
	host := m.Host()
	if host.Part {
		host.Attributes = withTotals(host.Attributes, m)
	}
	return host, gauges, nil
}

func (s *system) describeOutline(m *machine.Machine) (codec.Host, error) {
	if s.outline == nil {
		return codec.Host{}, fmt.Errorf("shows no processor in %s or proc/cpuinfo; expected a folder that holds sys and proc", cpuDir)
	}
	var outlines machine.Outlines
	outline := s.outline()
	if outline.Check() != nil {
		outline.Packages, outline.Threads = 0, 0
	}
	vnodes, err := outlines.Vnodes(outline, nil)
	return codec.Host{Name: m.Name, Attributes: outlines.HostAttributes(m.ISA), Vnodes: vnodes}, err
}

// withTotals adds the totals of the whole machine, which do not follow from a part.
func withTotals(attributes codec.Attributes, m *machine.Machine) codec.Attributes {
	if attributes == nil {
		attributes = make(codec.Attributes)
	}
	var memory uint64
	for _, n := range m.Nodes {
		memory += uint64(n.Bytes)
	}
	attributes[codec.KeyHostCores] = codec.Number(uint64(len(m.Cores)), codec.Plain)
	attributes[codec.KeyHostGPUs] = codec.Number(uint64(len(m.GPUs)), codec.Plain)
	if memory > 0 {
		attributes[codec.KeyHostMemory] = codec.Number(memory, codec.Bytes)
	}
	return attributes
}

// captureNotes is where hwloc-gather-topology records what no file holds.
const captureNotes = "proc/hwloc-nofile-info"

func (s *system) hostName() string {
	if s.live {
		return machine.HostName(s.name)
	}
	return machine.HostName(s.text("proc/sys/kernel/hostname"), s.fields(captureNotes)["hostname"], s.name)
}
