//go:build linux

package e2e_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gohard/go-hard/adapters/tcp"
	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/query"
)

// workload is requests that compete for three hosts. Some need several owners.
var workload = []string{"1 gpu", "1 core", "1 core", "1 core + 1 gpu", "3 core", "2 x [1 core] spread host", "2 gpu"}

const everything = "3 x [2 core + 1 gpu]"

// A crashing is a cluster whose nodes are killed.
type crashing struct {
	shell
	listen []string
	nodes  []*process
	kills  []kill
}

type kill struct {
	host string
	at   time.Time
}

func TestNothingIsGrantedTwiceAcrossKills(t *testing.T) {
	const clients = 8
	random := seeded(t)

	c := &crashing{shell: newShell(t, 3), listen: []string{fixedAddr(t), fixedAddr(t), fixedAddr(t)}, nodes: make([]*process, 3)}
	for i := range c.nodes {
		c.start(i)
	}
	c.settle()
	var h history
	var running sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer running.Wait()
	defer stop()
	for i := range clients {
		client := c.client(i)
		running.Go(func() { compete(ctx, client, random(1+i), &h) })
	}
	for r := random(0); len(c.kills) < setting(t, "HARD_TEST_KILLS", 12); {
		c.killSome(r)
	}
	stop()
	running.Wait()
	c.settle()

	asked := time.Now()
	last := c.ask(done, "reserve", everything, "--wait", "45s", "--join", c.listen[0]) // so nothing has leaked
	h.addReply(t, last, asked, time.Now())
	h.verify(t)
	spanned := c.spanned(&h)
	t.Logf("%d kills, %d grants of a unit, %d of them held while their owner was killed", len(c.kills), len(h.tenures), spanned)
	if spanned == 0 {
		t.Error("no lease was held across a kill, so the run shows nothing")
	}
}

// start starts a node. The last one has a new address each time.
func (c *crashing) start(i int) {
	if i == len(c.nodes)-1 {
		c.listen[i] = fixedAddr(c.T)
	}
	c.nodes[i] = c.serve(fmt.Sprint("n", i), "--listen", c.listen[i], "--join", c.listen[0])
}

func (c *crashing) settle() {
	for _, node := range c.nodes {
		node.ready()
	}
}

// killSome kills a node, or now and then all of them, which may still be starting.
func (c *crashing) killSome(r *rand.Rand) {
	time.Sleep(between(r, 0, 700*time.Millisecond))
	victims := r.Perm(len(c.nodes))
	if r.IntN(8) > 0 {
		victims = victims[:1]
	}
	for _, i := range victims {
		if node := c.nodes[i]; !node.running() || strings.Contains(node.stderr.String(), "damaged") {
			c.Fatalf("n%d has ended by itself, or found damage:\n%s", i, &node.stderr)
		}
		c.kills = append(c.kills, kill{fmt.Sprint("n", i), time.Now()})
		c.nodes[i].kill()
	}
	time.Sleep(between(r, 0, 200*time.Millisecond))
	for _, i := range victims {
		c.start(i)
	}
	if r.IntN(2) == 0 {
		c.settle()
	}
}

func (c *crashing) client(i int) *hard.Node {
	transport, err := tcp.Dial(tcp.Config{})
	check(c, err)
	node, err := hard.Open(hard.Config{Name: fmt.Sprint("client", i), Transport: transport, Join: []string{c.listen[i%2]}})
	check(c, err)
	c.Cleanup(func() { node.Close() })
	return node
}

// spanned counts the tenures during which the unit's owner was killed.
func (c *crashing) spanned(h *history) (count int) {
	for _, t := range h.tenures {
		if slices.ContainsFunc(c.kills, func(k kill) bool {
			return strings.HasPrefix(t.unit, k.host+"/") && k.at.After(t.granted) && k.at.Before(t.until)
		}) {
			count++
		}
	}
	return count
}

// compete takes leases and gives them up, until ctx ends.
func compete(ctx context.Context, node *hard.Node, r *rand.Rand, h *history) {
	for ctx.Err() == nil {
		options := []hard.Option{hard.TTL(between(r, time.Second, 3*time.Second)), hard.Timeout(time.Second), hard.Priority(r.IntN(2))}
		if r.IntN(2) == 0 {
			options = append(options, hard.Wait(300*time.Millisecond))
		}
		asked := time.Now()
		lease, err := node.Reserve(ctx, query.MustParse(workload[r.IntN(len(workload))]), options...)
		if err != nil {
			time.Sleep(between(r, 0, 20*time.Millisecond))
			continue
		}
		granted, resources := time.Now(), lease.Resources()
		longest := []time.Duration{10 * time.Millisecond, 100 * time.Millisecond, 1500 * time.Millisecond}[r.IntN(3)]
		until := hold(lease, between(r, 0, longest))
		for _, resource := range resources {
			h.add(tenure{resource.ID, lease.ID().String(), resource.Fence, asked, granted, slices.MaxFunc([]time.Time{asked, until}, time.Time.Compare)})
		}
		release, cancel := context.WithTimeout(ctx, time.Second)
		_ = lease.Release(release) // if its owner is down, it runs out
		cancel()
	}
}

// hold keeps a lease for a time, and returns until when it was the holder's by right. A
// lease that an owner disowns counts for as long as it was promised.
func hold(lease *hard.Lease, span time.Duration) time.Time {
	var promised time.Time
	for end := time.Now().Add(span); ; time.Sleep(5 * time.Millisecond) {
		if expires := lease.Expires(); !expires.IsZero() {
			promised = expires
		}
		if now := time.Now(); now.After(end) {
			return earlier(now, promised)
		}
	}
}
