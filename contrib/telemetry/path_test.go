package telemetry_test

import (
	"fmt"
	"log"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gohard/go-hard/contrib/telemetry"
	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/overlay"
)

func Example() {
	tel, err := telemetry.Start(telemetry.Config{Service: "scheduler"})
	if err != nil {
		log.Fatal(err)
	}
	defer tel.Close()
	node, err := hard.Open(hard.Config{TracerProvider: tel.TracerProvider(), MeterProvider: tel.MeterProvider()})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()
	fmt.Println("exporting traces:", tel.TracerProvider() != nil)
	// Output: exporting traces: false
}

func ExampleWritePath() {
	at := func(ms time.Duration) time.Time { return time.Unix(0, 0).Add(ms * time.Millisecond) }
	_ = telemetry.WritePath(os.Stdout, []overlay.Step{
		{ID: 1, Name: "reserve", Node: "n1", Start: at(0), Took: 9 * time.Millisecond, Details: []overlay.Detail{{Key: "request", Value: "1 gpu"}}},
		{ID: 2, Parent: 1, Name: "grant", Node: "n2", Start: at(1), Took: 7 * time.Millisecond},
		{ID: 3, Parent: 2, Name: "commit", Node: "n2", Start: at(2), Took: 6 * time.Millisecond},
		{ID: 4, Parent: 1, Name: "network", Node: "n1", Start: at(8), Took: time.Millisecond},
	})
	// Output:
	//     at ms    took ms  node  step
	//     0.000      9.000  n1    reserve  request="1 gpu"
	//     1.000      7.000  n2    ├ grant
	//     2.000      6.000  n2    │ └ commit
	//     8.000      1.000  n1    └ network
}

func TestALongWalkIsDrawnNarrowAndPlain(t *testing.T) {
	var path []overlay.Step
	for i := range uint64(2000) {
		path = append(path, overlay.Step{ID: i + 1, Parent: i, Name: "ring", Node: "n\t1", Details: []overlay.Detail{{Key: "why", Value: "\x1b[2J\n"}}})
	}
	var b strings.Builder
	must(t, telemetry.WritePath(&b, path))
	if text := b.String(); strings.Count(text, "\n") != len(path)+1 || len(text) > 100*len(path) || strings.ContainsAny(text, "\x1b\t") {
		t.Errorf("got %d bytes, which begin %.300q", len(text), text)
	}
}
