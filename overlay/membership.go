package overlay

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/atlas"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/store"
)

// The times between an idle member's reports in each tree, and that a change waits for others.
// Searches rely only on places, so names can afford to be slow.
const (
	placeBeat, placeLull = 3 * time.Second, 125 * time.Millisecond
	nameBeat, nameLull   = 12 * time.Second, 500 * time.Millisecond
)

// stitchEvery is how often a member has its two trees compare notes, so that if
// either holds together, both do.
const (
	stitchEvery = 30 * time.Second
	stitchRetry = 2 * time.Second // until it has joined
)

// A standing is how far a node has got as a member.
type standing uint8

const (
	naming  standing = iota // entering the tree of names
	placing                 // entering the tree of places
	joined
	departed // it has left, or was refused
)

// A member is in two trees. The tree of names finds a node by its name, and brings
// duplicates face to face. The tree of places groups nodes by likeness and
// nearness, and carries the summaries that searches use.
type membership struct {
	identity   *wire.Identity
	standing   standing
	unrecorded bool // its identity is not durable yet
	trees      [2]atlas.Config

	names  []*atlas.Map // for the node's name, and its host's if that differs
	places []*atlas.Map // the last is its present place; others are being left
	seen   uint64       // the sum of the maps' revisions when last looked at

	summary      *codec.Summary
	shapeOf      []int // by vnode
	disclosed    uint64
	disclosing   []Call // of SetHost
	sharesSupply bool
	cell         cellCache
	stitchTimer  timer
	nameless     []atlas.Key // silent members that the tree of names lacked, when last asked
	leaving      bool
	departure    error

	joining
	claims
}

// enter begins the node's life as a member.
func (m *Machine) enter(s *stored) error {
	m.identity = s.identity
	if m.identity == nil {
		m.identity = &wire.Identity{Name: m.cfg.Name, Cluster: m.cfg.Cluster, Store: m.newID(), Since: m.now.Wall}
	}
	for tree := range m.trees {
		m.trees[tree] = atlas.Config{
			Tree: wire.Tree(tree), Schema: m.cfg.Schema, Cache: m.cfg.Cache, Beat: placeBeat, Lull: placeLull, KinDigits: atlas.Digits,
			Accord:  uint32(hashText(string(wire.Encode(m.accord())))),
			Send:    func(addr string, f *wire.Frame) { m.send(route{addr: Addr(addr)}, scope{}, f) },
			Observe: func(addr string, roundTrip time.Duration) time.Duration { return 2 * m.observe(Addr(addr), roundTrip) },
		}
	}
	m.trees[wire.Tree_TREE_PLACES].Restocked = func() { m.changed(RegionSupplyChanged) }
	names := &m.trees[wire.Tree_TREE_NAMES]
	names.Beat, names.Lull, names.KinDigits = nameBeat, nameLull, nameDigits
	m.disclosed = s.placement.Summary
	if m.cfg.Host != nil {
		if err := m.describe(*m.cfg.Host); err != nil {
			return err
		}
	}
	m.enterNames()
	if m.identity.Admitted {
		m.standing = placing
		m.movePlace()
		m.after(&m.vetTimer, vetPatience, m.vetName)
		m.after(&m.stitchTimer, m.jitter(vetPatience), m.stitch)
	}
	remembered := m.restoreRows(s.rows)
	if !m.cfg.Seeking || m.identity.Admitted && remembered {
		m.found()
	} else if m.identity.Admitted {
		m.after(&m.foundTimer, rejoinPatience, m.refound)
	}
	if batch := m.saveIdentity(); s.identity == nil {
		// Were it to crash once known by this id, it would come back with another, and take itself for one that had lost its store.
		m.unrecorded = true
		m.whenDurable(batch, func() {
			m.unrecorded = false
			m.greet()
		})
	}
	m.ledger.SaveFloor()
	m.reconsiderClosure()
	return nil
}

func (m *Machine) saveIdentity() uint64 {
	m.identity.Format, m.identity.Schema = recordFormat, m.accord().Schema
	return m.save(store.Record{Table: identityTable, Key: soleKey, Value: wire.Encode(m.identity)})
}

