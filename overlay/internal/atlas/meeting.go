package atlas

import (
	"math/bits"
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay/internal/wire"
)

const (
	maxMeetings  = Digits * fanOut
	maxInherited = 16
)

// A call is a run of reports to one member.
type call struct {
	Contact
	next       time.Duration // when the next report is due
	since      time.Duration // when the first unanswered one left
	unanswered int
}

func (c *call) sent(now time.Duration) {
	if c.unanswered == 0 {
		c.since = now
	}
	c.unanswered++
	c.next = now + retryGap
}

func (c *call) overdue(now time.Duration) bool { return c.unanswered > 0 && now-c.since >= patience }

// A meeting is an exchange of rows with a member other than the parent.
type meeting struct {
	call
	blind    bool   // only the address is known
	referrer string // the address of whoever named the member, if this one is passing
	shown    uint64 // this member's version in the first report
}

// with reports whether a meeting is with the member that a chart came from.
func (mt *meeting) with(from Contact, replyAddr string) bool {
	if mt.blind {
		return mt.Addr == from.Addr || mt.Addr == replyAddr
	}
	return mt.Key == from.Key
}

// outlived reports whether a member that is being met has a tombstone for this one's prefix, too late
// for the row that it was shown to replace. This member is then in none of its rows.
func (m *Map) outlived(from Contact, replyAddr string, c *wire.Chart) bool {
	at := slices.IndexFunc(m.meetings, func(mt *meeting) bool { return mt.with(from, replyAddr) })
	if at < 0 || len(c.Mirror) == 0 {
		return false
	}
	mirror, err := m.cfg.loadRow(c.Mirror)
	return err == nil && mirror.vacant() && mirror.version >= m.meetings[at].shown
}

// Introduce has this member meet whichever one is at an address.
func (m *Map) Introduce(addr string) {
	if len(m.meetings) < maxMeetings && !slices.ContainsFunc(m.meetings, func(mt *meeting) bool { return mt.Addr == addr }) {
		m.meetings = append(m.meetings, &meeting{call: call{Contact: Contact{Addr: addr}, next: m.now}, blind: true})
	}
}

// arrange has this member meet another, unless it has just done so. It reports
// whether the meeting is still to come.
func (m *Map) arrange(c Contact) bool {
	if m.met.has(c.Key) {
		return false
	}
	if m.parent != nil && m.parent.Key == c.Key {
		return !m.parent.charted
	}
	known := slices.ContainsFunc(m.meetings, func(mt *meeting) bool { return !mt.blind && mt.Key == c.Key })
	if !known && len(m.meetings) < maxMeetings {
		m.meetings = append(m.meetings, &meeting{call: call{Contact: c, next: m.now}})
	}
	return true
}

// arrangeAll has this member meet everyone of a row who may be answering.
func (m *Map) arrangeAll(r *Row) {
	known := r.Contacts
	if len(r.Members) > len(known) && len(r.Members) <= MaxListed {
		known = contactsOf(r.Members)
	}
	for _, c := range known {
		if m.answers(c) {
			m.arrange(c)
		}
	}
}

// consult has this member meet a row's head. A head with no place in the tree yet does not speak for
// the rest, so the next in line is then met too. It reports whether a meeting is still to come.
func (m *Map) consult(r *Row) bool {
	for _, c := range r.Contacts {
		if !m.answers(c) {
			continue
		}
		if due := m.arrange(c); due || !m.tentative.has(c.Key) {
			return due
		}
	}
	return false
}

func (m *Map) meet() {
	for _, mt := range m.meetings {
		if m.now >= mt.next {
			if mt.unanswered == 0 {
				mt.shown = m.leaf.version
			}
			m.sendMeet(mt.Contact, !mt.blind)
			mt.sent(m.now)
		}
	}
}

func (m *Map) sendMeet(to Contact, keyed bool) {
	r := m.newReport()
	own, depth := m.leaf, Digits
	if keyed {
		r.To, depth = to.Key[:], m.self.Key.Shared(to.Key)
		own = m.Own(depth + 1)
		m.addDeposit(r, to, own)
	}
	r.Own, r.Addr = own.bytes, m.self.Addr
	r.Have, r.Lists = m.hashes(depth), true
	r.Passing = m.passing()
	m.cfg.Send(to.Addr, &wire.Frame{Body: &wire.Frame_Report{Report: r}})
}

// consider takes what is worth having from a row that nobody vouches for.
func (m *Map) consider(theirs *Row) {
	if !m.foreign(theirs) {
		return
	}
	_, s := m.slotOf(theirs.Key)
	if s == nil || s.row == nil {
		m.put(theirs)
		return
	}
	if theirs.Live() && m.suspects.has(theirs.Contacts[0].Key) && m.now >= m.doubtAt {
		m.doubtAt = m.now + retryGap
		m.sendMeet(theirs.Contacts[0], true) // others hear from it, so this member may be wrong
	}
	mine := s.row
	newer, outdated := theirs.supersedes(mine), m.outdated(theirs, mine)
	switch {
	case s.child != nil && newer && !outdated && theirs.vacant() && theirs.Key == s.child.Key:
		m.put(theirs)
	case (s.child != nil || !newer) && m.lacks(mine, theirs):
		m.put(m.union(mine, theirs))
		m.revive(theirs)
	case s.child != nil:
	case newer && outdated:
		m.put(m.union(theirs, mine))
		m.revive(mine)
	case newer:
		m.put(theirs)
		m.revive(mine)
	case !mine.vacant():
		m.revive(theirs)
	case theirs.Live() && theirs.listed() && theirs.member(mine.Key) < 0: // the tombstone is another's
		m.put(theirs)
	default: // it may be of a clock that was ahead
		if c, ok := m.viable(theirs); ok {
			m.arrange(c)
		}
	}
}

