package hard_test

// .ci/tracecost adds this file to package hard. It is BenchmarkTracing in virtual time,
// where no upkeep runs however slow valgrind is.

import (
	"context"
	"flag"
	"testing"
	"time"

	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/gohard/go-hard/query"
)

var (
	tracingMode = flag.String("tracing", "off", "off, unsampled or on")
	requests    = flag.Int("requests", 1, "how many to make")
)

func TestCountInstructions(t *testing.T) {
	inCluster(t, nil, func(c *cluster) {
		if sampler := map[string]sdk.Sampler{"unsampled": sdk.ParentBased(sdk.NeverSample()), "on": sdk.AlwaysSample()}[*tracingMode]; sampler != nil {
			provider := sdk.NewTracerProvider(sdk.WithSampler(sampler), sdk.WithBatcher(tracetest.NewNoopExporter(), sdk.WithBlocking()))
			defer provider.Shutdown(context.Background())
			c.base.TracerProvider = provider
		}
		for _, h := range twoCells() {
			c.add(h)
		}
		time.Sleep(5 * time.Second)
		request := query.MustParse(twoOwners)
		for range *requests {
			if _, err := c.nodes[0].Find(c.Context(), request); err != nil {
				c.Fatal(err)
			}
		}
	})
}
