package origin

// This file has the strategy search for each sub-query, in rounds that widen.

import (
	"cmp"
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay/internal/catalog"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/spans"
	"github.com/gohard/go-hard/overlay/internal/walk"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/query"
)

const (
	// maxSilent bounds the silent nodes that a refusal names.
	maxSilent = 64
	// widening is how many times as much a second round looks for. A third looks for everything.
	widening = 4
	// maxTopUps is how often a request looks only for what is missing, before it widens.
	maxTopUps = 4
)

// A SearchID names one search, across the cluster.
type SearchID struct {
	Request uint64
	Serial  uint32
}

// An Ending says how far a search went.
type Ending uint8

// The endings, which package overlay explains.
const (
	Enough Ending = iota
	Covered
	Partial
	Explored
)

// A pass is one attempt to find all that a request needs.
type pass struct {
	searches   []*search // by part
	serial     uint32
	candidates []*candidate
	byName     map[string]*candidate
	totals     []total // by part
	topUps     int
	silent     []string
	timedOut   bool
	partial    bool // something besides a search's ending kept it from seeing all
	refitAt    int  // the number of candidates worth another fit, while searches run
	due        bool // an evaluation is queued

	latencies map[[2]string]time.Duration // between owners; negative if it could not be measured
	measures  int
	refreshes int
}

// A total is the portions of one part that could be had, and the owners that have any.
type total struct{ portions, owners int64 }

// A search is one round of looking for one part of a request.
type search struct {
	request *request
	sub     catalog.SubQuery
	span    *spans.Span
	walk    *walk.Walk
	earlier *walk.Walk // the last of an earlier search for the part
	running bool
	ending  Ending
	had     int64 // portions that had been found before it, which it is to add to
	cut     bool  // it was cancelled
	unsure  bool  // it ended as Explored, which counts as Covered until a refusal would rest on it
	full    int   // how many branches its sweep is to visit, of those left out as full
}

func (s *search) part() int { return int(s.sub.Msg.Part) }

// newPass forgets any earlier pass.
func (o *Origin) newPass(r *request) {
	o.shift(r, Searching)
	o.stopSearches(r, Partial)
	parts := len(r.query.SubQueries())
	r.pass = pass{searches: make([]*search, parts), totals: make([]total, parts), serial: r.serial, byName: map[string]*candidate{}}
	o.limitTime(r)
	for part := range parts {
		r.searches[part] = o.newSearch(r, part, 0)
	}
}

// beginPass starts searching.
func (o *Origin) beginPass(r *request) {
	o.pack(r)
	o.newPass(r)
	if (r.Local || (r.packed || !r.choosy()) && r.Mode != wire.Mode_MODE_RESERVE) && o.tryOwn(r) {
		return
	}
	for _, s := range r.searches {
		o.launch(s)
	}
}

// tryOwn looks at this node alone, and reports whether there is no need to look further.
func (o *Origin) tryOwn(r *request) bool {
	for _, s := range r.searches {
		if offer := o.Owner.Offer(s.sub, 0).Msg; offer != nil {
			o.keepOffer(r, offer, s)
		}
		s.ending = Covered
	}
	if r.Local {
		o.evaluate(r)
		return true
	}
	if len(r.candidates) == 0 {
		return false
	}
	fit := o.fitTo(r, r.stocks(), query.Options{Most: r.most})
	if fit.Outcome != query.Fits || !fit.Full {
		return false
	}
	for _, s := range r.searches {
		s.ending = Enough
	}
	o.proceed(r, fit)
	return true
}

func (o *Origin) newSearch(r *request, part int, round uint32) *search {
	sub := r.query.SubQueries()[part]
	_, most := sub.Want()
	most = min(most, catalog.Everything)
	r.serial++
	msg := &wire.SubQuery{
		Query: r.Id, Search: r.serial, Part: uint32(part), Request: r.Request, Origin: o.RPC.WireSelf(),
		Terms: r.Terms, Want: most, Round: round, Pledges: r.takesPledges(),
		Settles: r.settles() && round == 0 && len(r.searches) == 1 && r.failures == 0 && r.waiter == nil,
	}
	switch {
	case r.choosy() && r.compare() == 0 || round > 1 || most > catalog.Everything/maxCandidates:
		msg.Want = catalog.Everything
	case r.choosy():
		msg.Want = most * min(r.compare(), maxCandidates)
	case round == 1:
		msg.Want = most * widening
	}
	if r.Mode != wire.Mode_MODE_FIND && !r.choosy() {
		msg.Hold = most
	}
	s := &search{request: r, sub: catalog.SubQuery{SubQuery: sub, Whole: r.query, Msg: msg, In: r.in}}
	if old := r.searches[part]; old != nil {
		s.earlier = cmp.Or(old.walk, old.earlier)
	}
	return s
}

