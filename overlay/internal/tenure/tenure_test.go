package tenure

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gohard/go-hard/overlay/internal/units"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

const maxTerm = time.Minute

func gpus(first, count uint32) units.Set {
	return units.Read([]*wire.UnitRun{{Kind: "gpu", First: first, Count: count}})
}

func listing(store, number uint64, name string, offered, owned units.Set) Listing {
	return Listing{Edition: Edition{store, number}, Name: name, Addr: name, Host: "h", Offered: offered, Owned: owned, Term: maxTerm}
}

// A bench is one machine, whose disk and roster answer at once. It logs what the machine asks for.
type bench struct {
	*Machine
	t      *testing.T
	time   time.Duration
	leases Leases
	roster []Listing
	stored Record
	log    []string
}

func newBench(t *testing.T, offered units.Set, roster ...Listing) *bench {
	b := &bench{t: t, roster: roster}
	b.Machine = New(0, maxTerm, Record{Listing: Listing{Edition: Edition{Store: 5}, Name: "me"}}, false)
	b.Offer("h", offered)
	return b
}

func (b *bench) restart() {
	b.time += 100 * time.Hour
	b.Machine = New(b.time, maxTerm, b.stored, true)
}

func show(s units.Set) string {
	var all []string
	for i := range uint32(10) {
		if s.Covers(gpus(i, 1)) {
			all = append(all, fmt.Sprint(i))
		}
	}
	return "[" + strings.Join(all, " ") + "]"
}

// settle steps the machine until it asks for nothing more.
func (b *bench) settle() {
	logf := func(format string, args ...any) { b.log = append(b.log, fmt.Sprintf(format, args...)) }
	for {
		actions := b.Step(b.time, b.leases)
		if !actions.Disown.Empty() {
			logf("disown %s", show(actions.Disown))
			b.leases.Renewable = b.leases.Renewable.Minus(actions.Disown)
		}
		if l := actions.Publish; l != nil {
			logf("publish %d owning %s", l.Number, show(l.Owned))
		}
		for _, w := range actions.Waits {
			logf("wait %v for %s", w.Left, w.Name)
		}
		for _, l := range actions.Strike {
			logf("strike %s", l.Name)
			b.roster = slices.DeleteFunc(b.roster, func(o Listing) bool { return o.Edition == l.Edition })
		}
		if actions.Refusal != "" {
			logf("refused: %s", actions.Refusal)
		}
		switch {
		case actions.Save != nil:
			b.stored = *actions.Save
			b.Saved()
		case b.acknowledged:
			return
		default:
			b.Seen(b.roster, true)
		}
	}
}

func (b *bench) want(log string, open units.Set) {
	b.t.Helper()
	b.settle()
	if got := strings.Join(b.log, "; "); got != log || !b.Open().Equal(open) {
		b.t.Fatalf("got  %q, with %s open\nwant %q, with %s open", got, show(b.Open()), log, show(open))
	}
	b.log = nil
}

var none units.Set

func TestAFirstStartOpensWithoutWaiting(t *testing.T) {
	b := newBench(t, gpus(0, 2), listing(1, 1, "neighbour", gpus(2, 2), gpus(2, 2)))
	b.want("publish 0 owning []; publish 1 owning [0 1]", gpus(0, 2))
	if !b.Admitted() || !b.Decided() || b.Term() != maxTerm || len(b.Asks()) > 0 || b.Wake() != never {
		t.Errorf("admitted: %v, decided: %v, term %v; it asks %v, and wakes at %v", b.Admitted(), b.Decided(), b.Term(), b.Asks(), b.Wake())
	}
}

func TestOnlyADeadRivalsUnitsAreWaitedFor(t *testing.T) {
	dead := listing(1, 3, "dead", gpus(1, 2), gpus(1, 2))
	b := newBench(t, gpus(0, 2), dead)
	b.want("publish 0 owning []", none)
	b.Silent(Edition{1, 2})
	b.want("", none)
	b.Silent(dead.Edition)
	b.want("publish 0 owning []; wait 1m0s for dead; publish 1 owning [0]", gpus(0, 1))
	b.time = maxTerm - 1
	b.want("", gpus(0, 1))
	if c := b.Closures(); len(c) != 1 || c[0].Until != maxTerm || b.Wake() != maxTerm {
		t.Errorf("it wakes at %v, with closures %v", b.Wake(), c)
	}
	b.time++
	b.want("strike dead; publish 1 owning [0]; publish 2 owning [0 1]", gpus(0, 2))
}

