package overlay

// This file decides what a request does next with the offers that it has.

import (
	"slices"

	"github.com/gohard/go-hard/query"
)

func (m *Machine) evaluateSoon(r *request) {
	if !r.due {
		r.due = true
		m.soon(func() {
			r.due = false
			m.evaluate(r)
		})
	}
}

func (m *Machine) evaluate(r *request) {
	switch {
	case r.over || r.phase == waiting && r.resting:
	case r.phase == waiting:
		if fit := m.fit(r); fit.Outcome == query.Fits {
			m.proceed(r, fit)
		}
	case r.phase != searching || r.timer.running() || len(r.errands) > 0:
	case slices.ContainsFunc(r.searches, func(s *search) bool { return s.running }):
		m.evaluateEarly(r)
	default:
		m.evaluateFully(r)
	}
}

// evaluateEarly goes ahead while searches still run, if they could find nothing better.
func (m *Machine) evaluateEarly(r *request) {
	if len(r.owners) < r.refitAt || r.choosy() && (r.Compare == 0 || len(r.owners) < int(r.Compare)) {
		return
	}
	for part, s := range r.searches {
		if _, most := s.sub.Want(); r.found(part) < most {
			r.refitAt = len(r.owners) + len(r.owners)/64
			return
		}
	}
	if fit := m.fit(r); fit.Outcome == query.Fits && fit.Full {
		m.proceed(r, fit)
	} else {
		r.refitAt = len(r.owners) + len(r.owners)/4 + 1
	}
}

// evaluateFully decides, now that every search has ended.
func (m *Machine) evaluateFully(r *request) {
	if r.choosy() && m.measureOwners(r) {
		return
	}
	fit := m.fit(r)
	switch {
	case fit.Outcome == query.Fits && fit.Full:
		m.proceed(r, fit)
	case fit.Outcome != query.Fits && r.lacksForSure() && m.fitsIdle(r).Outcome == query.Fits:
		m.refuse(r, fit)
	case m.topUp(r) || m.widen(r):
	case m.measurePairs(r, fit.Unmeasured):
	case fit.Outcome == query.Fits:
		m.proceed(r, fit)
	default:
		m.refuse(r, fit)
	}
}

// lacksForSure reports whether some part has too little free in the whole cluster,
// so that searching further for the others cannot help.
func (r *request) lacksForSure() bool {
	if slices.ContainsFunc(r.owners, func(o *owner) bool { return o.host.Part }) {
		return false // what no one owner has, two on one host may
	}
	for _, s := range r.searches {
		if s.ending != Covered {
			continue
		}
		least, _ := s.sub.Want()
		for _, o := range r.owners {
			_, got := s.sub.Take(&o.stock, least)
			if least -= got; least <= 0 {
				break
			}
		}
		if least > 0 {
			return true
		}
	}
	return false
}

func (m *Machine) fit(r *request) query.Fit {
	var s *span
	if r.phase != waiting { // a waiter fits again with every word from its owners
		s = m.begin(r.in, "fit")
	}
	fit := r.query.Fit(r.stocks(), r.options())
	s.number("owners", int64(len(r.owners)))
	s.text("outcome", fit.Outcome.String())
	s.end()
	return fit
}

// fitsIdle fits the request to its owners as if nothing of theirs were taken. The
// ranker has no say, since it may refuse a host only for how it is now.
func (m *Machine) fitsIdle(r *request) query.Fit {
	return r.query.Fit(r.idleStocks(), query.Options{Measured: r.measured})
}

func (r *request) options() query.Options {
	return query.Options{Ranker: r.ranker, Measured: r.measured}
}
