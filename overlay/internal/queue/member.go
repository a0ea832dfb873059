package queue

// This file is what every member does while requests wait: it tells its head of its resources and
// its waiters, and keeps back what the head says.

import (
	"bytes"
	"time"

	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/owner"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

const (
	// retellAfter is how often an owner reports though nothing has changed, since its ticket ages.
	retellAfter = 15 * time.Second
	// maxUnreported is how many grants that the head has called for may wait for the next beat.
	maxUnreported = 3
	// planWithin is how long an owner keeps what has come free for a head that does not say who is to have it.
	planWithin = 5 * time.Second
	// searchAfter is how long waiters do without a head before they search. One that has died is replaced sooner.
	searchAfter = 15 * time.Second
	// abandonAfter is how long a member with no waiters goes on trying to reach a head.
	abandonAfter = 30 * time.Second
)

type member struct {
	loop  *loop.Loop
	owner *owner.Owner
	lines *Lines
	link  link

	waiting bool // some request does, as far as this node has heard
	heardAt time.Duration
	host    hardware
	toldAt  time.Duration
	overdue loop.Timer
}

// hardware is the host that a head was last sent.
type hardware struct {
	bytes  []byte
	sentAt time.Duration
}

// abridge leaves a host out of a report if the head has had it lately, and returns what the head then has.
func (h hardware) abridge(s *wire.Supply, now time.Duration) hardware {
	if !bytes.Equal(s.Host, h.bytes) || now-h.sentAt >= retellAfter {
		return hardware{s.Host, now}
	}
	s.Host = nil
	return h
}

func (m *member) beginAgain() {
	m.host = hardware{}
	m.owner.Watch(true)
	m.lines.fileAnew()
}

func (m *member) tell(u *wire.Update) {
	u.Members, u.Waiting = 1, m.waiting
	m.lines.tell(u)
	if now := m.loop.Now(); m.owner.HasNews(0) || now-m.toldAt >= retellAfter {
		s := m.owner.News()
		m.host, s.Usages = m.host.abridge(s, now), m.usages()
		u.Supplies, m.toldAt = []*wire.Supply{s}, now
		m.expectPlan()
	}
}

// step sends any news. A region's head does not know of the root's calls, so it must hear of each grant.
func (m *member) step() {
	expected := 0
	if m.link.root {
		expected = maxUnreported
	}
	m.link.step(m.lines.urgent || m.owner.HasNews(expected))
}

// expectPlan opens the node's resources to all, unless a plan comes soon.
func (m *member) expectPlan() {
	if !m.overdue.Running() {
		m.loop.After(&m.overdue, planWithin, func() { m.owner.Open(owner.Everything) })
	}
}

func (m *member) heed(p *wire.Plan, latest bool) {
	was := m.waiting
	m.waiting, m.heardAt = waits(p.State), m.loop.Now()
	switch p.State {
	case wire.Plan_STATE_PENDING:
		if !was {
			m.owner.Open(owner.AsBefore)
		}
		m.expectPlan()
		return
	case wire.Plan_STATE_DONE:
		if latest && !p.Doubts {
			m.lines.vouched = m.heardAt - vouchAfter - time.Duration(p.RootLag)
		}
		if latest {
			m.owner.Open(owner.AsReported)
		} else {
			m.owner.Open(owner.AsBefore)
		}
	case wire.Plan_STATE_RESTING:
		m.stop()
	default:
		m.owner.Open(owner.Everything)
	}
	if m.owner.Keep(p.Keeps); latest {
		m.loop.Stop(&m.overdue)
	}
}

func (m *member) unheard() {
	switch silence := m.loop.Now() - m.heardAt; {
	case m.lines.files() && silence >= searchAfter:
		m.lines.doubtAll()
	case !m.lines.files() && silence >= abandonAfter:
		m.stop()
	}
}

// expectWaiters has whatever comes free from now on go to the waiters first.
func (m *member) expectWaiters() {
	if !m.waiting {
		m.waiting, m.link.due = true, true
		m.owner.Open(owner.AsBefore)
		m.expectPlan()
	}
}

func (m *member) stop() {
	m.link.stop()
	m.loop.Stop(&m.overdue)
	m.waiting = false
	m.owner.Watch(false)
}
