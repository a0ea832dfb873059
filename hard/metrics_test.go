package hard_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/gohard/go-hard/adapters"
	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/store/memory"
)

// A meteredCluster has its nodes' metrics in one place.
type meteredCluster struct {
	*cluster
	reader *sdk.ManualReader
}

func inMeteredCluster(t *testing.T, test func(c meteredCluster)) {
	reader := sdk.NewManualReader()
	inClusterWith(t, hard.Config{MeterProvider: sdk.NewMeterProvider(sdk.WithReader(reader))}, hosts(2, 4, 1), func(c *cluster) {
		test(meteredCluster{c, reader})
	})
}

// read returns every value by its name and its attributes' values, in the order of their
// keys. A histogram has a count and a sum.
func (c meteredCluster) read() map[string]float64 {
	synctest.Wait()
	var all metricdata.ResourceMetrics
	c.must(c.reader.Collect(c.Context(), &all))
	values := map[string]float64{}
	for _, scope := range all.ScopeMetrics {
		for _, m := range scope.Metrics {
			flatten[int64](values, m)
			flatten[float64](values, m)
		}
	}
	return values
}

func flatten[N int64 | float64](values map[string]float64, m metricdata.Metrics) {
	key := func(set attribute.Set) string {
		words := []string{m.Name}
		for _, kv := range set.ToSlice() {
			words = append(words, kv.Value.String())
		}
		return strings.Join(words, " ")
	}
	var points []metricdata.DataPoint[N]
	switch data := m.Data.(type) {
	case metricdata.Sum[N]:
		points = data.DataPoints
	case metricdata.Gauge[N]:
		points = data.DataPoints
	case metricdata.Histogram[N]:
		for _, p := range data.DataPoints {
			values[key(p.Attributes)+" count"], values[key(p.Attributes)+" sum"] = float64(p.Count), float64(p.Sum)
		}
	}
	for _, p := range points {
		values[key(p.Attributes)] = float64(p.Value)
	}
}

func (c meteredCluster) expect(want map[string]float64) {
	c.Helper()
	got := c.read()
	for key, value := range want {
		if actual, ok := got[key]; !ok || actual != value {
			c.Errorf("%s is %v (present: %v), want %v", key, actual, ok, value)
		}
	}
}

func TestMetricsCountRequestsByOutcome(t *testing.T) {
	inMeteredCluster(t, func(c meteredCluster) {
		n0 := c.nodes[0]
		c.find(n0, "1 core")
		c.find(c.client(n0, adapters.Client), "1 core")
		lease := c.reserve(n0, "8 core")
		_ = c.refused(n0, "1 core", hard.ErrBusy, hard.Wait(2*time.Second))
		_ = c.refused(n0, "9 core", hard.ErrUnsatisfiable)
		c.expect(map[string]float64{
			"hard.requests n0 find ok":                  2,
			"hard.requests n0 reserve ok":               1,
			"hard.requests n0 reserve busy":             1,
			"hard.requests n0 reserve unsatisfiable":    1,
			"hard.request.duration n0 reserve busy sum": 2,
			"hard.request.messages n0 find ok sum":      0,
			"hard.request.messages n0 reserve ok sum":   float64(lease.Cost().Messages),
		})
		if got := c.read(); got["hard.frames n0 sent"] < 2 || got["hard.cache.lookups n0 hit"] == 0 || got["hard.cache.lookups n0 miss"] == 0 {
			c.Errorf("frames or look-ups went uncounted: %v", got)
		}
	})
}

func TestMetricsFollowLeasesAndQueues(t *testing.T) {
	inMeteredCluster(t, func(c meteredCluster) {
		lease := c.reserve(c.nodes[0], "2 x [3 core + 0.5 gpu + 16GiB memory] spread host")
		waiter := c.attempt(c.nodes[1], "8 core", hard.Wait(time.Minute))
		c.expect(map[string]float64{
			"hard.leases n0 held": 1, "hard.leases n1 held": 0, "hard.leases n1 granted": 1,
			"hard.free n1 gpu": 0.5, "hard.free.memory n1": 48 << 30, "hard.peers n0": 1,
			"hard.queue.depth n1 requests": 1, "hard.queue.depth n1 frames": 0, "hard.queue.dropped n1": 0,
		})
		c.must(lease.Release(c.Context()))
		<-waiter.done
		c.must(waiter.err)
		c.must(waiter.lease.Release(c.Context()))
		c.expect(map[string]float64{
			"hard.leases n0 held": 0, "hard.leases n1 granted": 0, "hard.free n1 core": 4, "hard.queue.depth n1 requests": 0,
		})
	})
}

func TestMetricsTimeCommitsAndEndWithTheirNode(t *testing.T) {
	inMeteredCluster(t, func(c meteredCluster) {
		cfg := c.config("slow", host("slow", 4, 0))
		cfg.Store = tardyStore{memory.New()}
		n := c.open(cfg, "slow")
		c.must(n.WaitJoined(c.Context()))
		c.reserve(n, "1 core", hard.Local())
		got := c.read()
		count, sum := got["hard.store.commit.duration slow count"], got["hard.store.commit.duration slow sum"]
		if mean := time.Duration(sum / count * 1e9).Round(time.Microsecond); count == 0 || mean != diskTime {
			c.Errorf("%v commits took %v each, want %v", count, mean, diskTime)
		}
		c.must(n.Close())
		if _, ok := c.read()["hard.peers slow"]; ok {
			c.Error("a closed node is still measured")
		}
	})
}
