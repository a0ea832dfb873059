package queue

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gohard/go-hard/overlay/internal/lease"
	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

func testLines() *Lines { return newLines(loop.New([32]byte{}, 0, 1), rpc.Peer{Name: "origin"}) }

func (l *Lines) add(id uint64, request string, priority int32) *Waiter {
	w := &Waiter{Until: time.Hour, Done: func(*wire.MainReply, time.Duration, func() bool) {}}
	l.Add(w, &wire.MainQuery{Id: id, Request: []byte(request), Secret: make([]byte, lease.SecretSize), Terms: &wire.Terms{Born: id, Priority: priority}}, nil)
	return w
}

func (l *Lines) pass(d time.Duration) (steps []Step) {
	l.loop.Set(l.loop.Now()+d, 1)
	l.loop.Advance()
	l.Steps(func(s Step) { steps = append(steps, s) })
	return steps
}

func TestTheHeadHasTheFrontOfEachLineAndKnowsWhereMoreBegin(t *testing.T) {
	for seed := range uint64(10) {
		l, random, head := testLines(), rand.New(rand.NewPCG(seed, 0)), map[uint64]*wire.Filing{}
		for id := uint64(1); id < 3000; id++ {
			switch roll := random.IntN(100); {
			case roll == 0:
				l.fileAnew()
				clear(head)
			case roll < 60 || l.Len() == 0:
				l.add(id, string(rune('a'+random.IntN(3))), int32(random.IntN(3)))
			default:
				l.Remove(l.byRank.At(random.IntN(1+random.IntN(l.Len()))), nil, false)
			}
			if random.IntN(10) > 0 {
				continue
			}
			for l.urgent {
				u := &wire.Update{}
				l.tell(u)
				for _, w := range u.Withdrawals {
					delete(head, w.Id)
				}
				for _, f := range u.Filings {
					head[f.Rank.Id] = f
				}
			}
			wantFronts(t, l, head)
		}
	}
}

func wantFronts(t *testing.T, l *Lines, head map[uint64]*wire.Filing) {
	t.Helper()
	filed := 0
	for _, n := range l.lines {
		all := slices.Collect(n.waiters.From(0))
		front := slices.IndexFunc(all, func(w *Waiter) bool { return head[w.ID] == nil })
		if front < 0 {
			front = len(all)
		}
		if front == 0 || front > 2*firstWindow {
			t.Fatalf("the head has the first %d of a line of %d", front, len(all))
		}
		for i, w := range all[:front] {
			if head[w.ID].More != (i == front-1 && front < len(all)) {
				t.Fatalf("number %d of %d filed, in a line of %d: %v", i, front, len(all), head[w.ID])
			}
		}
		filed += front
	}
	if filed != len(head) {
		t.Fatalf("the head has %d, of which %d are at the fronts of lines", len(head), filed)
	}
}

func TestAFullOriginTurnsAwayTheLeastUrgent(t *testing.T) {
	l := testLines()
	l.most = 3
	for id, priority := range []int32{1, 0, 0, 5, -1} {
		l.add(uint64(id+1), "a", priority)
	}
	steps := l.pass(0)
	if len(steps) != 2 || steps[0].ID != 3 || steps[1].ID != 5 || !strings.Contains(steps[0].Refusal.GetWhy(), "has 3 requests waiting") {
		t.Errorf("got %+v", steps)
	}
}

func TestOneSearchGivesAWholeLineItsReason(t *testing.T) {
	l := testLines()
	for id := range uint64(100) {
		l.add(id+1, "a", 0)
	}
	searches := l.pass(time.Hour - explainAhead)
	if len(searches) != 1 || searches[0].Refusal != nil {
		t.Fatalf("before their end: %+v", searches)
	}
	l.Return(searches[0].Waiter, &wire.MainReply{Status: wire.Status_STATUS_BUSY, Why: "it is leased"}, nil, nil)
	ends := l.pass(explainAhead)
	if len(ends) != 100 || slices.ContainsFunc(ends, func(s Step) bool { return s.Refusal.GetWhy() != "waited 1h0m0s; it is leased" }) {
		t.Errorf("%d ended, the first with %v", len(ends), ends[0].Refusal)
	}
}

func TestAPageHasNoGaps(t *testing.T) {
	report := func(more bool, born ...uint64) *wire.QueueReport {
		r := &wire.QueueReport{More: more, Waiting: 10}
		for _, b := range born {
			r.Waiters = append(r.Waiters, &wire.WaiterReport{Rank: &wire.Rank{Born: b}})
		}
		return r
	}
	var page Page
	page.Add(report(true, 1, 4))
	page.Add(report(false, 2, 3, 9)) // the first may have one before 9
	merged := page.Merged(100)
	if len(merged.Waiters) != 4 || merged.Waiters[3].Rank.Born != 4 || !merged.More || merged.Waiting != 20 {
		t.Errorf("got %v", merged)
	}
}

func TestAWaiterThatOutstaysItsWaitToLearnWhyPreemptsNothing(t *testing.T) {
	l := testLines()
	w := l.add(1, "a", 0)
	for _, want := range []bool{false, true} {
		u := &wire.Update{}
		if l.tell(u); len(u.Filings) != 1 || u.Filings[0].Spares != want {
			t.Fatalf("at %v it filed %v, want one that spares: %v", l.loop.Now(), u.Filings, want)
		}
		l.pass(w.Until - l.loop.Now())
	}
}