// reconsiderClosure tells the ledger of any reason outside it to grant nothing.
func (m *Machine) reconsiderClosure() {
	var why *wire.Blocker
	switch {
	case m.storeErr != nil:
		why = &wire.Blocker{Obstacle: wire.Obstacle_OBSTACLE_STORE, Note: m.storeErr.Error()}
	case m.standing == departed || m.leaving:
		why = &wire.Blocker{Obstacle: wire.Obstacle_OBSTACLE_DRAIN, Note: "it has left the cluster"}
	case !m.vetted:
		why = &wire.Blocker{Obstacle: wire.Obstacle_OBSTACLE_JOINING}
	case m.owed != "":
		why = &wire.Blocker{Obstacle: wire.Obstacle_OBSTACLE_JOINING, Note: m.owed}
	}
	m.ledger.Close(why)
}

// place returns the map that searches use: the newest that has settled.
func (m *Machine) place() *atlas.Map {
	if len(m.places) == 0 {
		return nil
	}
	if newest := m.places[len(m.places)-1]; newest.Settled() {
		return newest
	}
	return m.places[0]
}

// maps yields every map of the node, with its tree.
func (m *Machine) maps(yield func(wire.Tree, *atlas.Map) bool) {
	for tree, all := range [][]*atlas.Map{m.places, m.names} {
		for _, a := range all {
			if !yield(wire.Tree(tree), a) {
				return
			}
		}
	}
}

func (m *Machine) mapsOf(tree wire.Tree) []*atlas.Map {
	if tree == wire.Tree_TREE_NAMES {
		return m.names
	}
	return m.places
}

func (m *Machine) newMap(tree wire.Tree, key atlas.Key, card []byte, summary *codec.Summary) *atlas.Map {
	return atlas.New(&m.trees[tree], m.now.Mono, m.memberAt(key, card), summary, m.newID(), uint64(m.now.Wall))
}

func (m *Machine) memberAt(key atlas.Key, card []byte) atlas.Member {
	return atlas.Member{Contact: atlas.Contact{Key: key, Name: m.cfg.Name, Addr: string(m.cfg.Addr)}, Card: card}
}

func keyed(all []*atlas.Map, key []byte) *atlas.Map {
	for _, a := range all {
		if own := a.Self().Key; string(own[:]) == string(key) {
			return a
		}
	}
	return nil
}

func (m *Machine) onReport(l letter, r *wire.Report) {
	all := m.mapsOf(r.GetTree())
	to := keyed(all, r.GetTo())
	if to == nil && len(all) > 0 {
		m.disavow(l, r)
		// Two maps of this node may be meeting each other.
		if to = all[0]; to == keyed(all, r.GetKey()) {
			to = all[len(all)-1]
		}
	}
	if r.GetTree() == wire.Tree_TREE_PLACES && len(r.GetOwn()) > 0 && !m.unrecorded && len(m.names) > 0 && !m.names[0].Exceeds(len(m.names)) && l.From != m.cfg.Name {
		m.names[0].Introduce(string(l.from.addr)) // it started a cluster, but is known to another
	}
	if to != nil && r != nil && !m.unrecorded {
		to.OnReport(m.now.Mono, l.From, string(l.from.addr), r)
	}
}

func (m *Machine) onChart(l letter, c *wire.Chart) {
	if to := keyed(m.mapsOf(c.GetTree()), c.GetTo()); to != nil {
		to.OnChart(m.now.Mono, l.From, string(l.from.addr), c)
	}
}

// upkeep lets the maps do what is due, and acts on what has changed in them.
func (m *Machine) upkeep() {
	var revisions uint64
	for _, a := range m.maps {
		if a.Wake() <= m.now.Mono {
			a.Step(m.now.Mono)
		}
		revisions += a.Revision()
		if twin, ok := a.Twin(); ok {
			m.challenge(peerAt(twin), func(w *wire.Welcome) { m.face(peerAt(twin), "has a copy of its store", w) }, func() {})
		}
	}
	if revisions != m.seen {
		m.seen = revisions
		m.saveLater()
		m.changed(OverlayChanged)
		if m.identity.Admitted {
			m.checkNames()
		}
	}
	if (!m.vetted || m.unchecked) && len(m.names) > 0 && !slices.ContainsFunc(m.names, unsettled) {
		if m.checkNames(); len(m.challenged) == 0 {
			if m.unchecked = false; !m.vetted {
				m.vetName()
			}
		}
	}
	if m.vetted && !m.unchecked && len(m.places) > 0 && m.places[len(m.places)-1].Settled() && (m.standing == placing || m.undisclosed) {
		m.placed()
	}
}

// doubtAfter is how many sendings of a call may go unanswered before its way is doubted.
const doubtAfter = 2

// doubt has the maps check on a node to which a call is sent, or passed on, yet again.
func (m *Machine) doubt(addr Addr, attempt uint32) {
	if attempt == doubtAfter {
		for _, a := range m.maps {
			a.Doubt(m.now.Mono, string(addr))
		}
	}
}

