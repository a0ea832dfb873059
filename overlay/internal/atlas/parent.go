package atlas

// This file is a member's side of the edges to its children.

import (
	"iter"
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay/internal/wire"
)

// A change waits for a lull before it is pushed. The wait doubles up to maxWait lulls while
// changes keep coming, and until they stop, or for maxOwed lulls, a child gets only the gist of
// the rows above its own level. So churn costs about as much as idling does.
const (
	maxWait = 8
	maxOwed = 64
)

type child struct {
	Contact
	author uint64
	heard  time.Duration
	known  []uint64 // hashes of the rows that it is thought to have

	stock     Stock
	ceiling   childCeiling
	covering  covering
	roundTrip time.Duration

	// The child's epochs that wait for this member's to reach the root: the
	// oldest, so that churn cannot put it off for ever, and the newest.
	oldest, newest receipt
	acked          uint64
}

// A receipt pairs a child's epoch with the epoch of its parent that includes it.
type receipt struct{ theirs, mine uint64 }

// OnReport takes a report from the node of the given name, and answers it at addr.
func (m *Map) OnReport(now time.Duration, name, addr string, r *wire.Report) {
	m.advance(now)
	key, ok := ParseKey(r.Key)
	if !ok || r.Accord != m.cfg.Accord {
		return
	}
	if r.Withdraws {
		m.onWithdrawal(key, addr, r)
		return
	}
	from := Contact{Key: key, Name: name, Addr: r.Addr}
	if key == m.self.Key {
		// It is a twin's, or this member's own to a predecessor that had its address.
		chart := m.newChart(key)
		if r.Author == m.author {
			chart.Absent = r.To
		}
		m.cfg.Send(addr, chartFrame(chart))
		return
	}
	m.noteRun(key, r.Author)
	to, keyed := ParseKey(r.To)
	astray := keyed && to != m.self.Key
	if r.Passing && !astray {
		if !m.rooted {
			m.keepWaiting(caller{name, addr, r})
			return
		}
		if nearer, ok := m.referral(from, r.Author); ok {
			chart := m.newChart(key)
			chart.Referral = nearer.Wire()
			m.cfg.Send(addr, chartFrame(chart))
			return
		}
	}
	m.heard(key)
	if r.Founded && !m.founded {
		m.Introduce(addr) // only a chart shows what the cluster holds
	}
	own := m.ownRowOf(key, r)
	var took []uint64
	for _, b := range r.Gifts {
		if gift, err := m.cfg.loadRow(b); err == nil {
			m.takeGift(gift)
			took = append(took, gift.hash)
		}
	}
	var c *child
	if !astray {
		c = m.accept(from, own, r)
	}
	if r.Quiet {
		return
	}
	chart := m.chartFor(key, c, r)
	if chart.Took = took; astray {
		chart.Absent = r.To
	}
	m.cfg.Send(addr, chartFrame(chart))
	if c == nil && own != nil {
		m.encounter(from, own)
	}
}

func (m *Map) ownRowOf(key Key, r *wire.Report) *Row {
	if len(r.Own) == 0 {
		return nil
	}
	own, err := m.cfg.loadRow(r.Own)
	if err != nil || !own.Live() || !m.foreign(own) || own.Key.Shared(key) <= m.self.Key.Shared(key) {
		return nil
	}
	return own
}

// encounter notes a member that is not a child. It may have absorbed nothing
// yet, so its row counts only where there is no other.
func (m *Map) encounter(from Contact, own *Row) {
	mine := m.rowOf(from.Key)
	_, live := m.viable(mine)
	switch {
	case mine == nil || mine.vacant() && own.version > mine.version:
		m.put(own)
	case !live || from.Key.Less(m.self.Key):
		m.note(from)
	}
}

