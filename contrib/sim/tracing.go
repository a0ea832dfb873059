package sim

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/embedded"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/gohard/go-hard/overlay"
)

// Tracing exports chosen requests to OpenTelemetry, with their virtual times.
type Tracing struct {
	// Provider makes the spans. With none, nothing is traced. Give it IDs for the
	// same ids in every run.
	Provider trace.TracerProvider

	// Choose says whether to trace a request. Nil chooses all.
	Choose func(n *Node, a overlay.Ask) bool

	// Epoch is the date that spans give to the world's beginning. Zero is the nodes'
	// own, the start of 2030. Viewers look first for what is recent.
	Epoch time.Time
}

// A tracer dates spans by true virtual time.
type tracer struct {
	embedded.Tracer
	w      *World
	inner  trace.Tracer
	epoch  time.Time
	chosen bool // the request that is being asked
}

func newTracer(w *World) *tracer {
	t := &tracer{w: w, epoch: w.cfg.Tracing.Epoch, inner: w.cfg.Tracing.Provider.Tracer("github.com/gohard/go-hard")}
	if t.epoch.IsZero() {
		t.epoch = time.Unix(0, epoch)
	}
	return t
}

func (t *tracer) choose(n *Node, a overlay.Ask) {
	if t != nil {
		choose := t.w.cfg.Tracing.Choose
		t.chosen = choose == nil || choose(n, a)
	}
}

func (t *tracer) now() time.Time { return t.epoch.Add(t.w.now) }

func (t *tracer) Start(ctx context.Context, name string, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		if !t.chosen {
			return ctx, noop.Span{}
		}
		t.chosen = false
	}
	return t.inner.Start(ctx, name, options...)
}

// IDs makes trace and span ids from a random stream of their own. It is an IDGenerator
// for OpenTelemetry's SDK, and is safe for concurrent use.
type IDs struct {
	mu     sync.Mutex
	random *rand.Rand
}

// NewIDs returns the ids of a seed.
func NewIDs(seed uint64) *IDs { return &IDs{random: Rand(seed, "span ids")} }

func (g *IDs) fill(id []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for i := 0; i < len(id); i += 8 {
		binary.BigEndian.PutUint64(id[i:], g.random.Uint64()|1)
	}
}

// NewIDs returns the ids of a trace and its first span.
func (g *IDs) NewIDs(ctx context.Context) (t trace.TraceID, s trace.SpanID) {
	g.fill(t[:])
	return t, g.NewSpanID(ctx, t)
}

// NewSpanID returns the id of a further span.
func (g *IDs) NewSpanID(context.Context, trace.TraceID) (s trace.SpanID) {
	g.fill(s[:])
	return s
}