func TestRestartsDoNotMakeAWaitLastForEver(t *testing.T) {
	b := newBench(t, gpus(0, 1))
	b.WaitOut(0, Wait{All: true, Left: 5 * time.Second})
	restarts := 0
	for b.settle(); b.Open().Empty() && restarts < 10; restarts++ {
		b.restart()
		b.settle()
		b.time += 2 * time.Second
		b.settle()
	}
	if restarts != 3 {
		t.Errorf("a wait of 5 s took %d runs of 2 s", restarts)
	}
}

func TestAWaitNarrowsAsItsRivalGivesUpUnits(t *testing.T) {
	leaver := listing(1, 1, "leaver", none, gpus(0, 2))
	b := newBench(t, gpus(0, 2), leaver)
	b.settle()
	b.Silent(leaver.Edition)
	b.want("publish 0 owning []; publish 0 owning []; wait 1m0s for leaver; publish 1 owning []", none)
	b.roster[0].Owned = gpus(1, 1)
	b.Seen(b.roster, true)
	b.want("publish 2 owning [0]", gpus(0, 1))
}

func TestAWaitEndsWithItsListingOnlyIfTheRivalHadLeft(t *testing.T) {
	rival := listing(1, 1, "rival", gpus(0, 1), gpus(0, 1))
	for _, hadLeft := range []bool{true, false} {
		b := newBench(t, gpus(0, 1), rival)
		b.settle()
		if b.Silent(rival.Edition); !hadLeft {
			b.settle()
		}
		b.roster = nil
		b.settle()
		b.Seen(nil, true)
		if b.settle(); b.Open().Empty() == hadLeft {
			t.Errorf("it had left: %v, and %s are open", hadLeft, show(b.Open()))
		}
	}
}

func TestASecondNoteOnlyAddsToAWait(t *testing.T) {
	b, note := newBench(t, gpus(0, 3)), Edition{Store: 1}
	b.WaitOut(0, Wait{Of: note, Units: gpus(0, 1), Left: maxTerm})
	b.WaitOut(0, Wait{Of: note, Units: gpus(1, 1), Left: time.Second})
	b.settle()
	b.time, b.log = maxTerm-1, nil
	b.want("", gpus(2, 1))
	b.Override()
	b.want("publish 2 owning [0 1 2]", gpus(0, 3))
}

func TestWhichOfTwoLiveNodesIsTheDuplicate(t *testing.T) {
	const sameName, sameUnit = `node "me" at me is alive and has the same name`, `node "x" at x is alive and also offers h/gpu/0`
	for _, c := range []struct {
		name    string
		other   Listing
		refusal string
	}{
		{"it owns the unit", listing(9, 1, "x", gpus(0, 1), gpus(0, 1)), sameUnit},
		{"it has the name, and was admitted", listing(9, 1, "me", none, none), sameName},
		{"both are new, and its id is lower", listing(1, 0, "x", gpus(0, 1), none), sameUnit},
		{"both are new, and its id is higher", listing(9, 0, "x", gpus(0, 1), none), ""},
		{"it only has a lease on the unit", listing(1, 1, "x", gpus(1, 1), gpus(0, 2)), ""},
	} {
		b := newBench(t, gpus(0, 1), c.other)
		b.settle()
		b.Answered(c.other)
		if got := b.Step(0, Leases{}).Refusal; got != c.refusal || b.Vacant() != (c.refusal != "") {
			t.Errorf("%s: the refusal is %q, want %q; vacant: %v", c.name, got, c.refusal, b.Vacant())
		}
	}
}

func TestANodeThatLeavesKeepsWhatIsLeased(t *testing.T) {
	b := newBench(t, gpus(0, 2))
	b.want("publish 0 owning []; publish 1 owning [0 1]", gpus(0, 2))
	b.leases = Leases{Valid: gpus(1, 1), Renewable: gpus(1, 1), Longest: time.Second}
	b.Leave()
	b.want("publish 1 owning [1]", gpus(1, 1))
	if b.Vacant() || !b.WatchesLeases() || b.Term() != time.Second || b.stored.Term != time.Second {
		t.Errorf("vacant: %v; it renews for %v, and lists %v", b.Vacant(), b.Term(), b.stored.Term)
	}
	b.leases = Leases{}
	if b.Step(0, b.leases); b.Vacant() {
		t.Error("it is vacant before that is durable")
	}
	if b.Saved(); !b.Vacant() {
		t.Error("it is not vacant")
	}
}

