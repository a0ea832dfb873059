package overlay

// This file reads a frame from a client, who is not trusted: whatever a member keeps of
// it is small, and none of it can touch another's request.

import (
	"bytes"

	"github.com/gohard/go-hard/overlay/internal/ledger"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// maxClientFrame bounds the bytes of one frame from a client.
const maxClientFrame = 2 << 20

// readClientFrame copies what it decodes, or a few bytes that are kept could keep megabytes.
func (m *Machine) readClientFrame(frame []byte) (*wire.Frame, error) {
	if len(frame) > maxClientFrame {
		return nil, errOverloaded
	}
	var read wire.Frame
	if err := read.UnmarshalVT(frame); err != nil {
		return nil, err
	}
	if len(read.From) > maxText {
		return nil, errOverloaded
	}
	f := &wire.Frame{Cluster: read.Cluster, From: read.From, To: read.To, Call: read.Call, Answers: read.Answers, Attempt: read.Attempt, Body: read.Body}
	if q := read.GetMainQuery(); read.Call != 0 && read.Query == q.GetId() && m.mayAsk(q) {
		f.Query = read.Query
		if t := read.Trace; t != nil && len(t.TraceId) <= traceIDSize {
			f.Trace = &wire.Trace{TraceId: t.TraceId, Parent: t.Parent, Sampled: t.Sampled, Path: t.Path, Step: t.Step, Sent: t.Sent}
		}
	}
	return f, nil
}

const traceIDSize = 16

// mayAsk reports whether a main query is new, or has the secret of the one that is under way.
func (m *Machine) mayAsk(q *wire.MainQuery) bool {
	if len(q.GetSecret()) != ledger.SecretSize {
		return false
	}
	r := m.requests[Call(q.Id)]
	return r == nil || bytes.Equal(r.Secret, q.Secret)
}

// dropUnknown takes from a main query the fields of later versions. Owners would take those
// of its terms for this node's word.
func dropUnknown(q *wire.MainQuery) {
	if q.ProtoReflect().SetUnknown(nil); q.Terms != nil {
		q.Terms.ProtoReflect().SetUnknown(nil)
	}
}
