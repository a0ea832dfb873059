package vird

// This file spreads resource state packets through a domain.

import (
	"bytes"
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/strategy/internal/listing"
	"github.com/gohard/go-hard/contrib/strategy/internal/mesh"
	"github.com/gohard/go-hard/contrib/strategy/internal/wire"
	"github.com/gohard/go-hard/overlay"
)

const (
	// A server repeats its packet after so many periods, and others forget it after so many.
	refreshPeriods = 10
	expiryPeriods  = 45

	// A neighbour is down after so many silent periods, or minSilence if that is longer.
	silentPeriods = 4
	minSilence    = 3 * time.Second

	// Urgent news waits this long for more: at its source, where most holds soon end, and
	// at each hop.
	sourceDelay = 50 * time.Millisecond
	relayDelay  = 10 * time.Millisecond

	// unmeasured is the latency of a link until that is known.
	unmeasured = time.Millisecond

	// maxUpdate is the bytes of packets after which an update is sent and another begun.
	maxUpdate = 64 << 10
)

type flooding struct {
	domain string
	links  mesh.Links[adjacency]

	local    listing.Listing // as this node is now, unless outdated
	encoded  []byte
	outdated bool
	supply   []codec.Supply // when its packet was made

	periodAt, flushAt time.Duration
}

// An adjacency is the state of one link.
type adjacency struct {
	queue       []*server
	queued      map[*server]bool
	sent, heard uint32 // serial numbers
	missed      bool
	latency     time.Duration // zero until it is known
}

type link = mesh.Link[adjacency]

func (j *adjacency) enqueue(s *server) {
	if j.queued == nil {
		j.queued = map[*server]bool{}
	}
	if !j.queued[s] {
		j.queued[s], j.queue = true, append(j.queue, s)
	}
}

func (a *agent) startFlooding() {
	self := a.env.Self()
	a.byName, a.outdated, a.flushAt = map[string]*server{}, true, overlay.Never
	a.own = a.install(&wire.Packet{Name: self.Name, Addr: string(self.Addr)}, a.now())
	a.periodAt = a.now() + time.Duration(a.env.Rand().Int64N(int64(a.Period)))
	a.env.WakeAt(a.periodAt)
}

func (a *agent) ownListing() *listing.Listing {
	if a.outdated {
		if b := listing.Own(a.env); !bytes.Equal(b, a.encoded) {
			a.encoded, a.local = b, listing.Of(b)
		}
		a.outdated = false
	}
	return &a.local
}

// resourcesChanged sends the news soon, unless only dynamic values have changed. Those
// change all the time, and wait for the period.
func (a *agent) resourcesChanged(what overlay.Change) {
	a.outdated = true
	if !a.PeriodicOnly && (what&overlay.InventoryChanged != 0 || !slices.Equal(a.supply, a.env.Supply())) {
		a.flushIn(sourceDelay)
	}
}

func (a *agent) flushIn(d time.Duration) {
	if !a.PeriodicOnly {
		a.flushAt = min(a.flushAt, a.now()+d)
		a.env.WakeAt(a.flushAt)
	}
}

func (a *agent) silence() time.Duration { return max(silentPeriods*a.Period, minSilence) }

func (a *agent) tickFlooding() {
	switch now := a.now(); {
	case now >= a.periodAt:
		a.periodAt = now + a.Period
		a.links.Prune(now - a.silence())
		a.expire(now - max(expiryPeriods*a.Period, a.silence()))
		a.renewShortcuts()
		a.flush(true)
	case now >= a.flushAt:
		a.flush(false)
	}
	a.env.WakeAt(min(a.periodAt, a.flushAt))
}

// flush sends what is queued on each link, and if periodic, a hello on the others.
func (a *agent) flush(periodic bool) {
	urgent := a.originate() || a.flushAt != overlay.Never
	a.flushAt = overlay.Never
	for _, l := range a.links {
		if periodic || len(l.State.queue) > 0 || l.State.missed {
			a.update(l, urgent)
		}
	}
}

// originate makes this server's next packet if it has anything new to say, or has long
// said nothing, and reports whether its links have changed.
func (a *agent) originate() (relinked bool) {
	a.ownListing()
	old := a.own.Packet
	p := &wire.Packet{
		Name: old.Name, Addr: old.Addr, Sequence: uint32(uint16(old.Sequence + 1)),
		Listing: a.encoded, Edges: a.edges(), Border: a.isBorder(),
	}
	relinked = !bytes.Equal(p.Edges, old.Edges) || p.Border != old.Border
	if relinked || !bytes.Equal(p.Listing, old.Listing) || a.now()-a.own.received >= refreshPeriods*a.Period {
		a.supply = a.env.Supply()
		a.spread(a.install(p, a.now()), nil)
		a.serveShortcuts()
	}
	return relinked
}

