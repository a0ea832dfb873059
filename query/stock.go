package query

import (
	"time"

	"github.com/gohard/go-hard/codec"
)

// A Stock is what one node has and how much of it is free. Stocks with one
// Host.Name are parts of one host. This package never changes or keeps a
// stock, and passes over one whose slices do not match its host's.
type Stock struct {
	Host   *codec.Host      // normalized, with its dynamic values filled in
	Traits []codec.Traits   // by vnode
	Free   [][]codec.Amount // by vnode and unit

	// Held is nil, or the part of Free that is already held for this request.
	// Among equally good fits, one that needs nothing more is chosen.
	Held [][]codec.Amount

	Distance time.Duration // from the asker
}

// NewStock returns the stock of a normalized host with everything free. A nil
// schema is the standard one.
func NewStock(s *codec.Schema, h *codec.Host) Stock {
	st := Stock{Host: h, Traits: make([]codec.Traits, len(h.Vnodes)), Free: make([][]codec.Amount, len(h.Vnodes))}
	for i := range h.Vnodes {
		v := &h.Vnodes[i]
		st.Traits[i], st.Free[i] = s.Traits(h, i), make([]codec.Amount, len(v.Units))
		for u := range v.Units {
			st.Free[i][u] = v.Capacity()
		}
	}
	return st
}

func (st *Stock) wellFormed() bool {
	if st.Host == nil || len(st.Traits) != len(st.Host.Vnodes) || len(st.Free) != len(st.Traits) {
		return false
	}
	for i, free := range st.Free {
		if len(free) != len(st.Host.Vnodes[i].Units) {
			return false
		}
	}
	return true
}

func (st *Stock) free(vnode, unit int) int64 {
	return int64(max(0, min(st.Free[vnode][unit], st.Host.Vnodes[vnode].Capacity(), plenty)))
}

func (st *Stock) held(vnode, unit int) int64 {
	if vnode >= len(st.Held) || unit >= len(st.Held[vnode]) {
		return 0
	}
	return max(0, min(int64(st.Held[vnode][unit]), st.free(vnode, unit)))
}

// onlyHeld returns the stock with nothing free but what is held.
func (st Stock) onlyHeld() Stock {
	if !st.wellFormed() {
		return st
	}
	free := make([][]codec.Amount, len(st.Free))
	for v := range free {
		free[v] = make([]codec.Amount, len(st.Free[v]))
		for u := range free[v] {
			free[v][u] = codec.Amount(st.held(v, u))
		}
	}
	st.Free = free
	return st
}

// hasPool reports whether the stock keeps a kind in pools.
func (st *Stock) hasPool(kind codec.Kind) bool {
	if kind == codec.Core || kind == codec.GPU {
		return false
	}
	for i := range st.Host.Vnodes {
		if v := &st.Host.Vnodes[i]; v.Pool > 0 && v.Kind == kind {
			return true
		}
	}
	return false
}
