package roster

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/atlas"
	"github.com/gohard/go-hard/overlay/internal/catalog"
	"github.com/gohard/go-hard/overlay/internal/join"
	"github.com/gohard/go-hard/overlay/internal/journal"
	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/spans"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// The times between an idle member's reports in each tree, and that a change waits for others.
// Searches rely only on places, so names can afford to be slow.
const (
	placeBeat, placeLull = 3 * time.Second, 125 * time.Millisecond
	nameBeat, nameLull   = 12 * time.Second, 500 * time.Millisecond
)

// A member has its two trees compare notes every so often, so that if either holds together, both do.
const (
	stitchEvery = 30 * time.Second
	stitchRetry = 2 * time.Second // until it has joined
	firstStitch = 6 * time.Second // after a restart
)

// ErrLeft is why a node that has left serves no request.
var ErrLeft = errors.New("the node has left the cluster")

// A standing is how far a node has got as a member.
type standing uint8

const (
	naming  standing = iota // entering the tree of names
	placing                 // entering the tree of places
	joined
	departed // it has left, or was refused
)

// Config describes a member to its roster.
type Config struct {
	Accord     *wire.Accord
	Seeking    bool // it will be given addresses to join
	NewNetwork bool // no member can have known its address
	Mingles    bool // its strategy wants cells with several sorts of host
}

// An Event is a set of things that have happened.
type Event uint8

// The events.
const (
	Changed      Event = 1 << iota // some row of the tree of places, or the node's own standing
	Restocked                      // what is free in a region below this node
	NamesChanged                   // Kin, or whether the node's listing is acknowledged
)

// A Roster is one member's view of the cluster.
type Roster struct {
	cfg     Config
	loop    *loop.Loop
	journal *journal.Journal
	rpc     *rpc.Endpoint
	catalog *catalog.Catalog

	identity  *wire.Identity
	standing  standing
	departure error
	events    Event
	policy    *wire.PolicyStamp

	trees     [2]atlas.Config
	names     []*atlas.Map // for the node's name, and its host's if that differs
	places    []*atlas.Map // the last is its present place; others are being left
	revisions [2]uint64    // the sums of each tree's maps' revisions when last looked at
	stitching loop.Timer
	saving    loop.Timer

	listing
	placement
	joining
	election
	reminders
}

// New returns the roster of a node, given what it found in its store and what it offers, which may
// be nil. Host names the host that the node answers for, even if it offers none of it. The node
// speaks to nobody until it has published a listing.
func New(l *loop.Loop, j *journal.Journal, e *rpc.Endpoint, c *catalog.Catalog, cfg Config, s *Stored, own *catalog.Own, host string) *Roster {
	r := &Roster{cfg: cfg, loop: l, journal: j, rpc: e, catalog: c}
	r.seeds, r.own, r.disclosed = join.New(l, e, cfg.Accord, r.onWelcome), own, s.placement.Summary
	r.loadIdentity(s)
	for tree := range r.trees {
		r.trees[tree] = atlas.Config{
			Tree: wire.Tree(tree), Schema: c.Schema(), Cache: c.Cache(), Beat: placeBeat, Lull: placeLull, KinDigits: atlas.Digits,
			Accord: uint32(xxhash.Sum64(wire.Encode(cfg.Accord))),
			Send: func(addr string, f *wire.Frame) {
				f.Policy = r.policy
				e.Send(rpc.Route{Addr: rpc.Addr(addr)}, spans.Scope{}, f)
			},
			Observe: func(addr string, roundTrip time.Duration) time.Duration {
				return 2 * e.Observe(rpc.Addr(addr), roundTrip)
			},
		}
	}
	r.trees[wire.Tree_TREE_PLACES].Restocked = func() { r.events |= Restocked }
	names := &r.trees[wire.Tree_TREE_NAMES]
	names.Beat, names.Lull, names.KinDigits = nameBeat, nameLull, nameDigits
	names.Edition = func(card []byte) uint64 { return listingOf(atlas.Member{Card: card}).Card.GetTenure().GetEdition() }
	r.enterNames(host)
	if r.identity.Admitted {
		r.standing = placing
		r.movePlace()
		l.After(&r.stitching, l.Jitter(firstStitch), r.stitch)
	}
	r.beginJoining(r.restoreRows(s), s.placed)
	return r
}

