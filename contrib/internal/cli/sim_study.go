package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/gohard/go-hard/contrib/internal/simreport"
	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/overlay"
)

const (
	maxRuns = 100_000
	// maxPictured is the most hosts whose overlay a report draws.
	maxPictured = 2000
)

// A study runs every strategy on every size, variant and seed of a scenario.
type study struct {
	// These are the defaults, until flags replace them.
	strategies []string
	cores      []int
	seeds      []uint64

	variants  func(cores int) []variant
	footprint func(cores int) float64 // of one run, in bytes
	figures   func([]*sim.Result) []simreport.Section

	output simOutput
	memory string
	traced []int
}

// A variant draws one scenario from a seed.
type variant func(seed uint64) (sim.Scenario, error)

// A trial is one scenario, for all the strategies.
type trial struct {
	once     sync.Once
	draw     func() (sim.Scenario, error)
	scenario sim.Scenario
	floor    *sim.Floor
	err      error
	left     atomic.Int64 // runs that still need it
}

// A simRun is one strategy on one trial.
type simRun struct {
	*trial
	strategy overlay.Strategy
	weight   float64 // its share of the work, roughly
	picture  bool
	tracer   *simTracer
}

// command returns the study as a command, to which the caller may add flags.
func (s *study) command(a *app, use, short string) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: noArguments}
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return s.run(a, cmd, args) }
	addStrategiesFlag(cmd, &s.strategies)
	addNumbersFlag(cmd, &s.cores, "cores", 1, math.MaxInt, "a run for each of these sizes of system")
	addSeedsFlag(cmd, &s.seeds)
	s.output.add(cmd)
	s.addTraceFlag(cmd)
	addMemoryFlag(cmd, &s.memory)
	return cmd
}

func (s *study) run(a *app, cmd *cobra.Command, args []string) error {
	runs, err := s.plan()
	if err != nil {
		return err
	}
	var largest float64
	for _, r := range runs {
		largest = max(largest, r.weight)
	}
	workers, err := a.budgetMemory(s.memory, largest)
	if err != nil {
		return err
	}
	if err := s.output.check(); err != nil {
		return err
	}
	if err := a.traceRuns(runs, s.traced); err != nil {
		return err
	}
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	results, err := a.runAll(ctx, runs, min(workers, runtime.GOMAXPROCS(0)))
	if len(results) == 0 {
		return err
	}
	page := func() simreport.Page {
		return simreport.Page{Title: "Simulation: " + results[0].Scenario, Command: commandLine(cmd, args), Sections: s.sections(results)}
	}
	if failed := s.output.write(page, simreport.Runs(results)); failed != nil {
		return failed
	}
	for _, r := range results {
		if err == nil && r.Violations > 0 {
			err = fmt.Errorf("%s, with %d cores and seed %d, had %s; the first: %w", r.Strategy, r.Cores, r.Seed, counted(r.Violations, "violation"), r.Broken[0])
		}
	}
	return err
}

// plan lists the runs, with those that share a scenario together.
func (s *study) plan() (runs []*simRun, err error) {
	chosen, err := strategiesNamed(s.strategies)
	if err != nil {
		return nil, err
	}
	for _, cores := range s.cores {
		for i, draw := range s.variants(cores) {
			for j, seed := range s.seeds {
				t := &trial{draw: func() (sim.Scenario, error) { return draw(seed) }}
				t.left.Store(int64(len(chosen)))
				for k, strategy := range chosen {
					picture := s.output.html != "" && i+j+k == 0
					runs = append(runs, &simRun{trial: t, strategy: strategy, weight: s.footprint(cores), picture: picture})
				}
				if len(runs) > maxRuns {
					return nil, usagef("that is more than %d runs; name fewer seeds, sizes or strategies", maxRuns)
				}
			}
		}
	}
	return runs, nil
}

// runAll does some runs at once, and prints their results in order. After an error it
// returns the results so far.
func (a *app) runAll(ctx context.Context, runs []*simRun, workers int) (results []*sim.Result, err error) {
	total, width := 0.0, len("strategy")
	for _, r := range runs {
		total, width = total+r.weight, max(width, len(r.strategy.Name()))
	}
	bar := a.newProgress()
	defer bar.clear(func() {})
	err = inOrder(ctx, len(runs), workers, func(ctx context.Context, i int) (*sim.Result, error) {
		return runs[i].do(ctx, bar.part(runs[i].weight/total))
	}, func(i int, r *sim.Result) (err error) {
		results = append(results, r)
		bar.clear(func() {
			err = a.print(r, func(w io.Writer) { writeRun(w, r, width, i == 0) })
			a.noteTraces(runs[i].tracer)
		})
		return err
	})
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("%w after %d of %s", ctx.Err(), len(results), counted(len(runs), "run"))
	}
	return results, err
}

func (r *simRun) do(ctx context.Context, progress func(float64)) (*sim.Result, error) {
	r.once.Do(func() {
		if r.scenario, r.err = r.draw(); r.err != nil {
			r.err = usageError{err: r.err}
		} else {
			r.floor, r.err = r.scenario.Floor(ctx)
		}
	})
	if r.err != nil {
		return nil, r.err
	}
	picture := r.picture && len(r.scenario.Inventory.Hosts) <= maxPictured
	result, err := sim.Run(ctx, r.scenario, r.strategy, sim.Options{Floor: r.floor, Progress: progress, Picture: picture, Tracing: r.tracer.tracing()})
	r.tracer.flush()
	if r.left.Add(-1) == 0 {
		r.scenario, r.floor = sim.Scenario{}, nil
	}
	return result, err
}

// writeRun writes a row of a table whose first column has some width.
func writeRun(w io.Writer, r *sim.Result, width int, first bool) {
	layout := fmt.Sprintf("%%-%ds", width) + " %8v %5v %8v %8v %9v %6v %11v %6v %8v %10v  %s"
	line := func(cells ...any) { fmt.Fprintln(w, strings.TrimRight(fmt.Sprintf(layout, cells...), " ")) }
	if first {
		line("strategy", "cores", "seed", "queries", "hit rate", "messages", "floor", "latency ms", "floor", "p99 ms", "violations", "")
	}
	fixed := func(places int, x float64) string { return fmt.Sprintf("%.*f", places, x) }
	line(r.Strategy, r.Cores, r.Seed, r.Queries, fixed(3, r.HitRate), fixed(1, r.MessagesPerQuery), fixed(1, r.FloorMessagesPerQuery),
		fixed(2, r.LatencyMS), fixed(2, r.FloorLatencyMS), fixed(2, r.LatencyP99MS), r.Violations, plain(r.Variant))
}

func (s *study) sections(results []*sim.Result) []simreport.Section {
	sections := s.figures(results)
	var pictured *sim.Result
	for _, r := range results {
		if r.Overlay != nil && (pictured == nil || r.Hosts > pictured.Hosts) {
			pictured = r
		}
	}
	if r := pictured; r != nil {
		text := fmt.Sprintf("A dot for each of %d hosts, with %d cores in all, under seed %d. It formed by its own messages: "+
			"the last node joined after %.0f ms, and forming took %d frames.", r.Hosts, r.Cores, r.Seed, r.FormationMS, r.FormationMessages)
		sections = append(sections, simreport.Section{Title: "The overlay that formed", Text: text, Overlay: r.Overlay})
	}
	return append(sections, simreport.Section{
		Title: "All runs", Table: simreport.Summary(results),
		Text: "Means over seeds. Messages and latency are those of a granted request. The floor is what requesters that know everything would get.",
	})
}
