package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/internal/scenariofile"
	"github.com/gohard/go-hard/contrib/sim"
)

// simScenarios lists the built-in scenarios, each a subcommand of sim. One that measures
// strategies on a sim.Scenario is a study. Any other can still use simOutput.
var simScenarios = []func(*app) *cobra.Command{
	simCompareCommand,
	simSyncCommand,
	simComplexCommand,
	simAsyncCommand,
	simFaultsCommand,
	simPackCommand,
	simHCOCommand,
	simVIRDCommand, simSORDCommand, simLoadCommand,
}

func simCommand(a *app) *cobra.Command {
	s := &study{strategies: strategyNames()[:1], figures: fileFigures}
	cmd := s.command(a, "sim SCENARIO", "Simulate a cluster in virtual time")
	cmd.Long = `Simulate a cluster in virtual time, with the product's own protocol, and print a line for each run.

SCENARIO is one of those below, or your own file in YAML or JSON. The same seed gives the same run.`
	cmd.Example = `  hard sim compare --cores 55000 --strategy guided --strategy hard3
  hard sim sync --seed 1,2,3 --report sync.html
  hard sim examples/manycore/cluster.yaml --csv runs.csv`
	var names []string
	for _, scenario := range simScenarios {
		sub := scenario(a)
		cmd.AddCommand(sub)
		names = append(names, sub.Name())
	}
	cmd.Args = takes(1, 1, "a scenario ("+strings.Join(names, ", ")+" or a file)")
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if _, err := os.Stat(args[0]); err != nil && !strings.ContainsAny(args[0], `./\`) {
			if near, ok := codec.NearestWord(args[0], names); ok {
				return usagef("there is no scenario %q; did you mean %s?", args[0], near)
			}
			return usagef("there is no scenario %q; choose from %s, or name a file", args[0], strings.Join(names, ", "))
		}
		if cmd.Flags().Changed("cores") {
			return usagef("--cores sizes the built-in scenarios; a file's size is that of its system")
		}
		file, err := scenariofile.Load(args[0])
		if err != nil {
			return err
		}
		s.cores = []int{0}
		s.footprint = func(int) float64 { return footprint(file.Size()) }
		s.variants = func(int) []variant {
			return []variant{func(seed uint64) (sim.Scenario, error) { return file.Scenario(seed), nil }}
		}
		return run(cmd, args)
	}
	cmd.Flags().Lookup("cores").Hidden = true
	return cmd
}

// distinct returns a list without its repeats.
func distinct[T comparable](all []T) (kept []T) {
	for _, x := range all {
		if !slices.Contains(kept, x) {
			kept = append(kept, x)
		}
	}
	return kept
}
