package sim

// This file checks P4: whatever nobody holds becomes free.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/query"
)

// leakGrace allows for frames that are on their way, and for the retries of a request
// that has ended.
const leakGrace = 10 * time.Second

// CheckLeaks asks each running owner for everything that it has. If anything is in the
// way that no live process holds, it runs the world until a term has passed since the
// last activity, and reports what is still there. Call it when no request is under
// way and no more will be made. The only error is the context's.
func (c *Checker) CheckLeaks(ctx context.Context) error {
	deadline := c.activeAt + max(c.longestTerm+c.longestTerm/10, overlay.OfferTerm) + leakGrace
	suspects, err := c.audit(ctx, c.w.nodes, func(*Node, overlay.Blocker) {})
	if err != nil || len(suspects) == 0 {
		return err
	}
	if _, err := c.w.Run(ctx, deadline-c.w.now, nil); err != nil {
		return err
	}
	_, err = c.audit(ctx, suspects, func(n *Node, b overlay.Blocker) {
		c.Report(NoLeak, n, fmt.Sprintf("nobody holds this, and a term has passed: %v", b))
	})
	return err
}

// audit returns the owners that keep something for nobody, and shows each to found.
func (c *Checker) audit(ctx context.Context, owners []*Node, found func(*Node, overlay.Blocker)) (suspects []*Node, err error) {
	pending := 0
	for _, n := range owners {
		if n.state != Running || n.cfg.Host == nil {
			continue
		}
		c.checks[NoLeak]++
		pending++
		ask := overlay.Ask{Mode: overlay.Find, Local: true, Request: everything(n.cfg.Host)}
		n.Call(func(m *overlay.Machine, now overlay.Time) overlay.Call { return m.Ask(now, ask) }, func(r overlay.Result) {
			pending--
			if refusal := (*overlay.Refusal)(nil); errors.As(r.Err, &refusal) {
				if at := slices.IndexFunc(refusal.BlockedBy, c.orphaned); at >= 0 {
					suspects = append(suspects, n)
					found(n, refusal.BlockedBy[at])
				}
			}
		})
		c.w.RunFor(0) // so that only one answer is in memory at a time
	}
	_, err = c.w.Run(ctx, 2*overlay.DefaultTimeout, func() bool { return pending == 0 })
	return suspects, err
}

// everything returns the request for all of a host.
func everything(h *codec.Host) query.Request {
	var kinds []codec.Kind
	var parts []query.Part
	for i := range h.Vnodes {
		if kind := h.Vnodes[i].Kind; !slices.Contains(kinds, kind) {
			kinds, parts = append(kinds, kind), append(parts, query.All(kind))
		}
	}
	request, _ := query.New(parts...) // an empty host gives an empty request, which finds no blocker
	return request
}

// orphaned reports whether a blocker is a caller's, and no caller has it.
func (c *Checker) orphaned(b overlay.Blocker) bool {
	switch b.Obstacle {
	case overlay.ByHold, overlay.ByOffer, overlay.ByWaiter:
		return true
	case overlay.ByLease:
		l := c.leases[b.Lease]
		return l == nil || !slices.ContainsFunc(l.beliefs, (*belief).valid)
	}
	return false
}
