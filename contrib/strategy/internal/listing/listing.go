// Package listing is what a node tells others of its resources, and how they judge it.
package listing

import (
	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/strategy/internal/wire"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/query"
)

// MaxSize bounds a listing, in bytes.
const MaxSize = 1 << 20

// Encode returns the listing of a host, which is empty for none, with what is free on it.
func Encode(s *codec.Schema, h *codec.Host, free [][]codec.Amount) []byte {
	if h == nil {
		return nil
	}
	l := &wire.Listing{Host: s.AppendHost(nil, h)}
	for _, amounts := range free {
		for _, a := range amounts {
			if n := len(l.Free); n > 0 && l.Free[n-1] == int64(a) {
				l.Free[n-2]++
			} else {
				l.Free = append(l.Free, 1, int64(a))
			}
		}
	}
	return wire.Encode(l)
}

// Own returns the listing of an agent's own node.
func Own(env *overlay.Env) []byte { return Encode(env.Schema(), env.Host(), env.Free()) }

// A Listing is decoded when it is first needed, since most are replaced before that.
type Listing struct {
	raw        []byte
	read       bool
	free, idle query.Stock
}

// Of returns the listing in some bytes, which it keeps. They may be anything.
func Of(b []byte) Listing {
	if len(b) > MaxSize {
		return Listing{}
	}
	return Listing{raw: b}
}

// Stock returns what is listed, or nil if that is nothing or cannot be read.
func (l *Listing) Stock(s *codec.Schema) *query.Stock {
	if !l.read {
		l.read = true
		l.decode(s)
	}
	if l.free.Host == nil {
		return nil
	}
	return &l.free
}

func (l *Listing) decode(s *codec.Schema) {
	var msg wire.Listing
	if len(l.raw) == 0 || msg.UnmarshalVT(l.raw) != nil {
		return
	}
	host, err := s.DecodeHost(msg.Host)
	if err != nil {
		return
	}
	idle := query.NewStock(s, host)
	free, runs := make([][]codec.Amount, len(idle.Free)), msg.Free
	for v, capacities := range idle.Free {
		free[v] = make([]codec.Amount, len(capacities))
		for u, capacity := range capacities {
			if len(runs) < 2 || runs[0] <= 0 {
				return
			}
			free[v][u] = max(0, min(codec.Amount(runs[1]), capacity))
			if runs[0]--; runs[0] == 0 {
				runs = runs[2:]
			}
		}
	}
	l.idle, l.free = idle, idle
	l.free.Free = free
}

// A Prospect is what a listed node could do for a sub-query.
type Prospect struct {
	Free int64 // portions that it could give now
	Idle int64 // and if nothing of it were taken

	// Part says that it has some of what must share a host, and others may have the rest.
	Part bool

	Picks []query.Pick // of the free portions
}

// Judge returns a node's prospect, counting up to so many portions, or false if it has none.
func (l *Listing) Judge(s *codec.Schema, sub *query.SubQuery, most int64) (p Prospect, ok bool) {
	st := l.Stock(s)
	for v := 0; st != nil && v < len(st.Traits) && !ok; v++ {
		ok = sub.Uses(st, v)
	}
	if !ok {
		return p, false
	}
	p.Picks, p.Free = sub.Take(st, most)
	if p.Idle = p.Free; p.Free < most {
		_, p.Idle = sub.Take(&l.idle, most)
	}
	p.Part = st.Host.Part && p.Idle == 0
	return p, p.Idle > 0 || p.Part
}

// RuledOut reports whether the overlay's summaries say that no member could ever serve a
// sub-query. Env.Sweep then confirms that at the cost of a message or two.
func RuledOut(env *overlay.Env, sq overlay.SubQuery) bool {
	for r := range env.Regions(overlay.Prefix{}) {
		if sq.MayMatch(r.Summary) {
			return false
		}
	}
	return !sq.MayMatch(env.Summary())
}
