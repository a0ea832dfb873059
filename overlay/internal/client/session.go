package client

// This file is a member's side of a client's waiters. It stores each, so that it keeps its place
// while the member restarts, and drops them all when the client falls silent.

import (
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay/internal/lease"
	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/origin"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/spans"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/store"
)

const (
	// attendWithin is how long a client's waiters outlast its silence.
	attendWithin = 3500 * time.Millisecond
	// returnWithin is how long a member that has restarted keeps places for clients.
	returnWithin = 6 * time.Second
	// saveAfter is how long a waiter goes unwritten. Most that wait less need never be.
	saveAfter = 200 * time.Millisecond
	// maxOutcomes bounds those in one frame, and maxLapsed the waiters that are dropped in one turn.
	maxOutcomes, maxLapsed = 64, 1024
	// maxUntaken bounds the outcomes that are kept for a client which does not acknowledge them.
	maxUntaken = 1 << 16
)

// An attendance is one client's waiters at this member.
type attendance struct {
	id, epoch uint64
	back      rpc.Route
	waiters   map[uint64]*service
	places    map[uint64]struct{} // those that were restored, and that it has not asked for again
	timer     loop.Timer

	outcomes []*wire.Attended_Outcome // that it has not acknowledged
	first    uint64                   // how many came before those
}

type attendances struct {
	byID    map[uint64]*attendance
	unsaved []uint64
	saving  loop.Timer
}

func (v *Server) attendance(id uint64, within time.Duration) *attendance {
	a := v.byID[id]
	if a == nil {
		if v.byID == nil {
			v.byID = map[uint64]*attendance{}
		}
		a = &attendance{id: id, epoch: v.loop.NewID(), waiters: map[uint64]*service{}, places: map[uint64]struct{}{}}
		v.byID[id] = a
	}
	v.loop.After(&a.timer, within, func() {
		delete(v.byID, id)
		v.inTurns(slices.Concat(slices.Sorted(maps.Keys(a.waiters)), slices.Sorted(maps.Keys(a.places))), func(id uint64) { v.drop(a, id) })
	})
	return a
}

// inTurns drops waiters over as many turns as that takes.
func (v *Server) inTurns(ids []uint64, drop func(id uint64)) {
	n := min(len(ids), maxLapsed)
	for _, id := range ids[:n] {
		drop(id)
	}
	if n < len(ids) {
		v.loop.After(&loop.Timer{}, 0, func() { v.inTurns(ids[n:], drop) })
	}
}

// drop takes a client's waiter out of the queue, or the place that was kept for it.
func (v *Server) drop(a *attendance, id uint64) {
	if s := a.waiters[id]; s != nil {
		v.abandon(id, s)
	} else {
		v.dropPlace(a, id)
	}
}

// abandon ends a request whose client has fallen silent, and forgets it.
func (v *Server) abandon(id uint64, s *service) {
	v.forget(id)
	v.origin.End(id, &wire.MainReply{Status: wire.Status_STATUS_INCOMPLETE, Why: "the client fell silent"})
	v.loop.Stop(&s.timer)
	v.dequeue(id, s)
}

func (v *Server) dropPlace(a *attendance, id uint64) {
	if _, kept := a.places[id]; kept {
		delete(a.places, id)
		v.origin.End(id, &wire.MainReply{Status: wire.Status_STATUS_CANCELLED})
		v.journal.Save(recordOf(id, nil))
	}
}

// takePlace drops the place that was kept for a request, since its client has asked again.
func (v *Server) takePlace(msg *wire.MainQuery) {
	a, kept := v.byID[msg.Session], v.origin.Waiter(msg.Id).GetQuery().GetTerms()
	if a != nil && msg.Terms != nil && kept != nil && lease.ReadID(kept.Lease) == lease.IDOf(msg.Secret) {
		msg.Terms.Born = kept.Born
		v.dropPlace(a, msg.Id)
	}
}

func recordOf(id uint64, value []byte) store.Record {
	return store.Record{Table: origin.Table, Key: string(binary.BigEndian.AppendUint64(nil, id)), Value: value}
}

// IsWaiter reports whether a record of the query registry is one for Restore.
func IsWaiter(r store.Record) bool { return len(r.Key) == len(recordOf(0, nil).Key) }