func (a *agent) edges() []byte {
	var e wire.Edges
	for _, l := range a.links {
		if !l.Up {
			continue
		}
		if l.State.latency == 0 {
			l.State.latency, _ = a.env.Distance(l.Peer)
		}
		e.Names, e.Latencies = append(e.Names, l.Name), append(e.Latencies, int64(positive(l.State.latency, unmeasured)))
	}
	return wire.Encode(&e)
}

// spread queues a server's packet on every link but the one that it came by.
func (a *agent) spread(s *server, from *link) {
	for _, l := range a.links {
		if l.Up && l != from {
			l.State.enqueue(s)
		}
	}
}

func (a *agent) update(l *link, urgent bool) {
	j := &l.State
	for queue, first := j.queue, true; first || len(queue) > 0; first = false {
		j.sent++
		u := &wire.Update{Domain: a.domain, Wanted: l.Wanted, Serial: j.sent, Resend: j.missed, Urgent: urgent}
		for size := 0; size < maxUpdate && len(queue) > 0; queue = queue[1:] {
			u.Packets, size = append(u.Packets, queue[0].Packet), size+queue[0].SizeVT()
		}
		j.missed = false
		a.tell(l.Peer, &wire.Vird{Body: &wire.Vird_Update{Update: u}})
	}
	j.queue = j.queue[:0]
	clear(j.queued)
}

func (a *agent) onUpdate(from overlay.Peer, u *wire.Update) {
	if u.GetDomain() != a.domain || from.Name == a.own.Name {
		return
	}
	var l *link
	fresh := false
	if u.GetSerial() != 0 {
		if l, fresh = a.links.Hear(from, u.Wanted, a.now()); l == nil {
			return
		}
		l.State.missed = l.State.missed || u.Serial != l.State.heard+1
		l.State.heard = u.Serial
	}
	if l != nil && (fresh || u.Resend) {
		a.synchronise(l, fresh)
	}
	news := false
	for _, p := range u.GetPackets() {
		news = a.onPacket(p, l) || news
	}
	if news && u.Urgent || l != nil && l.State.missed {
		a.flushIn(relayDelay)
	}
}

// synchronise queues every packet for a neighbour that may lack some, but for those of
// servers that have been cut off for a while, which would otherwise never die out.
func (a *agent) synchronise(l *link, fresh bool) {
	if _, known := a.env.Distance(l.Peer); fresh && !known {
		a.env.Measure(l.Peer, overlay.SubQuery{})
	}
	a.reachable()
	for _, s := range a.servers {
		if s.distance != overlay.Never || a.now()-s.received < refreshPeriods*a.Period {
			l.State.enqueue(s)
		}
	}
	a.flushIn(relayDelay)
}

// onPacket takes a packet from a link, or with none from a shortcut, and reports whether
// there is anything to send because of it.
func (a *agent) onPacket(p *wire.Packet, from *link) bool {
	if p.Name == "" || len(p.Name) > wire.MaxText || len(p.Addr) > wire.MaxText || p.SizeVT() > listing.MaxSize {
		return false
	}
	switch s := a.byName[p.Name]; {
	case s == a.own:
		return a.outbid(p)
	case s == nil || newer(p.Sequence, s.Sequence):
		if s = a.install(p, a.now()); s != nil {
			a.spread(s, from)
		}
		return s != nil
	case from != nil && newer(s.Sequence, p.Sequence):
		from.State.enqueue(s)
		return true
	}
	return false
}

// outbid answers a packet in this server's name that others would prefer to its latest,
// as one from before a restart may be, by going on from that packet's number.
func (a *agent) outbid(p *wire.Packet) bool {
	own := a.own.Packet
	if newer(own.Sequence, p.Sequence) || bytes.Equal(wire.Encode(p), wire.Encode(own)) {
		return false
	}
	a.own.Packet = &wire.Packet{
		Name: own.Name, Addr: own.Addr, Sequence: uint32(uint16(p.Sequence + 1)), Listing: own.Listing, Edges: own.Edges, Border: own.Border,
	}
	a.spread(a.own, nil)
	return true
}
