package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/gohard/go-hard/contrib/strategy/hco"
	"github.com/gohard/go-hard/contrib/strategy/sord"
	"github.com/gohard/go-hard/contrib/strategy/vird"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/guided"
	"github.com/gohard/go-hard/overlay/paper"
)

// strategies returns every strategy that a command can name, the default first.
func strategies() []overlay.Strategy {
	var asPublished paper.Options
	return []overlay.Strategy{
		guided.New(),
		paper.HARD3(asPublished), paper.HARD2(asPublished), paper.PRW2(asPublished), paper.FRW2(asPublished), paper.BRW2(asPublished),
		hco.New(hco.Options{}), hco.Sword(hco.Options{}),
		vird.New(vird.Options{}), sord.New(sord.Options{}), sord.Random(sord.Options{}),
	}
}

// An ablation is guided with one of its aids switched off.
type ablation struct {
	overlay.Strategy
	without string
}

func (a ablation) Name() string { return a.Strategy.Name() + "-no-" + a.without }

// ablations are run only when they are named.
func ablations() []overlay.Strategy {
	return []overlay.Strategy{
		ablation{guided.New(guided.WithoutTables), "tables"},
		ablation{guided.New(guided.WithoutSources), "sources"},
		ablation{guided.New(guided.WithoutSupply), "supply"},
	}
}

func strategyNames() (names []string) {
	for _, s := range strategies() {
		names = append(names, s.Name())
	}
	return names
}

func strategyNamed(name string) (overlay.Strategy, error) {
	for _, s := range append(strategies(), ablations()...) {
		if strings.EqualFold(s.Name(), name) {
			return s, nil
		}
	}
	return nil, usagef("there is no strategy %q; choose from %s", name, strings.Join(strategyNames(), ", "))
}

func addStrategyFlag(cmd *cobra.Command, name *string, usage string) {
	names := strategyNames()
	cmd.Flags().StringVar(name, "strategy", names[0], usage+", by `NAME`: "+strings.Join(names, ", "))
	completeFlag(cmd, "strategy", names...)
}

// addStrategiesFlag is for a simulation. The names that are there already are the default.
func addStrategiesFlag(cmd *cobra.Command, names *[]string) {
	cmd.Flags().StringSliceVar(names, "strategy", *names, "a run for each of these `NAME`s: "+strings.Join(strategyNames(), ", "))
	completeFlag(cmd, "strategy", strategyNames()...)
}

// strategiesNamed reads the values of that flag, and returns at least one strategy.
func strategiesNamed(names []string) (chosen []overlay.Strategy, _ error) {
	for _, name := range distinct(splitList([]string{strings.ToLower(strings.Join(names, " "))})) {
		strategy, err := strategyNamed(name)
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, strategy)
	}
	if len(chosen) == 0 {
		return nil, usagef("--strategy needs a name: %s", strings.Join(strategyNames(), ", "))
	}
	return chosen, nil
}
