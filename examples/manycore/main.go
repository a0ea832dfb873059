// Manycore builds a system of two boards at the level of its chips, with a node on
// every tile of eight cores, and compares two strategies on it in virtual time.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/contrib/sim/manycore"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/guided"
	"github.com/gohard/go-hard/overlay/paper"
	"github.com/gohard/go-hard/query"
)

func main() {
	const boards, chips, tiles, tileCores = 2, 4, 8, 8
	scenario := sim.Scenario{Name: "boards", Seed: 1, StartUp: time.Second, WarmUp: 2 * time.Second}
	var seats []manycore.Seat
	for i := range boards * chips * tiles {
		seat := manycore.Seat{Host: i / (chips * tiles), Processor: i / tiles % chips, Core: i % tiles * tileCores}
		clock := codec.GHz(float64(1 + i%4)) // a quarter of the tiles are fast
		tile := codec.Cores(tileCores, codec.Attributes{codec.KeyClock: clock}).At(i, seat.Processor, codec.Nowhere)
		host := codec.NewHost(fmt.Sprintf("board%d-tile%d", seat.Host, i%(chips*tiles)), tile)
		seats, scenario.Inventory.Hosts = append(seats, seat), append(scenario.Inventory.Hosts, host)
	}
	fabric, err := manycore.NewFabric(manycore.Chip{X: 4, Y: 4, Z: 4, Torus: true}, seats, scenario.Seed)
	if err != nil {
		log.Fatal(err)
	}
	scenario.Network = fabric.Network

	request, random := query.MustParse("12 core(clock >= 4GHz) + 4 core"), sim.Rand(scenario.Seed, "jobs")
	for i := range time.Duration(200) {
		job := sim.Job{At: i * 50 * time.Millisecond, From: random.IntN(len(seats)), Request: request, Duration: 300 * time.Millisecond}
		scenario.Jobs = append(scenario.Jobs, job)
	}

	for _, strategy := range []overlay.Strategy{guided.New(), paper.HARD3(paper.Options{})} {
		r, err := sim.Run(context.Background(), scenario, strategy, sim.Options{})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%-6s granted %.0f%%, with %.1f messages and %.2f ms a query (floor %.1f and %.2f), and %d violations\n",
			r.Strategy, 100*r.HitRate, r.MessagesPerQuery, r.LatencyMS, r.FloorMessagesPerQuery, r.FloorLatencyMS, r.Violations)
	}
}
