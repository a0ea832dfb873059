package keeper_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/gossip"
	"github.com/gohard/go-hard/overlay/internal/keeper"
	"github.com/gohard/go-hard/overlay/internal/lease"
	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/policy"
	"github.com/gohard/go-hard/overlay/internal/quota"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/testnet"
	"github.com/gohard/go-hard/overlay/internal/walk"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

const term = 20 * time.Second

var capOfTwo = &wire.Policy{Stamp: &wire.PolicyStamp{Version: 1}, Default: &wire.Limits{Max: "2 gpu"}}

// An owner is played by the test.
type owner struct {
	*testnet.Node
	pieces []*wire.Counted // those with no amounts have ended
	ballot uint64
	backup *wire.Backup
	left   bool // no count reaches it
	keeps  bool // it keeps a count of its own
	keeper *wire.Peer
}

func (o *owner) tally() *wire.Tally {
	return &wire.Tally{Owner: o.RPC.Self().Wire(), Ballot: o.ballot, Pieces: o.pieces}
}

// A bench is a keeper whose counts reach its own node and one other, both of which the test plays as owners.
type bench struct {
	*testing.T
	testnet.Net
	*keeper.Keeper
	own, far *owner
	origin   *testnet.Node
	pieces   uint32
}

func newBench(t *testing.T) *bench {
	b := &bench{T: t}
	root := b.AddMember(t, "root", testnet.GPUs("root", 1), nil)
	b.own, b.far, b.origin = &owner{Node: root.Node}, &owner{Node: b.Add("far")}, b.Add("origin")
	b.Keeper = keeper.New(keeper.Parts{
		Loop: root.Loop, RPC: root.RPC, Roster: root.Roster, Count: &quota.Count{},
		Walker: walk.New(root.Journal, root.RPC, root.Catalog, root.Roster, nil, nil, nil), Gossip: gossip.New(root.Loop, root.Journal, root.RPC, wire.Encode(capOfTwo)),
	})
	root.Others, b.far.Serve = func(m rpc.Message) { b.serve(b.own, m) }, func(m rpc.Message) { b.serve(b.far, m) }
	if !b.Until(time.Minute, root.Roster.Joined) {
		t.Fatal("the root has not started a cluster")
	}
	return b
}

func (b *bench) serve(o *owner, m rpc.Message) {
	switch body := m.Body.(type) {
	case *wire.Frame_AskPermit:
		if o == b.own {
			b.OnAskPermit(m, body.AskPermit)
		} else if o.keeps {
			o.RPC.Reply(m, &wire.Frame{Body: &wire.Frame_Permit{Permit: &wire.Permit{}}})
		}
	case *wire.Frame_Backup:
		o.backup = body.Backup
	case *wire.Frame_Audit:
		o.RPC.Reply(m, &wire.Frame{Body: &wire.Frame_Tally{Tally: o.tally()}})
	case *wire.Frame_Probe:
		o.ballot = max(o.ballot, body.Probe.Count.Ballot.Number)
		f := &wire.Findings{Tally: o.tally()}
		f.Tally.Keeper, o.keeper = o.keeper, body.Probe.Count.Ballot.Keeper
		if f.Tally.Backup = o.backup; o == b.own && !b.far.left {
			f.Branches = []*wire.Branch{{Size: 1, Live: []*wire.Peer{b.far.RPC.Self().Wire()}}}
		}
		o.RPC.Reply(m, &wire.Frame{Body: &wire.Frame_Findings{Findings: f}})
	}
}

// gpu returns a new piece of one GPU.
func (b *bench) gpu(at *owner) *wire.Counted {
	b.pieces++
	return &wire.Counted{
		Lease: make([]byte, lease.IDSize), Piece: b.pieces, Owner: at.RPC.Self().Name, User: "ada",
		Amounts: policy.Amounts{codec.GPU: codec.Whole}.Wire(), Term: int64(term),
	}
}

// lease has an owner grant a piece that no keeper has been told of.
func (b *bench) lease(at *owner) *wire.Counted {
	at.pieces = append(at.pieces, b.gpu(at))
	return at.pieces[len(at.pieces)-1]
}

// want asks for a permit, and checks whether it is given.
func (b *bench) want(permitted bool, when string, pieces ...*wire.Counted) (permit *wire.Permit) {
	b.Helper()
	b.origin.RPC.Start(&rpc.Call{
		To: b.own.RPC.Self(), Patience: time.Minute,
		Frame: func() *wire.Frame {
			return &wire.Frame{Body: &wire.Frame_AskPermit{AskPermit: &wire.AskPermit{Policy: capOfTwo.Stamp, Pieces: pieces}}}
		},
		Answered: func(m rpc.Message) bool {
			permit = m.GetPermit()
			return true
		},
	})
	if !b.Until(30*time.Second, func() bool { return permit != nil }) || (permit.Ballot != nil) != permitted {
		b.Fatalf("%s: got %v", when, permit)
	}
	return permit
}

func TestPermitsStopAtTheCapAndARepeatCountsOnce(t *testing.T) {
	b := newBench(t)
	b.lease(b.far)
	b.OnPolicyChanged()
	b.want(false, "two beside the one that is leased", b.gpu(b.own), b.gpu(b.far))
	second := b.gpu(b.far)
	for range 2 {
		if permit := b.want(true, "the second", second); permit.Ballot.Number != b.far.ballot {
			t.Errorf("the permit has another ballot than its owner")
		}
	}
	if why := b.want(false, "a third", b.gpu(b.own)).Why; !strings.Contains(why, `user "ada" holds 2 gpu`) {
		t.Errorf("it is refused because %s", why)
	}
}

