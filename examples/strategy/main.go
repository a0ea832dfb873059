// Command strategy shows a strategy written from scratch, in regulars.go, and runs it on
// 200 hosts in virtual time. Give it to real nodes in their configuration.
package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/strategytest"
	"github.com/gohard/go-hard/query"
)

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) error {
	hosts := make([]codec.Host, 200)
	for i := range hosts {
		hosts[i] = codec.NewHost(fmt.Sprintf("host-%d", i), codec.Cores(8, nil))
	}
	hosts[17].Labels = codec.Labels{"dataset": "genomes"}
	cluster, err := strategytest.NewCluster(Regulars{}, 1, strategytest.Members(hosts...))
	if err != nil {
		return err
	}
	cluster.Wait(5 * time.Second)
	for range 2 {
		r := cluster.Ask(0, overlay.Ask{Request: query.MustParse("1 core(dataset = genomes)")})
		if r.Err != nil {
			return r.Err
		}
		fmt.Fprintf(out, "found %s with %d messages\n", r.Answer.Resources[0].ID, r.Answer.Messages)
	}
	return nil
}
