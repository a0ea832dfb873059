package atlas

// This file is a member's side of the edge to its parent.

import (
	"slices"
	"strings"
	"time"

	"github.com/gohard/go-hard/overlay/internal/wire"
)

// The time between reports that carry news starts at minGap, and doubles up to
// maxGap while news keeps coming.
const (
	minGap = 2 * time.Millisecond
	maxGap = 250 * time.Millisecond
)

// An uplink is what a member knows of its standing with its parent.
type uplink struct {
	call
	depth int // the level at which the two keys part

	charted  bool     // the parent has answered
	accepted bool     // and has taken this member as its child
	holds    uint64   // the hash of the row that the parent has for this member
	absorbed uint64   // the hash of the row that the parent had before
	lists    bool     // the next report must list this member's rows
	gifts    []*Row   // rows that the parent lacks
	took     []uint64 // the hashes of those that it has had

	epoch  uint64 // as last reported
	sentAt time.Duration
	gap    time.Duration

	roundTrip time.Duration
}

// hurry brings the next report forward.
func (m *Map) hurry() {
	if p := m.parent; p != nil && p.unanswered == 0 {
		p.next = min(p.next, max(m.now, p.sentAt+p.gap))
	}
}

func (m *Map) newReport() *wire.Report {
	return &wire.Report{Tree: m.cfg.Tree, Key: m.self.Key[:], Author: m.author, Founded: m.founded, Tentative: !m.rooted, Accord: m.cfg.Accord}
}

// report tells the parent of this member's prefix, if that is due.
func (m *Map) report() {
	p := m.parent
	if p == nil {
		return
	}
	if p.epoch != m.epoch {
		m.hurry()
	}
	if m.now < p.next {
		return
	}
	own := m.Own(p.depth + 1)
	r := m.newReport()
	r.To, r.OwnHash, r.Epoch = p.Key[:], own.hash, m.epoch
	r.Claims, r.Digest = len(m.inherited) == 0, m.digest(p.depth, nil)
	if !p.accepted || p.holds != own.hash {
		r.Own, r.Addr, r.Absorbed = own.bytes, m.self.Addr, p.absorbed
	}
	if p.lists || !p.accepted {
		r.Have, r.Lists = m.hashes(p.depth), true
	}
	for _, gift := range p.gifts {
		r.Gifts = append(r.Gifts, gift.bytes)
	}
	r.RoundTrip = uint32(p.roundTrip.Microseconds())
	m.addStock(r)
	m.cfg.Send(p.Addr, &wire.Frame{Body: &wire.Frame_Report{Report: r}})

	if m.now-p.sentAt > 2*p.gap+minGap && p.accepted {
		p.gap = minGap
	} else {
		p.gap = min(max(2*p.gap, minGap), maxGap)
	}
	p.epoch, p.sentAt, p.gifts = m.epoch, m.now, nil
	p.sent(m.now)
}

// resign tells the parent that this member has found a better one. The parent
// will call back, and so learn of it too.
func (m *Map) resign() {
	if p := m.parent; p != nil && p.accepted && !m.suspects.has(p.Key) {
		r := m.newReport()
		r.To, r.Quiet = p.Key[:], true
		m.cfg.Send(p.Addr, &wire.Frame{Body: &wire.Frame_Report{Report: r}})
	}
}

// hashes lists the rows at and above a depth.
func (m *Map) hashes(depth int) []uint64 {
	var list []uint64
	for d, s := range m.slots {
		if d <= depth {
			list = append(list, s.row.hash)
		}
	}
	return list
}

// digest sums the hashes of the rows at and above a depth, but for one slot of theirs.
func (m *Map) digest(depth int, except *slot) (sum uint64) {
	for _, l := range m.levels {
		if l.depth <= depth {
			sum += l.digest
		}
	}
	if except != nil && except.row != nil {
		sum -= except.row.hash
	}
	return sum
}

