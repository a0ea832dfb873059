package atlas

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// A net runs maps in virtual time.
type net struct {
	t      *testing.T
	rand   *rand.Rand
	now    time.Duration
	events events
	nodes  []*node
	byAddr map[string]*node
	loss   float64
	frames int
}

type node struct {
	*Map
	dead, gone bool
	side       int
	shunned    *node // gets none of its frames
	wake       time.Duration
}

type event struct {
	at time.Duration
	do func()
}

type events []event

func (e events) Len() int           { return len(e) }
func (e events) Less(i, j int) bool { return e[i].at < e[j].at }
func (e events) Swap(i, j int)      { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)        { *e = append(*e, x.(event)) }
func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

func newNet(t *testing.T, seed uint64, size int) *net {
	n := &net{t: t, rand: rand.New(rand.NewPCG(seed, 1)), byAddr: map[string]*node{}}
	n.add().Found()
	n.step(n.nodes[0])
	for range size - 1 {
		n.join(n.nodes[0])
	}
	return n
}

// add makes a node whose key has a few values in its first digits, as likeness gives.
func (n *net) add() *node {
	var key Key
	key[0], key[4] = byte(n.rand.IntN(3)*0x41), byte(n.rand.IntN(2))
	for i := 12; i < KeySize; i++ {
		key[i] = byte(n.rand.Uint32())
	}
	nd := &node{}
	n.boot(nd, Member{Contact: Contact{Key: key, Name: fmt.Sprint("n", len(n.nodes)), Addr: fmt.Sprint("a", len(n.nodes))}})
	n.nodes = append(n.nodes, nd)
	n.byAddr[nd.self.Addr] = nd
	return nd
}

func (n *net) boot(nd *node, self Member) {
	cfg := &Config{
		Schema: codec.Standard(), Beat: time.Second, Lull: time.Second / 8, KinDigits: Digits,
		Edition: func(card []byte) uint64 { return uint64(len(card)) },
		Send:    func(addr string, f *wire.Frame) { n.send(nd, n.byAddr[addr], f) },
		Observe: func(_ string, took time.Duration) time.Duration { return took },
	}
	nd.Map, nd.dead, nd.wake = New(cfg, n.now, self, nil, n.rand.Uint64(), uint64(n.now)+1), false, Never
}

func (n *net) join(through *node) *node {
	nd := n.add()
	nd.Introduce(through.self.Addr)
	n.step(nd)
	return nd
}

func (n *net) leave(nd *node) {
	nd.dead, nd.gone = true, true
	for _, c := range nd.Neighbours() {
		if o := n.byAddr[c.Addr]; o.side == nd.side && !o.dead {
			o.Remove(n.now, nd.self.Key, nd.Farewell(uint64(n.now)))
			n.step(o)
		}
	}
	n.run(4 * time.Second)
}

func (n *net) send(from, to *node, f *wire.Frame) {
	n.frames++
	if from.side != to.side || from.shunned == to || n.rand.Float64() < n.loss {
		return
	}
	heap.Push(&n.events, event{n.now + time.Duration(100+n.rand.IntN(2000))*time.Microsecond, func() {
		if to.dead {
			return
		}
		if r := f.GetReport(); r != nil {
			to.OnReport(n.now, from.self.Name, from.self.Addr, r)
		} else {
			to.OnChart(n.now, from.self.Name, from.self.Addr, f.GetChart())
		}
		n.step(to)
	}})
}

func (n *net) step(nd *node) {
	nd.Step(n.now)
	if wake := nd.Wake(); wake < nd.wake || nd.wake <= n.now {
		nd.wake = wake
		heap.Push(&n.events, event{wake, func() {
			if !nd.dead && nd.wake == wake {
				n.step(nd)
			}
		}})
	}
}

func (n *net) run(d time.Duration) {
	end := n.now + d
	for len(n.events) > 0 && n.events[0].at <= end {
		e := heap.Pop(&n.events).(event)
		n.now = e.at
		e.do()
	}
	n.now = end
}

