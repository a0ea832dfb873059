// Command tracing follows one reservation across three nodes. It prints the path, and
// sends the same spans to a collector such as Jaeger if it is told of one:
//
//	go run ./examples/tracing
//	OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://127.0.0.1:4318/v1/traces go run ./examples/tracing
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/gohard/go-hard/adapters"
	"github.com/gohard/go-hard/adapters/inmem"
	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/telemetry"
	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/query"
)

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) (err error) {
	tel, err := telemetry.Start(telemetry.Config{Service: "scheduler"})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tel.Close()) }() // after the nodes, with their last spans

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	network, arm := inmem.NewNetwork(), codec.Attributes{codec.KeyISA: codec.Text("arm64")}
	var nodes []*hard.Node
	for _, host := range []codec.Host{
		codec.NewHost("n1", codec.Cores(4, codec.Attributes{codec.KeyISA: codec.Text("x86_64")})),
		codec.NewHost("n2", codec.Cores(8, arm)),
		codec.NewHost("n3", codec.Cores(8, arm)),
	} {
		cfg := hard.Config{
			Inventory:      codec.Inventory{Hosts: []codec.Host{host}},
			TracerProvider: tel.TracerProvider(), MeterProvider: tel.MeterProvider(),
		}
		if cfg.Transport, err = network.Listen(adapters.Addr(host.Name)); err != nil {
			return err
		}
		if len(nodes) > 0 {
			cfg.Join = []string{nodes[0].Addr()}
		}
		node, err := hard.Open(cfg)
		if err != nil {
			return err
		}
		defer node.Close()
		if err := node.WaitJoined(ctx); err != nil {
			return err
		}
		nodes = append(nodes, node)
	}

	// A request continues whatever span its context has.
	if provider := tel.TracerProvider(); provider != nil {
		var job trace.Span
		ctx, job = provider.Tracer("scheduler").Start(ctx, "start job")
		defer job.End()
	}
	return startJob(ctx, nodes[0], out)
}

func startJob(ctx context.Context, node *hard.Node, out io.Writer) error {
	lease, err := node.Reserve(ctx, query.MustParse("12 core(isa = arm64)"), hard.WithPath())
	if err != nil {
		return err
	}
	if id := lease.Cost().TraceID; id.IsValid() {
		fmt.Fprintln(out, "trace", id)
	}
	return errors.Join(telemetry.WritePath(out, lease.Cost().Path), lease.Release(ctx))
}
