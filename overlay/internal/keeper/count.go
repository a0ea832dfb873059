package keeper

// This file counts again from the owners.

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/quota"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/walk"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

const (
	// The least time between counts is minPause, or pausePerMember for each member if that is more.
	minPause, pausePerMember = 50 * time.Millisecond, time.Millisecond
	// insistFor is how long a keeper counts again and again, while members that the roster takes for
	// live do not answer. They may only be slow, and the roster soon learns of any that are dead.
	insistFor = 6 * time.Second
	// The last bits of a ballot are random, so that two keepers do not have the same.
	ballotStep = 1 << 16
)

type counting struct {
	ballot  *wire.Ballot        // of the last count that was completed
	owners  map[string]rpc.Peer // that answered it
	partial bool                // some did not
	roster  shape               // as it began

	due      bool
	dueSince time.Duration
	highest  uint64     // the ballot of any owner
	rivals   []rpc.Peer // other keepers that owners have followed, since the last count was completed
	walk     *walk.Walk
	pause    loop.Timer
}

// A shape is as much of the roster as shows that a member has come.
type shape struct {
	revision uint64
	live     int
}

func (k *Keeper) shape() shape {
	s := shape{k.Roster.Revision(), 1}
	for b := range k.Roster.Place().Branches(0) {
		if !b.Live() {
			continue
		}
		s.live += b.Size
		for _, m := range b.Members {
			if m.Silent {
				s.live--
			}
		}
	}
	return s
}

// mayHaveGrown reports whether some member may be live now that the last count has not reached.
func (k *Keeper) mayHaveGrown() bool {
	was, now := k.roster, k.shape()
	k.roster.live = min(was.live, now.live)
	return now.live > was.live || k.partial && now.revision != was.revision
}

// recount has a count begin as soon as it may. No permit is given meanwhile.
func (k *Keeper) recount() {
	if !k.due && k.walk == nil {
		k.dueSince = k.Loop.Now()
	}
	if k.due = true; k.walk == nil && !k.pause.Running() {
		k.count()
	}
}

func (k *Keeper) stopCounting() {
	k.walk.Stop()
	k.Loop.Stop(&k.pause)
	k.walk, k.due = nil, false
}

// A census is one count that is under way.
type census struct {
	began   time.Duration
	ballot  *wire.Ballot
	owners  map[string]rpc.Peer
	pieces  []*quota.Piece
	backup  *wire.Backup // the latest
	outbid  bool
	doubted bool // some member that the roster takes for live has not answered, or another keeper is at work
}

func (k *Keeper) count() {
	k.highest = (max(k.highest, uint64(max(0, k.Loop.Wall())))/ballotStep+1)*ballotStep + k.Loop.NewID()%ballotStep
	c := &census{began: k.Loop.Now(), ballot: &wire.Ballot{Number: k.highest, Keeper: k.RPC.Self().Wire()}, owners: map[string]rpc.Peer{}}
	probe := &wire.CountProbe{Ballot: c.ballot, Policy: k.Gossip.Rules().Stamp()}
	k.due, k.roster = false, k.shape()
	k.walk = &walk.Walk{
		Thorough: true,
		Probe:    func() *wire.Probe { return &wire.Probe{Count: probe} },
		Answer:   func(f *wire.Findings) { k.take(c, f.GetTally()) },
		Lost:     func(b *wire.Branch) { c.doubted = c.doubted || len(b.Live) > 0 },
		Done:     func(silent []string, unsure bool) { k.askRivals(c, func() { k.finish(c, len(silent) > 0, unsure) }) },
	}
	k.Walker.Start(k.walk, nil)
}

func (k *Keeper) take(c *census, t *wire.Tally) {
	if t == nil {
		return
	}
	if rival := peerOf(t.Keeper); rival.Name != "" && rival.Name != k.RPC.Self().Name && !slices.Contains(k.rivals, rival) {
		k.rivals = append(k.rivals, rival)
	}
	if t.Ballot != c.ballot.Number {
		c.outbid, k.highest = true, max(k.highest, t.Ballot)
		return
	}
	owner := peerOf(t.Owner)
	c.owners[owner.Name] = owner
	for _, w := range t.Pieces {
		p := quota.ReadPiece(w, k.Loop.Now())
		p.Addr, c.pieces = string(owner.Addr), append(c.pieces, p)
	}
	if b := t.Backup; cmp.Or(cmp.Compare(b.GetBallot().GetNumber(), c.backup.GetBallot().GetNumber()), cmp.Compare(b.GetSerial(), c.backup.GetSerial())) > 0 {
		c.backup = b
	}
}

// peerOf copies a peer, so that it does not keep its whole frame.
func peerOf(p *wire.Peer) rpc.Peer {
	return rpc.Peer{Name: strings.Clone(p.GetName()), Addr: rpc.Addr(strings.Clone(p.GetAddr()))}
}

// askRivals finds out whether any keeper that the count has not reached is still at work. The roster may
// take one for silent that has just come back, and it would go on giving permits for the owners that it has.
func (k *Keeper) askRivals(c *census, done func()) {
	w := k.walk
	all := loop.NewGroup(func(error) {
		if k.walk == w {
			done()
		}
	})
	ask := &wire.AskPermit{Policy: k.Gossip.Rules().Stamp()}
	for _, rival := range k.rivals {
		if _, reached := c.owners[rival.Name]; reached {
			continue
		}
		over := all.Add()
		k.RPC.Start(&rpc.Call{
			To: rival, Patience: auditPatience,
			Frame: func() *wire.Frame { return &wire.Frame{Body: &wire.Frame_AskPermit{AskPermit: ask}} },
			Answered: func(rpc.Message) bool {
				c.doubted = true
				over(nil)
				return true
			},
			Failed: func() { over(nil) },
		})
	}
	all.End(nil)
}

func (k *Keeper) finish(c *census, partial, unsure bool) {
	now := k.Loop.Now()
	k.walk = nil
	k.Loop.After(&k.pause, k.Loop.Jitter(max(minPause, pausePerMember*time.Duration(len(c.owners)))), func() {
		if k.due {
			k.count()
		}
	})
	if c.outbid || (c.doubted || unsure) && now-k.dueSince < insistFor {
		k.due = true
		return
	}
	known := k.Count.Pieces()
	if c.backup.GetBallot().GetNumber() > k.ballot.GetNumber() { // another keeper has been at work
		for _, w := range c.backup.Pieces {
			known = append(known, quota.ReadPiece(w, now))
		}
	}
	for _, p := range known {
		if _, answered := c.owners[p.Owner]; !answered && p.Term > 0 {
			c.pieces = append(c.pieces, p)
		}
	}
	k.ballot, k.owners, k.partial, k.dueSince, k.rivals = c.ballot, c.owners, partial, now, nil
	k.Count.Reset(k.Gossip.Rules(), true, c.pieces)
	k.backUp(nil)
	k.audit(k.Count.PiecesOf(k.unlisted), func() {})
	k.answerAll(c.began, true)
}

// unlisted reports whether a piece's owner is silent, or has left and was not counted.
func (k *Keeper) unlisted(p *quota.Piece) bool {
	_, reached := k.owners[p.Owner]
	return !reached || p.Lapses != 0
}

// counted reports whether permits may be given.
func (k *Keeper) counted() bool { return k.ballot != nil && !k.due && k.walk == nil }