// check holds every live node's map to the truth, as seen from its side.
func (n *net) check(when string) {
	n.t.Helper()
	for _, nd := range n.nodes {
		if nd.dead {
			continue
		}
		total := 1
		for b := range nd.Branches(0) {
			size, head := 0, (*node)(nil)
			for _, o := range n.nodes {
				if o.gone || o.self.Key.Shared(b.Key) < b.Depth {
					continue
				}
				size++
				if !o.dead && o.side == nd.side && (head == nil || o.self.Key.Less(head.self.Key)) {
					head = o
				}
			}
			total += b.Size
			if b.Size != size || b.Live() != (head != nil) || head != nil && b.Contacts[0] != head.self.Contact {
				n.t.Fatalf("%s: %s has a row of %d with contacts %v; want %d, live %v", when, nd.self.Name, b.Size, b.Contacts[0], size, head != nil)
			}
		}
		want := len(slices.DeleteFunc(slices.Clone(n.nodes), func(o *node) bool { return o.gone }))
		if total != want || !nd.Settled() {
			n.t.Fatalf("%s: %s covers %d of %d members; settled: %v", when, nd.self.Name, total, want, nd.Settled())
		}
	}
}

func seeds(t *testing.T, count int, test func(t *testing.T, seed uint64)) {
	for seed := range uint64(count) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { test(t, seed) })
	}
}

func TestMembersStartedAtOnceFormOneTree(t *testing.T) {
	seeds(t, 6, func(t *testing.T, seed uint64) {
		n := newNet(t, seed, 2+int(seed*seed)*12)
		n.run(5 * time.Second)
		n.check("after starting")
	})
}

func TestASettledMemberIsOnTheRootsMap(t *testing.T) {
	seeds(t, 6, func(t *testing.T, seed uint64) {
		n := newNet(t, seed, 100)
		for range 300 {
			n.run(time.Millisecond)
			var root *node
			settled := 0
			for _, nd := range n.nodes {
				if nd.Settled() {
					settled++
					if root == nil || nd.self.Key.Less(root.self.Key) {
						root = nd
					}
				}
			}
			for root.parent != nil {
				root = n.byAddr[root.parent.Addr]
			}
			if root.Steady() && root.Own(0).Size < settled {
				t.Fatalf("at %v the root covers %d members, but %d are settled", n.now, root.Own(0).Size, settled)
			}
		}
	})
}

func TestIdleTrafficIsTwoFramesABeatForEachMember(t *testing.T) {
	n := newNet(t, 1, 200)
	n.run(10 * time.Second)
	n.frames = 0
	n.run(10 * time.Second)
	if want := 2 * 10 * 199; n.frames != want {
		t.Errorf("%d frames, want %d", n.frames, want)
	}
}

func TestHeadsAreReplacedAndTheSilentStayOnTheRoster(t *testing.T) {
	seeds(t, 8, func(t *testing.T, seed uint64) {
		n := newNet(t, seed, 120)
		n.run(5 * time.Second)
		for _, nd := range n.nodes {
			nd.dead = nd.parent == nil || n.rand.IntN(5) == 0
		}
		n.run(15 * time.Second)
		n.check("after the deaths")
		for _, nd := range n.nodes {
			if nd.dead {
				n.boot(nd, nd.self) // with nothing remembered: the others must find it
				n.step(nd)
			}
		}
		n.run(20 * time.Second)
		n.check("after the restarts")
	})
}

func TestANewcomerAtASilentMembersAddressDoesNotEraseIt(t *testing.T) {
	seeds(t, 8, func(t *testing.T, seed uint64) {
		n := newNet(t, seed, 2)
		n.run(5 * time.Second)
		old := n.nodes[1]
		old.dead = true
		n.run(10 * time.Second)
		successor, self := &node{}, old.self
		self.Key[KeySize-1]++
		n.boot(successor, self) // it knows nobody, and is found by a probe for the old one
		n.nodes, n.byAddr[self.Addr] = append(n.nodes, successor), successor
		n.step(successor)
		n.run(10 * time.Second)
		n.check("after the newcomer was found")
	})
}

func TestAPartitionHealsUnaided(t *testing.T) {
	seeds(t, 8, func(t *testing.T, seed uint64) {
		n := newNet(t, seed, 6+int(seed)*10)
		n.run(5 * time.Second)
		for _, nd := range n.nodes {
			nd.side = n.rand.IntN(2)
		}
		n.run(time.Minute)
		n.check("while split")
		for _, nd := range n.nodes {
			nd.side = 0
		}
		n.run(15 * time.Second)
		n.check("after healing")
	})
}

func TestTwoClustersMergeWhenOneMemberMeetsBoth(t *testing.T) {
	seeds(t, 6, func(t *testing.T, seed uint64) {
		n := newNet(t, seed, 50)
		other := n.add()
		other.Found()
		for range 50 {
			n.join(other)
		}
		n.run(5 * time.Second)
		n.nodes[7].Introduce(n.nodes[70].self.Addr)
		n.step(n.nodes[7])
		n.run(10 * time.Second)
		n.check("after meeting")
	})
}

