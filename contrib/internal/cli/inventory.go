package cli

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/internal/cpuset"
	"github.com/gohard/go-hard/contrib/probe"
	"github.com/gohard/go-hard/contrib/probe/sysfs"
)

// inventoryFlags say where an inventory comes from, and how it is adjusted.
type inventoryFlags struct {
	system, sysfs, host string

	supply, set, labels     []string
	keepCores               intFlag
	keepCPUs, keepMemory    string
	latencies, latencyLabel string
}

// adjustingFlags names the flags that change an inventory.
var adjustingFlags = []string{"host", "supply", "set", "label", "keep-cores", "keep-cpus", "keep-memory", "latencies", "latency-label"}

func (f *inventoryFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.system, "system", "", "read the hosts from `FILE`: .des, a CSV host list, hwloc XML or slurm.conf")
	flags.StringVar(&f.sysfs, "sysfs", "", "probe the copy of /sys and /proc under `ROOT`")
	flags.StringVar(&f.host, "host", "", "take only the host `NAME` from --system, or give a probed host that name")
	flags.StringArrayVar(&f.supply, "supply", nil, "give an attribute where it is unknown, as `K=V`: clock=2.4GHz, gpu.vram=80GiB")
	flags.StringArrayVar(&f.set, "set", nil, "override an attribute, as `K=V`")
	flags.StringArrayVar(&f.labels, "label", nil, "label the hosts, as `K=V`: rack=r1")
	flags.Var(&f.keepCores, "keep-cores", "keep back this many cores of each host, the lowest numbered")
	flags.StringVar(&f.keepCPUs, "keep-cpus", "", "keep back the cores with any CPU in `LIST`: 0-3,8")
	flags.StringVar(&f.keepMemory, "keep-memory", "", "keep back `SIZE` of each host's memory: 2GiB, or all")
	flags.StringVar(&f.latencies, "latencies", "", "declare the latencies of the CSV matrix in `FILE`, between threads or places")
	flags.StringVar(&f.latencyLabel, "latency-label", "", "the label `KEY` that names the matrix's places (default: whichever fits)")
	cmd.MarkFlagsMutuallyExclusive("system", "sysfs")
	_ = cmd.MarkFlagDirname("sysfs") // fails only without the flag
}

// described reports whether the hosts are something other than this machine.
func (f *inventoryFlags) described() bool { return f.system != "" || f.sysfs != "" }

// load returns the adjusted inventory, and the prober that described it, if one did.
func (f *inventoryFlags) load(ctx context.Context) (codec.Inventory, *sysfs.Prober, error) {
	if f.system == "" {
		prober := &sysfs.Prober{Root: f.sysfs, Name: f.host, Adjust: f.adjust}
		inv, err := prober.Describe(ctx)
		if err != nil && f.sysfs != "" {
			err = usageError{err: err}
		}
		return inv, prober, err
	}
	inv, err := probe.Load(f.system)
	if err == nil {
		inv, err = f.adjust(inv)
	}
	if err == nil && f.host != "" {
		inv, err = f.pick(inv, f.host)
	}
	return inv, nil, err
}

// pick returns one host of the file.
func (f *inventoryFlags) pick(inv codec.Inventory, name string) (codec.Inventory, error) {
	one, ok := inv.Host(name)
	if ok {
		return one, nil
	}
	names := hostNames(inv.Hosts)
	const shown = 5
	if nearest, ok := codec.NearestWord(name, names); ok && len(names) > shown {
		return one, usagef("%s has no host %q; did you mean %q?", f.system, name, nearest)
	}
	return one, usagef("%s has no host %q; it has %s", f.system, name, few(names, shown))
}

func hostNames(hosts []codec.Host) []string {
	names := make([]string, len(hosts))
	for i := range hosts {
		names[i] = hosts[i].Name
	}
	return names
}

func (f *inventoryFlags) adjust(inv codec.Inventory) (_ codec.Inventory, err error) {
	steps := []struct {
		flag  string
		given bool
		do    func(codec.Inventory) (codec.Inventory, error)
	}{
		{"--supply", f.supply != nil, settings(probe.Supply, f.supply)},
		{"--set", f.set != nil, settings(probe.Override, f.set)},
		{"--label", f.labels != nil, f.label},
		{"--latencies", f.latencies != "" || f.latencyLabel != "", f.declareLatencies},
		{"keeping back", f.keepCores != 0 || f.keepCPUs != "" || f.keepMemory != "", f.keepBack},
	}
	for _, step := range steps {
		if !step.given {
			continue
		}
		inv, err = step.do(inv)
		if input, ok := errors.AsType[*codec.InputError](err); ok && input.File != "" {
			return inv, err
		} else if err != nil {
			return inv, usagef("%s: %w", step.flag, err)
		}
	}
	return inv, nil
}

func settings(apply func(codec.Inventory, ...probe.Setting) (codec.Inventory, error), texts []string) func(codec.Inventory) (codec.Inventory, error) {
	return func(inv codec.Inventory) (_ codec.Inventory, err error) {
		all := make([]probe.Setting, len(texts))
		for i, text := range texts {
			if all[i], err = probe.ParseSetting(text); err != nil {
				return inv, err
			}
		}
		return apply(inv, all...)
	}
}

func (f *inventoryFlags) label(inv codec.Inventory) (codec.Inventory, error) {
	labels := codec.Labels{}
	for _, text := range f.labels {
		key, value, ok := strings.Cut(text, "=")
		if key = strings.ToLower(strings.TrimSpace(key)); !ok || key == "" {
			return inv, usagef("%q is not a label; write KEY=VALUE, as in rack=r1", text)
		}
		if _, attribute := inv.Schema.Lookup(key); attribute {
			return inv, usagef("%q is an attribute, which a request would read in place of the label; use --set", key)
		}
		labels[codec.Key(key)] = strings.TrimSpace(value)
	}
	return probe.Label(inv, labels).Normalize()
}

func (f *inventoryFlags) declareLatencies(inv codec.Inventory) (codec.Inventory, error) {
	if f.latencies == "" {
		return inv, errors.New("--latency-label needs a matrix")
	}
	latencies, err := probe.LoadLatencies(f.latencies)
	if err != nil {
		return inv, err
	}
	return latencies.Apply(inv, codec.Key(strings.ToLower(f.latencyLabel)))
}

func (f *inventoryFlags) keepBack(inv codec.Inventory) (codec.Inventory, error) {
	cpus, err := cpuset.ParseList(strings.Join(splitList([]string{f.keepCPUs}), ","))
	if err != nil {
		return inv, usagef("%.40q is not a list of CPUs; write one such as 0-3,8", f.keepCPUs)
	}
	keep := probe.Keep{Cores: int(f.keepCores), CPUs: slices.Collect(cpus.All())}
	if keep.Memory, err = parseKeptMemory(f.keepMemory); err != nil {
		return inv, err
	}
	return probe.KeepBack(inv, keep)
}

func parseKeptMemory(text string) (int64, error) {
	switch strings.ToLower(text) {
	case "", "0":
		return 0, nil
	case "all":
		return probe.AllMemory, nil
	}
	value, err := codec.ParseValue(text)
	if err != nil {
		return 0, err
	}
	if bytes, ok := value.Uint(); ok && value.Dimension() == codec.Bytes && bytes < math.MaxInt64 {
		return int64(bytes), nil
	}
	return 0, usagef("%.40q is not an amount of memory; write one such as 2GiB, or all", text)
}
