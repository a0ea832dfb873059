package sim

// This file checks P1: what is returned meets its request.

import (
	"fmt"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/query"
	"github.com/gohard/go-hard/query/querytest"
)

// locate returns where in a host a resource is.
func locate(h *codec.Host, r *overlay.Resource) (vnode, unit int, ok bool) {
	for v := range h.Vnodes {
		units := h.Vnodes[v].Units
		if h.Vnodes[v].Kind != r.Kind {
			continue
		}
		if u := r.Index - units[0].Index; u >= 0 && u < len(units) && units[u].Index == r.Index {
			return v, u, true
		}
		for u := range units {
			if units[u].Index == r.Index {
				return v, u, true
			}
		}
	}
	return 0, 0, false
}

// checkAnswer holds an answer to P1, unless an owner's host changed meanwhile.
func (c *Checker) checkAnswer(q question, resources []overlay.Resource) {
	var owners []*Node
	var oracle querytest.Oracle
	positions, picks := map[string]int{}, make([]query.Pick, len(resources))
	for i := range resources {
		r := &resources[i]
		at, seen := positions[r.Owner]
		if !seen {
			owner := c.w.byName[r.Owner]
			if owner != nil && c.members[owner.index].changedAt > q.at {
				return
			}
			if owner == nil || owner.cfg.Host == nil {
				c.Report(Sound, q.node, fmt.Sprintf("%s is said to be of node %q, which offers nothing", r.ID, r.Owner))
				return
			}
			at, positions[r.Owner] = len(owners), len(owners)
			owners, oracle.Stocks, oracle.Schema = append(owners, owner), append(oracle.Stocks, c.stockOf(owner)), owner.cfg.Schema
		}
		vnode, unit, ok := locate(oracle.Stocks[at].Host, r)
		if !ok || r.Host != oracle.Stocks[at].Host.Name {
			c.Report(Sound, q.node, fmt.Sprintf("node %s has no %s", r.Owner, r.ID))
			return
		}
		picks[i] = query.Pick{Stock: at, Vnode: vnode, Unit: unit, Amount: r.Amount, Item: r.Item, Copy: r.Copy}
	}
	oracle.Measured = func(a, b int) (time.Duration, bool) {
		from, to, network := owners[a], owners[b], c.w.cfg.Network
		// The least that either could have measured, by its own clock.
		oneWay := (network.Distance(from.index, to.index) + network.Distance(to.index, from.index)) / 2
		return time.Duration(float64(oneWay) * (1 + min(from.drift, to.drift, 0))), true
	}
	c.checks[Sound]++
	if err := oracle.Verify(q.Request, picks); err != nil {
		c.Report(Sound, q.node, fmt.Sprintf("the answer to %q is wrong: %v", q.Request, err))
	}
}