// Each cluster has rows for the same prefixes, and lists silent members that the other never knew.
func TestTheSilentAreKeptWhenRostersMerge(t *testing.T) {
	seeds(t, 60, func(t *testing.T, seed uint64) {
		n := newNet(t, 2*seed+1, 6)
		other := n.add()
		other.Found()
		for range 5 {
			n.join(other)
		}
		n.run(5 * time.Second)
		for _, i := range []int{1, 2, 3, 7, 8} {
			n.nodes[i].dead = true
		}
		n.run(time.Duration(seed%2) * 10 * time.Second)
		n.nodes[4].Introduce(n.nodes[9].self.Addr)
		n.step(n.nodes[4])
		n.run(30 * time.Second)
		n.check("after meeting")
	})
}

func TestRostersAgreeAfterAMemberLeavesOnEachSideOfAPartition(t *testing.T) {
	seeds(t, 40, func(t *testing.T, seed uint64) {
		n := newNet(t, 2*seed+1, 14)
		n.run(5 * time.Second)
		for i, nd := range n.nodes {
			nd.side = i % 2
		}
		n.run(20 * time.Second)
		n.leave(n.nodes[2])
		n.leave(n.nodes[3])
		for _, nd := range n.nodes {
			nd.side = 0
		}
		revisions := func(after time.Duration) (sum uint64) {
			n.run(after)
			for _, nd := range n.nodes {
				sum += nd.Revision()
			}
			return sum
		}
		if settled, later := revisions(time.Minute), revisions(40*time.Second); later != settled {
			t.Errorf("%d rows changed a minute after healing", later-settled)
		}
	})
}

// The other then leads the top level. Those that it calls on name the root, so it keeps calling on that too.
func TestARootThatIsRemovedByMistakeComesBack(t *testing.T) {
	seeds(t, 12, func(t *testing.T, seed uint64) {
		n := newNet(t, seed, 1)
		root := n.nodes[0]
		for digit := range byte(4) {
			nd := &node{}
			n.boot(nd, Member{Contact: Contact{Key: Key{0xc0 + digit<<4}, Name: fmt.Sprint("m", digit), Addr: fmt.Sprint("m", digit)}})
			n.nodes, n.byAddr[nd.self.Addr] = append(n.nodes, nd), nd
			nd.Introduce(root.self.Addr)
			n.step(nd)
		}
		n.run(5*time.Second + time.Duration(seed)*time.Second/12)
		next := n.nodes[1]
		next.Remove(n.now, root.self.Key, uint64(n.now))
		n.step(next)
		n.run(15 * time.Second)
		n.check("after the removal")
	})
}

func TestATombstoneDoesNotBuryANewcomerInTheSamePrefix(t *testing.T) {
	n := newNet(t, 0, 2)
	n.run(5 * time.Second)
	slices.SortFunc(n.nodes, func(a, b *node) int { return a.self.Key.Compare(b.self.Key) })
	watcher, old := n.nodes[1], n.nodes[0].self
	newcomer := Contact{Key: old.Key, Name: "new", Addr: "new"}
	newcomer.Key[KeySize-1]++
	noted := watcher.rowOf(old.Key).noting(newcomer)
	tombstone, _ := watcher.rowOf(old.Key).without(old.Key, 1<<60)
	watcher.put(noted)
	if watcher.Remove(n.now, old.Key, 1<<60); tombstone.supersedes(noted) || !watcher.rowOf(old.Key).Live() {
		t.Errorf("the row is %+v", watcher.rowOf(old.Key))
	}
	watcher.put(tombstone)
	if watcher.consider(noted.only([]Member{{Contact: newcomer}}, 1)); !watcher.rowOf(old.Key).Live() {
		t.Error("the newcomer's own row does not replace the tombstone")
	}
}

func TestHearsayDoesNotTakeAChildBackToItsOldAddress(t *testing.T) {
	n := newNet(t, 0, 2)
	n.run(5 * time.Second)
	root, child := n.nodes[0], n.nodes[1]
	if root.parent != nil {
		root, child = child, root
	}
	old, moved := root.rowOf(child.self.Key), child.self
	moved.Addr, n.byAddr["new"] = "new", child
	n.boot(child, moved)
	child.Introduce(root.self.Addr)
	n.step(child)
	n.run(5 * time.Second)
	if root.consider(old); root.rowOf(moved.Key).Contacts[0].Addr != "new" {
		t.Errorf("its parent has %+v", root.rowOf(moved.Key).Contacts)
	}
}

