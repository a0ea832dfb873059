package sord

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/strategytest"
	"github.com/gohard/go-hard/query"
)

// A grid is a cluster whose agents a test can see. Node i is called "n" and its number.
type grid struct {
	*strategytest.Cluster
	overlay.Strategy
	agents map[string]*agent
}

func (g *grid) Start(env *overlay.Env) overlay.Agent {
	a := g.Strategy.Start(env)
	g.agents[env.Self().Name] = a.(*agent)
	return a
}

func name(i int) string { return fmt.Sprintf("n%d", i) }

// newGrid starts a node for each letter, which is the first of its class.
func newGrid(t *testing.T, s overlay.Strategy, classes string) *grid {
	var hosts []codec.Host
	for i, letter := range classes {
		h := codec.NewHost(name(i), codec.Cores(8, nil))
		h.Labels = codec.Labels{ServiceLabel: map[rune]string{'g': "Gold", 's': "silver", 'b': "bronze"}[letter]}
		hosts = append(hosts, h)
	}
	g := &grid{Strategy: s, agents: map[string]*agent{}}
	var err error
	if g.Cluster, err = strategytest.NewCluster(g, 1, strategytest.Members(hosts...)); err != nil {
		t.Fatal(err)
	}
	g.Wait(7 * time.Second)
	return g
}

// inLine links each node to the one before, and to no other.
func inLine(o Options) overlay.Strategy {
	o.Far, o.Neighbours = None, func(self overlay.Peer) []overlay.Peer {
		var i int
		if _, _ = fmt.Sscanf(self.Name, "n%d", &i); i == 0 {
			return nil
		}
		return []overlay.Peer{{Name: name(i - 1), Addr: overlay.Addr(name(i - 1))}}
	}
	return New(o)
}

func (g *grid) ask(from int, mode overlay.Mode, text string) overlay.Result {
	return g.Ask(from, overlay.Ask{Mode: mode, Request: query.MustParse(text)})
}

func (g *grid) cached(node int, class Class) (names []string) {
	for _, e := range g.agents[name(node)].cacheFor(codec.Core, class).entries {
		names = append(names, e.Name)
	}
	slices.Sort(names)
	return names
}

func TestGoldTakesOneJobSilverAFewAndBronzeAnyNumber(t *testing.T) {
	for _, s := range []overlay.Strategy{New(Options{}), Random(Options{})} {
		g := newGrid(t, s, "gsb")
		for _, c := range []struct {
			class Class
			jobs  int
		}{{Gold, 1}, {Silver, 3}, {Bronze, 8}} {
			for job := range c.jobs + 3 { // from every node, its own too
				err := g.ask(job%3, overlay.Reserve, fmt.Sprintf("1 core(service = %s)", c.class)).Err
				if job < c.jobs && err != nil || job >= c.jobs && !errors.Is(err, overlay.ErrBusy) {
					t.Errorf("%s, %s job %d: %v", s.Name(), c.class, job+1, err)
				}
			}
		}
	}
}

func TestQueryGoesNoFurtherThanItsQTTL(t *testing.T) {
	g := newGrid(t, inLine(Options{QTTL: 3, ATTL: None}), "bbbsgb")
	if err := g.ask(0, overlay.Find, "1 core(service = gold)").Err; !errors.Is(err, overlay.ErrIncomplete) {
		t.Errorf("four hops away: %v", err)
	}
	if err := g.ask(0, overlay.Find, "1 core(service = silver)").Err; err != nil {
		t.Errorf("three hops away: %v", err)
	}
}

func TestAdvertisementGoesNoFurtherThanItsATTL(t *testing.T) {
	g := newGrid(t, inLine(Options{ATTL: 2, CacheAge: 10 * time.Second}), "bbbgb")
	lease := g.ask(3, overlay.Reserve, "1 core").Lease
	g.Wait(15 * time.Second)
	if got := g.cached(2, Gold); got != nil {
		t.Fatalf("past its age, the cache has %v", got)
	}
	g.Call(3, func(m *overlay.Machine, now overlay.Time) overlay.Call { return m.ReleaseLease(now, lease) })
	g.Wait(time.Second)
	for node, want := range []int{0, 1, 1, 0, 1} {
		if got := g.cached(node, Gold); len(got) != want {
			t.Errorf("after the release, n%d has %v", node, got)
		}
	}
}

