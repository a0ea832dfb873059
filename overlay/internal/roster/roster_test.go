package roster_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/atlas"
	"github.com/gohard/go-hard/overlay/internal/roster"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/testnet"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// A bench is three rosters, for which the test plays the registrars. The first started the cluster.
type bench struct {
	testnet.Net
	*testing.T
	a, b, c *testnet.Member
}

func newBench(t *testing.T) *bench {
	b := &bench{T: t}
	b.a = b.enter("a")
	b.b, b.c = b.enter("b", "a"), b.enter("c", "a")
	b.Net.Run(time.Second)
	return b
}

func (b *bench) await(what string, within time.Duration, holds func() bool) {
	b.Helper()
	if !b.Until(within, holds) {
		b.Fatalf("after %v, it is not so that %s", within, what)
	}
}

func (b *bench) enter(name string, join ...rpc.Addr) *testnet.Member {
	b.Helper()
	return b.enterFor("host-"+name, name, join...)
}

func (b *bench) enterFor(host, name string, join ...rpc.Addr) *testnet.Member {
	b.Helper()
	m := b.AddRoster(b.T, name, testnet.GPUs(host, 1), join...)
	m.Roster.Publish(m.Own.Name, &wire.Tenure{Edition: 1}, 0)
	b.await(name+" has a name", 5*time.Second, m.Roster.Acknowledged)
	if m.Roster.Place() != nil || m.Roster.Joined() {
		b.Fatalf("%s has a place before it is admitted", name)
	}
	m.Roster.Admit()
	b.await(name+" has a place", 5*time.Second, m.Roster.Moved)
	m.Roster.Disclose()
	return m
}

// locate has the first node look up a name.
func (b *bench) locate(name string) (found []roster.Listing, err error) {
	b.Helper()
	done := false
	b.a.Roster.Locate(name, func(l []roster.Listing, e error) { found, err, done = l, e, true })
	b.await("the lookup has ended", 10*time.Second, func() bool { return done })
	return found, err
}

func (b *bench) places() int { return b.a.Roster.Place().Size() }

func TestAMemberIsFoundByItsNameOrItsHosts(t *testing.T) {
	b := newBench(t)
	for _, name := range []string{"c", "host-c", "HOST-C"} {
		if found, err := b.locate(name); err != nil || len(found) != 1 || found[0].Peer() != b.c.RPC.Self() || found[0].Store() != b.c.Roster.Store() || found[0].Card.Addr != "c" {
			t.Errorf("%s: found %v, %v", name, found, err)
		}
	}
	if found, err := b.locate("d"); !errors.Is(err, rpc.ErrNotFound) || b.places() != 3 {
		t.Errorf("among %d members, a stranger was found as %v, %v", b.places(), found, err)
	}
}

func TestANodeHasNoNameUntilItsClusterAnswers(t *testing.T) {
	b := &bench{T: t}
	m := b.AddRoster(t, "b", testnet.GPUs("b", 1), "a")
	m.Roster.Publish("b", &wire.Tenure{}, 0)
	if b.Until(time.Minute, m.Roster.Acknowledged) {
		t.Fatal("it started a cluster of its own")
	}
	b.enter("a")
	b.await("it has a name", 10*time.Second, m.Roster.Acknowledged)
}

func TestThreeNeighboursRemindANodeThatHasNobodyToJoin(t *testing.T) {
	b, reminding := newBench(t), map[string]bool{}
	b.Delay = func(to rpc.Addr, f *wire.Frame) time.Duration {
		if f.GetGreet().GetReminder() && to == "a" {
			reminding[f.From] = true
		}
		return 0
	}
	for size := 4; size < 24; size++ {
		b.enter(fmt.Sprint("n", size), "a")
		b.Net.Run(5 * time.Second)
		clear(reminding)
		if b.Net.Run(time.Second); len(reminding) < 3 || len(reminding) > 6 { // it has two listings
			t.Errorf("of %d members, it is reminded by %v", size, reminding)
		}
	}
}

func TestASilentMemberStaysUntilItIsStruckOff(t *testing.T) {
	b := newBench(t)
	b.c.Down = true
	b.Net.Run(3 * time.Minute)
	found, err := b.locate("c")
	if err != nil || !found[0].Silent || b.places() != 3 {
		t.Fatalf("there are %d places, and it is listed as %v, %v", b.places(), found, err)
	}
	b.a.Roster.StrikePlace(found[0], func(bool, error) {})
	b.await("its place is gone", 5*time.Second, func() bool { return b.places() == 2 })
	if _, err := b.locate("c"); err != nil {
		t.Errorf("its name went with its place: %v", err)
	}
	b.a.Roster.StrikeNames(found[0], func(error) {})
	b.Net.Run(5 * time.Second)
	if found, err := b.locate("host-c"); !errors.Is(err, rpc.ErrNotFound) {
		t.Errorf("it is still listed as %v, %v", found, err)
	}
}