func (o *Origin) launch(s *search) {
	s.running = true
	if s.span = o.Tracer.Begin(s.request.in, "sub-query"); s.span != nil {
		s.span.Text("wants", s.sub.String())
		s.span.Number("round", int64(s.sub.Msg.Round))
		s.sub.In = s.span.Within(s.sub.In)
	}
	o.Searcher.Search(s.sub)
}

// topUp searches again for just what rivals have taken of what was found, and reports whether they have.
func (o *Origin) topUp(r *request) (short bool) {
	if r.topUps >= maxTopUps || r.timedOut || r.choosy() {
		return false
	}
	for part, old := range r.searches {
		if old.short() {
			s := o.newSearch(r, part, 0)
			s.had, s.sub.Msg.Settles = r.found(part), false
			s.sub.Msg.Want -= s.had
			r.searches[part], short = s, true
			o.launch(s)
		}
	}
	r.topUps++
	return short
}

// widen starts another round for each part whose search stopped early, and reports whether there
// was any. While some have too little, it leaves the others alone.
func (o *Origin) widen(r *request) (widened bool) {
	short := slices.ContainsFunc(r.searches, func(s *search) bool { return s.short() && !s.exhausted() })
	for part, s := range r.searches {
		if s.ending != Enough || r.timedOut || short && !s.short() {
			continue
		}
		if s.exhausted() {
			s.ending = Partial // the strategy does not say that it has seen all
			continue
		}
		r.searches[part], widened = o.newSearch(r, part, s.sub.Msg.Round+1), true
		o.launch(r.searches[part])
	}
	return widened
}

// short reports whether a search stopped early, and its part has too little after all.
func (s *search) short() bool {
	least, _ := s.sub.Want()
	return s.ending == Enough && s.request.found(s.part()) < least
}

// exhausted reports whether the strategy was asked for everything, and has ended the search.
func (s *search) exhausted() bool {
	return s.sub.Msg.Want == catalog.Everything && s.sub.Msg.Round > 1 && !s.cut
}

func (o *Origin) searchOf(id SearchID) *search {
	if r := o.requests[id.Request]; r != nil {
		for _, s := range r.searches {
			if s.sub.Msg.Search == id.Serial {
				return s
			}
		}
	}
	return nil
}

// Deliver takes an offer that a search has found, even after the search has ended.
func (o *Origin) Deliver(id SearchID, offer *wire.Offer) { o.takeOffer(offer, o.searchOf(id)) }

// Finish ends a search. Silent names any nodes that did not answer.
func (o *Origin) Finish(id SearchID, ending Ending, silent []string) {
	o.endSearch(o.searchOf(id), ending, silent)
}

// Settler returns the node that settled a request which has just ended, if one did.
func (o *Origin) Settler(id uint64) (rpc.Peer, bool) {
	if f := o.history.find(id); f != nil {
		return f.settler, f.settler.Name != ""
	}
	return rpc.Peer{}, false
}

func (o *Origin) endSearch(s *search, ending Ending, silent []string) {
	if s != nil && s.running {
		s.halt(ending)
		s.request.noteSilent(silent...)
		o.evaluateSoon(s.request)
	}
}

func (s *search) halt(ending Ending) {
	if s.unsure = ending == Explored; s.unsure {
		ending = Covered
	}
	s.running, s.ending = false, ending
	s.walk.Stop()
	switch {
	case s.span == nil:
		return
	case s.request.settler.Name != "": // an owner granted it all, and made no offer
		s.sub.NoteFound(s.span, s.sub.Msg.Want)
		s.span.Text("ending", "granted")
	default:
		s.sub.NoteFound(s.span, s.request.found(s.part()))
		s.span.Text("ending", [...]string{"enough", "covered", "partial"}[min(ending, Partial)])
	}
	s.span.End()
}

