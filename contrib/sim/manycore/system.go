package manycore

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/query"
)

// A host is one source of resource. A uniform one has ten cores. Otherwise it has from
// 10 to 100, drawn from a normal distribution, and they average 55.
const (
	smallHost, largeHost = 10, 100
	meanHost             = 55
	hostMu, hostSigma    = 50, 40
)

const (
	startUp = 3 * time.Second // the paper's
	warmUp  = 2 * time.Second

	// startGap lengthens the start-up of systems fifteen times the size of the paper's, or more.
	startGap = 200 * time.Microsecond

	hostsPerRequester = 10
)

// MaxCores is the size of the largest system.
const MaxCores = codec.MaxHosts * meanHost

// hostChip is the processor of every host, which has as many as it needs.
var hostChip = Chip{X: 4, Y: 4, Z: 2, Torus: true}

// A Mix says how alike a system's hosts are.
type Mix uint8

// The mixes.
const (
	Mixed     Mix = iota // the paper's: each type of core is on its share of the hosts
	Identical            // every host is of one type and size
	Distinct             // as Mixed, but no two hosts have the same memory size
)

// String returns the mix in lower case.
func (m Mix) String() string { return [...]string{"mixed", "identical", "distinct"}[min(m, Distinct)] }

// A system is the hardware of an experiment.
type system struct {
	cores   int
	ftr     int // cores of each type
	uniform bool
	dynamic bool
	mix     Mix
	seed    uint64

	types      []coreType // those with a whole FTR, in random order
	requesters []int
}

func (s *system) hostSize() int {
	if s.uniform {
		return smallHost
	}
	return meanHost
}

// build makes a scenario without jobs, for requests of so many types.
func (s *system) build(name, variant string, wanted int) (sim.Scenario, error) {
	if most := codec.MaxHosts * s.hostSize(); s.ftr < smallHost || s.cores < wanted*s.ftr || s.cores > most {
		return sim.Scenario{}, fmt.Errorf("%s cannot have %d cores: it needs from %d to %d, for %d of each wanted type (at least %d)",
			name, s.cores, wanted*max(s.ftr, smallHost), most, s.ftr, smallHost)
	}
	inventory, err := s.inventory()
	if err != nil {
		return sim.Scenario{}, err
	}
	hosts := len(inventory.Hosts)
	random, seats, through := sim.Rand(s.seed, "seats"), make([]Seat, hosts), make([]int, hosts)
	for i := range seats {
		seats[i] = Seat{Host: i, Core: random.IntN(len(inventory.Hosts[i].Vnodes[0].Units))}
	}
	fabric, err := NewFabric(hostChip, seats, s.seed)
	if err != nil {
		return sim.Scenario{}, err
	}
	for i := 1; i < hosts; i++ {
		through[i] = fabric.graph.neighbour(i)
	}
	s.requesters = sim.Rand(s.seed, "requesters").Perm(hosts)[:max(1, s.cores/s.hostSize()/hostsPerRequester)]
	return sim.Scenario{
		Name: name, Variant: variant, Seed: s.seed, Inventory: inventory, Network: fabric.Network,
		JoinThrough: through, StartUp: max(startUp, time.Duration(hosts)*startGap), WarmUp: warmUp,
	}, nil
}

func (s *system) inventory() (codec.Inventory, error) {
	schema, err := newSchema()
	if err != nil {
		return codec.Inventory{}, err
	}
	types, err := typesOf((s.cores + s.ftr - 1) / s.ftr)
	if err != nil {
		return codec.Inventory{}, err
	}
	random := sim.Rand(s.seed, "hosts")
	random.Shuffle(len(types), func(i, j int) { types[i], types[j] = types[j], types[i] })
	s.types = types[:s.cores/s.ftr]
	if s.mix == Identical {
		for i := range types {
			types[i] = types[0]
		}
	}
	var hosts []codec.Host
	for i, t := range types {
		dies, attributes := map[int][]codec.Vnode{}, t.hostAttributes(0)
		for _, size := range s.sizes(min(s.ftr, s.cores-i*s.ftr), random) {
			if dies[size] == nil {
				dies[size] = processors(size, t.vnodeAttributes(s.dynamic))
			}
			if s.mix == Distinct {
				attributes = t.hostAttributes(len(hosts))
			}
			hosts = append(hosts, codec.Host{Attributes: attributes, Vnodes: dies[size]})
		}
	}
	random.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
	for i := range hosts {
		hosts[i].Name = fmt.Sprintf("h%d", i)
	}
	return codec.Inventory{Schema: schema, Hosts: hosts}, nil
}

// sizes divides some cores among hosts. The drawn sizes are nudged until they add up.
func (s *system) sizes(cores int, random *rand.Rand) []int {
	sizes := make([]int, max(1, (cores+s.hostSize()/2)/s.hostSize()))
	if s.uniform || s.mix == Identical || len(sizes) == 1 {
		for i := range sizes {
			sizes[i] = (cores + i) / len(sizes)
		}
		return sizes
	}
	for i := range sizes {
		for sizes[i] < smallHost || sizes[i] > largeHost {
			sizes[i] = int(math.Round(hostMu + hostSigma*random.NormFloat64()))
		}
		cores -= sizes[i]
	}
	for cores != 0 {
		i, step := random.IntN(len(sizes)), max(-1, min(cores, 1))
		if size := sizes[i] + step; size >= smallHost && size <= largeHost {
			sizes[i], cores = size, cores-step
		}
	}
	return sizes
}

// processors spreads a host's cores evenly over as few chips as hold them.
func processors(cores int, attributes codec.Attributes) []codec.Vnode {
	dies := make([]codec.Vnode, (cores+hostChip.Cores()-1)/hostChip.Cores())
	for i := range dies {
		dies[i] = codec.Cores((cores+i)/len(dies), attributes).At(i, i, codec.Nowhere)
	}
	return codec.NewHost("", dies...).Vnodes
}

// request asks for so many cores of each of some types.
func (s *system) request(each int, types ...coreType) (query.Request, error) {
	var groups []query.Part
	for _, t := range types {
		groups = append(groups, query.Cores(float64(each)).Where(t.condition(s)))
	}
	return query.New(groups...)
}
