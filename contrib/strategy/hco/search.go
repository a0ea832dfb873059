package hco

// This file is a search at its origin: it asks the owners that directory nodes name.

import (
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/strategy/hco/internal/wire"
	"github.com/gohard/go-hard/contrib/strategy/internal/listing"
	"github.com/gohard/go-hard/overlay"
)

const (
	// An answer that takes several times as long as usual is taken to be lost.
	firstPace   = 200 * time.Millisecond
	paces       = 4
	minPatience = 250 * time.Millisecond
	maxPatience = 2 * time.Second

	// formingTime is about how long nodes take to measure, move and report.
	formingTime = 2 * time.Second

	// maxOwners bounds the owners that one search keeps track of.
	maxOwners = 4096
	// askings is how often an owner is asked before it counts as silent.
	askings = 2
)

type search struct {
	overlay.SubQuery
	prober
	found int64
	early bool // it began while directories were forming

	named    map[string]bool
	likely   []candidate // not asked yet
	doubtful []candidate // asked last, since even a busy owner makes a refusal more exact
	asking   []candidate
	asked    int
	silent   []string
}

type candidate struct {
	overlay.Peer
	portions int64
	tries    int
	sent     time.Duration
}

func (a *agent) patience() time.Duration { return min(max(paces*a.pace, minPatience), maxPatience) }

func (a *agent) timed(sent time.Duration) { a.pace += (a.now() - sent - a.pace) / 4 }

func (a *agent) Search(sq overlay.SubQuery) {
	if a.alone() {
		if o, ok := a.env.Offer(sq, sq.Wanted()); ok {
			a.env.Deliver(sq.ID(), o)
		}
		a.env.Finish(sq.ID(), overlay.Covered)
		return
	}
	if listing.RuledOut(a.env, sq) {
		a.env.Sweep(sq.ID(), nil)
		return
	}
	s := &search{SubQuery: sq, named: map[string]bool{}, early: a.forming()}
	if sq.MayMatch(a.env.Summary()) {
		s.note(candidate{Peer: a.env.Self(), portions: a.env.Count(sq, sq.Wanted())})
	}
	a.searches = append(a.searches, s)
	a.advance(s)
}

// forming reports whether directories may still lack what members have: this node or the
// landmarks are new, or another has just joined.
func (a *agent) forming() bool {
	if a.due[counting] != overlay.Never {
		a.growth.Note(a.env)
	}
	return !a.ready() || a.now() < a.shiftedAt+formingTime || a.growth.Forming(a.now())
}

// alone reports whether the rosters have nobody else, not even a silent member.
func (a *agent) alone() bool {
	for range a.env.Regions(overlay.Prefix{}) {
		return false
	}
	return a.env.Joined()
}

func (a *agent) Cancel(id overlay.SearchID) {
	a.searches = slices.DeleteFunc(a.searches, func(s *search) bool { return s.ID() == id })
}

func (a *agent) searchOf(sq overlay.SubQuery) *search {
	for _, s := range a.searches {
		if sq.Valid() && s.ID() == sq.ID() {
			return s
		}
	}
	return nil
}

func (s *search) note(c candidate) {
	switch {
	case s.named[c.Name] || len(s.named) >= maxOwners:
		return
	case c.portions > 0:
		s.likely = append(s.likely, c)
	case len(s.doubtful) < maxListed:
		s.doubtful = append(s.doubtful, c)
	}
	s.named[c.Name] = true
}

// lacking returns how many portions have been neither found nor asked for.
func (s *search) lacking() int64 {
	lacking := s.Wanted() - s.found
	if s.Wanted() == overlay.Everything {
		return overlay.Everything
	}
	for _, c := range s.asking {
		lacking -= c.portions
	}
	return lacking
}

// advance does whatever a search needs next.
func (a *agent) advance(s *search) {
	if s.found >= s.Wanted() && s.Wanted() != overlay.Everything {
		a.finish(s, overlay.Enough)
		return
	}
	for len(s.likely) > 0 && s.lacking() > 0 {
		c := s.likely[0]
		s.likely, c.portions = s.likely[1:], min(c.portions, s.lacking())
		a.ask(s, c)
	}
	if s.lacking() <= 0 || a.probeFor(s) || len(s.asking) > 0 && len(s.doubtful) == 0 {
		return
	}
	if len(s.doubtful) == 0 {
		a.finish(s, overlay.Partial)
		return
	}
	for _, c := range s.doubtful {
		a.ask(s, c)
	}
	s.doubtful = nil
}

func (a *agent) finish(s *search, ending overlay.Ending) {
	switch a.Cancel(s.ID()); {
	case ending == overlay.Enough:
		a.env.Finish(s.ID(), ending)
	case s.early:
		a.env.Sweep(s.ID(), nil)
	default:
		a.env.Finish(s.ID(), ending, s.silent...)
	}
}

func (a *agent) ask(s *search, c candidate) {
	c.tries, c.sent = c.tries+1, a.now()
	s.asking = append(s.asking, c)
	s.asked++
	ask := &wire.Ask{Portions: c.portions, Sole: s.asked == 1 && c.portions == s.Wanted()}
	a.send(c.Peer, letter{Message: &wire.Message{Body: &wire.Message_Ask{Ask: ask}}, sq: s.SubQuery})
	a.after(watching, a.patience())
}

func (a *agent) onAsk(sq overlay.SubQuery, ask *wire.Ask) {
	if !sq.Valid() {
		return
	}
	sq = a.env.Hop(sq, overlay.Hop{Tier: codec.TierLeaf, Event: "Ask", Why: "a directory node named it"})
	if ask.Sole && a.env.Settle(sq) {
		return
	}
	l := letter{Message: &wire.Message{Body: &wire.Message_Answer{Answer: &wire.Answer{}}}, sq: sq}
	if o, ok := a.env.Offer(sq, ask.Portions); ok {
		l.offers = []overlay.Offer{o}
	}
	a.send(sq.Origin(), l)
}

// deliver passes on offers even if their search is over, so that their holds are given back.
func (a *agent) deliver(sq overlay.SubQuery, offers []overlay.Offer) {
	if sq.Valid() {
		for _, o := range offers {
			a.env.Deliver(sq.ID(), o)
		}
	}
}

func (a *agent) onAnswer(from overlay.Peer, sq overlay.SubQuery, offers []overlay.Offer) {
	a.deliver(sq, offers)
	s := a.searchOf(sq)
	if s == nil {
		return
	}
	at := slices.IndexFunc(s.asking, func(c candidate) bool { return c.Name == from.Name })
	if at < 0 {
		return
	}
	s.asking = slices.Delete(s.asking, at, at+1)
	for _, o := range offers {
		s.found = sum(s.found, sum(max(o.Portions(), 0), max(o.Spare(), 0)))
	}
	a.advance(s)
}

// watch moves on each search that has waited too long.
func (a *agent) watch() {
	for _, s := range slices.Clone(a.searches) {
		asking := s.asking
		s.asking = nil
		for _, c := range asking {
			switch due := c.sent + a.patience(); {
			case a.now() < due:
				s.asking = append(s.asking, c)
				a.at(watching, due)
			case c.tries < askings:
				// Others are asked meanwhile, so nothing is counted on from this one.
				c.portions = 0
				a.ask(s, c)
			default:
				s.silent = append(s.silent, c.Name)
			}
		}
		a.watchProbes(s)
		a.advance(s)
	}
}
