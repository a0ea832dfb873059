package strategytest

// This file has the checks of a strategy under faults and changes.

import (
	"errors"
	"fmt"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/query"
)

// recovery is long enough for the overlay to notice a death or mend after one, and for
// any hold to lapse.
const recovery = 15 * time.Second

// findAll looks for each thing that the fleet has, and returns how many it found.
func (t *trial) findAll(from int, s standard) (found int, err error) {
	for i, text := range present {
		node := (from + i*7) % len(t.nodes)
		for t.nodes[node].machine == nil {
			node = (node + 1) % len(t.nodes)
		}
		r, err := t.request(node, overlay.Find, text, s)
		if err != nil {
			return found, err
		} else if r.Err == nil {
			found++
		}
	}
	return found, nil
}

// recovers checks that a strategy is as good as new once its faults are over.
func (t *trial) recovers() error {
	t.loss, t.duplication, t.jitter, t.spy.garble = 0, 0, 0, 0
	t.Wait(recovery + t.Settle)
	if err := errors.Join(t.expectFree("long after the faults ended"), t.obtainAll()); err != nil {
		return fmt.Errorf("after the faults ended: %w", err)
	}
	return nil
}

func checkLoss(t *trial) error {
	if err := t.form(t.Seed, fleet(fleetSize)); err != nil {
		return err
	}
	t.loss, t.jitter = 0.03, 10*latency
	total := 0
	for round := range 4 {
		found, err := t.findAll(round, truthful)
		if total += found; err != nil {
			return err
		}
	}
	if asked := 4 * len(present); total < asked/4 {
		return fmt.Errorf("with 3%% of frames lost, only %d of %d requests were met", total, asked)
	}
	return t.recovers()
}

func checkDuplication(t *trial) error {
	if err := t.form(t.Seed, fleet(fleetSize)); err != nil {
		return err
	}
	t.duplication, t.jitter = 0.3, 10*latency
	if _, err := t.findAll(0, exact); err != nil {
		return err
	}
	for i, text := range absent {
		if _, err := t.request(i, overlay.Reserve, text, exact); err != nil {
			return err
		}
	}
	leases, err := t.rush(truthful)
	if err = errors.Join(err, t.releaseAll(leases)); err != nil {
		return err
	}
	return t.recovers()
}

// checkGarbage asks only for sound answers, since a damaged message may be a valid lie.
func checkGarbage(t *trial) error {
	if err := t.form(t.Seed, fleet(fleetSize)); err != nil {
		return err
	}
	t.spy.random = t.random
	for i := range 4 * len(present) {
		t.spy.garble = 40
		if _, err := t.request(i%len(t.nodes), overlay.Find, present[i%len(present)], sound); err != nil {
			return err
		}
	}
	return t.recovers()
}

// checkDeadNodes kills the one owner of something, the root, and a few others. What
// they have is still on the rosters, so it may never be called unsatisfiable.
func checkDeadNodes(t *trial) error {
	if err := t.form(t.Seed, fleet(fleetSize)); err != nil {
		return err
	}
	dead := []int{rareNode, 9, 20}
	for i, n := range t.nodes {
		if n.machine.Position().Parent == "" && i != rareNode {
			dead = append(dead, i)
		}
	}
	for _, node := range dead {
		t.Crash(node)
	}
	for _, pause := range []time.Duration{0, recovery + t.Settle} {
		t.Wait(pause)
		_, err := t.findAll(0, truthful)
		if err = errors.Join(err, t.askEverywhere("1 fpga")); err != nil {
			return fmt.Errorf("%v after nodes died: %w", pause, err)
		}
	}
	if err := errors.Join(t.obtain(emptyNode, "10 core", truthful), t.obtain(4, "1 gpu + 1 core", truthful)); err != nil {
		return fmt.Errorf("with dead nodes: %w", err)
	}
	for _, node := range dead {
		if err := t.Restart(node); err != nil {
			return err
		}
	}
	return t.recovers()
}

