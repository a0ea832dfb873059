package queue

// This file ends waits, with the true reason. A head's picture may be partial, so only a search can
// say that a request is unsatisfiable, or what is in its way. One search speaks for a whole line.

import (
	"time"

	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

const (
	// maxSearches bounds the lines of one origin that search at once.
	maxSearches = 8
	// searchPause is the least time between the searches of one line.
	searchPause = time.Second
	// explainAhead is how long before its end a waiter searches, unless its line has a refusal that is fresh.
	explainAhead, freshFor = 2 * time.Second, 5 * time.Second
	// A waiter with no reason to give waits for one a little longer.
	explainPoll, explainWithin = 20 * time.Millisecond, 3 * time.Second
	// maxEnded bounds the waits that end in one turn.
	maxEnded = 1024
	// forgettingLasts is how long after a host is forgotten a waiter stops expecting any to return.
	forgettingLasts = 30 * time.Second
	// vouchAfter is how long a head takes to say that it cannot serve a line.
	vouchAfter = 2 * time.Second
	// rosterLag is how far a node's roster may be behind what a search has found.
	rosterLag = 3 * time.Second
)

type verdict struct {
	refusal   *wire.MainReply
	refusedAt time.Duration
	asOf      time.Duration // the search that was refused began no earlier
	searchAt  time.Duration // when the latest began
	servedAt  time.Duration // when one of its waiters was last granted
	pause     loop.Timer
	wanted    bool
	searching bool

	servable bool          // the cluster could once have served it
	resumed  bool          // it has waited elsewhere, so this node has not seen all that became of its hosts
	dynamic  bool          // as its waiters are
	doubted  bool          // some head could not serve it, and none has called it since
	hopeless time.Duration // since when searches have found it unsatisfiable
}

type searches struct {
	wanted      []*line
	running     int
	vouched     time.Duration // a head has raised no doubt about the lines that it was told of before this
	forgetUntil time.Duration
	departures
}

// departures is when the roster has shrunk. A member that has left may only be rebooting. One that
// moves to another place looks like a member that joins and another that leaves just after.
type departures struct {
	size        int
	grew        time.Duration
	left        span // the lines that were born before the last departure
	leftOrMoved span // those that were born between a join and a departure soon after
}

type span struct{ from, to time.Duration }

func (d *departures) resize(now time.Duration, size int) {
	switch {
	case size > d.size:
		d.grew = now
	case size < d.size && now-d.grew > 2*rosterLag:
		d.left = span{-loop.Never, now}
	case size < d.size:
		d.leftOrMoved = span{d.grew, now}
	}
	d.size = size
}

func (d *departures) since(born time.Duration) bool {
	return d.left.from < born && born <= d.left.to || d.leftOrMoved.from < born && born <= d.leftOrMoved.to
}

// vouchedFor reports whether a head has judged a line, and any doubt of its would have come by now.
func (l *Lines) vouchedFor(n *line) bool { return n.toldAt < l.vouched }

// reasonFor returns a line's refusal, unless the hosts may have changed between that and a waiter's request.
func (n *line) reasonFor(w *Waiter) *wire.MainReply {
	status := n.refusal.GetStatus()
	if w.Began <= n.asOf || status == wire.Status_STATUS_INCOMPLETE || status == wire.Status_STATUS_BUSY && w.Began < n.servedAt {
		return n.refusal
	}
	return nil
}

// passedOver reports whether a waiter's head could serve it, and has not called it. The head may not have
// heard that some hardware has gone, so its word does not do while a search is about to tell.
func (l *Lines) passedOver(w *Waiter) bool {
	n := w.line
	current := w.Began < n.servedAt || w.Began < l.vouched && !n.searching
	return current && !n.books && !n.doubted && n.unanswered == nil && w.activity != called && l.vouchedFor(n)
}

// doubt has a line search, since its head knows of no hosts that could serve it.
func (l *Lines) doubt(n *line, servable bool) {
	n.servable = n.servable || servable || !n.doubted && l.vouchedFor(n)
	if n.doubted = true; n.refusal.GetStatus() == wire.Status_STATUS_BUSY {
		n.refusal = nil // it may no longer be the reason
	}
	l.wantSoon(n)
}

func (l *Lines) wantSoon(n *line) {
	if wait := n.refusedAt + searchPause - l.loop.Now(); n.refusal != nil && wait > 0 {
		l.loop.After(&n.pause, wait, func() { l.want(n) })
	} else {
		l.want(n)
	}
}

func (l *Lines) want(n *line) {
	if !n.wanted {
		n.wanted, l.wanted = true, append(l.wanted, n)
	}
}

// startSearches has the first waiter of each line that wants to search do so, in turn.
func (l *Lines) startSearches() {
	for len(l.wanted) > 0 && l.running < maxSearches {
		n := l.wanted[0]
		l.wanted[0], l.wanted, n.wanted = nil, l.wanted[1:], false
		if n.waiters.Len() == 0 {
			continue
		}
		if w := n.waiters.At(0); w.activity == idle && w.Done != nil && !n.searching {
			w.activity, n.searching, l.steps = searching, true, append(l.steps, Step{Waiter: w})
			l.running, n.searchAt = l.running+1, l.loop.Now()
		} else {
			l.loop.After(&n.pause, searchPause, func() { l.want(n) })
		}
	}
}

// rest notes that a waiter's attempt is over.
func (l *Lines) rest(w *Waiter) {
	if w.activity == searching {
		w.line.searching = false
		l.running--
	}
	w.activity = idle
}

// judge takes the refusal that a search has ended with, and a time no later than its start.
func (l *Lines) judge(n *line, refusal *wire.MainReply, began time.Duration) {
	now := l.loop.Now()
	if refusal.Status != n.refusal.GetStatus() {
		n.hopeless, n.asOf = now, began
	}
	n.asOf = max(n.asOf, began)
	n.refusal, n.refusedAt, n.servable = refusal, now, n.servable || refusal.Status == wire.Status_STATUS_BUSY
	switch {
	case refusal.Status != wire.Status_STATUS_UNSATISFIABLE || n.forHosts:
	case !n.servable && !n.resumed || now < l.forgetUntil:
		l.refuseAll(n)
		return
	case n.resumed || n.dynamic || l.since(n.born):
	case now-n.hopeless >= rosterLag:
		l.refuseAll(n)
		return
	default:
		l.loop.After(&n.pause, rosterLag, func() { l.want(n) })
	}
	if n.books && int64(n.start) <= l.loop.Wall() {
		n.books, l.bookings = false, l.bookings-n.waiters.Len()
		l.adjust(n)
	} else if n.books {
		l.wantSoon(n)
	}
}

// doubtAll has each line search, the most urgent first, since no head can be reached to call it.
func (l *Lines) doubtAll() {
	for w := range l.All {
		if !w.line.wanted {
			l.doubt(w.line, false)
		}
	}
}

// refuseAll ends every wait of a line, over as many turns as that takes.
func (l *Lines) refuseAll(n *line) {
	ended := 0
	for w := range n.waiters.From(0) {
		if ended++; ended > maxEnded {
			l.loop.After(&n.pause, 0, func() { l.refuseAll(n) })
			return
		}
		l.end(w, copyOf(n.refusal, ""))
	}
}

// forget notes that an operator has forgotten some host.
func (l *Lines) forget() { l.forgetUntil = l.loop.Now() + forgettingLasts }

func copyOf(refusal *wire.MainReply, lead string) *wire.MainReply {
	return &wire.MainReply{
		Status: refusal.Status, Why: lead + refusal.Why, Clause: refusal.Clause, Nearest: refusal.Nearest,
		BlockedBy: refusal.BlockedBy, SilentHosts: refusal.SilentHosts,
	}
}

func (l *Lines) setDue(w *Waiter, due time.Duration) {
	l.byDue.Remove(w)
	w.due = due
	l.byDue.Add(w)
	if !l.timer.Running() || due < l.timer.At() {
		l.loop.After(&l.timer, due-l.loop.Now(), l.expire)
	}
}

// expire ends the waits that have run out, and finds reasons for those that soon will.
func (l *Lines) expire() {
	now := l.loop.Now()
	for range maxEnded {
		if l.byDue.Len() == 0 || l.byDue.At(0).due > now {
			break
		}
		w := l.byDue.At(0)
		n, waited := w.line, "waited "+(now-w.Began).Round(time.Millisecond).String()+"; "
		reason := n.reasonFor(w)
		if (reason == nil || now < w.Until && now-n.refusedAt > freshFor) && !n.searching {
			l.want(n)
		}
		switch {
		case now < w.Until:
			l.setDue(w, w.Until)
		case reason != nil:
			l.byDue.Remove(w)
			l.end(w, copyOf(reason, waited))
		case l.passedOver(w):
			l.byDue.Remove(w)
			l.end(w, &wire.MainReply{Status: wire.Status_STATUS_BUSY, Why: waited + inUse})
		case now < w.Until+explainWithin:
			if w.due <= w.Until {
				l.touch(w) // so that it pre-empts nothing meanwhile
			}
			l.setDue(w, min(now+max(explainPoll, now-w.Until), w.Until+explainWithin))
		default:
			l.byDue.Remove(w)
			l.end(w, &wire.MainReply{Status: wire.Status_STATUS_INCOMPLETE, Why: waited + "no search for it ended in time to say why"})
		}
	}
	if l.byDue.Len() > 0 {
		l.loop.After(&l.timer, l.byDue.At(0).due-now, l.expire)
	}
}