// revive notes a row's head in the row that this map has for it, if it would be
// the head there too. That is hearsay, so it never outweighs a child's own word.
func (m *Map) revive(other *Row) {
	if c, ok := m.viable(other); ok {
		if _, s := m.slotOf(c.Key); s != nil && s.child == nil {
			m.note(c)
		}
	}
}

// note records that a member is live, if that makes it the head of its slot.
func (m *Map) note(c Contact) {
	_, s := m.slotOf(c.Key)
	if s == nil || s.row.vacant() || s.child != nil && s.child.Key != c.Key {
		return
	}
	if head, ok := m.viable(s.row); !ok || c.Key.Less(head.Key) || c.Key == head.Key && c != head {
		m.put(m.doubting(s.row).noting(c))
	}
}

// doubting returns a row in which this member's suspects are silent.
func (m *Map) doubting(r *Row) *Row {
	for {
		i := slices.IndexFunc(r.Contacts, func(c Contact) bool { return !c.Silent && m.suspects.has(c.Key) })
		if i < 0 {
			return r
		}
		silent := r.Contacts[i]
		silent.Silent = true
		r = r.noting(silent)
	}
}

// inherit takes on a row that another member wrote for one of this member's own
// prefixes. It reports false if there is no room for it yet.
func (m *Map) inherit(mirror *Row) bool {
	if mirror.version >= m.leaf.version && (mirror.vacant() || !mirror.Live()) {
		m.Describe(m.self, m.leaf.Summary, mirror.version+1)
	}
	if i := mirror.member(m.self.Key); i >= 0 {
		if other := mirror.Members[i].Contact; !other.Silent && other.Addr != m.self.Addr {
			m.twin = &other
		}
	}
	if card, later := m.later(mirror, m.self); later {
		m.laterCard = card
	}
	covers := func(r *Row) bool { return r.author == mirror.author && mirror.within(r) && !m.lags(r, mirror) }
	if mirror.vacant() || slices.ContainsFunc(m.inherited, covers) {
		return true
	}
	if len(m.inherited) == maxInherited {
		return false
	}
	m.inherited, m.changed = append(m.inherited, mirror), true
	return true
}

// absorb works through the inherited rows. A live member of one has the details,
// so it is enough to meet it; failing that, the row itself is all there is.
func (m *Map) absorb() {
	had := len(m.inherited) > 0
	m.inherited = slices.DeleteFunc(m.inherited, func(r *Row) bool {
		c, live := m.viable(r)
		if m.consult(r) {
			if c != r.Contacts[0] {
				m.arrangeAll(r)
			}
			return false
		}
		m.scatter(r, live)
		m.overrule(r)
		return true
	})
	if had && len(m.inherited) == 0 {
		m.hurry()
	}
}

// scatter files the members of an inherited row in slots that are still empty.
func (m *Map) scatter(r *Row, met bool) {
	switch {
	case m.foreign(r):
		m.consider(r)
	case r.listed():
		m.scatterMembers(r)
	case !met && r.Span < Digits:
		m.scatterBranches(r)
	}
}

func (m *Map) scatterMembers(r *Row) {
	for rest := r.Members; len(rest) > 0; {
		first, n := rest[0].Key, 1
		depth := m.self.Key.Shared(first)
		for n < len(rest) && first.Shared(rest[n].Key) > depth {
			n++
		}
		if mine := m.rowOf(first); depth < Digits && mine == nil {
			m.put(r.only(rest[:n], 0))
		} else if mine != nil {
			if part := r.only(rest[:n], 0); m.lacks(mine, part) {
				m.put(m.union(mine, part))
			}
		}
		rest = rest[n:]
	}
}

// scatterBranches deals with a row too large to list, none of whose contacts
// answers. Each of its branches gets the whole summary, so that a search which
// might have needed one of them is not told that it saw everything.
func (m *Map) scatterBranches(r *Row) {
	for d := range fanOut {
		key := m.self.Key.WithDigit(r.Span, d)
		if r.branches&(1<<d) == 0 || key == m.self.Key || m.rowOf(key) != nil {
			continue
		}
		part := Row{
			Key: key, Span: r.Span + 1, Size: max(1, r.Size/bits.OnesCount16(r.branches)),
			Summary: r.Summary, summary: r.summary, author: r.author,
		}
		for _, c := range r.Contacts {
			if c.Key.Shared(key) > r.Span {
				part.Contacts = append(part.Contacts, c)
			}
		}
		m.put(part.sealed())
	}
}