// accept returns the child that a report comes from, or nil if it is not one.
func (m *Map) accept(from Contact, own *Row, r *wire.Report) *child {
	depth, s := m.slotOf(from.Key)
	if !m.self.Key.Less(from.Key) || !m.leads(depth) {
		return nil
	}
	if s != nil && s.child != nil && s.child.author == r.Author && s.child.Key == from.Key {
		// A member arranges no meeting with its parent. So one that does has stopped reporting here, and must be called on.
		if r.OwnHash != 0 || len(r.To) == 0 {
			s.child.heard = m.now
		}
		if r.OwnHash == 0 { // a meeting, or a resignation
			if r.Quiet {
				s.child, m.changed = nil, true
			}
			return nil
		}
	} else if own == nil || !r.Claims || !m.fitToLead(from) || !m.entitled(from, own, r) {
		return nil
	}
	if own != nil && r.Claims && (s == nil || s.child == nil || s.child.author != r.Author || r.Epoch >= s.child.newest.theirs) {
		s = m.put(own)
		if s.child == nil || s.child.author != r.Author {
			s.child = &child{Contact: from, author: r.Author, heard: m.now}
			m.endMeetings(true, func(mt *meeting) bool { return mt.with(from, "") })
		}
	}
	c := s.child
	if r.RoundTrip > 0 {
		c.roundTrip = min(time.Duration(r.RoundTrip)*time.Microsecond, patience)
	}
	m.takeCeiling(s, r)
	if s.row.hash == r.OwnHash {
		m.takeStock(c, r)
		if r.Epoch > c.newest.theirs {
			c.newest = receipt{r.Epoch, m.epoch}
			c.settle(m.acked)
		}
	}
	return c
}

// fitToLead reports whether this member may take a child. A child takes its parent's word
// for the parent's own prefix, so the parent must first have asked somebody what was there
// before, and have absorbed it.
func (m *Map) fitToLead(child Contact) bool {
	if !m.charted {
		m.arrange(child)
	}
	return m.charted && m.Steady()
}

// entitled reports whether a member may take over the slot that its key is in.
func (m *Map) entitled(from Contact, own *Row, r *wire.Report) bool {
	mine := m.rowOf(from.Key)
	if mine.vacant() {
		return mine == nil || own.version > mine.version
	}
	// It must have absorbed this very row. An earlier one may lack what has been acknowledged since.
	if mine.author != r.Author && mine.hash != r.Absorbed {
		return false
	}
	head, live := m.viable(mine)
	if live && head.Key.Less(from.Key) {
		m.arrange(head) // the other has found it silent, and waiting for its next report may take a beat
		return false
	}
	return true
}

// settle acknowledges the child's epochs that have reached the root, and reports
// whether there were any.
func (c *child) settle(acked uint64) bool {
	before := c.acked
	for _, p := range []receipt{c.oldest, c.newest} {
		if p.mine <= acked {
			c.acked = max(c.acked, p.theirs)
		}
	}
	if c.oldest.theirs <= c.acked {
		c.oldest = c.newest
	}
	return c.acked > before
}

// acknowledge passes the root's acknowledgement down. The root gives it once
// every head that it knows of has heard of it, or been given up on.
func (m *Map) acknowledge() {
	if m.parent == nil && m.founded && len(m.inherited) == 0 && !slices.ContainsFunc(m.meetings, func(mt *meeting) bool { return !mt.blind }) {
		m.root()
		m.acked = m.epoch
	}
	for s := range m.led {
		if c := s.child; c != nil && c.settle(m.acked) {
			m.cfg.Send(c.Addr, chartFrame(m.childChart(c, s, true)))
		}
	}
}

func (m *Map) schedulePush() {
	if m.now-m.pushedAt > m.pushGap {
		m.pushGap = m.cfg.Lull
	} else {
		m.pushGap = min(max(2*m.pushGap, m.cfg.Lull), maxWait*m.cfg.Lull)
	}
	m.pushAt = m.now + m.pushGap
}

// push sends each child the rows that have changed.
func (m *Map) push() {
	m.pushAt, m.pushedAt = Never, m.now
	if m.now-m.touchedAt < m.cfg.Lull && m.now-m.owedSince < maxOwed*m.cfg.Lull {
		m.schedulePush()
	}
	for s := range m.led {
		if c := s.child; c != nil && len(m.inherited) == 0 {
			chart := m.childChart(c, s, true)
			if m.addRows(chart, c, nil); len(chart.Rows) > 0 {
				m.cfg.Send(c.Addr, chartFrame(chart))
			}
		}
	}
}

