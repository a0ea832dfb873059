package loadpredict

// This file turns readings of hosts into samples.

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/hard"
)

const (
	// settleTime is how long a host's leases must stay the same for its load to show them.
	settleTime = 3 * time.Second
	// maxGap is the longest between two readings that are compared.
	maxGap = 30 * time.Second

	watchEvery = time.Second
	maxTracks  = 1 << 14
)

// A reading is the state of a host's cores.
type reading struct {
	cores, leased      float64
	load, queue, clock float64 // as in a Placement
	measured           bool    // the load is known
}

func readingOf(h *codec.Host) reading {
	r, clocked := reading{measured: true}, 0.0
	for i := range h.Vnodes {
		v := &h.Vnodes[i]
		if v.Kind != codec.Core {
			continue
		}
		n, load := float64(len(v.Units)), v.Attributes[codec.KeyLoad]
		r.cores, r.load, r.measured = r.cores+n, r.load+n*load.Float(), r.measured && load.Known()
		r.queue = max(r.queue, v.Attributes[codec.KeyRunQueue].Float()) // each vnode reports the host's
		if clock := v.Attributes[codec.KeyClock].Float(); clock > 0 {
			r.clock, clocked = r.clock+n*clock/1e9, clocked+n
		}
	}
	r.load, r.queue, r.clock = r.load/max(r.cores, 1), r.queue/max(r.cores, 1), r.clock/max(clocked, 1)
	return r
}

func (r reading) placing(cores float64) Placement {
	p := Placement{Required: cores / r.cores, Current: r.load, Queue: r.queue, Clock: r.clock}
	if !r.measured {
		p.Current = r.leased / r.cores
	}
	return p
}

// A track is what has been seen of one host.
type track struct {
	last    reading
	at      time.Time
	changed time.Time  // when its leases were first seen as they are
	placed  *Placement // whose load is not known yet
	watched bool
}

// follow takes a host's next reading. A sample comes of a rise in what is leased, with no
// other change for settleTime on either side.
func (p *Predictor) follow(host string, r reading, watched bool) {
	const least = 0.0005 // of a core
	now := p.config.Now()
	t := p.tracks[host]
	if t == nil && len(p.tracks) >= maxTracks {
		clear(p.tracks)
	}
	if t == nil || now.Sub(t.at) > maxGap || !r.measured || !t.last.measured || r.cores != t.last.cores {
		p.tracks[host] = &track{last: r, at: now, changed: now, watched: watched}
		return
	}
	if more := r.leased - t.last.leased; math.Abs(more) > least {
		if t.placed = nil; more > 0 && t.at.Sub(t.changed) >= settleTime {
			placed := t.last.placing(more)
			t.placed = &placed
		}
		t.changed = now
	} else if t.placed != nil && now.Sub(t.changed) >= settleTime {
		_ = p.learn(Sample{*t.placed, r.load}) // a reading that makes no sense teaches nothing
		t.placed = nil
	}
	t.last, t.at, t.watched = r, now, watched
}

// Watch learns from every placement on a node's own host, whoever asked for it, and saves
// what the predictor learns. The probe must describe that host, and must not be the node's
// own, since a sample covers the time since the one before. Watch blocks until the context
// ends or the node closes, and fails only if the probe cannot describe the host, or the last
// save fails.
func (p *Predictor) Watch(ctx context.Context, node *hard.Node, probe hard.Probe) error {
	inv, err := probe.Describe(ctx)
	if err == nil {
		inv, err = inv.Normalize()
	}
	if err == nil && len(inv.Hosts) != 1 {
		err = errors.New("it must describe one host")
	}
	if err != nil {
		return fmt.Errorf("the probe for load prediction: %w", err)
	}
	tick := time.NewTicker(watchEvery)
	defer tick.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return p.Save()
		case <-node.Done():
			return p.Save()
		case <-tick.C:
		}
		// The load is read first, so that it never shows a placement that the leases do not.
		values, err := probe.Sample(ctx)
		r, status := readingOf(withValues(inv.Hosts[0], values)), node.Position()
		// A host with nothing free may only be drained, or at its limit on jobs.
		r.leased, r.measured = r.cores-status.FreeCores, r.measured && err == nil && status.FreeCores > 0
		p.mu.Lock()
		p.follow(status.Host, r, true)
		p.mu.Unlock()
		if err = p.Save(); err != nil && !failing {
			p.config.Logger.Warn("could not save what load prediction has learnt", "error", err)
		}
		failing = err != nil
	}
}

func withValues(h codec.Host, values map[int]codec.Attributes) *codec.Host {
	h.Vnodes = slices.Clone(h.Vnodes)
	for i := range h.Vnodes {
		merged := codec.Attributes{}
		maps.Copy(merged, h.Vnodes[i].Attributes)
		maps.Copy(merged, values[i])
		h.Vnodes[i].Attributes = merged
	}
	return &h
}