func unsettled(a *atlas.Map) bool { return !a.Settled() || !a.Steady() }

func (m *Machine) upkeepWake() time.Duration {
	wake := Never
	for _, a := range m.maps {
		wake = min(wake, a.Wake())
	}
	return wake
}

// vetName lets the node grant, since no namesake speaks against it.
func (m *Machine) vetName() {
	m.vetted = true
	m.stop(&m.vetTimer)
	m.reconsiderClosure()
	if !m.identity.Admitted {
		m.admit()
	}
	m.soon(m.resumeRequests)
}

// admit makes the node a member.
func (m *Machine) admit() {
	m.standing, m.identity.Admitted = placing, true
	m.saveIdentity()
	m.movePlace()
	if m.founder {
		m.places[0].Found()
	} else {
		m.after(&m.foundTimer, rejoinPatience, m.refound)
	}
	for _, addr := range m.welcomed {
		m.places[0].Introduce(string(addr))
	}
	m.stitch()
}

// placed follows the root's acknowledgement of the node as it now is.
func (m *Machine) placed() {
	role := m.role()
	m.disclose(role)
	if m.standing != placing {
		return
	}
	m.standing = joined
	m.stop(&m.foundTimer)
	m.saveRows()
	m.notice(Joined, slog.LevelInfo, fmt.Sprintf("joined as a %v of a cluster of %d", role, m.place().Size()), nil)
	m.changed(OverlayChanged)
	m.after(&m.stitchTimer, m.jitter(stitchEvery), m.stitch)
	m.soon(m.resumeRequests)
}

// stitch introduces each tree to the node's parent in the other.
func (m *Machine) stitch() {
	if m.standing == departed {
		return
	}
	place, name := m.place(), m.names[0]
	if parent, depth := name.Parent(); depth >= 0 && (m.standing == joined || len(m.welcomed) == 0) {
		place.Introduce(parent.Addr)
	}
	if parent, depth := place.Parent(); depth >= 0 {
		name.Introduce(parent.Addr)
	}
	if _, depth := name.Parent(); depth < 0 { // a root may be so only because its first meetings were lost
		for _, addr := range m.doors {
			name.Introduce(string(addr))
			place.Introduce(string(addr))
		}
	}
	if m.owed != "" { // one that has left tells nobody when its leases end
		m.checkNames()
	}
	wait := stitchEvery
	if newest := m.places[len(m.places)-1]; newest != place {
		newest.Introduce(string(m.cfg.Addr)) // its way in may have been cut
		wait = stitchRetry
	}
	if m.standing != joined {
		m.welcomed, wait = nil, stitchRetry
	} else if wait == stitchEvery {
		m.vetSilent()
		m.unlistFormer()
	}
	m.after(&m.stitchTimer, m.jitter(wait), m.stitch)
}

// A row's record is keyed by its tree, its map's key and its slot.
func rowKey(tree wire.Tree, a *atlas.Map, slot string) string {
	key := a.Self().Key
	return string([]byte{byte(tree)}) + string(key[:]) + slot
}

func (m *Machine) saveRows() {
	for tree, a := range m.maps {
		if !a.Founded() { // after a restart, its few rows would pass for the whole cluster
			continue
		}
		for slot, row := range a.Unsaved {
			m.save(store.Record{Table: atlasTable, Key: rowKey(tree, a, slot), Value: row})
		}
	}
}

// restoreRows gives the maps their stored rows, and reports whether the tree of
// places had any. A place that the node no longer has is taken up again, to be left.
func (m *Machine) restoreRows(rows []store.Record) (remembered bool) {
	for _, r := range rows {
		var to *atlas.Map
		if len(r.Key) > 1+atlas.KeySize {
			tree, key := wire.Tree(r.Key[0]), atlas.Key([]byte(r.Key[1:1+atlas.KeySize]))
			to = keyed(m.mapsOf(tree), key[:])
			if tree == wire.Tree_TREE_NAMES && to == nil && m.noteFormer(key, r.Key) {
				continue
			}
			if tree == wire.Tree_TREE_PLACES && len(m.places) > 0 {
				if remembered = true; to == nil {
					to = m.newPlace(key)
					m.places[len(m.places)-1].Introduce(string(m.cfg.Addr))
					m.places = slices.Insert(m.places, 0, to)
				}
			}
		}
		if to != nil {
			to.Restore(r.Value)
		} else {
			m.save(store.Record{Table: r.Table, Key: r.Key})
		}
	}
	return remembered
}