// Restore keeps the places of stored waiters for a while. A record that cannot be used is deleted.
func (v *Server) Restore(records []store.Record) {
	for _, r := range records {
		record := &wire.WaiterRecord{}
		if record.UnmarshalVT(r.Value) != nil || !v.origin.KeepPlace(record) {
			v.journal.Save(store.Record{Table: r.Table, Key: r.Key})
			continue
		}
		v.attendance(record.Query.Session, returnWithin).places[record.Query.Id] = struct{}{}
	}
}

// Step tells clients which of their requests have joined the queue.
func (v *Server) Step() {
	v.origin.Queued(func(id uint64) {
		s, record := v.services[id], v.origin.Queue.Get(id)
		if s == nil || record == nil || s.asker.Frame == nil { // in one turn it may have left the queue, and joined it again
			return
		}
		s.attendance, s.born = v.attendance(s.session, attendWithin), record.Born
		s.attendance.waiters[id], v.unsaved = s, append(v.unsaved, id)
		v.acknowledge(id, s, s.asker)
		v.loop.Stop(&s.timer)
		if s.asker = (rpc.Message{}); !v.saving.Running() {
			v.loop.After(&v.saving, saveAfter, v.Checkpoint)
		}
	})
}

func (v *Server) acknowledge(id uint64, s *service, m rpc.Message) {
	s.attendance.back = m.Back
	v.reply(m, spans.Scope{Query: id}, &wire.MainReply{Born: s.born, Signature: v.signPlace(id, m), Epoch: s.attendance.epoch})
}

// Checkpoint queues the waiters that have not been written.
func (v *Server) Checkpoint() {
	for _, id := range v.unsaved {
		if s, record := v.services[id], v.origin.Waiter(id); s != nil && record != nil {
			s.saved = true
			v.journal.Save(recordOf(id, wire.Encode(record)))
		}
	}
	v.unsaved = nil
}

func (v *Server) dequeue(id uint64, s *service) {
	if s.saved {
		v.journal.Save(recordOf(id, nil))
	}
	if s.attendance != nil {
		delete(s.attendance.waiters, id)
	}
	s.attendance, s.saved = nil, false
}

// deliver sends a waiter's outcome to its client, and keeps it until that has had it.
func (v *Server) deliver(id uint64, s *service) {
	a := s.attendance
	o := &wire.Attended_Outcome{Id: id, Round: s.round, Reply: s.reply, Trace: v.tracer.Carry(s.in)}
	if a.outcomes = append(a.outcomes, o); len(a.outcomes) > maxUntaken {
		a.epoch, a.first, a.outcomes = v.loop.NewID(), 0, []*wire.Attended_Outcome{o} // it then asks again for all that it lacks
	}
	news := &wire.Attended{Epoch: a.epoch, First: a.first + uint64(len(a.outcomes)-1), Outcomes: []*wire.Attended_Outcome{o}}
	v.rpc.Send(a.back, s.in, &wire.Frame{Body: &wire.Frame_Attended{Attended: news}})
	v.dequeue(id, s)
}

// OnAttend notes that a client still waits, and gives it the outcomes that it has missed.
func (v *Server) OnAttend(m rpc.Message, msg *wire.Attend) {
	if v.roster.Departure() != nil {
		v.rpc.ReplyDeparted(m)
		return
	}
	v.forgotten.note(msg.GetSession(), msg.GetSending())
	reply := &wire.Attended{}
	if a := v.byID[msg.GetSession()]; a != nil {
		v.attendance(a.id, attendWithin).back = m.Back
		for _, id := range msg.Cancels {
			v.drop(a, id)
		}
		if msg.Epoch == a.epoch {
			v.settle(a, msg)
		}
		reply.Epoch, reply.First, reply.Outcomes = a.epoch, a.first, slices.Clone(a.outcomes[:min(len(a.outcomes), maxOutcomes)])
	}
	v.rpc.Reply(m, &wire.Frame{Body: &wire.Frame_Attended{Attended: reply}})
}

// settle forgets the outcomes that a client has had, and the places that it does not want.
func (v *Server) settle(a *attendance, msg *wire.Attend) {
	if msg.Taken > a.first {
		n := min(msg.Taken-a.first, uint64(len(a.outcomes)))
		a.first, a.outcomes = a.first+n, slices.Delete(a.outcomes, 0, int(n))
	}
	if !msg.Asking && len(a.places) > 0 {
		v.inTurns(slices.Sorted(maps.Keys(a.places)), func(id uint64) { v.dropPlace(a, id) })
	}
}
