package strategytest

// This file has the checks of a strategy on a sound network.

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/query"
	"github.com/gohard/go-hard/query/querytest"
	"github.com/gohard/go-hard/store"
)

// giveBack is long enough for offers to come in and be declined, and too short for a
// hold to lapse by itself.
const giveBack = time.Second

func checkFinds(t *trial) error {
	if err := t.form(t.Seed, fleet(fleetSize)); err != nil {
		return err
	}
	return t.obtainAll()
}

// obtainAll reserves and releases each thing that the fleet has, from two nodes.
func (t *trial) obtainAll() error {
	for i, text := range present {
		if err := errors.Join(t.obtain(emptyNode, text, exact), t.obtain(i*7%len(t.nodes), text, exact)); err != nil {
			return err
		}
	}
	return nil
}

func checkRefuses(t *trial) error {
	if err := t.form(t.Seed, fleet(fleetSize)); err != nil {
		return err
	}
	// Leases are kept, so each of the last requests is met at first and busy in the end.
	scarce := []string{"1 fpga", "2 gpu(model has Kite)", "4 core(isa = arm64)", "30 core"}
	for round := range 5 {
		for i, text := range slices.Concat(absent, scarce) {
			if _, err := t.request((round*11+i)%len(t.nodes), overlay.Reserve, text, exact); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkOracle(t *trial) error {
	t.brute = true
	met, fitting := 0, 0
	for system := range uint64(t.Systems) {
		seed := t.Seed<<20 + system
		g := querytest.NewGenerator(seed)
		g.NoBounds = true // the oracle cannot know which latencies the nodes measure
		if err := t.form(seed, append(Members(g.Inventory().Hosts...), Member{Name: "empty"})); err != nil {
			return err
		}
		for i := range 12 {
			ask := overlay.Ask{Mode: []overlay.Mode{overlay.Find, overlay.Find, overlay.Reserve}[i%3], Request: g.Request()}
			if t.fits(ask.Request, t.stocks) {
				fitting++
			}
			r := t.Ask(i%len(t.nodes), ask)
			if err := t.judge(ask.Request, r, exact); err != nil {
				return fmt.Errorf("system %d, request %d: %w", system, i, err)
			} else if r.Err == nil {
				met++
			}
			t.Wait(giveBack)
		}
	}
	if met < fitting/2 {
		return fmt.Errorf("%d requests fit systems of five nodes or fewer, and only %d were met", fitting, met)
	}
	return nil
}

// checkSharedHost has one host's GPUs offered by one node, and the rest by another.
func checkSharedHost(t *trial) error {
	whole, err := codec.Inventory{Hosts: []codec.Host{server("twin", "Alder", 2, gpus("Wren"))}}.Normalize()
	if err != nil {
		return err
	}
	devices, rest, err := query.Split(whole, codec.GPU, query.Condition{})
	if err != nil {
		return err
	}
	if err := t.form(t.Seed, append(fleet(6), Member{"twin-a", &devices.Hosts[0]}, Member{"twin-b", &rest.Hosts[0]})); err != nil {
		return err
	}
	for node := range t.nodes {
		if _, err := t.request(node, overlay.Find, "1 gpu(model has Wren) + 2 core + 1GiB memory", exact); err != nil {
			return err
		}
	}
	return nil
}

// rush has every running node ask at once for more than there is, and keeps the leases.
func (t *trial) rush(s standard) (leases map[int]*overlay.Lease, err error) {
	texts := []string{"1 gpu + 1 core", "6 core", "3 core(clock >= 3GHz)"}
	calls := make([]overlay.Call, len(t.nodes))
	for node := range t.nodes {
		calls[node] = t.begin(node, asking(overlay.Ask{Mode: overlay.Reserve, Request: query.MustParse(texts[node%len(texts)])}))
	}
	leases = map[int]*overlay.Lease{}
	for node, call := range calls {
		r := t.await(call)
		if err := t.judge(query.MustParse(texts[node%len(texts)]), r, s); err != nil {
			return nil, err
		} else if r.Lease != nil {
			leases[node] = r.Lease
		}
	}
	if len(leases) == 0 {
		return nil, fmt.Errorf("none of %d requests made at once was met", len(calls))
	}
	return leases, nil
}

func (t *trial) releaseAll(leases map[int]*overlay.Lease) (err error) {
	for node := range t.nodes {
		err = errors.Join(err, t.release(node, leases[node]))
	}
	return err
}

func checkExclusive(t *trial) error {
	if err := t.form(t.Seed, fleet(fleetSize)); err != nil {
		return err
	}
	for range 2 {
		leases, err := t.rush(truthful)
		if err = errors.Join(err, t.releaseAll(leases)); err != nil {
			return err
		}
		t.Wait(t.Settle)
	}
	return t.expectFree("after every lease was released")
}

func checkHolds(t *trial) error {
	if err := t.form(t.Seed, fleet(fleetSize)); err != nil {
		return err
	}
	for i, text := range []string{"10 core", "500 core", "2 x [1 gpu + 4 core]", "[8 core] + [3 fpga]", "1 gpu"} {
		if _, err := t.request(i, overlay.Reserve, text, exact); err != nil {
			return err
		}
		t.Wait(giveBack)
		if err := t.expectFree(fmt.Sprintf("%v after the answer to %q", giveBack, text)); err != nil {
			return err
		}
	}
	return nil
}

func checkCancel(t *trial) error {
	if err := t.form(t.Seed, fleet(fleetSize)); err != nil {
		return err
	}
	for i, after := range []time.Duration{0, latency, 3 * latency, 10 * latency, 40 * latency} {
		call := t.begin(i, asking(overlay.Ask{Mode: overlay.Discover, Request: query.MustParse("40 core")}))
		t.Wait(after)
		t.begin(i, func(m *overlay.Machine, now overlay.Time) overlay.Call {
			m.Cancel(now, call)
			return 0
		})
		t.Wait(giveBack)
		if err := t.expectFree(fmt.Sprintf("%v after a request was cancelled", giveBack)); err != nil {
			return err
		}
		t.Wait(2 * overlay.DefaultTimeout)
		before := t.Frames(call)
		if t.Wait(overlay.DefaultTimeout); t.Frames(call) > before {
			return fmt.Errorf("a request still causes frames %v after it was cancelled", 2*overlay.DefaultTimeout)
		}
	}
	return t.obtain(0, "10 core", exact)
}

func checkDeterminism(t *trial) error {
	var digests [2]uint64
	for run := range digests {
		if err := t.form(t.Seed, fleet(fleetSize)); err != nil {
			return err
		}
		t.jitter = latency
		for i, text := range slices.Concat(present, absent) {
			t.Ask(i, overlay.Ask{Mode: overlay.Reserve, Request: query.MustParse(text)})
		}
		t.Wait(t.Settle)
		digests[run] = t.digest.Sum64()
	}
	if digests[0] != digests[1] {
		return errors.New("two runs from one seed sent different frames: does the agent range over a map, or have its own clock or randomness?")
	}
	return nil
}

func checkIdleTraffic(t *trial) error {
	const watch = 20 * time.Second
	var rates [2]float64
	for i, size := range []int{12, 48} {
		if err := t.form(t.Seed, fleet(size)); err != nil {
			return err
		}
		t.Ask(0, overlay.Ask{Request: query.MustParse("20 core")})
		t.Wait(overlay.DefaultTimeout)
		t.spy.calls = 0
		t.Wait(watch)
		if rates[i] = float64(t.spy.calls) / float64(size) / watch.Seconds(); rates[i] > t.MaxIdle {
			return fmt.Errorf("among %d idle nodes an agent has %.1f messages and ticks a second; MaxIdle is %v", size, rates[i], t.MaxIdle)
		}
	}
	if rates[1] > 2.5*rates[0]+1 {
		return fmt.Errorf("an idle agent has %.1f messages and ticks a second among 12 nodes, and %.1f among 48", rates[0], rates[1])
	}
	return nil
}

func checkStorage(t *trial) error {
	if err := t.form(t.Seed, fleet(6)); err != nil {
		return err
	}
	const requests = 1000
	for i := range requests {
		t.Ask(emptyNode, overlay.Ask{Request: query.MustParse(fmt.Sprintf("%d core(clock >= %dMHz)", 1+i%7, 1500+i))})
		t.Wait(10 * time.Millisecond)
	}
	t.Wait(t.Settle)
	prefix := t.spy.Name() + "/"
	for _, n := range t.nodes {
		stored := 0
		err := n.store.Scan(func(r store.Record) error {
			if strings.HasPrefix(r.Key, prefix) {
				stored += len(r.Key) + len(r.Value)
			}
			return nil
		})
		if err != nil || stored > t.MaxStored {
			return errors.Join(err, fmt.Errorf("after %d requests %s stores %d bytes; MaxStored is %d", requests, n.Name, stored, t.MaxStored))
		}
	}
	return nil
}
