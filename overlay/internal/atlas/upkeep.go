package atlas

import (
	"slices"
	"time"
)

const (
	// patience is how long a member may leave reports unanswered before it is
	// taken to be silent.
	patience = 2 * time.Second
	// retryGap is the time between reports that go unanswered.
	retryGap = 250 * time.Millisecond
	// suspectFor is how long hearsay cannot revive a member that this one found silent.
	suspectFor = 30 * time.Second
	// metFor is how long an exchange of rows counts as fresh.
	metFor = 2 * time.Second
	// stall is the lateness of a tick past which this node doubts itself.
	stall = 500 * time.Millisecond
)

// Wake returns when Step must next be called.
func (m *Map) Wake() time.Duration {
	if m.changed {
		return m.now
	}
	wake := min(m.beatAt, m.pushAt, m.supply.dueAt, m.ceiling.readAt)
	if m.withdrawal.serial != 0 {
		wake = min(wake, m.withdrawal.next)
	}
	if m.parent != nil {
		wake = min(wake, m.parent.next)
	}
	for _, mt := range m.meetings {
		wake = min(wake, mt.next)
	}
	return wake
}

// Step does whatever is due.
func (m *Map) Step(now time.Duration) {
	m.advance(now)
	if now >= m.beatAt {
		m.beat()
	}
	m.giveUp()
	for m.changed {
		m.changed = false
		m.answerCallers()
		m.chooseParent()
		m.absorb()
		m.tend()
		m.acknowledge()
		m.findWitnesses()
	}
	if now >= m.ceiling.readAt {
		m.readRoom()
	}
	m.stepWithdrawal()
	m.report()
	m.meet()
	if now >= m.pushAt {
		m.push()
	}
	if now >= m.supply.dueAt {
		m.reportStock()
	}
}

// advance moves the clock on. A node that was itself paused or starved has not
// been listening, so that time counts against nobody.
func (m *Map) advance(now time.Duration) {
	if now-m.now > stall {
		if late := now - max(m.Wake(), m.now); late > stall {
			m.excuse(late)
		}
	}
	m.now = now
}

func (m *Map) excuse(late time.Duration) {
	if m.parent != nil {
		m.parent.since += late
	}
	for _, mt := range m.meetings {
		mt.since += late
	}
	for _, s := range m.slots {
		if s.child != nil {
			s.child.heard += late
		}
	}
}

// slots yields every slot that has a row, with its depth.
func (m *Map) slots(yield func(int, *slot) bool) {
	for _, l := range m.levels {
		for d := range l.slots {
			if s := &l.slots[d]; s.row != nil && !yield(l.depth, s) {
				return
			}
		}
	}
}

// led yields the slots that have a row, at the levels that this member leads.
func (m *Map) led(yield func(*slot) bool) {
	for _, l := range m.levels {
		for d := 0; d < fanOut && m.leads(l.depth); d++ {
			if s := &l.slots[d]; s.row != nil && !yield(s) {
				return
			}
		}
	}
}

// beat does the slow chores: lapses, overdue children, and one probe of the silent.
func (m *Map) beat() {
	m.beatAt = m.now + m.cfg.Beat
	if p := m.parent; p != nil && p.next > m.now && p.next < m.beatAt && p.unanswered == 0 {
		m.beatAt = p.next // share the wake-up with the next report
	}
	m.tentative.lapse(m.now)
	met, forgiven := m.met.lapse(m.now), m.suspects.lapse(m.now)
	if m.changed = m.changed || met || forgiven; len(m.met) > 0 {
		m.beatSoon()
	}
	m.reviewRoom()
	var silent []*Row
	for s := range m.led {
		if c := s.child; c != nil {
			if overdue := c.heard + m.cfg.Beat + patience; m.now >= overdue {
				m.suspect(c.Key)
			} else {
				m.beatAt = min(m.beatAt, overdue)
			}
		}
		if s.child == nil && !s.row.Live() && len(s.row.Contacts) > 0 {
			silent = append(silent, s.row)
		}
	}
	if len(silent) > 0 {
		row := silent[m.probed%len(silent)]
		known := row.Contacts
		if len(row.Members) > len(known) {
			known = contactsOf(row.Members)
		}
		m.sendMeet(known[m.probed/len(silent)%len(known)], true)
		m.probed++
		m.beatSoon()
	}
}

