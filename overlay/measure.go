package overlay

// This file is latencies: those that a node notes in passing, and those that a request has measured.

import (
	"time"

	"github.com/gohard/go-hard/overlay/internal/wire"
)

const (
	pingPatience = time.Second
	// pings is how many round trips a latency is the least of.
	pings = 3
	// maxMeasures bounds a request's rounds of measuring, and maxMeasured the nodes
	// that one node measures in a round.
	maxMeasures = 12
	maxMeasured = 256
)

// maxDistances bounds the latencies that a node remembers.
const maxDistances = 4096

// observe notes a round trip, and returns the distance as it now stands. Queues only ever
// add to one, so a shorter one counts at once and a longer one slowly.
func (m *Machine) observe(addr Addr, roundTrip time.Duration) time.Duration {
	known, ok := m.distances[addr]
	if m.distances == nil || !ok && len(m.distances) >= maxDistances {
		m.distances = map[Addr]time.Duration{}
	}
	oneWay := roundTrip / 2
	if ok && oneWay > known {
		oneWay = known + (oneWay-known)/8
	}
	m.distances[addr] = oneWay
	return oneWay
}

// distance returns the one-way latency to a node, if it is known.
func (m *Machine) distance(addr Addr) (time.Duration, bool) {
	if addr == m.cfg.Addr {
		return 0, true
	}
	if m.cfg.Distance != nil {
		if d, ok := m.cfg.Distance(addr); ok {
			return d, true
		}
	}
	d, ok := m.distances[addr]
	return d, ok
}

// ping measures the one-way latency to a node, unless the transport knows it.
func (m *Machine) ping(to Peer, in scope, times int, done func(time.Duration, bool)) {
	if m.cfg.Distance != nil {
		if d, ok := m.cfg.Distance(to.Addr); ok {
			done(d, true)
			return
		}
	}
	least, left := Never, times
	var next func()
	next = func() {
		e := &errand{
			to: to, in: in, patience: pingPatience, prompt: true,
			frame:  func() *wire.Frame { return &wire.Frame{Body: &wire.Frame_Measure{Measure: &wire.Measure{}}} },
			failed: func() { done(least, least != Never) },
		}
		e.answered = func(l letter) bool {
			least = min(least, (m.now.Mono-e.sent(l))/2)
			if left--; left > 0 {
				next()
			} else {
				if _, kept := m.distances[to.Addr]; kept {
					m.distances[to.Addr] = least // it outweighs what was estimated in passing
				}
				done(least, true)
			}
			return true
		}
		m.run(e)
	}
	next()
}

func (m *Machine) onMeasure(l letter, msg *wire.Measure) {
	peers := msg.GetPeers()
	if len(peers) > maxMeasured || len(m.errands) >= maxErrands || len(peers) > 0 && l.Attempt%4 != 0 {
		return // a repeat mostly means that the first is still being worked on
	}
	reply := &wire.Measured{Latencies: make([]int64, len(peers))}
	all := gathering(func(error) { m.reply(l, &wire.Frame{Body: &wire.Frame_Measured{Measured: reply}}) })
	for i, p := range peers {
		end := all.add()
		m.ping(peerOf(p), scopeOf(l.Frame), pings, func(d time.Duration, ok bool) {
			if reply.Latencies[i] = int64(d); !ok {
				reply.Latencies[i] = -1
			}
			end(nil)
		})
	}
	all.end(nil)
}

func pairOf(a, b *owner) [2]string { return [2]string{min(a.Name, b.Name), max(a.Name, b.Name)} }

// measured returns the latency between two of a request's owners.
func (r *request) measured(a, b int) (time.Duration, bool) {
	d, ok := r.latencies[pairOf(r.owners[a], r.owners[b])]
	return d, ok && d >= 0
}

// beginMeasuring returns a gather at whose end the request is evaluated again.
func (m *Machine) beginMeasuring(r *request) *gather {
	m.shift(r, Measuring)
	r.measures++
	s, round, serial := m.begin(r.in, "measure"), r.measures, r.serial
	return gathering(func(error) {
		if s.end(); !r.over && r.phase == Measuring && r.measures == round && r.serial == serial {
			m.shift(r, Searching)
			m.evaluateSoon(r)
		}
	})
}

// measureOwners finds how far the owners are from here, once, and reports whether it
// had to.
func (m *Machine) measureOwners(r *request) bool {
	if r.measures > 0 || r.timedOut || len(r.owners) < 2 {
		return false
	}
	var all *gather
	for _, o := range r.owners {
		var known bool
		if o.stock.Distance, known = m.distance(o.Addr); known {
			continue
		}
		if all == nil {
			all = m.beginMeasuring(r)
		}
		o.stock.Distance = pingPatience
		if all.pending <= maxMeasured {
			end := all.add()
			m.ping(o.Peer, r.in, pings, func(d time.Duration, ok bool) {
				if ok {
					o.stock.Distance = d
				}
				end(nil)
			})
		}
	}
	if all != nil {
		all.end(nil)
	}
	return all != nil
}

// measurePairs has owners measure their latency to each other, and reports whether
// there was any pair that they had not tried.
func (m *Machine) measurePairs(r *request, pairs [][2]int) bool {
	if r.latencies == nil {
		r.latencies = map[[2]string]time.Duration{}
	}
	targets := map[*owner][]*owner{}
	for _, p := range pairs {
		a, b := r.owners[p[0]], r.owners[p[1]]
		if _, tried := r.latencies[pairOf(a, b)]; !tried && len(targets[a]) < maxMeasured {
			targets[a] = append(targets[a], b)
		}
	}
	if len(targets) == 0 || r.measures >= maxMeasures || r.timedOut {
		r.partial = r.partial || len(pairs) > 0
		return false
	}
	all := m.beginMeasuring(r)
	for _, from := range r.owners {
		if to := targets[from]; to != nil {
			m.measureFrom(r, from, to, all.add())
		}
	}
	all.end(nil)
	return true
}

func (m *Machine) measureFrom(r *request, from *owner, to []*owner, end func(error)) {
	msg := &wire.Measure{}
	for _, o := range to {
		msg.Peers = append(msg.Peers, o.wire())
		r.latencies[pairOf(from, o)] = -1
	}
	latencies := r.latencies
	r.errands = append(r.errands, m.run(&errand{
		to: from.Peer, in: r.in, patience: callPatience,
		frame: func() *wire.Frame { return &wire.Frame{Body: &wire.Frame_Measure{Measure: msg}} },
		answered: func(l letter) bool {
			for i, d := range l.GetMeasured().GetLatencies() {
				if i < len(to) {
					latencies[pairOf(from, to[i])] = time.Duration(d)
				}
			}
			end(nil)
			return true
		},
		failed: func() {
			r.noteSilent(from.Name)
			end(nil)
		},
	}))
}
