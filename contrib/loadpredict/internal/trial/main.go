// Command trial tries load prediction on real load, which it makes on one CPU of this machine.
//
// Jobs are placed in lots of four, one after another, and their load and queue are measured
// after each. A job is a thread that does a fixed amount of work in every period, and its
// required load is what that work took when it was tried alone. The load is read from the
// kernel's accounts of those threads alone, so other programs show only as what they take
// away. The model is fitted to the first two thirds of the lots and scored on the rest.
package main

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"time"

	"github.com/gohard/go-hard/contrib/loadpredict"
)

func main() {
	placements := flag.Int("placements", 120, "how many jobs to place")
	window := flag.Duration("window", 300*time.Millisecond, "how long each measurement takes")
	seed := flag.Uint64("seed", 1, "chooses the jobs")
	flag.Parse()
	if least := loadpredict.MinSamples * 3 / 2; *placements < least || *window < 2*period {
		fmt.Fprintf(os.Stderr, "trial: it takes at least %d placements, and a window of %v\n", least, 2*period)
		os.Exit(2)
	}
	if err := run(os.Stdout, *placements, *window, rand.New(rand.NewPCG(*seed, 0))); err != nil {
		fmt.Fprintln(os.Stderr, "trial:", err)
		os.Exit(1)
	}
}

const (
	period = 20 * time.Millisecond
	lot    = 4
)

func run(w io.Writer, placements int, window time.Duration, random *rand.Rand) error {
	b, err := newBench()
	if err != nil {
		return err
	}
	var samples []loadpredict.Sample
	for len(samples) < placements {
		jobs := make([]float64, min(lot, placements-len(samples)))
		for i := range jobs {
			jobs[i] = 0.03 + 0.37*random.Float64()
		}
		more, err := b.place(jobs, window)
		if err != nil {
			return err
		}
		samples = append(samples, more...)
	}
	others, err := b.othersLoad()
	if err != nil {
		return err
	}
	split := 2 * placements / 3 / lot * lot
	fitted, held := samples[:split], samples[split:]
	model := loadpredict.Fit(fitted)
	fmt.Fprintf(w, "other programs kept CPU %d busy %.0f%% of the time\n%v\n\n", b.cpu, 100*others, model)
	fmt.Fprintf(w, "on %d other samples       R²  mean error  worst error\n", len(held))
	for _, row := range []struct {
		name  string
		model loadpredict.Model
	}{{"regression", model}, {"current + required", loadpredict.Fit(nil)}} {
		score := row.model.Score(held)
		fmt.Fprintf(w, "%-20s %7.3f %11.3f %12.3f\n", row.name, score.R2, score.MeanError, score.WorstError)
	}
	return nil
}
