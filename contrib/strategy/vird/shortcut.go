package vird

// This file is shortcuts: a server that is often used sends its packets to its users
// directly, for as long as they keep asking.

import (
	"slices"
	"time"

	"github.com/gohard/go-hard/contrib/strategy/internal/wire"
	"github.com/gohard/go-hard/overlay"
)

const (
	// A server is worth a shortcut after so many uses, until it goes unused for so many periods.
	oftenUsed     = 3
	unusedPeriods = 30

	maxUsed        = 8  // servers whose uses are counted
	maxSubscribers = 16 // shortcuts that a server agrees to
)

type shortcuts struct {
	used        []contact // the last used last
	subscribers []contact
}

// A contact is a peer, and when it last mattered.
type contact struct {
	overlay.Peer
	at    time.Duration
	times int
}

// touch moves a peer to the end of a list, and counts that.
func touch(all []contact, p overlay.Peer, now time.Duration) []contact {
	times := 0
	if i := slices.IndexFunc(all, func(c contact) bool { return c.Name == p.Name }); i >= 0 {
		times = all[i].times
		all = slices.Delete(all, i, i+1)
	}
	return append(all, contact{p, now, times + 1})
}

func since(all []contact, t time.Duration) []contact {
	return slices.DeleteFunc(all, func(c contact) bool { return c.at < t })
}

// noteUse counts a server's service to a request from here.
func (a *agent) noteUse(p overlay.Peer) {
	if s := a.byName[p.Name]; s != nil && s != a.own && !a.NoShortcuts && a.links.Find(p.Name) == nil {
		a.used = touch(a.used, p, a.now())
		a.used = slices.Delete(a.used, 0, max(0, len(a.used)-maxUsed))
	}
}

func (a *agent) renewShortcuts() {
	a.used = since(a.used, a.now()-unusedPeriods*a.Period)
	a.subscribers = since(a.subscribers, a.now()-a.silence())
	for _, c := range a.used {
		if c.times >= oftenUsed {
			a.tell(c.Peer, &wire.Vird{Body: &wire.Vird_Shortcut{Shortcut: &wire.Shortcut{Domain: a.domain}}})
		}
	}
}

func (a *agent) onShortcut(from overlay.Peer, s *wire.Shortcut) {
	if s.GetDomain() == a.domain {
		a.subscribers = touch(a.subscribers, from, a.now())
		a.subscribers = a.subscribers[:min(len(a.subscribers), maxSubscribers)]
	}
}

func (a *agent) serveShortcuts() {
	for _, c := range a.subscribers {
		a.tell(c.Peer, &wire.Vird{Body: &wire.Vird_Update{Update: &wire.Update{
			Domain: a.domain, Packets: []*wire.Packet{a.own.Packet}, Urgent: !a.PeriodicOnly,
		}}})
	}
}