// OnChart takes a chart from the node of the given name, which came from addr.
func (m *Map) OnChart(now time.Duration, name, addr string, c *wire.Chart) {
	m.advance(now)
	if c.Withdrawn != 0 {
		m.onConfirmed(c)
		return
	}
	if absent, ok := ParseKey(c.Absent); ok && absent != m.self.Key {
		m.suspect(absent)
		m.endMeetings(false, func(mt *meeting) bool { return !mt.blind && mt.Key == absent })
	}
	key, ok := ParseKey(c.Key)
	if !ok {
		return
	}
	from := Contact{Key: key, Name: strings.Clone(name), Addr: strings.Clone(c.Addr)} // or they would keep the whole frame
	if key == m.self.Key {
		m.sawTwin(from)
		return
	}
	if c.Referral != nil {
		m.referred(from, addr, c.Referral)
		return
	}
	m.heard(key)
	m.noteReceipt(from, c)
	if m.charted = true; c.Founded && !c.Unasked { // only an answer has every row that this member lacks
		m.found()
	}
	outlived := m.outlived(from, addr, c)
	m.endMeetings(c.Founded, func(mt *meeting) bool { return mt.with(from, addr) })
	p := m.parent
	if p != nil && p.Key != key {
		p = nil
	}
	accepted := p != nil && c.Child == m.author
	if accepted && len(c.Took) > 0 {
		p.took = append(p.took[max(0, len(p.took)-maxMeetings):], c.Took...)
	}
	for _, b := range c.Rows {
		row, err := m.cfg.loadRow(b)
		if err != nil {
			continue
		}
		if row.Live() && row.Contacts[0].Key == key { // the sender's own
			m.noteRun(key, row.author)
		}
		if accepted {
			m.adopt(row)
		} else {
			m.consider(row)
		}
	}
	if !accepted {
		fresh := metFor
		if !m.founded { // the other may soon find the cluster
			fresh = retryGap
		}
		if m.met.add(key, now+fresh); c.Tentative {
			m.tentative.add(key, now+fresh)
		} else {
			m.tentative.remove(key)
		}
		m.changed, m.beatAt = true, min(m.beatAt, now+fresh)
		if c.Addr != "" {
			m.note(from)
		}
	}
	mirror := m.mirrorOf(c)
	if outlived { // this member now has a later version to show
		m.met.remove(key)
		m.arrange(from)
	}
	if p != nil {
		m.answered(p, c, mirror)
	}
}

// mirrorOf returns the row that a chart has for this member's prefix, if it has been inherited.
func (m *Map) mirrorOf(c *wire.Chart) *Row {
	if len(c.Mirror) == 0 {
		return nil
	}
	mirror, err := m.cfg.loadRow(c.Mirror)
	if err != nil || !m.inherit(mirror) {
		return nil
	}
	return mirror
}

// heard notes that a member is answering.
func (m *Map) heard(k Key) {
	if p := m.parent; p != nil && p.Key == k && p.accepted && len(m.suspects) == 0 {
		return
	}
	if _, s := m.slotOf(k); m.suspects.remove(k) || s != nil && s.child == nil && !s.row.vacant() && !s.row.Live() {
		m.changed = true
		m.retrySilent()
	}
}

func (m *Map) sawTwin(other Contact) {
	if other.Addr != "" && other.Addr != m.self.Addr {
		m.twin = &other
	}
}

// adopt takes a row from the parent. The parent's word is final, except on a
// prefix with nobody left to speak for it, where the later roster counts, and on
// members that it may never have heard of.
func (m *Map) adopt(theirs *Row) {
	if !m.foreign(theirs) || m.self.Key.Shared(theirs.Key) > m.parent.depth {
		return
	}
	switch mine := m.rowOf(theirs.Key); {
	case mine == nil:
		m.put(theirs)
	case !theirs.Live() && mine.supersedes(theirs) && !m.outdated(mine, theirs), m.lacks(theirs, mine) && !slices.Contains(m.parent.took, mine.hash):
		m.parent.give(mine)
	default:
		m.put(theirs)
	}
}

func (p *uplink) give(r *Row) {
	if !slices.Contains(p.gifts, r) {
		p.gifts = append(p.gifts, r)
	}
}

// answered takes the parent's verdict on this member's reports.
func (m *Map) answered(p *uplink, c *wire.Chart, mirror *Row) {
	if p.unanswered == 1 && !c.Unasked {
		if took := m.now - p.since; (took - p.roundTrip).Abs() > took/8 {
			p.roundTrip = m.cfg.Observe(p.Addr, took)
		}
	}
	if p.unanswered > 0 && !c.Unasked {
		p.unanswered, p.next = 0, p.sentAt+m.cfg.Beat
	}
	accepted := c.Child == m.author
	m.changed = m.changed || accepted && !p.accepted // it may be the witness that is waited for
	p.charted, p.accepted, p.holds = true, accepted, c.OwnHash
	if !p.accepted {
		if mirror != nil {
			p.absorbed = mirror.hash
		}
		m.hurry()
		return
	}
	if m.founded {
		m.root()
	}
	// Among kin, an acknowledgement counts only with the parent's rows, so that of two kin who
	// change at once, the later sees the earlier's change.
	same := c.Digest == m.digest(p.depth, nil)
	informed := p.depth < m.cfg.KinDigits || same
	if fresh := c.Acked > m.acked && c.Acked <= m.epoch && m.founded; fresh && informed {
		m.acked, m.changed = c.Acked, true
	} else if fresh {
		m.hurry()
	}
	if m.acked < m.epoch && m.founded {
		p.next = min(p.next, m.now+retryGap) // in case the acknowledgement is lost
	}
	if row := m.rowOf(p.Key); same && row.Live() && row.Contacts[0].Key == p.Key { // as if the parent had sent it again
		m.noteRun(p.Key, row.author)
	}
	p.lists = !m.founded || c.Digest != 0 && !same
	if len(c.Lacks) > 0 {
		for depth, s := range m.slots {
			if depth <= p.depth && slices.Contains(c.Lacks, s.row.hash) {
				p.give(s.row)
			}
		}
	}
	if p.lists || len(p.gifts) > 0 || p.holds != m.Own(p.depth+1).hash {
		m.hurry()
	}
}
