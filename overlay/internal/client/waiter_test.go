package client

import (
	"slices"
	"testing"
	"time"

	"github.com/gohard/go-hard/overlay/internal/lease"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/spans"
	"github.com/gohard/go-hard/overlay/internal/testnet"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// A bench is a client, and a member that the test plays, which queues whatever it is asked.
type bench struct {
	testnet.Net
	*Client
	member   *testnet.Node
	epoch    uint64
	asked    []*wire.MainQuery
	attends  int
	outbox   []*wire.Attended_Outcome
	outcomes []Outcome
}

func newBench(waiters int) *bench {
	b := &bench{epoch: 1}
	node := b.Add("client")
	b.member, b.Client = b.Add("member"), New(node.Loop, node.Tracer, node.RPC, &wire.Accord{})
	b.attach("member", &wire.Welcome{}, 0)
	b.member.Serve = func(m rpc.Message) {
		if q := m.GetMainQuery(); q != nil {
			b.asked = append(b.asked, q)
			b.member.RPC.Reply(m, &wire.Frame{Body: &wire.Frame_MainReply{MainReply: &wire.MainReply{Born: 1000 + q.Id, Epoch: b.epoch}}})
		} else if m.GetAttend() != nil {
			b.attends++
			b.member.RPC.Reply(m, &wire.Frame{Body: &wire.Frame_Attended{Attended: &wire.Attended{Epoch: b.epoch, Outcomes: b.outbox}}})
		} else if m.GetGreet() != nil {
			b.member.RPC.Reply(m, &wire.Frame{Body: &wire.Frame_Welcome{Welcome: &wire.Welcome{Admitted: true}}})
		}
	}
	for id := range uint64(waiters) {
		msg := &wire.MainQuery{Id: id + 1, Mode: wire.Mode_MODE_RESERVE, Wait: int64(time.Hour), Terms: &wire.Terms{}, Secret: make([]byte, lease.SecretSize)}
		b.Ask(msg, spans.Scope{}, false, func(o Outcome) { b.outcomes = append(b.outcomes, o) })
	}
	b.Run(2 * time.Second)
	return b
}

func TestOneMessageASecondKeepsAllWaiters(t *testing.T) {
	b := newBench(1000)
	before := b.attends
	if b.Run(time.Minute); len(b.asked) != 1000 || b.attends-before > 60 || b.attends-before < 55 {
		t.Errorf("it asked %d times, and attended %d times in a minute", len(b.asked), b.attends-before)
	}
}

func TestWaitersAreSentAgainInOrderWithTheirPlaces(t *testing.T) {
	b := newBench(200)
	b.asked, b.epoch = nil, 2
	b.Run(3 * time.Second)
	for i, q := range b.asked {
		if q.Id != uint64(i+1) || q.Terms.Born != 1000+q.Id || q.Wait >= int64(time.Hour) {
			t.Fatalf("number %d is %v", i, q)
		}
	}
	if len(b.asked) != 200 {
		t.Errorf("%d were sent again", len(b.asked))
	}
}

func TestAnOutcomeCountsOnceAndOnlyForItsRound(t *testing.T) {
	b := newBench(2)
	b.outbox = []*wire.Attended_Outcome{{Id: 2, Reply: &wire.MainReply{Status: wire.Status_STATUS_OK}}}
	if b.Run(5 * time.Second); len(b.outcomes) != 1 || !b.outcomes[0].Again() {
		t.Fatalf("it had %d outcomes", len(b.outcomes))
	}
	b.Run(5 * time.Second)
	if again := b.asked[len(b.asked)-1]; len(b.outcomes) != 1 || again.Round != 1 || again.Terms.Born != 1002 {
		t.Errorf("it had %d outcomes, and last asked %v", len(b.outcomes), again)
	}
}

func TestWaitsRunOutWhileThereIsNoMember(t *testing.T) {
	b := newBench(100)
	b.member.Down = true
	if b.Run(59 * time.Minute); len(b.outcomes) > 0 {
		t.Fatalf("a wait of an hour ended early: %v", b.outcomes[0].Reply)
	}
	b.Run(2 * time.Minute)
	if len(b.outcomes) != 100 || b.Len() != 0 || slices.ContainsFunc(b.outcomes, func(o Outcome) bool { return o.Reply.Status != wire.Status_STATUS_INCOMPLETE }) {
		t.Errorf("%d ended, and %d are left", len(b.outcomes), b.Len())
	}
}

func TestAWaiterThatWasTooLateForAShortcutsGrantMayWaitAtItsMember(t *testing.T) {
	b := newBench(0)
	owner := b.Add("owner")
	owner.Serve = func(m rpc.Message) {
		owner.RPC.Reply(m, &wire.Frame{Body: &wire.Frame_MainReply{MainReply: &wire.MainReply{Status: wire.Status_STATUS_OK}}})
	}
	b.noteShortcut(nil, owner.RPC.Self())
	b.Reached(owner.RPC.Self().Addr, time.Millisecond)
	msg := &wire.MainQuery{Id: 1, Mode: wire.Mode_MODE_RESERVE, Wait: int64(time.Hour), Terms: &wire.Terms{}, Secret: make([]byte, lease.SecretSize)}
	b.Ask(msg, spans.Scope{}, false, func(o Outcome) { b.outcomes = append(b.outcomes, o) })
	if b.Run(2 * shortcutTerm); len(b.outcomes) != 1 || !b.outcomes[0].Again() {
		t.Fatalf("it had %d outcomes", len(b.outcomes))
	}
	if b.Run(time.Second); len(b.asked) != 1 || b.asked[0].AtOnce {
		t.Errorf("its member was asked %v", b.asked)
	}
}
