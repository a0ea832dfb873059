package slurm

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/internal/names"
	"github.com/gohard/go-hard/contrib/probe/internal/machine"
)

// A nodeLine is what one NodeName line says of all its hosts.
type nodeLine struct {
	at         setting
	hosts      names.List
	outline    machine.Outline
	features   []string
	declared   []gres
	isa, state string
}

// nodeKeys lists the keys of a NodeName line, of any release.
var nodeKeys = strings.Fields(`nodename nodehostname nodeaddr bcastaddr boards corespeccount corespersocket cpubind cpus
	cpuspeclist feature features gres gresconf memspeclimit port procs realmemory reason restrictedcorespergpu sockets
	socketsperboard state threadspercore tmpdisk topology tresweights weight arch comment extra parameters`)

func (c *cluster) readNodes(records []record) error {
	var defaults record
	var lines []*nodeLine
	var total int64
	for _, r := range records {
		if r[0].key != "nodename" {
			continue
		}
		if strings.EqualFold(r[0].value, "default") {
			defaults = defaults.with(r[1:])
			continue
		}
		line, err := readNodeLine(r[0], defaults.with(r[1:]))
		if err != nil {
			return err
		}
		if line.state == "future" { // such a host need not exist
			continue
		}
		if total += line.hosts.Count(); total > codec.MaxHosts {
			return r[0].errorf("this takes the cluster past the limit of %d hosts", codec.MaxHosts)
		}
		lines = append(lines, line)
	}
	c.nodes = make([]node, 0, total)
	for _, line := range lines {
		for name := range line.hosts.All() {
			folded := strings.ToLower(name)
			if i, again := c.byName[folded]; again {
				return line.at.errorf("duplicate host %q, first defined at %s:%d", name, c.nodes[i].at.file, c.nodes[i].at.line)
			}
			c.byName[folded] = len(c.nodes)
			c.nodes = append(c.nodes, node{name: name, nodeLine: line})
		}
	}
	return nil
}

func readNodeLine(at setting, r record) (*nodeLine, error) {
	for _, s := range r {
		// A later release may add keys, but one so near to a known one is a slip.
		if near, ok := codec.NearestWord(s.key, nodeKeys); ok && !slices.Contains(nodeKeys, s.key) {
			return nil, s.errorf("a node has no setting %.40q; did you mean %s?", s.key, near)
		}
	}
	line := &nodeLine{at: at}
	var err error
	if line.hosts, err = names.ParseHosts(at.value); err != nil {
		return nil, at.errorf("%v", err)
	} else if line.hosts.Count() == 0 {
		return nil, at.errorf("NodeName names no host")
	}
	if line.outline, err = readOutline(at, r); err != nil {
		return nil, err
	}
	if s, ok := r.get("gres"); ok {
		if line.declared, err = parseGres(s); err != nil {
			return nil, err
		}
	}
	features, _ := r.get("feature", "features")
	line.features = names.Split(features.value)
	line.outline.CPU.Features = strings.Join(line.features, " ")
	arch, _ := r.get("arch")
	state, _ := r.get("state")
	line.isa = arch.value
	if s := strings.ToLower(state.value); s != "unknown" && s != "idle" {
		line.state = s
	}
	return line, nil
}

// counts reads a line's numbers, 0 where absent, and keeps the first error.
type counts struct {
	record
	err error
}

func (c *counts) of(limit int64, keys ...string) int64 {
	s, ok := c.get(keys...)
	if !ok {
		return 0
	}
	n, err := strconv.ParseInt(s.value, 10, 64)
	if err != nil || n < 0 || n > limit {
		c.err = cmp.Or(c.err, s.errorf("%s is %.40q; expected a whole number from 0 to %d, with no unit", s.key, s.value, limit))
		return 0
	}
	return n
}

// readOutline works out the cores as Slurm does, but for one thing. Where a
// line does not give them, Slurm takes each core for a socket, and here the
// packages are unknown.
func readOutline(at setting, r record) (machine.Outline, error) {
	c := counts{record: r}
	cpus := int(c.of(machine.MaxCores*machine.MaxThreads, "cpus", "procs"))
	boards := max(int(c.of(machine.MaxPackages, "boards")), 1)
	sockets, perBoard := int(c.of(machine.MaxCores, "sockets")), int(c.of(machine.MaxCores, "socketsperboard"))
	perSocket := int(c.of(machine.MaxCores, "corespersocket"))
	perCore := max(int(c.of(machine.MaxThreads, "threadspercore")), 1)
	o := machine.Outline{Memory: c.of(machine.MaxMemory>>20, "realmemory") << 20}
	if c.err != nil {
		return o, c.err
	}
	switch socketCPUs := perSocket * perCore; {
	case perBoard > 0:
		o.Packages = boards * perBoard
	case sockets > 0 && (cpus == sockets*socketCPUs || cpus == sockets*perSocket) && cpus > 0:
		o.Packages = sockets
	case sockets > 0:
		o.Packages = boards * sockets
	case perSocket > 0 && cpus > 0 && cpus%socketCPUs == 0:
		o.Packages = cpus / socketCPUs
	case perSocket > 0:
		o.Packages = boards
	}
	if o.Cores = min(o.Packages, machine.MaxCores+1) * perSocket; o.Cores == 0 {
		o.Cores = max(cpus/perCore, o.Packages, 1)
	}
	// One core a socket is how slurmd reports a virtual machine, not its wiring.
	if o.Packages > machine.MaxPackages && o.Packages == o.Cores || o.Packages > 0 && o.Cores%o.Packages != 0 {
		o.Packages = 0
	}
	o.Threads = o.Cores * perCore
	if err := o.Check(); err != nil {
		return o, at.errorf("%v", err)
	}
	return o, nil
}
