package atlas

// This file is a member's side of the edges to its children.

import (
	"iter"
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// A change waits for an eighth of a beat before it is pushed, for others to join it.
// The wait doubles up to a beat while changes keep coming, so churn costs no more
// frames than idling does.
const pushesPerBeat = 8

type child struct {
	Contact
	author uint64
	heard  time.Duration
	known  []uint64 // hashes of the rows that it is thought to have
	supply []codec.Supply

	roundTrip time.Duration

	// The child's epochs that wait for this member's to reach the root: the
	// oldest, so that churn cannot put it off for ever, and the newest.
	oldest, newest pledge
	acked          uint64
}

// A pledge pairs a child's epoch with the epoch of its parent that includes it.
type pledge struct{ theirs, mine uint64 }

// OnReport takes a report from the node of the given name, and answers it at addr.
func (m *Map) OnReport(now time.Duration, name, addr string, r *wire.Report) {
	m.advance(now)
	key, ok := ParseKey(r.Key)
	if !ok || r.Accord != m.cfg.Accord {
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
	m.heard(key)
	if r.Founded && !m.founded {
		m.Introduce(addr) // only a chart shows what the cluster holds
	}
	to, keyed := ParseKey(r.To)
	astray := keyed && to != m.self.Key
	own := m.ownRowOf(key, r)
	for _, b := range r.Gifts {
		if gift, err := m.cfg.loadRow(b); err == nil {
			m.consider(gift)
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
	if astray {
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
		s.child.heard = m.now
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
			m.concluded(from, "")
		}
	}
	c := s.child
	if r.RoundTrip > 0 {
		c.roundTrip = min(time.Duration(r.RoundTrip)*time.Microsecond, patience)
	}
	if s.row.hash == r.OwnHash {
		m.takeSupply(s, r.Supply)
		if r.Epoch > c.newest.theirs {
			c.newest = pledge{r.Epoch, m.epoch}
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
	if mine.author != r.Author && mine.author != r.HeirOf {
		return false
	}
	head, live := m.viable(mine)
	return !live || !head.Key.Less(from.Key)
}

// settle acknowledges the child's epochs that have reached the root, and reports
// whether there were any.
func (c *child) settle(acked uint64) bool {
	before := c.acked
	for _, p := range []pledge{c.oldest, c.newest} {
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
	if m.parent == nil && m.Steady() && !slices.ContainsFunc(m.meetings, func(mt *meeting) bool { return !mt.blind }) {
		m.acked = m.epoch
	}
	for s := range m.led {
		if c := s.child; c != nil && c.settle(m.acked) {
			m.cfg.Send(c.Addr, chartFrame(m.chartFor(c.Key, c, nil)))
		}
	}
}

func (m *Map) schedulePush() {
	if m.pushAt != Never {
		return
	}
	if least := m.cfg.Beat / pushesPerBeat; m.now-m.pushedAt > m.pushGap {
		m.pushGap = least
	} else {
		m.pushGap = min(max(2*m.pushGap, least), m.cfg.Beat)
	}
	m.pushAt = m.now + m.pushGap
}

// push sends each child the rows that have changed.
func (m *Map) push() {
	m.pushAt, m.pushedAt = Never, m.now
	for s := range m.led {
		if c := s.child; c != nil {
			if chart := m.chartFor(c.Key, c, nil); len(chart.Rows) > 0 {
				m.cfg.Send(c.Addr, chartFrame(chart))
			}
		}
	}
}

func (m *Map) newChart(to Key) *wire.Chart {
	return &wire.Chart{Tree: m.cfg.Tree, Key: m.self.Key[:], To: to[:], Addr: m.self.Addr, Founded: m.founded}
}

func chartFrame(c *wire.Chart) *wire.Frame { return &wire.Frame{Body: &wire.Frame_Chart{Chart: c}} }

// chartFor returns the chart for a member, which may be a child, in answer to a
// report or unasked.
func (m *Map) chartFor(to Key, c *child, r *wire.Report) *wire.Chart {
	depth, theirs := m.slotOf(to)
	chart := m.newChart(to)
	if chart.Unasked = r == nil; c == nil {
		m.chartHints(chart, depth, theirs, r)
		return chart
	}
	chart.Addr, chart.Child, chart.OwnHash, chart.Acked = "", c.author, theirs.row.hash, c.acked
	if r.GetLists() {
		c.known = r.Have
	}
	// While changes keep coming, the details of rows wait for the next push.
	hurried := m.pushAt != Never && depth < m.cfg.KinDigits
	if hurried && !r.GetLists() || len(m.legacies) > 0 {
		return chart
	}
	own := m.Own(depth + 1)
	if !hurried {
		if chart.Digest = m.digest(depth, theirs) + own.hash; r.GetDigest() == chart.Digest && !r.GetLists() {
			return chart
		}
	}
	var current []uint64
	for row := range m.shared(own, depth, theirs) {
		at := slices.IndexFunc(c.known, func(h uint64) bool { return h == row.hash || hurried && sameGist(h, row.hash) })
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
	return chart
}

// chartHints fills the chart for a member that is not a child.
func (m *Map) chartHints(chart *wire.Chart, depth int, theirs *slot, r *wire.Report) {
	own := m.Own(depth + 1)
	if theirs != nil && theirs.row != nil && theirs.row.author != r.Author {
		chart.Mirror = theirs.row.bytes
		if head, ok := m.viable(theirs.row); ok && r.Passing && head == theirs.row.Contacts[0] && head.Key != Key(chart.To) {
			chart.Rows, chart.Founded = [][]byte{own.bytes}, false // this is no map to rely on
			return
		}
	}
	for row := range m.shared(own, depth, theirs) {
		if !slices.ContainsFunc(r.Have, func(h uint64) bool { return h == row.hash || row != own && sameGist(h, row.hash) }) {
			chart.Rows = append(chart.Rows, row.bytes)
		}
	}
}

// shared yields the rows that hold for a member in some slot as they do for this one.
func (m *Map) shared(own *Row, depth int, theirs *slot) iter.Seq[*Row] {
	return func(yield func(*Row) bool) {
		if !yield(own) {
			return
		}
		for d, s := range m.slots {
			if d <= depth && s != theirs && !yield(s.row) {
				return
			}
		}
	}
}
