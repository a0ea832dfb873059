package sord

// This file is the caches, each of which is a virtual topology for one type of resource.

import (
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/strategy/internal/listing"
	"github.com/gohard/go-hard/overlay"
)

const (
	maxCaches = 64
	maxSeen   = 1024
)

// A cache lists nodes that have one kind of resource in one class of service.
type cache struct {
	kind    codec.Kind
	class   Class
	entries []*entry // the last heard of last
}

type entry struct {
	overlay.Peer
	listing.Listing
	heard time.Duration
}

// remember replaces what is known of a node with its listing.
func (a *agent) remember(p overlay.Peer, listed []byte) {
	if a.CacheSize == 0 || p.Name == a.env.Self().Name {
		return
	}
	a.forget(p.Name)
	e := &entry{p, listing.Of(listed), a.now()}
	st := e.Stock(a.env.Schema())
	if st == nil {
		return
	}
	for i := range st.Host.Vnodes {
		if c := a.cacheFor(st.Host.Vnodes[i].Kind, classOf(st.Host)); c != nil && !slices.Contains(c.entries, e) {
			c.entries = append(slices.Delete(c.entries, 0, max(0, len(c.entries)+1-a.CacheSize)), e)
		}
	}
}

func (a *agent) cacheFor(kind codec.Kind, class Class) *cache {
	for _, c := range a.caches {
		if c.kind == kind && c.class == class {
			return c
		}
	}
	if len(a.caches) >= maxCaches {
		return nil
	}
	a.caches = append(a.caches, &cache{kind: kind, class: class})
	return a.caches[len(a.caches)-1]
}

func (a *agent) forget(name string) {
	for _, c := range a.caches {
		c.entries = slices.DeleteFunc(c.entries, func(e *entry) bool { return e.Name == name })
	}
}

// settledBy notes that a node has granted a request from here. A Gold one is then full.
func (a *agent) settledBy(name string) {
	for _, c := range a.caches {
		if at := slices.IndexFunc(c.entries, func(e *entry) bool { return e.Name == name }); at >= 0 {
			e := c.entries[at]
			if c.entries = slices.Delete(c.entries, at, at+1); c.class != Gold {
				e.heard, c.entries = a.now(), append(c.entries, e)
			}
		}
	}
}

func (a *agent) ageCaches() {
	a.caches = slices.DeleteFunc(a.caches, func(c *cache) bool {
		c.entries = slices.DeleteFunc(c.entries, func(e *entry) bool { return a.now()-e.heard > a.CacheAge })
		return len(c.entries) == 0
	})
}

// A holder is a node that is thought to have portions free.
type holder struct {
	overlay.Peer
	free int64
}

// holders returns a sub-query's neighbours in its virtual topology, but for those that are
// ruled out, until they should have some portions between them. They are drawn at random,
// so that nodes which heard one advertisement do not all go to the same place.
func (a *agent) holders(sq overlay.SubQuery, portions int64, skip func(name string) bool) (found []holder) {
	var entries []*entry
	for _, c := range a.caches {
		if c.kind == sq.Kind() {
			entries = append(entries, c.entries...)
		}
	}
	_, most := sq.Want()
	for len(entries) > 0 && portions > 0 {
		at, last := a.env.Rand().IntN(len(entries)), len(entries)-1
		e := entries[at]
		entries[at], entries = entries[last], entries[:last]
		if skip(e.Name) {
			continue
		}
		if p, _ := e.Judge(a.env.Schema(), sq.SubQuery, min(most, portions)); p.Free > 0 {
			found, portions = append(found, holder{e.Peer, p.Free}), portions-p.Free
		}
	}
	return found
}

// A flood names one query, advertisement or step of a walk.
type flood struct {
	search overlay.SearchID
	serial uint64
}

// seen remembers the latest floods, and the most hops that each had left here.
type seen struct {
	hops  map[flood]uint32
	order []flood
}

// note reports whether a flood is new, and whether it can now go further than before.
func (s *seen) note(f flood, hops uint32) (first, further bool) {
	before, known := s.hops[f]
	if !known {
		if s.hops == nil {
			s.hops = map[flood]uint32{}
		}
		if s.order = append(s.order, f); len(s.order) > maxSeen {
			delete(s.hops, s.order[0])
			s.order = s.order[1:]
		}
	}
	s.hops[f] = max(before, hops)
	return !known, !known || hops > before
}