// stopSearches cancels the searches that are running, which then count as ended so.
func (o *Origin) stopSearches(r *request, as Ending) {
	for _, s := range r.searches {
		if s.running {
			s.cut = true
			s.halt(as)
			id := SearchID{r.Id, s.sub.Msg.Search}
			o.Loop.Soon(func() { o.Searcher.Cancel(id) })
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

// Sweepable returns the sub-query of a search that is running, and that no sweep has taken over.
func (o *Origin) Sweepable(id SearchID) (catalog.SubQuery, bool) {
	if s := o.searchOf(id); s != nil && s.running && s.walk == nil {
		return s.sub, true
	}
	return catalog.SubQuery{}, false
}

// Sweep does a search that is Sweepable by a walk, in a scope, and shows each offer to seen. It holds
// nothing: when resources are scarce, sweeps that hold keep from each other what none of them can
// use yet. A part's later sweeps go on from where the last one stopped, so a request seldom asks
// an owner about a part twice.
func (o *Origin) Sweep(id SearchID, in spans.Scope, seen func(*wire.Offer)) {
	if s := o.searchOf(id); !o.waitsInstead(s) {
		o.sweep(s, in, seen)
	}
}

// Unanswered notes that some of a search has had no answer. A host may then be full only with what
// it has granted to this request, so the request's sweeps leave none out.
func (o *Origin) Unanswered(id SearchID) {
	if s := o.searchOf(id); s != nil {
		s.request.unanswered = true
	}
}

// askFull has sweeps go on to some of the hosts that they left out as full, and reports whether there were
// any. A request is busy only if hosts that have answered could serve it, so it asks until some could.
func (o *Origin) askFull(r *request) (asked bool) {
	for part, old := range r.searches {
		if old.walk.Skipped() && !old.cut && !r.timedOut {
			o.sweepAgain(r, part, min(max(1, widening*old.full), maxCandidates))
			asked = true
		}
	}
	return asked
}

// makeSure has sweeps go over the searches that ended as Explored, and reports whether there were any.
func (o *Origin) makeSure(r *request) (swept bool) {
	incomplete := r.timedOut || r.sawPart()
	for part, old := range r.searches {
		switch {
		case !old.unsure:
		case incomplete:
			r.partial = true
		default:
			o.sweepAgain(r, part, 0)
			swept = true
		}
	}
	return swept
}

// sawPart reports whether a request may have missed a host.
func (r *request) sawPart() bool {
	return r.partial || slices.ContainsFunc(r.searches, func(s *search) bool { return s.ending != Covered || s.walk.Skipped() })
}

// sweepAgain replaces a part's search, which has ended, with a sweep for everything.
func (o *Origin) sweepAgain(r *request, part, full int) {
	s := o.newSearch(r, part, r.searches[part].sub.Msg.Round)
	s.sub.Msg.Want, s.full, s.running = catalog.Everything, full, true
	r.searches[part] = s
	o.sweep(s, r.in, nil)
}

func (o *Origin) sweep(s *search, in spans.Scope, seen func(*wire.Offer)) {
	msg := s.sub.Msg
	s.walk = &walk.Walk{
		In: in, Thrifty: msg.Want != catalog.Everything, Thorough: true, SkipsFull: !s.request.unanswered, Full: s.full,
		Probe: func() *wire.Probe { return &wire.Probe{SubQuery: msg} },
		Answer: func(f *wire.Findings) {
			offer := f.GetOffer()
			if offer == nil {
				return
			}
			o.takeOffer(offer, s)
			if seen != nil {
				o.Loop.Soon(func() { seen(offer) })
			}
			if msg.Round == 0 && s.request.found(s.part()) >= msg.Want+s.had {
				o.endSearch(s, Enough, nil)
			}
		},
		Done: func(silent []string, unsure bool) {
			if len(silent) > 0 || unsure {
				o.endSearch(s, Partial, silent)
			} else {
				o.endSearch(s, Covered, nil)
			}
		},
	}
	o.Walker.Start(s.walk, s.earlier)
}