func TestANewcomerGetsRowsOnlyAtTheEndOfItsWay(t *testing.T) {
	n := newNet(t, 0, 300)
	n.run(10 * time.Second)
	for range 20 {
		nd := n.join(n.nodes[n.rand.IntN(300)])
		for len(nd.levels) == 0 {
			n.run(50 * time.Microsecond)
		}
		nearest := 0
		for _, o := range n.nodes[:len(n.nodes)-1] {
			nearest = max(nearest, o.self.Key.Shared(nd.self.Key))
		}
		if deepest := nd.levels[len(nd.levels)-1].depth; deepest != nearest {
			t.Errorf("%s: its first rows go down to level %d, but it has a neighbour at %d", nd.self.Name, deepest, nearest)
		}
		n.run(2 * time.Second)
	}
	n.run(5 * time.Second)
	n.check("after the newcomers")
}

func TestANewcomerThatIsReferredToTheDeadGoesBack(t *testing.T) {
	seeds(t, 6, func(t *testing.T, seed uint64) {
		n := newNet(t, seed, 12)
		n.run(5 * time.Second)
		for _, nd := range n.nodes[1:] {
			nd.dead = true
		}
		n.join(n.nodes[0])
		n.run(20 * time.Second)
		n.check("after joining")
	})
}

func TestTheTreeSettlesAfterHeavyLoss(t *testing.T) {
	seeds(t, 6, func(t *testing.T, seed uint64) {
		n := newNet(t, seed, 60)
		n.run(time.Second)
		n.loss = 0.4
		n.run(time.Minute)
		n.loss = 0
		n.run(15 * time.Second)
		n.check("after the loss")
	})
}

func TestAMemberThatLeavesIsOffEveryMap(t *testing.T) {
	seeds(t, 6, func(t *testing.T, seed uint64) {
		n := newNet(t, seed, 40)
		n.run(5 * time.Second)
		for _, nd := range n.nodes[:30] {
			n.leave(nd)
			n.check("after " + nd.self.Name + " left")
		}
	})
}

func TestAMoverStaysOnAMapThatHearsOnlyOfItsFarewell(t *testing.T) {
	seeds(t, 20, func(t *testing.T, seed uint64) {
		n := newNet(t, seed, 12)
		n.run(5 * time.Second)
		old, moved := n.nodes[1], n.add()
		for _, nd := range n.nodes[2:12] {
			nd.Replace(n.now, old.self.Key, old.Farewell(uint64(n.now)), moved.Leaf())
			if nd.rowOf(moved.self.Key).member(moved.self.Key) < 0 || nd.Size() != 12 {
				t.Errorf("%s has %d members, and should have 12 with the mover", nd.self.Name, nd.Size())
			}
		}
	})
}

func TestANewcomerIsNotSettledUntilItHasTheRowsAboveIt(t *testing.T) {
	seeds(t, 300, func(t *testing.T, seed uint64) {
		n := newNet(t, seed, 6)
		n.run(5 * time.Second)
		n.loss = 0.5
		nd := n.join(n.nodes[0])
		for range 1500 {
			if n.run(time.Millisecond); nd.Settled() && nd.Steady() && nd.levels[0].depth > n.nodes[0].levels[0].depth {
				t.Fatalf("at %v it knows of %d members", n.now, nd.Size())
			}
		}
	})
}

func TestANewcomerGetsARowWhoseHeadItHasMetAlready(t *testing.T) {
	n := newNet(t, 0, 1)
	founder, early, late, silent := n.nodes[0], n.add(), n.add(), n.add()
	for i, nd := range []*node{late, founder, early, silent} {
		self := nd.self
		self.Key[0], self.Key[1] = byte(min(i, 2)<<4), byte(i)
		n.boot(nd, self)
	}
	founder.Found()
	founder.consider(founder.union(early.leaf, silent.leaf))
	late.consider(early.leaf)
	late.Introduce(founder.self.Addr)
	early.dead, silent.dead = true, true
	for n.step(late); !late.Founded(); {
		n.run(10 * time.Microsecond)
	}
	if late.Size() != 4 {
		t.Errorf("it is founded, and knows of %d members of 4", late.Size())
	}
}

