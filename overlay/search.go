package overlay

// This file is the origin's side of sub-queries: it has the strategy search for each, in
// rounds that widen.

import (
	"cmp"
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/query"
)

const (
	// maxSilent bounds the silent nodes that it names.
	maxSilent = 64
	// widening is how many times as much a second round looks for. A third looks
	// for everything.
	widening = 4
	// maxTopUps is how often it looks only for what is missing, before it widens.
	maxTopUps = 4
)

// An inquiry is one pass of searching for a request.
type inquiry struct {
	searches []*search // by part
	serial   uint32
	owners   []*owner
	totals   []total // by part
	topUps   int
	byName   map[string]*owner
	silent   []string
	timedOut bool
	partial  bool // something besides a search's ending kept it from seeing all
	refitAt  int  // the number of owners worth another fit, while searches run
	due      bool // an evaluation is queued

	latencies map[[2]string]time.Duration // between owners; negative if it could not be measured
	measures  int
	refreshes int
}

// A total is the portions of one part that could be had, and the owners that have any.
type total struct{ portions, owners int64 }

// A search is one round of looking for one part of a request.
type search struct {
	request *request
	sub     SubQuery
	span    *span
	walk    *walk
	earlier *walk // the last of an earlier search for the part
	running bool
	ending  Ending
	had     int64 // portions that had been found before it, which it is to add to
	cut     bool  // it was cancelled
}

// inquire begins a pass of searching, forgetting any earlier one.
func (m *Machine) inquire(r *request) {
	m.shift(r, Searching)
	m.stopSearches(r, Partial)
	parts := r.query.SubQueries()
	r.inquiry = inquiry{searches: make([]*search, len(parts)), totals: make([]total, len(parts)), serial: r.serial, byName: map[string]*owner{}}
	m.limitTime(r)
	for part := range parts {
		r.searches[part] = m.newSearch(r, part, 0)
	}
	if r.Local || !r.choosy() && r.Mode != wire.Mode_MODE_RESERVE {
		if m.tryOwn(r) {
			return
		}
	}
	for _, s := range r.searches {
		m.launch(s)
	}
}

// tryOwn looks at this node alone, and reports whether that settles the search.
func (m *Machine) tryOwn(r *request) bool {
	for _, s := range r.searches {
		if o := m.offerPart(s.sub, 0).msg; o != nil {
			m.keepOffer(r, o, s)
		}
		s.ending = Covered
	}
	if r.Local {
		m.evaluate(r)
		return true
	}
	if len(r.owners) == 0 {
		return false
	}
	fit := r.query.Fit(r.stocks(), query.Options{})
	if fit.Outcome != query.Fits || !fit.Full {
		return false
	}
	for _, s := range r.searches {
		s.ending = Enough
	}
	m.proceed(r, fit)
	return true
}

func (m *Machine) newSearch(r *request, part int, round uint32) *search {
	sub := r.query.SubQueries()[part]
	_, most := sub.Want()
	most = min(most, Everything)
	r.serial++
	msg := &wire.SubQuery{
		Query: r.Id, Search: r.serial, Part: uint32(part), Request: r.Request, Origin: m.self().wire(),
		Terms: r.Terms, Want: most, Round: round, Pledges: r.takesPledges(),
		Settles: r.settles() && round == 0 && len(r.searches) == 1 && r.attempts == 0 && r.passes == 0,
	}
	switch {
	case r.choosy() && r.Compare == 0 || round > 1 || most > Everything/maxOwners:
		msg.Want = Everything
	case r.choosy():
		msg.Want = most * int64(min(r.Compare, maxOwners))
	case round == 1:
		msg.Want = most * widening
	}
	if r.Mode != wire.Mode_MODE_FIND && !r.choosy() {
		msg.Hold = most
	}
	s := &search{request: r, sub: SubQuery{SubQuery: sub, whole: r.query, msg: msg, in: r.in}}
	if old := r.searches[part]; old != nil {
		s.earlier = cmp.Or(old.walk, old.earlier)
	}
	return s
}

func (m *Machine) launch(s *search) {
	s.running = true
	m.limitTime(s.request) // a waiter whose plan has failed has no time-out running
	if s.span = m.begin(s.request.in, "sub-query"); s.span != nil {
		s.span.text("wants", s.sub.String())
		s.span.number("round", int64(s.sub.Round()))
		s.sub.in = s.span.inner
	}
	m.agent.Search(s.sub)
}

// topUp searches again for just what rivals have taken of what was found, and reports
// whether they have.
func (m *Machine) topUp(r *request) (short bool) {
	if r.topUps >= maxTopUps || r.timedOut || r.choosy() {
		return false
	}
	for part, old := range r.searches {
		if old.short() {
			s := m.newSearch(r, part, 0)
			s.had, s.sub.msg.Settles = r.found(part), false
			s.sub.msg.Want -= s.had
			r.searches[part], short = s, true
			m.launch(s)
		}
	}
	r.topUps++
	return short
}

// widen starts another round for each part whose search stopped early, and reports
// whether there was any. While some have too little, it leaves the others alone.
func (m *Machine) widen(r *request) (widened bool) {
	short := slices.ContainsFunc(r.searches, func(s *search) bool { return s.short() && !s.exhausted() })
	for part, s := range r.searches {
		if s.ending != Enough || r.timedOut || short && !s.short() {
			continue
		}
		if s.exhausted() {
			s.ending = Partial // the strategy does not say that it has seen all
			continue
		}
		r.searches[part], widened = m.newSearch(r, part, s.sub.msg.Round+1), true
		m.launch(r.searches[part])
	}
	return widened
}

// short reports whether a search stopped early, and its part has too little after all.
func (s *search) short() bool {
	least, _ := s.sub.Want()
	return s.ending == Enough && s.request.found(int(s.sub.msg.Part)) < least
}

// exhausted reports whether the strategy was asked for everything, and has ended the search.
func (s *search) exhausted() bool { return s.sub.Wanted() == Everything && s.sub.Round() > 1 && !s.cut }

func (m *Machine) searchOf(id SearchID) *search {
	if r := m.requests[id.Request]; r != nil {
		for _, s := range r.searches {
			if s.sub.msg.Search == id.Serial {
				return s
			}
		}
	}
	return nil
}

func (m *Machine) endSearch(s *search, ending Ending, silent []string) {
	if s != nil && s.running {
		m.halt(s, ending)
		s.request.noteSilent(silent...)
		m.evaluateSoon(s.request)
	}
}

func (m *Machine) halt(s *search, ending Ending) {
	s.running, s.ending = false, ending
	s.walk.stop()
	if s.span != nil {
		s.span.endSearch(s)
	}
}

// stopSearches cancels the searches that are running, which then count as ended so.
func (m *Machine) stopSearches(r *request, as Ending) {
	for _, s := range r.searches {
		if s.running {
			s.cut = true
			m.halt(s, as)
			id := s.sub.ID()
			m.soon(func() { m.agent.Cancel(id) })
		}
	}
}

func (r *request) noteSilent(names ...string) {
	for _, name := range names {
		r.partial = true
		if len(r.silent) < maxSilent && !slices.Contains(r.silent, name) {
			r.silent = append(r.silent, name)
		}
	}
}
