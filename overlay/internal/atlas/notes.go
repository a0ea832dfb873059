package atlas

import (
	"slices"
	"time"
)

// maxNotes bounds a set of notes. The oldest gives way.
const maxNotes = 256

// notes is a small set of keys, each of which lapses.
type notes []note

type note struct {
	key   Key
	until time.Duration
}

func (n notes) has(k Key) bool {
	for i := range n {
		if n[i].key == k {
			return true
		}
	}
	return false
}

func (n *notes) add(k Key, until time.Duration) {
	n.remove(k)
	if len(*n) == maxNotes {
		*n = slices.Delete(*n, 0, 1)
	}
	*n = append(*n, note{k, until})
}

func (n *notes) remove(k Key) bool {
	return n.drop(func(x note) bool { return x.key == k })
}

func (n *notes) lapse(now time.Duration) bool {
	return n.drop(func(x note) bool { return x.until <= now })
}

func (n *notes) drop(gone func(note) bool) bool {
	before := len(*n)
	if *n = slices.DeleteFunc(*n, gone); len(*n) == 0 {
		*n = nil
	}
	return len(*n) < before
}