func (m *Map) newChart(to Key) *wire.Chart {
	return &wire.Chart{Tree: m.cfg.Tree, Key: m.self.Key[:], To: to[:], Addr: m.self.Addr, Founded: m.founded && len(m.inherited) == 0, Tentative: !m.rooted}
}

func chartFrame(c *wire.Chart) *wire.Frame { return &wire.Frame{Body: &wire.Frame_Chart{Chart: c}} }

// chartFor returns the answer to a report from a member, which may be a child.
func (m *Map) chartFor(to Key, c *child, r *wire.Report) *wire.Chart {
	depth, theirs := m.slotOf(to)
	if c == nil {
		chart := m.newChart(to)
		m.chartHints(chart, depth, theirs, r)
		return chart
	}
	chart := m.childChart(c, theirs, false)
	if r.Lists {
		c.known = r.Have
	}
	if len(m.inherited) == 0 && (r.Lists || !m.hurried(depth)) {
		m.addRows(chart, c, r)
	}
	return chart
}

// childChart returns a chart with no rows for the child in a slot.
func (m *Map) childChart(c *child, theirs *slot, unasked bool) *wire.Chart {
	chart := m.newChart(c.Key)
	chart.Addr, chart.Child, chart.OwnHash, chart.Acked, chart.Unasked = "", c.author, theirs.row.hash, c.acked, unasked
	return chart
}

// hurried reports whether a child at some depth must wait for a push to get the details of rows.
func (m *Map) hurried(depth int) bool { return m.pushAt != Never && depth < m.cfg.KinDigits }

// addRows gives a child the rows that it lacks, in answer to a report or, if that is nil, in a push.
func (m *Map) addRows(chart *wire.Chart, c *child, r *wire.Report) {
	depth, theirs := m.slotOf(c.Key)
	own, hurried := m.Own(depth+1), m.hurried(depth)
	if !hurried {
		if chart.Digest = m.digest(depth, theirs) + own.hash; r.GetDigest() == chart.Digest && !r.GetLists() {
			return
		}
	}
	current := make([]uint64, 0, len(c.known)+1)
	for d, row := range m.shared(own, depth, theirs) {
		coarse := hurried && (r.GetFounded() || r == nil && d < depth)
		at := slices.IndexFunc(c.known, func(h uint64) bool { return h == row.hash || coarse && sameGist(h, row.hash) })
		if at < 0 {
			chart.Rows, current = append(chart.Rows, row.bytes), append(current, row.hash)
		} else {
			current = append(current, c.known[at])
		}
	}
	c.known = current
	for _, h := range r.GetHave() {
		if !slices.Contains(current, h) {
			chart.Lacks = append(chart.Lacks, h)
		}
	}
}

// chartHints fills the chart for a member that is not a child. The gist of a row will not do for a
// newcomer, which may be about to take over what the row describes, nor for a row of its kin.
func (m *Map) chartHints(chart *wire.Chart, depth int, theirs *slot, r *wire.Report) {
	own := m.Own(depth + 1)
	if theirs != nil && theirs.row != nil && theirs.row.author != r.Author {
		chart.Mirror = theirs.row.bytes
	}
	for d, row := range m.shared(own, depth, theirs) {
		coarse := r.Founded && !r.Tentative && row != own && d < m.cfg.KinDigits
		if !slices.ContainsFunc(r.Have, func(h uint64) bool { return h == row.hash || coarse && sameGist(h, row.hash) }) {
			chart.Rows = append(chart.Rows, row.bytes)
		}
	}
}

// shared yields the rows that hold for a member in some slot as they do for this one,
// with their depths.
func (m *Map) shared(own *Row, depth int, theirs *slot) iter.Seq2[int, *Row] {
	return func(yield func(int, *Row) bool) {
		if !yield(depth, own) {
			return
		}
		for d, s := range m.slots {
			if d <= depth && s != theirs && !yield(d, s.row) {
				return
			}
		}
	}
}