// ShowPolicy has the frames of both trees bear a stamp.
func (r *Roster) ShowPolicy(stamp *wire.PolicyStamp) { r.policy = stamp }

// Store returns the id of the node's store.
func (r *Roster) Store() uint64 { return r.identity.Store }

// Admitted reports whether the node has been found to be no duplicate, in this run or an earlier one.
func (r *Roster) Admitted() bool { return r.identity.Admitted }

// Joined reports whether the node is a member yet, and still.
func (r *Roster) Joined() bool { return r.standing == joined }

// Departure returns why the node is a member no longer, or nil.
func (r *Roster) Departure() error { return r.departure }

// maps yields every map of the node, with its tree.
func (r *Roster) maps(yield func(wire.Tree, *atlas.Map) bool) {
	for tree := range wire.Tree(len(r.trees)) {
		for _, a := range r.mapsOf(tree) {
			if !yield(tree, a) {
				return
			}
		}
	}
}

func (r *Roster) mapsOf(tree wire.Tree) []*atlas.Map {
	switch {
	case r.card == nil:
		return nil
	case tree == wire.Tree_TREE_NAMES:
		return r.names
	}
	return r.places
}

func (r *Roster) newMap(tree wire.Tree, key atlas.Key, card []byte, summary *codec.Summary) *atlas.Map {
	return atlas.New(&r.trees[tree], r.loop.Now(), r.memberAt(key, card), summary, r.loop.NewID(), r.version())
}

// version dates a change to a row.
func (r *Roster) version() uint64 { return uint64(r.loop.Wall()) }

func (r *Roster) memberAt(key atlas.Key, card []byte) atlas.Member {
	self := r.rpc.Self()
	return atlas.Member{Contact: atlas.Contact{Key: key, Name: self.Name, Addr: string(self.Addr)}, Card: card}
}

// PeerAt returns the node of a contact.
func PeerAt(c atlas.Contact) rpc.Peer { return rpc.Peer{Name: c.Name, Addr: rpc.Addr(c.Addr)} }

func keyed(all []*atlas.Map, key []byte) *atlas.Map {
	for _, a := range all {
		if own := a.Self().Key; string(own[:]) == string(key) {
			return a
		}
	}
	return nil
}

// OnReport takes a report from a child, or from a member that wants to meet this one.
func (r *Roster) OnReport(m rpc.Message, report *wire.Report) {
	all := r.mapsOf(report.GetTree())
	if len(all) == 0 || report == nil {
		r.keepEarly(m, report)
		return
	}
	to := keyed(all, report.To)
	if to == nil {
		r.disavow(m, report)
		// Two maps of this node may be meeting each other.
		if to = all[0]; to == keyed(all, report.Key) {
			to = all[len(all)-1]
		}
	}
	if report.Tree == wire.Tree_TREE_PLACES && len(report.Own) > 0 && !m.Local {
		r.meetIfAlone(m.Back.Addr)
	}
	to.OnReport(r.loop.Now(), m.From, string(m.Back.Addr), report)
}

// OnChart takes a chart from a parent, or from a member that this one has met.
func (r *Roster) OnChart(m rpc.Message, c *wire.Chart) {
	if to := keyed(r.mapsOf(c.GetTree()), c.GetTo()); to != nil {
		to.OnChart(r.loop.Now(), m.From, string(m.Back.Addr), c)
	}
}

// Doubt checks on the node at an address, since it has left some call unanswered.
func (r *Roster) Doubt(addr rpc.Addr) {
	for _, a := range r.maps {
		a.Doubt(r.loop.Now(), string(addr))
	}
}

