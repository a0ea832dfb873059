package overlay

// This file lets a client that asks for the same thing again and again go straight to the owner
// which served it last, as its member would. The owner grants it all at once or not at all, and
// in that case the client asks its member as usual.

import (
	"bytes"
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay/internal/wire"
)

const (
	// shortcutTerm is how long the member's choice of owner stands.
	shortcutTerm = time.Second
	maxShortcuts = 16
	// minShortcutPatience is the least that a client waits for such an owner.
	minShortcutPatience = 250 * time.Millisecond
)

type shortcut struct {
	request []byte
	owner   Peer
	until   time.Duration

	// patience is zero until the owner has answered this client directly, as it does a release.
	patience time.Duration
}

// offersShortcut reports whether a request's outcome would have been the same from the owner alone.
func (m *Machine) offersShortcut(r *request) bool {
	return r.winner.Name != "" && r.winner.Name != m.cfg.Name && r.Terms.Start == 0
}

func (m *Machine) noteShortcut(request []byte, owner Peer) {
	m.dropShortcut(request)
	m.shortcuts = append(m.shortcuts[max(0, len(m.shortcuts)+1-maxShortcuts):], shortcut{request: request, owner: owner, until: m.now.Mono + shortcutTerm})
}

func (m *Machine) dropShortcut(request []byte) {
	m.shortcuts = slices.DeleteFunc(m.shortcuts, func(s shortcut) bool { return bytes.Equal(s.request, request) })
}

// openShortcuts notes that the node at an address is within this client's reach.
func (m *Machine) openShortcuts(to Addr, roundTrip time.Duration) {
	for i := range m.shortcuts {
		if s := &m.shortcuts[i]; s.owner.Addr == to && s.patience == 0 {
			s.patience = min(max(4*roundTrip, minShortcutPatience), memberPatience)
		}
	}
}

// takeShortcut sends a request straight to an owner, and reports whether it knew of one.
func (m *Machine) takeShortcut(c *clientCall) bool {
	at := slices.IndexFunc(m.shortcuts, func(s shortcut) bool { return bytes.Equal(s.request, c.msg.Request) })
	if a := &c.ask; at < 0 || a.Mode != Reserve || a.Local || a.Start != 0 || a.Grow != (LeaseID{}) {
		return false
	}
	s := m.shortcuts[at]
	if s.patience == 0 || m.now.Mono >= s.until || s.owner.Addr == m.member {
		return false
	}
	c.member, c.msg.AtOnce = s.owner.Addr, true
	e := &errand{
		to: s.owner, in: c.in, patience: s.patience,
		frame: func() *wire.Frame { return &wire.Frame{Body: &wire.Frame_MainQuery{MainQuery: c.msg}} },
	}
	e.answered = func(l letter) bool {
		switch reply := l.GetMainReply(); {
		case reply.GetStatus() == wire.Status_STATUS_OK:
			m.takeMainReply(c, l)
		case reply.GetStatus() == wire.Status_STATUS_PENDING && !reply.GetDeparted():
			e.giveUpAt = e.firstAt + e.patience // its disk may have stalled
			return false
		default:
			m.leaveShortcut(c)
		}
		return true
	}
	e.failed = func() {
		m.withdraw(c)
		m.leaveShortcut(c)
	}
	c.errand = m.run(e)
	return true
}

// leaveShortcut takes a request to the member after all. It asks for another lease, since
// the owner may yet grant the first.
func (m *Machine) leaveShortcut(c *clientCall) {
	m.dropShortcut(c.msg.Request)
	c.secret = m.newSecret()
	c.msg.Secret, c.msg.AtOnce = c.secret, false
	m.askMember(c.pending, c.msg)
}
