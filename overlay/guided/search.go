package guided

// This file is a search at its origin.

import (
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/guided/internal/wire"
)

// A guided search that takes several times its usual time has lost a message, and
// gives way to a sweep.
const (
	firstPace   = 100 * time.Millisecond
	paces       = 4
	minPatience = 100 * time.Millisecond
	maxPatience = time.Second
)

// Where resources are scarce but keep changing hands, trying again is much cheaper than a sweep.
// A search does so once for every nodesPerTry that a sweep would ask, up to maxTries.
const (
	nodesPerTry = 16
	maxTries    = 16
)

type search struct {
	overlay.SubQuery
	lesson   *lesson
	began    time.Duration
	giveUpAt time.Duration
	owed     int64 // portions that no answer has accounted for
	found    int64
	steps    []step

	tries   int
	crowd   int          // the most that any answer told of
	keeper  overlay.Peer // the head of that crowd
	resting bool         // until giveUpAt, when it tries again
}

// A step is where the origin sent one branch of a search.
type step struct {
	region   overlay.Prefix // if it was chosen by the tables
	source   overlay.Peer   // if it went to a source of resource, or to a guide
	answered bool
}

func (a *agent) Search(sq overlay.SubQuery) {
	if sq.Round() > 0 || sq.Wanted() == overlay.Everything {
		a.env.Sweep(sq.ID(), nil)
		return
	}
	s := &search{SubQuery: sq, lesson: a.lessonFor(sq)}
	if a.searches == nil {
		a.searches = map[overlay.SearchID]*search{}
	}
	a.searches[sq.ID()], a.due = s, append(a.due, s)
	a.begin(s)

	seek := &wire.Seek{Want: sq.Wanted(), Sole: true, Scouts: a.sources && !s.lesson.scouted}
	a.measureSources(s)
	if to, why, ok := a.recall(s); ok && !compares(sq) && a.env.Count(sq, seek.Want) < seek.Want {
		s.steps, seek.Whole, seek.Branch = []step{{source: to}}, why == bySource, 1
		if guide := s.lesson.guide; why == bySource && guide.Name != "" {
			seek.Guide = nodeOf(guide)
		}
		a.forward(a.env.Hop(sq, overlay.Hop{Tier: codec.TierAggregate, Event: "Downward", To: to.Name, Why: why}), to, seek)
		return
	}
	a.place(sq, seek, overlay.Prefix{}, s)
}

// begin starts the clock on a try for whatever a search lacks.
func (a *agent) begin(s *search) {
	s.began, s.owed, s.resting = a.env.Now().Mono, s.Wanted()-s.found, false
	s.giveUpAt = s.began + min(max(paces*a.pace, minPatience), maxPatience)
	a.env.WakeAt(s.giveUpAt)
}

// tryAgain goes back to the head that had too little.
func (a *agent) tryAgain(s *search) {
	a.begin(s)
	s.tries++
	hop := overlay.Hop{Tier: codec.TierAggregate, Event: "Downward", To: s.keeper.Name, Why: "more may be free by now"}
	a.forward(a.env.Hop(s.SubQuery, hop), s.keeper, &wire.Seek{Want: s.owed})
}

func (a *agent) onAnswer(id overlay.SearchID, answer *wire.Answer, offers []overlay.Offer) {
	for _, o := range offers {
		a.env.Deliver(id, o)
	}
	s := a.searches[id]
	if s == nil {
		return
	}
	if s.owed -= answer.Share; answer.Guide != nil && int(answer.Crowd) > s.crowd {
		s.crowd, s.keeper = int(answer.Crowd), peerOf(answer.Guide)
	}
	for _, o := range offers {
		s.found += o.Portions()
		if o.Portions() > 0 {
			a.succeeded(s, int(answer.Branch), o.Owner(), a.leftAfter(s, o))
			a.noteGuide(s.lesson, answer.Guide)
		}
	}
	a.noteOthers(s.lesson, answer.Others)
	switch {
	case s.found >= s.Wanted(), s.owed <= 0 && s.found > 0 && compares(s.SubQuery):
		a.close(s, true)
		a.env.Finish(id, overlay.Enough)
	case s.owed > 0 || s.resting:
	case s.tries < min(s.crowd/nodesPerTry, maxTries):
		s.resting, s.giveUpAt = true, a.env.Now().Mono+a.pace/2
		a.env.WakeAt(s.giveUpAt)
	default:
		a.fallBack(s)
	}
}

// leftAfter returns how many portions an owner should have once the request is done.
func (a *agent) leftAfter(s *search, o overlay.Offer) int64 {
	if s.Takes() {
		return o.Spare()
	}
	return o.Spare() + o.Portions()
}

// fallBack hands a search over to a sweep, and learns from what that finds.
func (a *agent) fallBack(s *search) {
	a.close(s, false)
	a.env.Sweep(s.ID(), func(o overlay.Offer) {
		if o.Spare() >= s.Wanted() {
			a.noteSource(s.lesson, o.Owner(), o.Spare())
		}
	})
}

func (a *agent) Cancel(id overlay.SearchID) {
	s := a.searches[id]
	if s == nil {
		return
	}
	if owner, ok := a.env.Settler(id); ok {
		a.succeeded(s, 1, owner, s.Wanted())
		a.close(s, true)
		return
	}
	s.steps = nil // nothing can be learnt from those that were cut short
	a.close(s, false)
}

// close ends the guided part of a search, and holds its fruitless steps against them.
func (a *agent) close(s *search, succeeded bool) {
	delete(a.searches, s.ID())
	for len(a.due) > 0 && a.searches[a.due[0].ID()] == nil {
		a.due[0], a.due = nil, a.due[1:]
	}
	if succeeded {
		a.pace += (a.env.Now().Mono - s.began - a.pace) / 4
	}
	for _, st := range s.steps {
		if !st.answered {
			a.failed(s.lesson, st)
		}
	}
}

func (a *agent) Tick() {
	now := a.env.Now().Mono
	for _, s := range slices.Clone(a.due) {
		switch {
		case a.searches[s.ID()] == nil:
		case now >= s.giveUpAt && s.resting:
			a.tryAgain(s)
		case now >= s.giveUpAt:
			a.pace = min(a.pace*3/2, maxPatience/paces)
			a.fallBack(s)
		default:
			a.env.WakeAt(s.giveUpAt)
		}
	}
}
