package hard_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/gohard/go-hard/adapters"
	"github.com/gohard/go-hard/adapters/inmem"
	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/query"
	"github.com/gohard/go-hard/store/cache"
	"github.com/gohard/go-hard/store/memory"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A cluster is real nodes on an in-memory network, in virtual time.
type cluster struct {
	*testing.T
	net     *inmem.Network
	cache   *cache.Cache
	base    hard.Config
	nodes   []*hard.Node
	configs map[string]hard.Config
}

// inCluster runs a test in virtual time, on one node for each host.
func inCluster(t *testing.T, hosts []codec.Host, test func(c *cluster)) {
	inClusterWith(t, hard.Config{}, hosts, test)
}

func inClusterWith(t *testing.T, base hard.Config, hosts []codec.Host, test func(c *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		shared, err := cache.New(4 << 20)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(shared.Close)
		c := &cluster{T: t, net: inmem.NewNetwork(), cache: shared, base: base, configs: map[string]hard.Config{}}
		for _, h := range hosts {
			c.nodes = append(c.nodes, c.open(c.config(h.Name, h), h.Name))
		}
		for _, n := range c.nodes {
			c.must(n.WaitJoined(t.Context()))
		}
		time.Sleep(3 * time.Second)
		test(c)
	})
}

func (c *cluster) config(name string, hosts ...codec.Host) hard.Config {
	cfg := c.base
	cfg.Name, cfg.Inventory.Hosts, cfg.Store, cfg.Cache = name, hosts, memory.New(), c.cache
	if len(c.nodes) > 0 {
		cfg.Join = []string{c.nodes[0].Addr()}
	}
	return cfg
}

func (c *cluster) open(cfg hard.Config, addr string) *hard.Node {
	c.Helper()
	if cfg.Transport == nil {
		transport, err := c.net.Listen(adapters.Addr(addr))
		c.must(err)
		cfg.Transport = transport
	}
	n, err := hard.Open(cfg)
	c.must(err)
	c.Cleanup(func() { n.Close() })
	cfg.Transport = nil
	c.configs[n.Name()] = cfg
	return n
}

// add starts one more member, and waits until it has joined.
func (c *cluster) add(h codec.Host) *hard.Node {
	c.Helper()
	n := c.open(c.config(h.Name, h), h.Name)
	c.must(n.WaitJoined(c.Context()))
	c.nodes = append(c.nodes, n)
	return n
}

// client starts a client that asks through a member.
func (c *cluster) client(through *hard.Node, role adapters.Role) *hard.Node {
	c.Helper()
	transport := c.net.Dial()
	transport.SetRole(role)
	return c.open(hard.Config{Name: "client", Transport: transport, Join: []string{through.Addr()}, Cache: c.cache}, "")
}

// restart closes a node and opens it again on its store, at an address.
func (c *cluster) restart(n *hard.Node, addr string) *hard.Node {
	c.Helper()
	c.must(n.Close())
	cfg := c.configs[n.Name()]
	if s, ok := cfg.Store.(*memory.Store); ok {
		cfg.Store = s.Reopen()
	}
	return c.open(cfg, addr)
}

func (c *cluster) must(err error) {
	if c.Helper(); err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) reserve(n *hard.Node, request string, options ...hard.Option) *hard.Lease {
	c.Helper()
	lease, err := n.Reserve(c.Context(), query.MustParse(request), options...)
	c.must(err)
	return lease
}

func (c *cluster) find(n *hard.Node, request string, options ...hard.Option) *hard.Found {
	c.Helper()
	found, err := n.Find(c.Context(), query.MustParse(request), options...)
	c.must(err)
	return found
}

// refused checks that a reservation is refused for a reason.
func (c *cluster) refused(n *hard.Node, request string, reason error, options ...hard.Option) hard.Refusal {
	c.Helper()
	_, err := n.Reserve(c.Context(), query.MustParse(request), options...)
	var refusal *hard.Refusal
	if !errors.Is(err, reason) || !errors.As(err, &refusal) {
		c.Fatalf("%s: got %v, want %v", request, err, reason)
	}
	return *refusal
}

// An attempt is a reservation on a goroutine of its own.
type attempt struct {
	done  chan struct{}
	lease *hard.Lease
	err   error
}

func (c *cluster) attempt(n *hard.Node, request string, options ...hard.Option) *attempt {
	a := &attempt{done: make(chan struct{})}
	go func() {
		defer close(a.done)
		a.lease, a.err = n.Reserve(c.Context(), query.MustParse(request), options...)
	}()
	return a
}

func ended(done <-chan struct{}) bool {
	synctest.Wait()
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func (c *cluster) freeCores() (free float64) {
	c.Helper()
	synctest.Wait()
	status, err := c.nodes[0].Status(c.Context())
	c.must(err)
	for _, n := range status.Nodes {
		free += n.FreeCores
	}
	return free
}

func host(name string, cores, gpus int) codec.Host {
	vnodes := []codec.Vnode{codec.Cores(cores, nil), codec.MemoryPool(64 << 30)}
	if gpus > 0 {
		vnodes = append(vnodes, codec.GPUs(gpus, nil))
	}
	return codec.NewHost(name, vnodes...)
}

func hosts(count, cores, gpus int) []codec.Host {
	all := make([]codec.Host, count)
	for i := range all {
		all[i] = host(fmt.Sprint("n", i), cores, gpus)
	}
	return all
}

func ids(resources []hard.Resource) []string {
	all := make([]string, len(resources))
	for i, r := range resources {
		all[i] = r.ID
	}
	slices.Sort(all)
	return all
}

func hostsOf(resources []hard.Resource) []string {
	all := make([]string, len(resources))
	for i, r := range resources {
		all[i] = r.Host
	}
	slices.Sort(all)
	return slices.Compact(all)
}
