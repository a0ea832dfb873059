package atlas

// This file withdraws a ceiling before more comes free under it.
//
// A member tells its parent, which withdraws its own ceiling before it confirms. So once a withdrawal
// is confirmed, no head has a ceiling that rests on the member's. If the parent does not confirm, the
// member tells the root. That vouches for no ceiling until any that nobody reports have lapsed, and every
// sweep starts there. A member also withdraws from a parent that it leaves. One that is cut off
// from both stays bound by its ceiling until its own side has a root, or the ceiling has lapsed.
// A root that has lost its parent confirms nothing until the other side must have missed its reports.

import (
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay/internal/wire"
)

const (
	// confirmWithin, and a few round trips, is how long a withdrawal waits before it is repeated.
	confirmWithin = 50 * time.Millisecond
	// parentTries is how often it goes to the parent, before it goes to the root.
	parentTries = 2
	// Each later try waits longer, up to so many times as long.
	slowestTry = 4
)

type withdrawal struct {
	from   *uplink // the parent that may have a ceiling from this member, or nil
	serial uint64  // of a withdrawal that is under way, or zero
	tries  int
	since  time.Duration
	next   time.Duration
	owed   []confirmation // to others, once it is over

	doubtUntil time.Duration // the root vouches for no ceiling before then
	splitUntil time.Duration // nor confirms any withdrawal, since a parent that it has lost may have
}

type confirmation struct {
	key            Key
	addr           string
	author, serial uint64
}

// lapse is how long a ceiling that is no longer reported may last, at a head or above it.
func (m *Map) lapse() time.Duration { return 2 * (m.cfg.Beat + patience) }

// Withdraw takes back this member's ceiling, since more is about to come free.
func (m *Map) Withdraw(now time.Duration) {
	c := &m.ceiling
	c.own, c.restsAt = nil, now+restless
	if c.large {
		c.readAt = c.restsAt
	}
	m.changed = m.changed || m.withdrawal.from != nil
}

// Promised reports whether some head may have a ceiling that rests on this member's.
func (m *Map) Promised() bool { return m.withdrawal.from != nil }

// Vouches reports whether a sweep that starts at this member may go by ceilings.
func (m *Map) Vouches(now time.Duration) bool {
	for s := range m.led {
		if s.ceiling() != nil && now >= s.child.ceiling.heard+m.cfg.Beat+patience { // this member has been paused
			return false
		}
	}
	return m.parent == nil && now >= m.withdrawal.doubtUntil
}

// noteLostParent is called before a member takes another parent, or none. One that it has given up
// on has had no report for patience, and goes by its ceilings for a beat more.
func (m *Map) noteLostParent() {
	if p := m.parent; p != nil && p.accepted && m.suspects.has(p.Key) {
		m.withdrawal.splitUntil = m.now + m.cfg.Beat
	}
}

// speaksForAll reports whether this member is the root, and no other can still go by older ceilings.
func (m *Map) speaksForAll() bool { return m.parent == nil && m.now >= m.withdrawal.splitUntil }

// stepWithdrawal begins or repeats a withdrawal if that is due, and confirms those of others.
func (m *Map) stepWithdrawal() {
	w := &m.withdrawal
	if w.from != nil && w.serial == 0 && (w.from != m.parent || m.ceilingBelow() == nil) {
		m.ceiling.serial++
		w.serial, w.tries, w.since, w.next = m.ceiling.serial, 0, m.now, m.now
	}
	switch {
	case w.serial == 0 || m.now < w.next:
	case m.now >= w.since+m.lapse():
		m.withdrawn()
	case m.speaksForAll() && w.tries >= parentTries:
		w.doubtUntil = m.now + m.lapse()
		m.withdrawn()
	default:
		m.sendWithdrawal()
	}
	if w.serial == 0 && (m.parent == nil || m.parent.accepted) { // until then it may have the ceiling of an earlier run
		for _, c := range w.owed {
			m.confirm(c)
		}
		w.owed = nil
	}
}

func (m *Map) sendWithdrawal() {
	w := &m.withdrawal
	w.tries++
	w.next = m.now + min(time.Duration(min(max(1, w.tries-parentTries), slowestTry))*(confirmWithin+4*w.from.roundTrip), restless)
	send := func(to Contact, doubts bool) {
		r := m.newReport()
		r.To, r.Serial, r.Withdraws, r.Doubts = to.Key[:], w.serial, true, doubts
		m.cfg.Send(to.Addr, &wire.Frame{Body: &wire.Frame_Report{Report: r}})
	}
	if send(w.from.Contact, false); w.tries > parentTries {
		for _, c := range m.Least() { // the root, and those that would take its place
			send(c, true)
		}
		m.hurry() // so that a parent that is gone is soon given up
	}
}

func (m *Map) withdrawn() {
	m.withdrawal.from, m.withdrawal.serial, m.ceiling.reported, m.changed = nil, 0, nil, true
	m.stockChanged(m.now)
}

// onWithdrawal takes back the ceiling of a member that is a child, or was. Or it takes word that one's
// parent does not answer.
func (m *Map) onWithdrawal(from Key, addr string, r *wire.Report) {
	w, c := &m.withdrawal, confirmation{from, addr, r.Author, r.Serial}
	if string(r.To) != string(m.self.Key[:]) || r.Serial == 0 {
		return
	}
	if r.Doubts {
		if w.doubtUntil = m.now + m.lapse(); m.speaksForAll() {
			m.confirm(c)
		}
		return
	}
	if _, s := m.slotOf(from); s != nil && s.child != nil && s.child.author == r.Author {
		m.takeCeiling(s, r)
	}
	m.changed = true
	if len(w.owed) < maxMeetings && !slices.Contains(w.owed, c) {
		w.owed = append(w.owed, c)
	}
}

func (m *Map) confirm(c confirmation) {
	m.cfg.Send(c.addr, chartFrame(&wire.Chart{Tree: m.cfg.Tree, To: c.key[:], Child: c.author, Withdrawn: c.serial}))
}

func (m *Map) onConfirmed(c *wire.Chart) {
	if w := &m.withdrawal; c.Child == m.author && c.Withdrawn == w.serial {
		m.withdrawn()
	}
}