func TestAnOutlivedStoreEndsItsLeases(t *testing.T) {
	b := newBench(t, gpus(0, 1))
	b.want("publish 0 owning []; publish 1 owning [0]", gpus(0, 1))
	b.leases = Leases{Valid: gpus(0, 1), Renewable: gpus(0, 1), Longest: maxTerm}
	b.roster = []Listing{listing(1, 2, "successor", none, none)}
	b.roster[0].Outlived = []Edition{{5, 1}}
	b.restart()
	b.want("publish 1 owning [0]; disown [0]; publish 1 owning []; publish 2 owning [0]", gpus(0, 1))
}

func TestTheUnitsOfAnotherHostAreTakenAnew(t *testing.T) {
	b := newBench(t, gpus(0, 2))
	b.want("publish 0 owning []; publish 1 owning [0 1]", gpus(0, 2))
	b.Offer("H", gpus(0, 2))
	b.Offer("", gpus(0, 2))
	b.want("publish 1 owning [0 1]", gpus(0, 2))

	rival := listing(1, 1, "x", none, gpus(0, 1))
	rival.Host, b.roster = "other", nil
	b.roster = append(b.roster, rival)
	if b.Offer("other", gpus(0, 2)); !b.Open().Empty() {
		t.Errorf("%s are open before any rival could be seen", show(b.Open()))
	}
	b.want("publish 1 owning [0 1]; publish 1 owning []", none)
	b.Answered(rival)
	b.want("publish 2 owning [1]", gpus(1, 1))
}

func TestAForgottenStoreIsStruckAfterItsTerm(t *testing.T) {
	b := newBench(t, gpus(0, 1))
	b.want("publish 0 owning []; publish 1 owning [0]", gpus(0, 1))
	b.Forget(0, listing(1, 1, "leased", none, gpus(0, 1)))
	b.Forget(0, listing(2, 1, "idle", none, none))
	b.want("strike idle", gpus(0, 1))
	b.Override()
	b.time = maxTerm - 1
	b.want("", gpus(0, 1))
	b.time++
	b.want("strike leased", gpus(0, 1))

	for i := range uint64(MaxWaits + 1) {
		if took := b.Forget(b.time, listing(10+i, 1, "x", none, gpus(0, 1))); took != (i < MaxWaits) {
			t.Fatalf("store %d is forgotten: %v", i, took)
		}
	}
}

func TestMoreDeadRivalsThanAListingNamesCostOneWait(t *testing.T) {
	const many = 3 * maxOutlived
	b := newBench(t, gpus(0, many))
	for i := range uint32(many) {
		b.roster = append(b.roster, listing(uint64(10+i), 1, fmt.Sprint("x", i), gpus(i, 1), gpus(i, 1)))
	}
	b.settle()
	for _, l := range b.Asks() {
		b.Silent(l.Edition)
	}
	b.settle()
	b.time = maxTerm
	if b.settle(); !b.Open().Equal(gpus(0, many)) || len(b.roster) > 0 {
		t.Errorf("%v are open, and %d listings are left", b.Open(), len(b.roster))
	}
}

func TestARecordSurvivesTheWire(t *testing.T) {
	want := Record{
		Listing: Listing{Edition: Edition{1, 2}, Host: "h", Offered: gpus(0, 2), Owned: gpus(1, 3), Term: maxTerm, Outlived: []Edition{{3, 4}}},
		Waits:   []Wait{{Of: Edition{5, 6}, Name: "n", Addr: "a", Units: gpus(2, 1), All: true, Left: time.Second, Why: "why"}},
	}
	var stored wire.TenureRecord
	if err := stored.UnmarshalVT(wire.Encode(want.Wire())); err != nil {
		t.Fatal(err)
	}
	if got := ReadRecord(&stored); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAListingOfFormat1OwnsItsUnitsForTheLongestTerm(t *testing.T) {
	got := ReadListing(7, &wire.NameCard{Host: "h", Units: []*wire.UnitRun{{Kind: "gpu", Count: 1}}}, maxTerm)
	if got.Edition != (Edition{7, 1}) || got.Term != maxTerm || !got.Owned.Equal(units.Of(&wire.Claim{Kind: "gpu"})) {
		t.Errorf("got %+v", got)
	}
}
