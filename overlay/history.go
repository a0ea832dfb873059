package overlay

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/query"
	"github.com/gohard/go-hard/store"
)

// maxHistory is how many finished requests an origin remembers.
const maxHistory = 256

// maxRecordedRequest bounds the bytes of a request that its record keeps.
const maxRecordedRequest = 4 << 10

// A QueryRecord says how a request went, or has gone so far.
type QueryRecord struct {
	ID       Call
	Mode     Mode
	Request  string
	User     string
	Outcome  Outcome
	Why      string
	Began    time.Time
	Took     time.Duration
	Phases   []PhaseTime // those that it spent any time in
	Messages int
	Owners   int // that made offers
	Lease    LeaseID
	TraceID  trace.TraceID
}

// A PhaseTime is the time that a request spent in one phase.
type PhaseTime struct {
	Phase Phase
	Took  time.Duration
}

// history is the finished part of the query registry.
type history struct {
	entries []*finished // oldest first
	serial  uint64
}

type finished struct {
	wire.QueryRecord
	spent [phases]int64 // room for its Phases
	saved bool

	// What it takes to undo a grant that an owner made unasked, and too late.
	secret []byte
	holder uint64
	piece  uint32
	winner Peer

	redeemed []pieceAt
}

func (m *Machine) record(r *request, reply *wire.MainReply) {
	h := &m.history
	h.serial++
	record := h.next()
	*record = finished{secret: r.Secret, holder: r.Terms.Holder, piece: r.piece, winner: r.winner, redeemed: r.redeemed()}
	record.Phases = record.spent[:]
	r.describe(&record.QueryRecord)
	record.Serial, record.Status, record.Why = h.serial, reply.Status, reply.Why
	record.Owners = max(record.Owners, uint32(len(reply.Owners)))
	if reply.Status == wire.Status_STATUS_OK && r.Mode == wire.Mode_MODE_RESERVE {
		record.Lease = r.Terms.Lease
	}
	m.saveLater()
}

// describe fills in what is known of a request before it ends. The record has room for its phases.
func (r *request) describe(record *wire.QueryRecord) {
	record.Id, record.Mode, record.User, record.Began = r.Id, r.Mode, r.Terms.User, uint64(r.began.Wall)
	record.Messages, record.Owners = r.frames, uint32(len(r.owners))
	for p, took := range r.spent {
		record.Phases[p] = int64(took)
	}
	if len(r.Request) <= maxRecordedRequest {
		record.Request = r.Request
	}
	if r.in.sampled {
		record.TraceId = slices.Clone(r.in.traceID[:])
	}
}

// next returns the newest entry, to be filled in. Once the history is full, it was the oldest.
func (h *history) next() *finished {
	if len(h.entries) < maxHistory {
		h.entries = append(h.entries, &finished{})
	} else {
		h.entries = append(h.entries[1:], h.entries[0])
	}
	return h.entries[len(h.entries)-1]
}

func (h *history) find(id Call) *finished {
	for _, f := range slices.Backward(h.entries) {
		if Call(f.Id) == id {
			return f
		}
	}
	return nil
}

func (m *Machine) saveHistory() {
	for _, f := range m.history.entries {
		if !f.saved {
			f.saved = true
			key := binary.BigEndian.AppendUint16(nil, uint16(f.Serial%maxHistory))
			m.save(store.Record{Table: queriesTable, Key: string(key), Value: wire.Encode(&f.QueryRecord)})
		}
	}
}

func (h *history) restore(b []byte) {
	record := &finished{saved: true}
	if record.UnmarshalVT(b) != nil || len(h.entries) == maxHistory {
		return
	}
	at, _ := slices.BinarySearchFunc(h.entries, record.Serial, func(f *finished, serial uint64) int { return cmp.Compare(f.Serial, serial) })
	h.entries, h.serial = slices.Insert(h.entries, at, record), max(h.serial, record.Serial)
}

// queries lists the oldest of the requests under way, and then the history, each newest first.
func (m *Machine) queries() *wire.History {
	all := &wire.History{}
	pending := m.requestsByAge()
	for _, r := range slices.Backward(pending[:min(len(pending), maxHistory)]) {
		record := &wire.QueryRecord{Phases: make([]int64, phases)}
		r.describe(record)
		record.Phases[r.phase] += int64(m.now.Mono - r.phaseAt)
		all.Queries = append(all.Queries, record)
	}
	for _, f := range slices.Backward(m.history.entries) {
		copied := &wire.QueryRecord{} // since the entry will be used again
		_ = copied.UnmarshalVT(wire.Encode(&f.QueryRecord))
		all.Queries = append(all.Queries, copied)
	}
	return all
}

func queryRecordOf(w *wire.QueryRecord) QueryRecord {
	record := QueryRecord{
		ID: Call(w.Id), Mode: Mode(w.Mode), User: w.User, Outcome: outcomeOf(w.Status), Why: w.Why,
		Began: time.Unix(0, int64(w.Began)), Messages: int(w.Messages), Owners: int(w.Owners), Lease: leaseIDOf(w.Lease),
	}
	if copy(record.TraceID[:], w.TraceId); w.Status == wire.Status_STATUS_PENDING {
		record.Outcome = Pending
	}
	var request query.Request
	if request.UnmarshalBinary(w.Request) == nil {
		record.Request = request.String()
	}
	for p, took := range w.Phases {
		if record.Took += time.Duration(took); took > 0 && p < int(phases) {
			record.Phases = append(record.Phases, PhaseTime{Phase(p), time.Duration(took)})
		}
	}
	return record
}
