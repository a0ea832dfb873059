package simreport

import (
	"encoding/csv"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"

	"github.com/gohard/go-hard/contrib/sim"
)

// Summary returns a table with a row for each scenario, size and strategy, in the
// order that they first appear. Its figures are means over seeds.
func Summary(results []*sim.Result) *Table {
	columns := []struct {
		heading, format string
		of              func(*sim.Result) float64
	}{
		{"hit rate", "%.3f", func(r *sim.Result) float64 { return r.HitRate }},
		{"floor", "%.3f", func(r *sim.Result) float64 { return r.FloorHitRate }},
		{"messages", "%.1f", func(r *sim.Result) float64 { return r.MessagesPerQuery }},
		{"floor", "%.1f", func(r *sim.Result) float64 { return r.FloorMessagesPerQuery }},
		{"latency ms", "%.1f", func(r *sim.Result) float64 { return r.LatencyMS }},
		{"floor", "%.1f", func(r *sim.Result) float64 { return r.FloorLatencyMS }},
		{"p99 ms", "%.1f", func(r *sim.Result) float64 { return r.LatencyP99MS }},
		{"all frames", "%.0f", func(r *sim.Result) float64 { return float64(r.TotalMessages) }},
		{"to form", "%.0f", func(r *sim.Result) float64 { return float64(r.FormationMessages) }},
	}
	t := &Table{Headings: []string{"run", "cores", "seeds"}}
	for _, c := range columns {
		t.Headings = append(t.Headings, c.heading)
	}
	t.Headings = append(t.Headings, "violations")
	for _, seeds := range bySeeds(results) {
		name := seeds[0].Strategy
		if variant := seeds[0].Variant; variant != "" {
			name += ", " + variant
		}
		row, violations := []string{name, strconv.Itoa(seeds[0].Cores), strconv.Itoa(len(seeds))}, 0
		for _, c := range columns {
			var sum float64
			for _, r := range seeds {
				sum += c.of(r)
			}
			row = append(row, fmt.Sprintf(c.format, sum/float64(len(seeds))))
		}
		for _, r := range seeds {
			violations += r.Violations
		}
		t.Rows = append(t.Rows, append(row, strconv.Itoa(violations)))
	}
	return t
}

// bySeeds gathers the results that differ only in their seed.
func bySeeds(results []*sim.Result) (groups [][]*sim.Result) {
	type key struct {
		scenario, variant, strategy string
		cores                       int
	}
	positions := map[key]int{}
	for _, r := range results {
		k := key{r.Scenario, r.Variant, r.Strategy, r.Cores}
		if _, ok := positions[k]; !ok {
			positions[k], groups = len(groups), append(groups, nil)
		}
		groups[positions[k]] = append(groups[positions[k]], r)
	}
	return groups
}

// WriteCSV writes a row for each result, under the names that its JSON has. Text that
// a spreadsheet would take for a formula is given a leading apostrophe.
func WriteCSV(w io.Writer, results []*sim.Result) error {
	rows := make([][]string, 1+len(results))
	for field := range reflect.TypeFor[sim.Result]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "-" {
			continue
		}
		rows[0] = append(rows[0], name)
		for i, r := range results {
			rows[1+i] = append(rows[1+i], cell(reflect.ValueOf(r).Elem().FieldByIndex(field.Index)))
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func cell(v reflect.Value) string {
	if v.CanFloat() {
		return strconv.FormatFloat(v.Float(), 'f', -1, 64)
	}
	text := fmt.Sprint(v)
	if v.Kind() == reflect.String && strings.IndexAny(text, "=+-@\t\r") == 0 {
		return "'" + text
	}
	return text
}
