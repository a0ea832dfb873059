package overlay

// This file takes off the tree of places those whose departure it missed, or that a restarted
// member brought back from its store. Every member is in the tree of names before it has a
// place, so a silent one that has no name is no member.

import (
	"errors"
	"slices"

	"github.com/gohard/go-hard/overlay/internal/atlas"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// maxVetted is how many silent members are looked up at a time.
const maxVetted = 16

// vetSilent looks up the silent members that this node keeps the rows of. One is removed when
// its name is missing twice running, since after a partition the places may merge first.
func (m *Machine) vetSilent() {
	place, missing := m.place(), m.nameless
	silent := place.Silent()
	m.nameless = nil
	if len(silent) > maxVetted {
		m.random.Shuffle(len(silent), func(i, j int) { silent[i], silent[j] = silent[j], silent[i] })
	}
	looked := 0
	for _, c := range silent {
		again := slices.Contains(missing, c.Key)
		if looked++; looked > maxVetted && !again {
			continue
		}
		m.locate(c.Name, func(_ []listing, err error) {
			switch {
			case !errors.Is(err, ErrNotFound):
			case !again:
				m.nameless = append(m.nameless, c.Key)
			case slices.ContainsFunc(place.Silent(), func(still atlas.Contact) bool { return still.Key == c.Key }):
				place.Remove(m.now.Mono, c.Key, uint64(m.now.Wall))
			}
		})
	}
}

// forgetGroup forgets a silent group that is too large to list, and is known only by a member
// that is gone already. If there is none, it ends with the error given.
func (m *Machine) forgetGroup(name string, notFound error, done func(error)) {
	all := gathering(done)
	m.startWalk(&walk{
		window: maxWindow,
		probe:  func() *wire.Probe { return &wire.Probe{} },
		answer: func(*wire.Findings) {},
		lost: func(b *wire.Branch) {
			if len(b.Live) == 0 && int(b.Size) > len(b.Silent) && slices.Contains(b.Silent, name) {
				end := all.add()
				notFound = nil
				m.route(&wire.Locate{Tree: wire.Tree_TREE_PLACES, Key: b.Key, Forget: true, Whole: true}, func(_ *wire.Located, err error) { end(err) })
			}
		},
		done: func([]string) { all.end(notFound) },
	}, nil)
}
