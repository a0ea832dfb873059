package hard_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/gohard/go-hard/adapters"
	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/guided"
	"github.com/gohard/go-hard/overlay/paper"
	"github.com/gohard/go-hard/store"
	"github.com/gohard/go-hard/store/memory"
)

// Every frame and every write of a traced cluster takes so long.
const (
	wireTime = 3 * time.Millisecond
	diskTime = 7 * time.Millisecond
)

// twoOwners needs both hosts of the cell that n0 is not in.
const twoOwners = "12 core(isa = arm64)"

func twoCells() []codec.Host {
	arm := codec.Attributes{codec.KeyISA: codec.Text("arm64")}
	return []codec.Host{
		codec.NewHost("n0", codec.Cores(4, codec.Attributes{codec.KeyISA: codec.Text("x86_64")})),
		codec.NewHost("n1", codec.Cores(8, arm)), codec.NewHost("n2", codec.Cores(8, arm)),
	}
}

type tardyTransport struct{ adapters.Transport }

func (t tardyTransport) Send(to adapters.Addr, frame []byte) error {
	time.AfterFunc(wireTime, func() { _ = t.Transport.Send(to, frame) })
	return nil
}

type tardyStore struct{ store.Store }

func (s tardyStore) Apply(batch []store.Record) error {
	time.Sleep(diskTime)
	return s.Store.Apply(batch)
}

// A tracedCluster is twoCells, with every span in one place.
type tracedCluster struct {
	*cluster
	spans *tracetest.SpanRecorder
}

// inTracedCluster runs a test. A node has the usual sampler unless it is listed, and
// no tracer if it is listed with nil.
func inTracedCluster(t *testing.T, strategy overlay.Strategy, samplers map[string]sdk.Sampler, test func(c tracedCluster)) {
	inClusterWith(t, hard.Config{Strategy: strategy}, nil, func(inner *cluster) {
		c := tracedCluster{inner, tracetest.NewSpanRecorder()}
		for _, h := range twoCells() {
			transport, err := c.net.Listen(adapters.Addr(h.Name))
			c.must(err)
			cfg := c.config(h.Name, h)
			cfg.Transport, cfg.Store = tardyTransport{transport}, tardyStore{memory.New()}
			sampler, listed := samplers[h.Name]
			if !listed {
				sampler = sdk.ParentBased(sdk.AlwaysSample())
			}
			cfg.TracerProvider = c.provider(sampler)
			c.nodes = append(c.nodes, c.open(cfg, h.Name))
		}
		time.Sleep(5 * time.Second)
		test(c)
	})
}

func (c tracedCluster) provider(sampler sdk.Sampler) trace.TracerProvider {
	if sampler == nil {
		return nil
	}
	return sdk.NewTracerProvider(sdk.WithSpanProcessor(c.spans), sdk.WithSampler(sampler))
}

func (c tracedCluster) clientWith(sampler sdk.Sampler) *hard.Node {
	cfg := hard.Config{Name: "client", Transport: tardyTransport{c.net.Dial()}, Join: []string{"n0"}, Cache: c.cache}
	cfg.TracerProvider = c.provider(sampler)
	return c.open(cfg, "")
}

type spans []sdk.ReadOnlySpan

func attributeOf(s sdk.ReadOnlySpan, key string) string {
	for _, kv := range s.Attributes() {
		if string(kv.Key) == "hard."+key {
			return kv.Value.String()
		}
	}
	return ""
}

func lasted(s sdk.ReadOnlySpan) time.Duration { return s.EndTime().Sub(s.StartTime()) }

func (all spans) named(name string) spans {
	return slices.DeleteFunc(slices.Clone(all), func(s sdk.ReadOnlySpan) bool { return s.Name() != name })
}

// values lists the distinct values of an attribute.
func (all spans) values(key string) string {
	seen := map[string]bool{}
	for _, s := range all {
		seen[attributeOf(s, key)] = true
	}
	delete(seen, "")
	return strings.Join(slices.Sorted(maps.Keys(seen)), " ")
}

// tree waits for stragglers, checks that all spans since the last call have ended and
// form one tree in one trace, and returns them, the root first.
func (c tracedCluster) tree(id trace.TraceID) spans {
	c.Helper()
	time.Sleep(time.Second)
	all := spans(c.spans.Ended())
	if started := len(c.spans.Started()); started != len(all) || started == 0 {
		c.Fatalf("%d spans started, and %d ended", started, len(all))
	}
	c.spans.Reset()
	tree := slices.DeleteFunc(slices.Clone(all), func(s sdk.ReadOnlySpan) bool { return s.Parent().IsValid() })
	if len(tree) != 1 || tree[0].SpanContext().TraceID() != id {
		c.Fatalf("%d roots, want one of trace %v", len(tree), id)
	}
	for i := 0; i < len(tree); i++ {
		for _, s := range all {
			if s.Parent().SpanID() == tree[i].SpanContext().SpanID() && s.SpanContext().TraceID() == id {
				tree = append(tree, s)
			}
		}
	}
	if len(tree) != len(all) {
		c.Fatalf("%d of %d spans are orphans", len(all)-len(tree), len(all))
	}
	return tree
}

func (c tracedCluster) expect(what, got, want string) {
	if c.Helper(); got != want {
		c.Errorf("%s: got %q, want %q", what, got, want)
	}
}

// unexplained returns how much of the root's time no span of some names covers.
func (all spans) unexplained(names ...string) (gaps time.Duration) {
	sorted := slices.SortedFunc(slices.Values(all), func(a, b sdk.ReadOnlySpan) int { return a.StartTime().Compare(b.StartTime()) })
	until := all[0].StartTime()
	for _, s := range sorted {
		if slices.Contains(names, s.Name()) && s.EndTime().After(until) && s.StartTime().Before(all[0].EndTime()) {
			gaps, until = gaps+max(0, s.StartTime().Sub(until)), s.EndTime()
		}
	}
	return gaps + max(0, all[0].EndTime().Sub(until))
}

func underBothStrategies(t *testing.T, test func(c tracedCluster)) {
	for _, strategy := range []overlay.Strategy{guided.New(), paper.HARD3(paper.Options{})} {
		t.Run(strategy.Name(), func(t *testing.T) { inTracedCluster(t, strategy, nil, test) })
	}
}
