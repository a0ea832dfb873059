package atlas

import (
	"slices"
	"time"
)

// Neighbours returns the members that must be told when this one leaves: its
// parent, and the head of every row that it leads.
func (m *Map) Neighbours() []Contact {
	var all []Contact
	if m.parent != nil {
		all = append(all, m.parent.Contact)
	}
	for depth, s := range m.slots {
		if c, ok := m.viable(s.row); ok && m.leads(depth) {
			all = append(all, c)
		}
	}
	return all
}

// Farewell returns the version that this member's tombstone must have.
func (m *Map) Farewell(version uint64) uint64 {
	for _, s := range m.slots {
		version = max(version, s.row.version+1)
	}
	return max(version, m.leaf.version+1)
}

// Remove takes a member off the roster.
func (m *Map) Remove(now time.Duration, k Key, version uint64) {
	m.advance(now)
	_, s := m.slotOf(k)
	if s == nil || s.row.vacant() {
		return
	}
	if m.suspect(k); slices.ContainsFunc(s.row.Contacts, func(c Contact) bool { return s.row.stranger(c) && c.Key != k }) {
		return // that one will write the row
	}
	row, listed := s.row.without(k, version)
	if !listed && !row.Live() && row.Key.Shared(k) >= row.Span && !m.struck.has(k) {
		m.struck.add(k, Never)
		row = row.lessOne(version)
	}
	m.put(row)
}

// Leaf returns the row for this member alone, for Succeed.
func (m *Map) Leaf() []byte { return m.leaf.bytes }

// Succeed takes the row of a member that has moved from a key just removed, so that it is
// never off the roster between the two.
func (m *Map) Succeed(row []byte) {
	if r, err := m.cfg.loadRow(row); err == nil && r.Live() {
		m.consider(r)
	}
}

// Authority returns the member to pass on to, on the way to the one that keeps a
// silent key's row. It returns false if that is this member. Attempts after the
// first go by other contacts.
func (m *Map) Authority(k Key, attempt int) (Contact, bool) {
	depth, s := m.slotOf(k)
	if s != nil && s.row != nil {
		var live []Contact
		for _, c := range s.row.Contacts {
			if !c.Silent && c.Key != k && !m.suspects.has(c.Key) {
				live = append(live, c)
			}
		}
		if len(live) > 0 {
			return live[attempt%len(live)], true
		}
	}
	if depth < Digits && !m.leads(depth) {
		return m.parent.Contact, true
	}
	return Contact{}, false
}