// beatSoon brings the chores forward, since something is amiss.
func (m *Map) beatSoon() { m.beatAt = min(m.beatAt, m.now+maxWait*m.cfg.Lull) }

// Doubt checks on the parent or child at an address without waiting for the next beat,
// since it has left some other call unanswered.
func (m *Map) Doubt(now time.Duration, addr string) {
	m.advance(now)
	if m.parent != nil && m.parent.Addr == addr {
		m.hurry()
	}
	for s := range m.led {
		if s.child != nil && s.child.Addr == addr {
			m.arrange(s.child.Contact)
		}
	}
}

// Recheck has this member meet the heads of its rows again before it acknowledges anything. They may have
// found another parent while it was not running.
func (m *Map) Recheck(now time.Duration) {
	m.advance(now)
	for s := range m.led {
		s.child = nil
	}
	m.met, m.changed = nil, true
}

// giveUp suspects those who have not answered in time.
func (m *Map) giveUp() {
	if p := m.parent; p != nil && p.overdue(m.now) {
		m.suspect(p.Key)
		m.canvass(p)
	}
	m.endMeetings(false, func(mt *meeting) bool {
		if !mt.overdue(m.now) {
			return false
		}
		if !mt.blind {
			m.suspect(mt.Key)
		}
		return true
	})
}

// canvass calls on all who could take a lost parent's place at once, so that any
// number of dead ones cost one wait. It looks further up if the lost parent was
// itself a stand-in.
func (m *Map) canvass(lost *uplink) {
	for depth, s := range m.slots {
		if (depth == lost.depth || depth < lost.depth && !lost.charted) && s.row.Key.Less(m.self.Key) {
			m.arrangeAll(s.row)
		}
	}
}

// retrySilent follows a sign that the network has healed: the silent are all worth
// another try.
func (m *Map) retrySilent() {
	if m.now < m.retrySilentAt {
		return
	}
	m.suspects, m.changed, m.retrySilentAt = nil, true, m.now+2*patience
	for depth, s := range m.slots {
		if m.leads(depth) && !s.row.Live() && len(s.row.Contacts) > 0 {
			m.sendMeet(s.row.Contacts[0], true)
		}
	}
}

func (m *Map) suspect(k Key) {
	m.suspects.add(k, m.now+suspectFor)
	m.changed = true
	m.beatSoon()
}

// answers reports whether a contact is another member that may be answering.
func (m *Map) answers(c Contact) bool {
	return !c.Silent && c.Key != m.self.Key && !m.suspects.has(c.Key)
}

// viable returns the least contact of a row that may be answering.
func (m *Map) viable(r *Row) (Contact, bool) {
	if r != nil {
		for _, c := range r.Contacts {
			if m.answers(c) {
				return c, true
			}
		}
	}
	return Contact{}, false
}

// chooseParent finds the least live key of the longest prefix that has one less
// than this member's.
func (m *Map) chooseParent() {
	for _, l := range slices.Backward(m.levels) {
		for d := range m.self.Key.Digit(l.depth) {
			if c, ok := m.viable(l.slots[d].row); ok {
				if m.parent == nil || m.parent.Contact != c {
					m.resign()
					m.noteLostParent()
					m.parent = &uplink{call: call{Contact: c, next: m.now}, depth: l.depth, lists: true}
					m.epoch++
				}
				return
			}
		}
	}
	m.noteLostParent()
	m.parent = nil
}

// tend looks after the levels that this member leads: it writes down who is
// silent, and calls on each head that is not reporting.
func (m *Map) tend() {
	for depth, s := range m.slots {
		if c := s.child; c != nil && (!m.leads(depth) || m.suspects.has(c.Key) || c.author != s.row.author) {
			s.child = nil
			m.supply.stale = true
		}
		if !m.leads(depth) || s.child != nil {
			continue
		}
		if doubted := m.doubting(s.row); doubted != s.row {
			m.put(doubted)
			m.arrangeAll(s.row)
		}
		m.consult(s.row)
	}
}
