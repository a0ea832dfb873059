package atlas

// This file bounds what is free below a head, so that a sweep can pass over full hosts. Unlike a
// Stock, a ceiling is a promise: what is free stays under it until it has been withdrawn (withdraw.go).

import (
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

const (
	// fewMembers is the size of a cluster that is soon swept, and so has no ceilings.
	fewMembers = 48
	// maxRooms bounds a ceiling. Past it, one room stands for several hosts.
	maxRooms = 24

	// A member lowers its ceiling so long after a grant, which may be released at once. After
	// something has come free it gives none for restless, so most releases have none to withdraw.
	lowerAfter = 10 * time.Millisecond
	restless   = time.Second

	// expiryLead is how long before a lease may run out its owner withdraws, so that nothing need be withheld then.
	expiryLead = restless
)

// A RoomReader returns the room on a member, or nil if it should promise nothing. It is not
// firm while a release seems near. Before until, it grows only after a withdrawal.
type RoomReader func() (room codec.Room, firm bool, until time.Duration)

// ceiling is a member's account of the rooms below it.
type ceiling struct {
	read      RoomReader
	own       codec.Room // as promised; nil if none is
	readAt    time.Duration
	restsAt   time.Duration
	large     bool   // the cluster has more than fewMembers
	countedAt uint64 // the revision at which that was so

	stale    bool
	revision uint64       // of the map, when rooms was worked out
	rooms    []codec.Room // for the prefix that this member heads
	reported []codec.Room
	serial   uint64 // counts reports
}

// A childCeiling is the last that a child has reported.
type childCeiling struct {
	rooms  []codec.Room
	row    uint64 // the hash of the row that they are for
	serial uint64
	heard  time.Duration
}

// ShareRoom has the map give ceilings from what read returns. The member calls SupplyChanged
// whenever that may have changed.
func (m *Map) ShareRoom(read RoomReader) {
	m.ceiling.read, m.ceiling.restsAt = read, m.now+restless
}

// roomChanged withdraws this member's ceiling if it has outgrown it, and otherwise lowers it soon.
func (m *Map) roomChanged(now time.Duration) {
	c := &m.ceiling
	if c.read == nil || m.parent == nil && c.own == nil {
		return
	}
	if c.own != nil {
		if room, _, _ := c.read(); room == nil || !c.own.Covers(room) {
			m.Withdraw(now)
		}
	}
	if c.countedAt != m.revision {
		c.large, c.countedAt = m.Exceeds(fewMembers), m.revision
	}
	if c.large {
		c.readAt = min(c.readAt, max(now+lowerAfter, c.restsAt))
	}
}

// reviewRoom gives a ceiling that is due only because the cluster has changed.
func (m *Map) reviewRoom() {
	if c := &m.ceiling; c.read != nil && c.own == nil && c.readAt == Never && m.parent != nil && m.Exceeds(fewMembers) {
		m.readRoom()
	}
}

// readRoom lowers this member's ceiling to what it has now, or withdraws it if a lease may soon run out.
func (m *Map) readRoom() {
	c := &m.ceiling
	if c.readAt = Never; m.now < c.restsAt {
		c.readAt = c.restsAt
		return
	}
	switch room, firm, until := c.read(); {
	case room == nil || m.leaf.Summary == nil || len(room) != len(m.leaf.Summary.Shapes):
	case until-expiryLead <= m.now, c.own != nil && !c.own.Covers(room):
		m.Withdraw(m.now)
	case !firm:
		c.readAt = m.now + restless/4
	default:
		if c.readAt = until - expiryLead; !slices.Equal(room, c.own) {
			c.own, c.stale = room, true
			m.stockChanged(m.now)
		}
	}
}

// ceiling returns the rooms that the child in a slot has promised, or nil.
func (s *slot) ceiling() []codec.Room {
	if s.child == nil || s.child.ceiling.row != s.row.hash {
		return nil
	}
	return s.child.ceiling.rooms
}

func (m *Map) takeCeiling(s *slot, r *wire.Report) {
	c := &s.child.ceiling
	if r.Serial <= c.serial {
		return
	}
	var rooms []codec.Room
	if sm := s.row.Summary; sm != nil && r.OwnHash == s.row.hash && len(r.Ceiling) <= maxRooms*len(sm.Shapes) {
		rooms = readRooms(r.Ceiling, len(sm.Shapes))
	}
	before := s.ceiling()
	if *c = (childCeiling{rooms, r.OwnHash, r.Serial, m.now}); !sameRooms(rooms, before) {
		m.ceiling.stale, m.changed = true, m.changed || rooms == nil
		m.stockChanged(m.now)
	}
}

func readRooms(amounts []int64, shapes int) (rooms []codec.Room) {
	if len(amounts) == 0 || len(amounts)%shapes != 0 {
		return nil
	}
	all := make(codec.Room, len(amounts))
	for i, a := range amounts {
		all[i] = codec.Amount(a)
	}
	return slices.Collect(slices.Chunk(all, shapes))
}

func sameRooms(a, b []codec.Room) bool { return slices.EqualFunc(a, b, slices.Equal) }

// ceilingBelow returns rooms that cover each host of the prefix that this member heads. It is
// nil unless all of them have promised.
func (m *Map) ceilingBelow() []codec.Room {
	c := &m.ceiling
	if m.parent == nil || m.withdrawal.serial != 0 || !m.Steady() || c.own == nil && m.leaf.Summary != nil {
		return nil
	}
	for s := range m.led {
		if s.row.Summary != nil && s.ceiling() == nil {
			return nil
		}
	}
	if c.stale || c.revision != m.revision+m.epoch {
		c.rooms, c.stale, c.revision = m.gatherRooms(), false, m.revision+m.epoch
	}
	return c.rooms
}

func (m *Map) gatherRooms() (rooms []codec.Room) {
	whole := m.Own(m.parent.depth + 1).Summary
	add := func(part *codec.Summary, theirs []codec.Room, c *covering) bool {
		shapes := c.of(whole, part)
		if slices.Contains(shapes, -1) {
			return false
		}
		for _, their := range theirs {
			room := make(codec.Room, len(whole.Shapes))
			for i, at := range shapes {
				room[at] += their[i]
			}
			rooms = addRoom(rooms, room, whole)
		}
		return true
	}
	if whole == nil || m.leaf.Summary != nil && !add(m.leaf.Summary, []codec.Room{m.ceiling.own}, &m.supply.covering) {
		return nil
	}
	for s := range m.led {
		if s.row.Summary != nil && !add(s.row.Summary, s.ceiling(), &s.child.covering) {
			return nil
		}
	}
	return rooms
}

// addRoom makes some rooms cover one more. If they are too many, the one that must grow least does.
func addRoom(rooms []codec.Room, room codec.Room, sm *codec.Summary) []codec.Room {
	if slices.ContainsFunc(rooms, func(r codec.Room) bool { return r.Covers(room) }) {
		return rooms
	}
	if rooms = slices.DeleteFunc(rooms, room.Covers); len(rooms) < maxRooms {
		return append(rooms, room)
	}
	nearest, least := 0, 0.0
	for i, r := range rooms {
		var apart float64
		for shape := range room {
			if a, b := float64(r[shape]), float64(room[shape]); a != b {
				apart += max(a-b, b-a) / max(a, b, float64(sm.Shapes[shape].Most)/8)
			}
		}
		if i == 0 || apart < least {
			nearest, least = i, apart
		}
	}
	for shape, a := range rooms[nearest] {
		room[shape] = max(room[shape], a)
	}
	return append(slices.DeleteFunc(rooms, room.Covers), room)
}

// addCeiling puts the ceiling below this member in a report to its parent.
func (m *Map) addCeiling(r *wire.Report) {
	c := &m.ceiling
	c.reported = m.ceilingBelow()
	if c.serial == 0 && c.reported == nil {
		return
	}
	c.serial++
	r.Serial = c.serial
	for _, room := range c.reported {
		for _, a := range room {
			r.Ceiling = append(r.Ceiling, int64(a))
		}
	}
	if c.reported != nil {
		m.withdrawal.from = m.parent
	}
}