func TestAListingThatHasChangedIsNotStruckOff(t *testing.T) {
	b := newBench(t)
	stale, _ := b.locate("c")
	b.c.Roster.Publish("host-c", &wire.Tenure{Edition: 2}, 0)
	b.await("the new edition is acknowledged", 5*time.Second, b.c.Roster.Acknowledged)
	b.c.Down = true
	b.Net.Run(time.Minute)
	b.a.Roster.StrikeNames(stale[0], func(error) {})
	b.Net.Run(10 * time.Second)
	if found, err := b.locate("c"); err != nil || found[0].Card.Tenure.Edition != 2 {
		t.Errorf("found %v, %v", found, err)
	}
}

func TestAMemberKeepsItsOldPlaceUntilItsNewOneIsAcknowledged(t *testing.T) {
	b := newBench(t)
	old, moved := b.c.Roster.Place(), testnet.GPUs("host-c", 1)
	moved.Labels = codec.Labels{"rack": "r2"}
	own, err := b.c.Catalog.Describe(moved)
	if err != nil {
		t.Fatal(err)
	}
	b.Delay = func(rpc.Addr, *wire.Frame) time.Duration { return time.Second / 4 }
	b.c.Roster.SetHost(own)
	off := func() bool { return b.places() < 3 }
	if b.c.Roster.Place() != old || b.c.Roster.Moved() || !b.Until(20*time.Second, func() bool { return off() || b.c.Roster.Moved() }) || off() {
		t.Fatalf("it has moved: %v, and the first node knows of %d places", b.c.Roster.Moved(), b.places())
	}
	b.c.Roster.Disclose()
	if b.Until(20*time.Second, off) || b.places() != 3 || len(b.c.Roster.Places()) != 1 || b.c.Roster.Place() == old {
		t.Errorf("it has %d places, and the first node knows of %d in all", len(b.c.Roster.Places()), b.places())
	}
}

func TestAMemberThatLeavesKeepsItsNameUntilItIsUnlisted(t *testing.T) {
	b := newBench(t)
	b.c.Roster.Depart(roster.ErrLeft, func(error) {})
	b.Net.Run(time.Minute)
	if found, err := b.locate("c"); err != nil || found[0].Silent || b.places() != 2 {
		t.Fatalf("there are %d places, and it is listed as %v, %v", b.places(), found, err)
	}
	b.c.Roster.Unlist(func(error) {})
	b.Net.Run(5 * time.Second)
	if found, err := b.locate("c"); !errors.Is(err, rpc.ErrNotFound) {
		t.Errorf("it is still listed as %v, %v", found, err)
	}
}

// Others still pass lookups to the listing of its old host, where it has no map.
func TestALookupDoesNotGoRoundThroughANodeThatIsBackForAnotherHost(t *testing.T) {
	const size = 12
	b := newBench(t)
	var members []*testnet.Member
	for i := range size {
		members = append(members, b.enter(fmt.Sprint("n", i), "a"))
	}
	var most uint32
	b.Delay = func(_ rpc.Addr, f *wire.Frame) time.Duration {
		most = max(most, f.GetLocate().GetHops())
		return 0
	}
	for lost := range size {
		b.Net.Run(5 * time.Second)
		members[lost] = b.enterFor(fmt.Sprint("other-", lost), fmt.Sprint("n", lost), "a")
		ended := 0
		for _, m := range members {
			for i := range 4 * size {
				m.Roster.Locate(fmt.Sprint("host-n", i), func(_ []roster.Listing, err error) {
					if ended++; (err == nil) != (i < size) {
						t.Errorf("host-n%d: %v", i, err)
					}
				})
			}
		}
		b.await("each lookup has ended", 10*time.Second, func() bool { return ended == 4*size*size })
	}
	if most > roster.MaxHops/2 {
		t.Errorf("a lookup took %d hops", most)
	}
}

// A member that has moved disavows its old place to whoever missed the farewell.
func TestALateDisavowalDoesNotRemoveAMemberThatHasMovedBack(t *testing.T) {
	const late = 15 * time.Second
	b := &bench{T: t}
	b.a, b.b = b.enter("a"), b.enter("b", "a")
	home, disavowed := b.b.Roster.Place().Self().Key, false
	b.Delay = func(to rpc.Addr, f *wire.Frame) time.Duration {
		switch g := f.GetGone(); {
		case to != "a" || string(g.GetKey()) != string(home[:]):
			return 0
		case g.Author != 0:
			return testnet.Lost
		}
		disavowed = true
		return late
	}
	move := func(labels codec.Labels) {
		host := testnet.GPUs("host-b", 1)
		host.Labels = labels
		own, err := b.b.Catalog.Describe(host)
		if err != nil {
			t.Fatal(err)
		}
		b.b.Roster.SetHost(own)
		b.await("it has moved", 10*time.Second, b.b.Roster.Moved)
		b.b.Roster.Disclose()
	}
	move(codec.Labels{"rack": "r2"})
	b.await("it has disavowed its place", 10*time.Second, func() bool { return disavowed })
	move(nil)
	off := func() bool {
		return !slices.ContainsFunc(b.a.Roster.Place().Own(0).Members, func(m atlas.Member) bool { return m.Key == home })
	}
	if b.Until(2*late, off) || b.places() != 2 {
		t.Errorf("it is off the roster: %v, and there are %d places", off(), b.places())
	}
}
