package atlas

import (
	"iter"
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/store/cache"
)

// Never is later than any time.
const Never = time.Duration(1<<63 - 1)

// Config says which tree a map belongs to, and where its output goes.
type Config struct {
	Tree   wire.Tree
	Schema *codec.Schema
	Cache  *cache.Cache
	Accord uint32 // a hash of what members must agree on

	// Beat is the time between an idle child's reports.
	Beat time.Duration

	// Lull is how long a change waits for others to join it before it is pushed.
	Lull time.Duration

	// KinDigits is the length of prefix whose members are listed even if many.
	KinDigits int

	// Edition, if set, reads a number from a card. A member's card never gives way to one with a lesser number.
	Edition func(card []byte) uint64

	Send func(addr string, f *wire.Frame)

	// Restocked, if set, is called when a child reports another stock.
	Restocked func()

	// Observe is told of a round trip, and returns what they usually take.
	Observe func(addr string, roundTrip time.Duration) time.Duration
}

// A Map is one member's view of the tree.
type Map struct {
	cfg    *Config
	now    time.Duration
	self   Member
	leaf   *Row // the row for self alone
	author uint64
	levels []*level // those with any row, from the root down

	founded   bool
	rooted    bool   // it has had a place in the tree, so its rows are more than hearsay
	epoch     uint64 // rises when self or a row that this node leads changes
	selfAt    uint64 // the epoch of the last change to self
	acked     uint64 // the last epoch known to have reached the root
	revision  uint64 // rises when any row changes
	twin      *Contact
	laterCard []byte // a card of this member that is of a later edition than it knows of
	deposit   deposit
	removals  removals

	parent    *uplink // nil at the root
	meetings  []*meeting
	inherited []*Row
	charted   bool // some other member has answered it
	stranded  bool // a referral led nowhere
	callers   []caller
	met       notes
	tentative notes // those of the met that had no place in the tree
	suspects  notes
	struck    notes // removed from rows too large to list them
	runs      []run

	supply        supply
	ceiling       ceiling
	withdrawal    withdrawal
	changed       bool // the map must be looked over
	beatAt        time.Duration
	pushAt        time.Duration
	pushGap       time.Duration
	pushedAt      time.Duration
	touchedAt     time.Duration
	owedSince     time.Duration // the first change whose details have not been pushed
	retrySilentAt time.Duration
	doubtAt       time.Duration
	probed        int // counts probes of silent rows
}

type level struct {
	depth  int
	digest uint64 // the sum of its rows' hashes
	slots  [fanOut]slot
	own    *Row // the row for this node's prefix of this length
	stale  bool // own must be written afresh
}

type slot struct {
	row     *Row
	child   *child
	unsaved bool
}

// New returns the map of a member that knows no other. Author must differ for
// each run of the node, and version should be the time of day.
func New(cfg *Config, now time.Duration, self Member, summary *codec.Summary, author, version uint64) *Map {
	m := &Map{cfg: cfg, now: now, author: author, pushAt: Never, beatAt: now + cfg.Beat}
	m.supply.dueAt, m.ceiling.readAt = Never, Never
	m.Describe(self, summary, version)
	return m
}

// Describe changes what this member says of itself. Its key must stay the same.
func (m *Map) Describe(self Member, summary *codec.Summary, version uint64) {
	leaf := &Row{
		Key: self.Key, Span: Digits, Size: 1, Contacts: []Contact{self.Contact},
		Members: []Member{self}, Summary: summary, author: m.author, version: version,
	}
	if m.leaf != nil {
		leaf.version, leaf.cleared = max(version, m.leaf.version+1), m.leaf.cleared
	}
	if summary != nil {
		leaf.summary = m.cfg.Schema.AppendSummary(nil, summary)
	}
	m.self, m.leaf = self, leaf.sealed()
	m.supply.own = nil
	m.Withdraw(m.now)
	m.reviseDeposit()
	m.epoch++
	m.selfAt = m.epoch
	m.touch(Digits)
}

