package pack

import (
	"fmt"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/stat"

	"github.com/gohard/go-hard/contrib/internal/simreport"
)

// A setting is what the runs of one experiment share.
type setting struct {
	ranker           string
	compare, origins int
}

func settingOf(r Result) setting { return setting{r.Ranker, r.Compare, r.Origins} }

// Summary returns a table with a row for each experiment, in the order that they first
// appear. Its figures are means over seeds, but for the sum of the violations.
func Summary(results []Result) *simreport.Table {
	table := &simreport.Table{Headings: []string{
		"ranker", "compare", "origins", "seeds", "GPUs allocated", "std dev", "least", "most", "messages a grant", "a refusal", "violations", "seconds",
	}}
	var seen []setting
	for _, r := range results {
		if s := settingOf(r); !slices.Contains(seen, s) {
			runs := slices.DeleteFunc(slices.Clone(results), func(r Result) bool { return settingOf(r) != s })
			seen, table.Rows = append(seen, s), append(table.Rows, summarise(s, runs))
		}
	}
	return table
}

func summarise(s setting, runs []Result) []string {
	var shares, grants, refusals, seconds []float64
	violations := 0
	for _, r := range runs {
		shares, seconds, violations = append(shares, 100*r.GPUAllocation), append(seconds, r.WallSeconds), violations+r.Violations
		grants, refusals = append(grants, r.MessagesPerQuery), append(refusals, r.MessagesPerRefusal)
	}
	mean := func(format string, all []float64) string { return fmt.Sprintf(format, stat.Mean(all, nil)) }
	deviation := "-"
	if len(runs) > 1 {
		deviation = fmt.Sprintf("%.2f", stat.StdDev(shares, nil))
	}
	return []string{
		s.ranker, strconv.Itoa(s.compare), strconv.Itoa(s.origins), strconv.Itoa(len(runs)),
		mean("%.2f%%", shares), deviation, fmt.Sprintf("%.2f%%", slices.Min(shares)), fmt.Sprintf("%.2f%%", slices.Max(shares)),
		mean("%.1f", grants), mean("%.0f", refusals), strconv.Itoa(violations), mean("%.1f", seconds),
	}
}

// Sections returns the summary, and plots how the GPUs filled.
func Sections(results []Result) []simreport.Section {
	const asked, nearlyFull = "GPUs asked for (% of all)", 80
	whole := &simreport.Chart{Title: "As jobs arrive", X: asked, Y: "GPUs allocated (%)", Kind: simreport.Means}
	end := &simreport.Chart{Title: "As the cluster fills", X: asked, Y: "GPUs left unallocated (%)"}
	for _, r := range results {
		name := r.Ranker
		if slices.ContainsFunc(results, func(o Result) bool { return o.Ranker == r.Ranker && o.Compare != r.Compare }) {
			name += fmt.Sprintf(", compare %d", r.Compare)
		}
		if slices.ContainsFunc(results, func(o Result) bool { return o.Origins != r.Origins }) {
			name += fmt.Sprintf(", origins %d", r.Origins)
		}
		for percent := 0; percent < len(r.Filling); percent += 5 {
			if whole.Add(name, float64(percent), 100*r.Filling[percent]); percent >= nearlyFull {
				end.Add(name, float64(percent), 100*(1-r.Filling[percent]))
			}
		}
	}
	return []simreport.Section{{Title: "GPUs allocated", Charts: []*simreport.Chart{whole, end}, Table: Summary(results)}}
}