// Step lets the maps do what is due, and returns what has happened since the last call.
func (r *Roster) Step() Event {
	var revisions [2]uint64
	for tree, a := range r.maps {
		if a.Wake() <= r.loop.Now() {
			a.Step(r.loop.Now())
		}
		revisions[tree] += a.Revision()
		if card := a.LaterCard(); card != nil {
			r.later, r.events = new(listingOf(atlas.Member{Contact: a.Self().Contact, Card: card})), r.events|NamesChanged
		}
		if twin, ok := a.Twin(); ok {
			r.twins, r.events = append(r.twins, PeerAt(twin)), r.events|NamesChanged
		}
	}
	if len(r.heldUp) > 0 && !r.Promised() {
		r.resume()
	}
	if revisions != r.revisions {
		r.saveLater()
	}
	if places := wire.Tree_TREE_PLACES; revisions[places] != r.revisions[places] {
		r.events |= Changed
	}
	if names := wire.Tree_TREE_NAMES; revisions[names] != r.revisions[names] {
		r.events |= NamesChanged
		r.reviseReminders()
	}
	if acknowledged := r.Acknowledged(); acknowledged != r.acknowledged {
		r.acknowledged, r.events = acknowledged, r.events|NamesChanged
	}
	events := r.events
	r.revisions, r.events = revisions, 0
	return events
}

// Wake returns when Step must next be called.
func (r *Roster) Wake() time.Duration {
	wake := loop.Never
	for _, a := range r.maps {
		wake = min(wake, a.Wake())
	}
	return wake
}

// Admit has the node take a place, now that it is known to be no duplicate.
func (r *Roster) Admit() {
	if r.standing != naming {
		return
	}
	r.standing, r.identity.Admitted = placing, true
	r.saveIdentity()
	r.saveRows() // they show, after a restart, that it is not alone
	r.movePlace()
	if r.founder {
		r.places[0].Found()
	} else {
		r.loop.After(&r.founding, rejoinPatience, r.refound)
	}
	for _, addr := range r.welcomed {
		r.places[0].Introduce(string(addr))
	}
	r.answerEarly()
	r.stitch()
}

// join makes the node a member.
func (r *Roster) join() {
	r.standing, r.events = joined, r.events|Changed
	r.loop.Stop(&r.founding)
	r.seeds.Relax()
	r.saveRows()
	r.loop.Notify(loop.Notice{Topic: loop.Joined, Level: slog.LevelInfo, Text: fmt.Sprintf("joined as a %v of a cluster of %d", r.Role(), r.Place().Size())})
	r.loop.After(&r.stitching, r.loop.Jitter(stitchEvery), r.stitch)
}

// stitch introduces each tree to the node's parent in the other.
func (r *Roster) stitch() {
	if r.standing == departed {
		return
	}
	place, name := r.Place(), r.names[0]
	if parent, depth := name.Parent(); depth >= 0 && (r.standing == joined || len(r.welcomed) == 0) {
		place.Introduce(parent.Addr)
	}
	if parent, depth := place.Parent(); depth >= 0 {
		name.Introduce(parent.Addr)
	}
	if _, depth := name.Parent(); depth < 0 { // a root may be so only because its first meetings were lost
		for _, addr := range r.doors {
			name.Introduce(string(addr))
			place.Introduce(string(addr))
		}
	}
	wait := stitchEvery
	if newest := r.places[len(r.places)-1]; newest != place {
		newest.Introduce(string(r.rpc.Self().Addr)) // its way in may have been cut
		wait = stitchRetry
	}
	if r.standing != joined {
		r.welcomed, wait = nil, stitchRetry
	} else if wait == stitchEvery {
		r.checkSilent()
		r.unlistFormer()
	}
	r.loop.After(&r.stitching, r.loop.Jitter(wait), r.stitch)
}

func unsettled(a *atlas.Map) bool { return !a.Settled() || !a.Steady() }

// Acknowledged reports whether the tree of names has the node's listing as it was last published,
// and has since shown the node its kin.
func (r *Roster) Acknowledged() bool {
	return r.card != nil && len(r.names) > 0 && !r.listening.Running() && !slices.ContainsFunc(r.names, unsettled)
}
