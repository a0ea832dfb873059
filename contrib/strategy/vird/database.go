package vird

// This file is what a server knows of its domain, and how it chooses from that.

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/gohard/go-hard/contrib/strategy/internal/listing"
	"github.com/gohard/go-hard/contrib/strategy/internal/mesh"
	"github.com/gohard/go-hard/contrib/strategy/internal/wire"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/query"
)

const (
	maxServers = 4096 // that one server knows of
	maxEdges   = 4 * mesh.MaxLinks
	maxLatency = time.Minute

	// maxCandidates bounds the servers that one look-up names, or one request keeps in mind.
	maxCandidates = 4096
)

type database struct {
	own     *server
	servers []*server // its own first
	byName  map[string]*server

	closest []*server // those that can be reached, nearest first; nil if links have changed
}

// A server is the latest packet from one.
type server struct {
	*wire.Packet
	listed   listing.Listing
	edges    wire.Edges
	received time.Duration
	distance time.Duration // overlay.Never if it cannot be reached
}

func (s *server) peer() overlay.Peer { return overlay.Peer{Name: s.Name, Addr: overlay.Addr(s.Addr)} }

// newer compares sequence numbers, which wrap at 16 bits.
func newer(a, b uint32) bool { return int16(a-b) > 0 }

// install enters a packet, and returns its server, or nil if the database is full.
func (d *database) install(p *wire.Packet, now time.Duration) *server {
	s := d.byName[p.Name]
	if s == nil {
		if len(d.servers) >= maxServers {
			return nil
		}
		s = &server{Packet: &wire.Packet{}, distance: overlay.Never}
		d.byName[p.Name], d.servers = s, append(d.servers, s)
	}
	if !bytes.Equal(p.Edges, s.Edges) {
		d.closest = nil
		s.edges.Reset()
		if e := &s.edges; e.UnmarshalVT(p.Edges) != nil || len(e.Names) != len(e.Latencies) || len(e.Names) > maxEdges {
			e.Reset()
		}
	}
	if bytes.Equal(p.Listing, s.Listing) {
		p.Listing = s.Listing
	} else {
		s.listed = listing.Of(p.Listing)
	}
	s.Packet, s.received = p, now
	return s
}

// expire forgets the servers that have sent nothing since a time.
func (d *database) expire(since time.Duration) {
	d.servers = slices.DeleteFunc(d.servers, func(s *server) bool {
		if s == d.own || s.received >= since {
			return false
		}
		delete(d.byName, s.Name)
		d.closest = nil
		return true
	})
}

// reachable returns the servers that links lead to, nearest first. A link counts only if
// both ends list it, so a server that has died is cut off by its neighbours' packets.
func (d *database) reachable() []*server {
	if d.closest != nil {
		return d.closest
	}
	for _, s := range d.servers {
		s.distance = overlay.Never
	}
	// This is Dijkstra's search, with the nearest of the frontier last.
	d.own.distance = 0
	for frontier := []*server{d.own}; len(frontier) > 0; {
		from := frontier[len(frontier)-1]
		frontier, d.closest = frontier[:len(frontier)-1], append(d.closest, from)
		for i, name := range from.edges.Names {
			to, far := d.byName[name], from.distance+max(1, min(time.Duration(from.edges.Latencies[i]), maxLatency))
			if to == nil || far >= to.distance || !slices.Contains(to.edges.Names, from.Name) {
				continue
			}
			if to.distance != overlay.Never {
				frontier = slices.DeleteFunc(frontier, func(s *server) bool { return s == to })
			}
			at, _ := slices.BinarySearchFunc(frontier, far, func(s *server, far time.Duration) int { return cmp.Compare(far, s.distance) })
			to.distance, frontier = far, slices.Insert(frontier, at, to)
		}
	}
	return d.closest
}

// A candidate is a server that is thought to have something for a sub-query.
type candidate struct {
	overlay.Peer
	free, idle int64
	part       bool
	score      float64 // lower is better
}

// lookUp searches the domain's packets for servers that could give some portions.
func (a *agent) lookUp(sq overlay.SubQuery, portions int64) []candidate {
	_, most := sq.Want()
	var found []candidate
	free := int64(0)
	for _, s := range a.reachable() {
		listed := &s.listed
		if s == a.own {
			listed = a.ownListing()
		}
		p, ok := listed.Judge(a.env.Schema(), sq.SubQuery, min(most, portions))
		if !ok {
			continue
		}
		found = append(found, candidate{s.peer(), p.Free, p.Idle, p.Part, a.score(s, listed.Stock(a.env.Schema()), p.Picks)})
		if free = min(free+p.Free, overlay.Everything); a.Policy == Closest && a.plenty(free, portions) {
			break
		}
	}
	return a.shortlist(found, portions)
}

// plenty reports whether so many free portions are enough for every try that a request has.
func (a *agent) plenty(free, portions int64) bool { return free/2/int64(a.Tries) >= portions }

func (a *agent) score(s *server, st *query.Stock, picks []query.Pick) float64 {
	switch {
	case a.Policy == Lightest:
		load, _ := query.Idle{}.Rank(query.Candidate{Stock: st, Picks: picks})
		return load
	case a.Policy == Preferred && a.Preference != nil:
		return float64(a.Preference(st.Host))
	}
	return s.distance.Seconds()
}

// shortlist returns the best candidates in order: plenty that have something free, and
// enough of the others to show that a request is only busy.
func (a *agent) shortlist(all []candidate, portions int64) []candidate {
	slices.SortStableFunc(all, func(x, y candidate) int { return cmp.Compare(x.score, y.score) })
	var free, idle int64
	kept := all[:0]
	for _, c := range all {
		switch {
		case len(kept) >= maxCandidates:
			return kept
		case c.free > 0 && !a.plenty(free, portions):
			free = min(free+c.free, overlay.Everything)
		case c.free == 0 && (idle < portions || c.part):
			idle = min(idle+c.idle, overlay.Everything)
		default:
			continue
		}
		kept = append(kept, c)
	}
	return kept
}