func TestANewcomersRowDoesNotHideAnOlderOneForItsPrefix(t *testing.T) {
	n := newNet(t, 0, 1)
	watcher, schema := n.nodes[0], codec.Standard()
	row := func(last byte, v codec.Vnode, version uint64) *Row {
		self := Member{Contact: Contact{Key: watcher.self.Key, Name: fmt.Sprint(last), Addr: fmt.Sprint(last)}}
		self.Key[0], self.Key[KeySize-1] = 0xff, last
		host, err := schema.Normalize(codec.NewHost(self.Name, v))
		if err != nil {
			t.Fatal(err)
		}
		summary, _ := schema.Summarize(&host)
		return New(watcher.cfg, 0, self, summary, uint64(last), version).leaf
	}
	newcomer, older := row(1, codec.Cores(1, nil), 2), row(2, codec.GPUs(1, nil), 1)
	watcher.consider(newcomer)
	watcher.consider(older)
	if got := watcher.rowOf(older.Key); got.Size != 2 || slices.Contains(got.Summary.Covering(older.Summary), -1) ||
		slices.Contains(got.Summary.Covering(newcomer.Summary), -1) {
		t.Errorf("the row has %d members, and the summary %v", got.Size, got.Summary)
	}
}

// A member that comes back has rows from its store, and a dead member cannot correct its own card.
func TestASettledMemberHasTheLastCardOfEachSilentOne(t *testing.T) {
	seeds(t, 120, func(t *testing.T, seed uint64) {
		n := newNet(t, seed, 3+int(seed%12))
		for _, nd := range n.nodes {
			nd.cfg.KinDigits = 0
		}
		n.run(5 * time.Second)
		back, others := n.nodes[1], n.nodes[2:]
		var stored [][]byte
		for _, row := range back.Unsaved {
			stored = append(stored, row)
		}
		back.dead = true
		n.run(5 * time.Second)
		for _, nd := range others {
			nd.Describe(Member{nd.self.Contact, []byte("later")}, nil, uint64(n.now))
			n.step(nd)
		}
		n.run(5 * time.Second)
		for _, nd := range others {
			nd.dead = true
		}
		n.run(time.Duration(seed%2) * 10 * time.Second)
		n.boot(back, back.self)
		back.cfg.KinDigits = 0
		for _, row := range stored {
			back.Restore(row)
		}
		back.Found()
		n.step(back)
		for end := n.now + time.Minute; !back.Settled() || !back.Steady(); n.run(time.Millisecond) {
			if n.now > end {
				t.Fatal("it never settled")
			}
		}
		for _, member := range back.Own(0).Members {
			if member.Name != "n0" && member.Name != "n1" && string(member.Card) != "later" {
				t.Errorf("it has the card %q for %s", member.Card, member.Name)
			}
		}
	})
}

// A member changes its card whenever it has settled, while a newcomer takes over its prefix. Others
// may put a stale card right later, but the newcomer acts on the one that it has when it settles.
func TestAPrefixChangesHandsWithItsLastAcknowledgedCards(t *testing.T) {
	seeds(t, 100, func(t *testing.T, seed uint64) {
		n := newNet(t, seed, 2+int(seed%5))
		n.run(5 * time.Second)
		old := slices.MaxFunc(n.nodes, func(a, b *node) int { return a.self.Key.Compare(b.self.Key) })
		successor, self := &node{}, Member{Contact: Contact{Key: old.self.Key, Name: "successor", Addr: "successor"}}
		clear(self.Key[KeySize-4:])
		n.boot(successor, self)
		successor.shunned, old.shunned, n.byAddr[self.Addr] = old, successor, successor
		for _, nd := range n.nodes {
			successor.Introduce(nd.self.Addr)
		}
		n.step(successor)
		acknowledged := 0
		for end := n.now + time.Minute; !successor.Settled() || !successor.Steady(); n.run(time.Millisecond) {
			if n.now > end {
				t.Fatal("it never settled")
			}
			if old.dead = old.dead || n.rand.IntN(2000) == 0; old.Settled() && !old.dead {
				acknowledged = len(old.self.Card)
				old.Describe(Member{old.self.Contact, make([]byte, acknowledged+1)}, nil, uint64(n.now))
				n.step(old)
			}
		}
		row := successor.rowOf(old.self.Key)
		if edition := len(row.Members[row.member(old.self.Key)].Card); edition < acknowledged {
			t.Errorf("it has edition %d, and %d was acknowledged", edition, acknowledged)
		}
	})
}
