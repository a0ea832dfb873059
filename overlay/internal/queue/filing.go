package queue

// This file chooses which of an origin's waiters its head knows of: the first few of each line.

import (
	"cmp"
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

const (
	// A line has up to a window of waiters filed. That doubles whenever the head runs through them all.
	firstWindow, maxWindow = 32, 4096
	// maxFilings bounds the filings and the withdrawals of one update.
	maxFilings = 512
	// avoidFor is the least time that a line stays away from owners that it cannot reach, or that its ranker or its measurements turned down.
	avoidFor = 10 * time.Second
)

type filing struct {
	window, filed int
	last          *Waiter       // of those that are filed, if there are more behind it
	toldAt        time.Duration // when it was first put in an update, or loop.Never

	unanswered   []string // the owners that were last silent to it, since it was last served
	avoid        []string
	avoidedSince time.Duration // when it first avoided any since it was last served
	forgiving    loop.Timer
}

// news is what the head has yet to be told.
type news struct {
	changed     []*Waiter
	withdrawals []*wire.Withdrawal
	silent      []string
	urgent      bool
}

// files reports whether any waiter is for a head to know of.
func (l *Lines) files() bool { return l.Len() > l.bookings }

func (l *Lines) touch(w *Waiter) {
	if w != nil && w.filed && !w.dirty {
		w.dirty, l.changed, l.urgent = true, append(l.changed, w), true
	}
}

// fileNew files a waiter that has just joined its line, if it is near the front.
func (l *Lines) fileNew(w *Waiter) {
	n := w.line
	if n.last == nil && !n.books && n.filed < n.window || n.filed > 0 && byRank(w, n.waiters.At(n.filed)) < 0 {
		w.filed = true
		n.filed++
		l.touch(w)
	}
	l.adjust(n)
}

// adjust files more of a line once half of its window is spent, and fewer once newcomers have doubled it.
func (l *Lines) adjust(n *line) {
	if n.books {
		return
	}
	if want := min(n.window, n.waiters.Len()); n.filed <= n.window/2 && n.filed < want {
		for w := range n.waiters.From(n.filed) {
			w.filed = true
			l.touch(w)
			if n.filed++; n.filed == want {
				break
			}
		}
	}
	if n.filed > 2*n.window {
		l.withdraw(n.waiters.At(n.filed-1), nil, false)
	}
	var last *Waiter
	if n.filed < n.waiters.Len() {
		last = n.waiters.At(n.filed - 1)
	}
	if last != n.last {
		l.touch(n.last)
		l.touch(last)
		n.last = last
	}
}

// widen files more of a line whose last has been called.
func (l *Lines) widen(w *Waiter) {
	if n := w.line; n.last == w && n.window < maxWindow {
		n.window = max(2*n.window, 2*n.filed)
		l.adjust(n)
	}
}

// withdraw takes a waiter off those that are filed. A head that expects that hears of it from the owners first.
func (l *Lines) withdraw(w *Waiter, owners []string, expected bool) {
	if w.filed {
		w.line.filed--
	}
	if w.sent {
		l.withdrawals = append(l.withdrawals, &wire.Withdrawal{Id: w.ID, Owners: owners})
		l.urgent = l.urgent || !expected || len(l.withdrawals) >= maxFilings
	}
	w.filed, w.sent = false, false
}

// refile tells the head that a waiter's attempt has failed, and why.
func (l *Lines) refile(w *Waiter, silent, unfit []string) {
	l.touch(w)
	if w.filed {
		l.silent = append(l.silent, silent...)
	}
	n := w.line
	for _, owner := range silent {
		if slices.Contains(n.unanswered, owner) { // the head has heard from it meanwhile
			unfit = append(unfit, owner)
		}
	}
	if len(silent) > 0 {
		n.unanswered = silent
	}
	if len(unfit) > 0 {
		now := l.loop.Now()
		n.avoidedSince = cmp.Or(n.avoidedSince, now)
		l.setAvoid(n, slices.Compact(slices.Sorted(slices.Values(slices.Concat(n.avoid, unfit)))))
		l.forgiveAt(n, now+max(avoidFor, now-n.avoidedSince))
	}
}

// forgiveAt ends a line's avoiding at some time, and has it look for itself now and then until that.
// Each spell is as long as all before it, since a waiter that is called in vain loses what it has gathered.
func (l *Lines) forgiveAt(n *line, at time.Duration) {
	l.loop.After(&n.forgiving, avoidFor, func() {
		if l.loop.Now() >= at {
			l.setAvoid(n, nil)
		} else {
			l.want(n)
			l.forgiveAt(n, at)
		}
	})
}

func (l *Lines) setAvoid(n *line, owners []string) {
	n.avoid = owners
	for w := range n.waiters.From(0) {
		if !w.filed {
			break
		}
		l.touch(w)
	}
}

// fileAnew forgets what any head has been told. The most urgent waiters are sent first.
func (l *Lines) fileAnew() {
	l.news = news{}
	for w := range l.All {
		if w.sent, w.dirty = false, false; !l.vouchedFor(w.line) {
			w.line.toldAt = loop.Never
		}
		l.touch(w)
	}
}

// tell puts the news in an update.
func (l *Lines) tell(u *wire.Update) {
	n := min(len(l.withdrawals), maxFilings)
	u.Withdrawals, l.withdrawals = l.withdrawals[:n:n], l.withdrawals[n:]
	for self, now := l.self.Wire(), l.loop.Now(); len(l.changed) > 0 && len(u.Filings) < maxFilings && len(l.withdrawals) == 0; {
		w := l.changed[0]
		l.changed[0], l.changed, w.dirty = nil, l.changed[1:], false
		if n := w.line; w.filed && (w.activity != called || !w.sent) { // else it will be withdrawn or refiled
			f := &wire.Filing{
				Rank: w.Wire(), Origin: self, Request: []byte(n.request), Span: n.span, Local: n.local,
				More: n.last == w, Attempts: w.Attempts, Avoid: n.avoid, Silent: l.silent,
				Spares: w.Done == nil || now >= w.Until,
			}
			n.toldAt = min(n.toldAt, now)
			if l.rules != nil {
				f.User, f.Timed = n.user, n.timed
			}
			u.Filings, w.sent, l.silent = append(u.Filings, f), true, nil
		}
	}
	l.urgent = len(l.changed)+len(l.withdrawals) > 0
}