// Found declares that this member belongs to a cluster that exists already, or
// starts one. Until some member has said so, the root acknowledges nothing.
func (m *Map) Found() {
	m.found()
	m.root()
}

func (m *Map) found() {
	if !m.founded {
		m.founded, m.changed = true, true
		m.hurry()
	}
}

// root notes that this member has a place: a parent has taken it, or it has taken over as the root.
func (m *Map) root() {
	if !m.rooted {
		m.rooted, m.changed = true, true
	}
}

// Self returns this member.
func (m *Map) Self() Member { return m.self }

// Founded reports whether this member or any that it met belongs to a cluster.
func (m *Map) Founded() bool { return m.founded }

// Rooted reports whether this member has had a place in the tree. Until then, some members may be in none of its rows.
func (m *Map) Rooted() bool { return m.rooted }

// Settled reports whether the root has acknowledged this member as it is now, and another
// node has the edition of its card, if any other is live.
func (m *Map) Settled() bool { return m.acked >= m.selfAt && !m.deposit.pending }

// Steady reports whether the rows can be trusted to cover every member.
func (m *Map) Steady() bool { return len(m.inherited) == 0 && m.rooted }

// Revision returns a number that rises whenever a row changes.
func (m *Map) Revision() uint64 { return m.revision }

// Twin returns, once, another live member that was seen with this one's key.
func (m *Map) Twin() (Contact, bool) {
	twin := m.twin
	if twin == nil {
		return Contact{}, false
	}
	m.twin = nil
	return *twin, true
}

// LaterCard returns, once, a card that another member had for this one, of a later edition than its own.
func (m *Map) LaterCard() []byte {
	card := m.laterCard
	m.laterCard = nil
	return card
}

// Parent returns this member's parent and the level at which their keys part,
// which is -1 at the root.
func (m *Map) Parent() (Contact, int) {
	if m.parent == nil {
		return Contact{}, -1
	}
	return m.parent.Contact, m.parent.depth
}

func (m *Map) leads(depth int) bool { return m.parent == nil || depth > m.parent.depth }

// A Branch is a row in its place.
type Branch struct {
	*Row
	Depth int // the length of its prefix in digits
	Stock     // known only to the level's leader

	// Ceiling is nil, or has a room that covers each member's. Only the level's leader knows it.
	Ceiling []codec.Room

	// FirstHand says that the row's head reports to this member. Any other row may lag behind what has been acknowledged.
	FirstHand bool

	// RoundTrip is to the row's head, if that is a child, and otherwise zero.
	RoundTrip time.Duration
}

// Branches yields the occupied rows that lie within this member's prefix of the
// given length, nearest first.
func (m *Map) Branches(depth int) iter.Seq[Branch] {
	return func(yield func(Branch) bool) {
		for _, l := range slices.Backward(m.levels) {
			if l.depth < depth {
				return
			}
			for d := range l.slots {
				if s := &l.slots[d]; !s.row.vacant() && !yield(s.branch(l.depth+1)) {
					return
				}
			}
		}
	}
}

func (s *slot) branch(depth int) Branch {
	b := Branch{Row: s.row, Depth: depth, Stock: s.stock(), Ceiling: s.ceiling()}
	if s.child != nil {
		b.FirstHand, b.RoundTrip = true, s.child.roundTrip
	}
	return b
}

// Toward returns the row whose prefix a key has, if there is one.
func (m *Map) Toward(k Key) (Branch, bool) {
	depth, s := m.slotOf(k)
	if s == nil || s.row.vacant() {
		return Branch{}, false
	}
	return Branch{Row: s.row, Depth: depth + 1}, true
}

// Own returns the row for this member's prefix of the given length. Length zero
// gives the whole cluster.
func (m *Map) Own(depth int) *Row {
	i, _ := m.find(depth)
	if i == len(m.levels) {
		return m.leaf
	}
	l := m.levels[i]
	if l.stale {
		parts := make([]*Row, 0, fanOut)
		for d := range l.slots {
			if d == m.self.Key.Digit(l.depth) {
				parts = append(parts, m.Own(l.depth+1))
			} else if row := l.slots[d].row; row != nil {
				parts = append(parts, row)
			}
		}
		l.own, l.stale = m.combine(l.depth, parts, l.own), false
	}
	return l.own
}

