package atlas

// This file knows which run of a member was last heard from. A farewell may arrive after its member
// has come back, and must not then take it off the roster. Versions cannot tell, since clocks may disagree.

import (
	"slices"
	"time"
)

// runKnownFor is how long a run is remembered after it was last heard from.
const runKnownFor = time.Minute

// A run is the latest author under a key.
type run struct {
	key            Key
	author, former uint64
	heard          time.Duration
}

func (m *Map) runOf(k Key) *run {
	for i := range m.runs {
		if r := &m.runs[i]; r.key == k && m.now < r.heard+runKnownFor {
			return r
		}
	}
	return nil
}

// reporting reports whether a run was heard from as lately as a parent or a child must be.
func (m *Map) reporting(r *run) bool { return m.now < r.heard+m.cfg.Beat+patience }

// noteRun notes who wrote a frame that came from a member itself.
func (m *Map) noteRun(k Key, author uint64) {
	switch r := m.runOf(k); {
	case r == nil:
		m.runs = slices.DeleteFunc(m.runs, func(r run) bool { return r.heard+runKnownFor <= m.now })
		m.runs = append(m.runs[max(0, len(m.runs)+1-maxNotes):], run{key: k, author: author, heard: m.now})
		m.reprieve(k)
	case author == r.former && m.reporting(r): // the frame is late, unless the other run's was
	case author == r.author:
		r.heard = m.now
	default:
		*r = run{k, author, r.author, m.now}
		m.reprieve(k)
	}
}

// reprieve gives a new run time to answer the calls that went to the one before. It counts on this member
// to have it as live, now that they have met.
func (m *Map) reprieve(k Key) {
	extend := func(c *call) {
		if c.Key == k && c.unanswered > 0 {
			c.since = max(c.since, m.now-patience/2)
		}
	}
	if m.parent != nil {
		extend(&m.parent.call)
	}
	for _, mt := range m.meetings {
		extend(&mt.call)
	}
}

// Author names this run of the member.
func (m *Map) Author() uint64 { return m.author }

// Returned reports whether another run of a member has taken over from the one that an author names.
// Zero names any that has fallen silent.
func (m *Map) Returned(now time.Duration, k Key, author uint64) bool {
	m.advance(now)
	r := m.runOf(k)
	return r != nil && r.author != author && (author != 0 || m.reporting(r))
}
