// Package mesh keeps a node's links to its neighbours. A link lasts while either end
// wants it, and is up while the other end is heard from.
package mesh

import (
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay"
)

// MaxLinks bounds the links that others can make a node keep.
const MaxLinks = 64

// A Link leads to a neighbour, and carries the strategy's own state for it.
type Link[T any] struct {
	overlay.Peer
	State T

	Wanted bool // by this end
	Up     bool

	asked bool          // the other end wants it
	heard time.Duration // or when it was made
}

// Links is a node's links, in the order that they were made.
type Links[T any] []*Link[T]

// Find returns the link to a node, or nil.
func (all Links[T]) Find(name string) *Link[T] {
	for _, l := range all {
		if l.Name == name {
			return l
		}
	}
	return nil
}

// Want makes these the peers that this end wants links to, and returns the links that are new.
func (all *Links[T]) Want(peers []overlay.Peer, now time.Duration) (made Links[T]) {
	for _, l := range *all {
		l.Wanted = false
	}
	for _, p := range peers {
		l := all.Find(p.Name)
		if l == nil {
			l = &Link[T]{heard: now}
			*all, made = append(*all, l), append(made, l)
		}
		if l.Wanted = true; !l.Up {
			l.Peer = p
		}
	}
	return made
}

// Hear notes a hello, which says whether its sender wants the link. It returns the link,
// or nil if there is to be none, and whether it has just come up.
func (all *Links[T]) Hear(from overlay.Peer, wanted bool, now time.Duration) (l *Link[T], fresh bool) {
	if l = all.Find(from.Name); l == nil {
		if !wanted || len(*all) >= MaxLinks {
			return nil, false
		}
		l = &Link[T]{}
		*all = append(*all, l)
	}
	fresh = !l.Up
	l.Peer, l.Up, l.asked, l.heard = from, true, wanted, now
	return l, fresh
}

// Silent reports whether nothing has come over the link since a time.
func (l *Link[T]) Silent(since time.Duration) bool { return l.heard < since }

// Prune takes down the links that have been silent since a time, and drops those that
// neither end wants.
func (all *Links[T]) Prune(since time.Duration) {
	*all = slices.DeleteFunc(*all, func(l *Link[T]) bool {
		if l.Silent(since) {
			l.Up, l.asked = false, false
		}
		return !l.Wanted && !l.asked
	})
}
