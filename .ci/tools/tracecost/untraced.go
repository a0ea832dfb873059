package overlay

// This file stands in for trace.go and spans.go in .ci/tracecost's baseline. The compiler
// inlines every function here, and drops the calls.

import (
	"math/rand/v2"

	"github.com/gohard/go-hard/overlay/internal/wire"
)

type tracing struct {
	spanIDs *rand.Rand
	tallies map[Call]tally
}

type scope struct{ query Call }

func scopeOf(f *wire.Frame) scope { return scope{Call(f.Query)} }
func (scope) followed() bool      { return false }

type span struct{ inner scope }

func (*span) within(outer scope) scope { return outer }
func (*span) text(_, _ string)         {}
func (*span) number(string, int64)     {}
func (*span) found(SubQuery, int64)    {}
func (*span) outcome(*wire.MainReply)  {}
func (*span) endSearch(*search)        {}
func (*span) fail(string)              {}
func (*span) end()                     {}

func (*Machine) begin(scope, string) *span           { return nil }
func (*Machine) resume(scope, string) *span          { return nil }
func (*Machine) traceMainQuery(r *request, in scope) { r.in = in }
func (*Machine) traceWait(*request, string)          {}
func (*Machine) traceSilence(*errand)                {}
func (*Machine) traceHop(sq SubQuery, _ Hop) scope   { return sq.in }

func (SubQuery) InWords(int64) string { return "" }