// checkRestart restarts every node in turn, each while a search is under way.
func checkRestart(t *trial) error {
	if err := t.form(t.Seed, fleet(fleetSize)); err != nil {
		return err
	}
	if _, err := t.findAll(0, exact); err != nil {
		return err
	}
	t.Wait(t.Settle) // for what was learnt to be written
	for node := range t.nodes {
		request := query.MustParse(present[node%len(present)])
		call := t.begin((node+1)%len(t.nodes), asking(overlay.Ask{Request: request}))
		t.Wait(time.Duration(node%5) * latency)
		if err := errors.Join(t.Restart(node), t.judge(request, t.await(call), truthful)); err != nil {
			return fmt.Errorf("as %s restarted: %w", t.nodes[node].Name, err)
		}
	}
	return t.recovers()
}

// askEverywhere has every running node look for the same thing at once.
func (t *trial) askEverywhere(text string) error {
	request := query.MustParse(text)
	calls := make([]overlay.Call, len(t.nodes))
	for i, n := range t.nodes {
		if n.machine != nil {
			calls[i] = t.begin(i, asking(overlay.Ask{Request: request}))
		}
	}
	for i, call := range calls {
		if call == 0 {
			continue
		}
		if err := t.judge(request, t.await(call), truthful); err != nil {
			return fmt.Errorf("at %s: %w", t.nodes[i].Name, err)
		}
	}
	return nil
}

// findsNews looks for something that has just been offered, before and after word of it
// can have spread.
func (t *trial) findsNews(text string) error {
	if err := t.askEverywhere(text); err != nil {
		return fmt.Errorf("just after it was first offered, %w", err)
	}
	t.Wait(t.Settle)
	return t.obtain(emptyNode, text, exact)
}

func checkNewcomer(t *trial) error {
	if err := t.form(t.Seed, fleet(fleetSize)); err != nil {
		return err
	}
	// Two join cells that exist, and one is unlike any host so far.
	hosts := []codec.Host{server("new-1", "Birch", 3, gpus("Wren")), server("new-2", "Dogwood", 2), server("new-3", "Alder", 2)}
	hosts[2].Attributes[codec.KeyISA] = codec.Text("riscv64")
	wanted := []string{"1 gpu(model has Wren)", "1 core(model = Dogwood)", "1 core(isa = riscv64)"}
	for i, h := range hosts {
		member := Member{h.Name, &h}
		if err := errors.Join(t.stock(member), t.add(member), t.findsNews(wanted[i])); err != nil {
			return err
		}
	}
	return nil
}

// checkInventory changes a host's cores, which keeps its host stamp, then its GPUs,
// which does not, and then a dynamic attribute.
func checkInventory(t *trial) error {
	if err := t.form(t.Seed, fleet(fleetSize)); err != nil {
		return err
	}
	const node = 4
	name := t.nodes[node].Name
	change := func(h codec.Host) error {
		r := t.Call(node, func(m *overlay.Machine, now overlay.Time) overlay.Call { return m.SetHost(now, h) })
		return errors.Join(r.Err, t.stock(Member{name, &h}))
	}
	if err := errors.Join(change(server(name, "Birch", 6)), t.findsNews("1 core(clock > 5GHz)")); err != nil {
		return err
	}
	h := server(name, "Birch", 2, gpus("Wren"))
	if err := errors.Join(change(h), t.findsNews("1 gpu(model has Wren) + 1 core")); err != nil {
		return err
	}
	if _, err := t.request(0, overlay.Reserve, "1 core(clock > 5GHz)", exact); err != nil {
		return fmt.Errorf("after it was withdrawn: %w", err)
	}
	var err error
	load := codec.Real(0.25, codec.Plain)
	t.Call(node, func(m *overlay.Machine, now overlay.Time) overlay.Call {
		err = m.SetDynamic(now, map[int]codec.Attributes{0: {codec.KeyLoad: load}})
		return 0
	})
	h = server(name, "Birch", 2, gpus("Wren"))
	h.Vnodes[0].Attributes[codec.KeyLoad] = load
	t.Wait(t.Settle)
	return errors.Join(err, t.stock(Member{name, &h}), t.obtain(emptyNode, "1 core(load < 0.5)", exact))
}