func TestAKeeperAsksTheOwnersBeforeItRefuses(t *testing.T) {
	b := newBench(t)
	ended := b.lease(b.far)
	b.lease(b.own)
	b.OnPolicyChanged()
	b.want(false, "at the cap", b.gpu(b.own))
	ended.Amounts = nil
	b.want(true, "though word of an end was lost", b.gpu(b.own))
}

func TestAKeeperCountsAgainAboveAnothersBallot(t *testing.T) {
	b := newBench(t)
	b.OnPolicyChanged()
	refused := b.want(true, "at first", b.gpu(b.far)).Ballot.Number
	b.far.ballot += 1 << 50
	theirs := b.far.ballot
	b.OnTally(&wire.Tally{Ballot: theirs, Refused: refused})
	if permit := b.want(true, "once the first permit is void", b.gpu(b.far), b.gpu(b.far)); permit.Ballot.Number <= theirs {
		t.Errorf("its ballot is %d, after %d", permit.Ballot.Number, theirs)
	}
}

func TestAnOwnersPiecesCountUntilItHasBeenSilentForTheirTerm(t *testing.T) {
	for name, meanwhile := range map[string]func(*bench){
		"it dies": func(*bench) {},
		"it leaves, and renews them for a while": func(b *bench) {
			b.far.left = true
			b.OnPolicyChanged()
			b.Net.Run(2 * term)
			b.want(false, "while it answers", b.gpu(b.own))
		},
		"it is back once, just in time": func(b *bench) {
			b.far.Down = true
			b.want(false, "as it falls silent", b.gpu(b.own))
			b.Net.Run(term - time.Second)
			b.far.Down = false
			b.Net.Run(2 * time.Second)
			b.want(false, "once it is back", b.gpu(b.own))
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.lease(b.far)
			b.lease(b.far)
			b.OnPolicyChanged()
			b.Net.Run(time.Second)
			meanwhile(b)
			b.far.Down, b.far.left = true, true
			for _, wait := range []time.Duration{term - 3*time.Second, 4 * time.Second} {
				b.want(false, "within the term", b.gpu(b.own))
				b.Net.Run(wait)
			}
			b.want(true, "after the term", b.gpu(b.own))
		})
	}
}

func TestANewKeeperCountsTheDeadOnesPiecesFromItsBackup(t *testing.T) {
	b := newBench(t)
	b.far.Down, b.far.left = true, true
	b.own.backup = &wire.Backup{Ballot: &wire.Ballot{Number: 1}, Pieces: []*wire.Counted{b.gpu(b.far), b.gpu(b.far)}}
	b.OnPolicyChanged()
	b.want(false, "at once", b.gpu(b.own))
	b.Net.Run(term + time.Second)
	b.want(true, "after their term", b.gpu(b.own))
}

func TestTheBackupIsRenewedAndFollowsALongerTerm(t *testing.T) {
	b := newBench(t)
	b.OnPolicyChanged()
	b.Net.Run(time.Second)
	piece := b.lease(b.own)
	b.want(true, "at first", piece)
	backedUp := func() bool {
		return slices.ContainsFunc(b.own.backup.GetPieces(), func(c *wire.Counted) bool { return c.Term == piece.Term })
	}
	if b.own.backup = nil; !b.Until(4*time.Second, backedUp) {
		t.Error("a backup that was lost has not come again")
	}
	piece.Term *= 2
	if b.OnTally(b.own.tally()); !b.Until(100*time.Millisecond, backedUp) {
		t.Error("the backup has the old term")
	}
}

// Its pieces name only the kinds that the old policy capped.
func TestAnAskThatWaitsForACountGetsNoPermitUnderALaterPolicy(t *testing.T) {
	b := newBench(t)
	b.far.Down = true
	b.OnPolicyChanged()
	b.origin.Serve = func(rpc.Message) {}
	b.origin.RPC.Start(&rpc.Call{
		To: b.own.RPC.Self(), Patience: time.Minute,
		Frame: func() *wire.Frame {
			return &wire.Frame{Body: &wire.Frame_AskPermit{AskPermit: &wire.AskPermit{Policy: capOfTwo.Stamp, Pieces: []*wire.Counted{b.gpu(b.own)}}}}
		},
		Answered: func(m rpc.Message) bool {
			t.Errorf("got %v", m.GetPermit())
			return true
		},
	})
	b.Net.Run(time.Second / 2)
	b.Gossip.Adopt(&wire.Policy{Stamp: &wire.PolicyStamp{Version: 2}, Default: &wire.Limits{Max: "0 core"}})
	b.far.Down = false
	b.OnPolicyChanged()
	b.Net.Run(10 * time.Second)
}

func TestACountWaitsForAnotherKeeperThatIsStillAtWork(t *testing.T) {
	for _, keeps := range []bool{true, false} {
		b := newBench(t)
		b.lease(b.far)
		b.lease(b.far)
		b.far.left, b.far.keeps, b.own.keeper = true, keeps, b.far.RPC.Self().Wire()
		b.far.Loop.After(&loop.Timer{}, 3*time.Second, func() { b.far.left = false })
		b.OnPolicyChanged()
		b.want(!keeps, "while the roster lacks the last keeper", b.gpu(b.own))
	}
}