// Size returns how many members are on the roster, silent ones too.
func (m *Map) Size() int {
	size := 1
	for _, s := range m.slots {
		size += s.row.Size
	}
	return size
}

// Exceeds reports whether Size is more than n, without counting further.
func (m *Map) Exceeds(n int) bool {
	for _, s := range m.slots {
		if n -= s.row.Size; n < 1 {
			break
		}
	}
	return n < 1
}

// Least returns the least live members that this one knows of: the root, and those
// next in line.
func (m *Map) Least() []Contact {
	all := []Contact{m.self.Contact}
	for _, s := range m.slots {
		if s.row.Key.Less(m.self.Key) {
			all = append(all, s.row.Contacts...)
		}
	}
	return slices.DeleteFunc(leastContacts(all), func(c Contact) bool { return c.Silent })
}

// find returns the position of the first level at or below a depth, and whether
// it is at that depth.
func (m *Map) find(depth int) (int, bool) {
	for i, l := range m.levels {
		if l.depth >= depth {
			return i, l.depth == depth
		}
	}
	return len(m.levels), false
}

// slotOf returns the level at which a key parts from this member's, and its slot
// there if that level has any rows.
func (m *Map) slotOf(k Key) (int, *slot) {
	depth := m.self.Key.Shared(k)
	if i, ok := m.find(depth); ok {
		return depth, &m.levels[i].slots[k.Digit(depth)]
	}
	return depth, nil
}

func (m *Map) rowOf(k Key) *Row {
	if _, s := m.slotOf(k); s != nil {
		return s.row
	}
	return nil
}

// foreign reports whether a row lies wholly in one slot of this map.
func (m *Map) foreign(r *Row) bool { return m.self.Key.Shared(r.Key) < r.Span }

// put stores a foreign row in its slot.
func (m *Map) put(r *Row) *slot {
	depth, s := m.slotOf(r.Key)
	if s == nil {
		i, _ := m.find(depth)
		m.levels = slices.Insert(m.levels, i, &level{depth: depth})
		s = &m.levels[i].slots[r.Key.Digit(depth)]
	}
	if s.row == nil || s.row.hash != r.hash {
		i, _ := m.find(depth)
		if m.levels[i].digest += r.hash; s.row != nil {
			m.levels[i].digest -= s.row.hash
		}
		s.row, s.unsaved = r, true
		m.removals.add(r.removals...)
		if m.leads(depth) {
			m.epoch++
		}
		m.touch(depth)
	}
	return s
}

// touch notes a change at a depth.
func (m *Map) touch(depth int) {
	for _, l := range m.levels {
		l.stale = l.stale || l.depth <= depth
	}
	m.revision++
	if m.changed, m.touchedAt = true, m.now; m.pushAt == Never {
		m.owedSince = m.now
		m.schedulePush()
	}
}

// Unsaved yields each row that has changed since the last call, by a name for
// its slot.
func (m *Map) Unsaved(yield func(slot string, row []byte) bool) {
	for _, l := range m.levels {
		for d := range l.slots {
			if s := &l.slots[d]; s.unsaved {
				s.unsaved = false
				if !yield(slotName(l.depth, d), s.row.bytes) {
					return
				}
			}
		}
	}
}

// Slots yields the name of every slot that has a row.
func (m *Map) Slots(yield func(slot string) bool) {
	for _, l := range m.levels {
		for d := range l.slots {
			if l.slots[d].row != nil && !yield(slotName(l.depth, d)) {
				return
			}
		}
	}
}

func slotName(depth, digit int) string { return string([]byte{byte(depth), byte(digit)}) }

// Restore takes back a row that Unsaved gave in an earlier run. A row that
// cannot be read costs only learning it again.
func (m *Map) Restore(row []byte) {
	if r, err := m.cfg.loadRow(row); err == nil && m.foreign(r) {
		m.put(r).unsaved = false
	}
}