func TestCachesBecomeATopologyForEachType(t *testing.T) {
	g := newGrid(t, inLine(Options{QTTL: 3, ATTL: None}), "bbbsbgb")
	first, second := g.ask(0, overlay.Find, "1 core(service = silver)"), g.ask(0, overlay.Find, "1 core(service = silver)")
	if g.Frames(first.Call) <= 2 || g.Frames(second.Call) != 2 {
		t.Errorf("the first query took %d frames, and the second %d", g.Frames(first.Call), g.Frames(second.Call))
	}
	// Gold is five links from n0, but one step from n2 once n2 has found it.
	if err := errors.Join(g.ask(2, overlay.Find, "1 core(service = gold)").Err, g.ask(0, overlay.Find, "1 core(service = gold)").Err); err != nil {
		t.Error(err)
	}
	if gold, silver := g.cached(0, Gold), g.cached(0, Silver); !slices.Equal(gold, []string{"n5"}) || !slices.Equal(silver, []string{"n3"}) {
		t.Errorf("n0's neighbours are %v for Gold and %v for Silver", gold, silver)
	}
}

func TestCacheKeepsToItsSize(t *testing.T) {
	g := newGrid(t, New(Options{CacheSize: 2}), "bbbbbbgg")
	if bronze, gold := g.cached(0, Bronze), g.cached(0, Gold); len(bronze) != 2 || len(gold) != 2 {
		t.Errorf("the caches have %v and %v", bronze, gold)
	}
}

func TestAFewFarNeighboursMakeASmallWorld(t *testing.T) {
	const nodes = 40
	o := inLine(Options{}).(*strategy).Options
	o.Far = 1
	g := newGrid(t, New(o), string(slices.Repeat([]byte("b"), nodes)))
	hops := map[string]int{"n0": 0}
	for queue := []string{"n0"}; len(queue) > 0; queue = queue[1:] {
		for _, p := range g.agents[queue[0]].neighbours() {
			if _, reached := hops[p.Name]; !reached {
				hops[p.Name], queue = hops[queue[0]]+1, append(queue, p.Name)
			}
		}
	}
	for i := range nodes {
		if h, reached := hops[name(i)]; !reached || h > 6 {
			t.Errorf("n%d is %d hops from the end of the line (reached: %v)", i, h, reached)
		}
	}
}

func TestNodeThatHasJustJoinedIsServed(t *testing.T) {
	members := strategytest.Members(codec.NewHost("old", codec.GPUs(1, nil)), codec.NewHost("new", codec.Cores(1, nil)))
	c, err := strategytest.NewCluster(New(Options{}), 1, members)
	if err != nil {
		t.Fatal(err)
	}
	if err := c.Ask(1, overlay.Ask{Request: query.MustParse("1 gpu")}).Err; err != nil {
		t.Error(err)
	}
}

func FuzzReceive(f *testing.F) {
	f.Add([]byte("\x22\x0a\x0a\x06\x0a\x01x\x12\x01x\x18\x02"))
	f.Add([]byte("\x2a\x04\x08\x01\x10\x03"))
	f.Add([]byte("\x3a\x04\x08\x01\x18\x05"))
	f.Fuzz(func(t *testing.T, body []byte) {
		members := strategytest.Members(codec.NewHost("n0", codec.Cores(1, nil)), codec.NewHost("n1", codec.GPUs(1, nil)))
		c, err := strategytest.NewCluster(garbled{New(Options{}), body}, 1, members)
		if err != nil {
			t.Fatal(err)
		}
		c.Wait(time.Second)
		if r := c.Ask(0, overlay.Ask{Request: query.MustParse("1 gpu")}); r.Err != nil && !errors.Is(r.Err, overlay.ErrIncomplete) {
			t.Error(r.Err)
		}
	})
}

// garbled has its agents take a body after each of their first messages.
type garbled struct {
	overlay.Strategy
	body []byte
}

type garbledAgent struct {
	overlay.Agent
	garbled
	taken int
}

func (g garbled) Start(env *overlay.Env) overlay.Agent {
	return &garbledAgent{Agent: g.Strategy.Start(env), garbled: g}
}

func (a *garbledAgent) Receive(from overlay.Peer, msg overlay.Message) {
	a.Agent.Receive(from, msg)
	if a.taken++; a.taken <= 50 {
		msg.Body = a.body
		a.Agent.Receive(from, msg)
	}
}
