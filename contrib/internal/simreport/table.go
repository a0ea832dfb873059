package simreport

import (
	"encoding/csv"
	"fmt"
	"io"
	"reflect"
	"slices"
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

// Runs returns a table with a row for each result, which is a flat struct or a pointer to
// one, under the names that its JSON has.
func Runs[R any](results []R) *Table {
	t, result := &Table{Rows: make([][]string, len(results))}, reflect.TypeFor[R]()
	if result.Kind() == reflect.Pointer {
		result = result.Elem()
	}
	for _, field := range reflect.VisibleFields(result) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		t.Headings = append(t.Headings, name)
		for i, r := range results {
			t.Rows[i] = append(t.Rows[i], cell(reflect.Indirect(reflect.ValueOf(r)).FieldByIndex(field.Index)))
		}
	}
	return t
}

func cell(v reflect.Value) string {
	switch v = reflect.Indirect(v); {
	case !v.IsValid():
		return ""
	case v.CanFloat():
		return strconv.FormatFloat(v.Float(), 'f', -1, 64)
	}
	return fmt.Sprint(v)
}

// WriteCSV writes the table. Text that a spreadsheet would take for a formula is given a
// leading apostrophe.
func (t *Table) WriteCSV(w io.Writer) error {
	rows := [][]string{t.Headings}
	for _, row := range t.Rows {
		row = slices.Clone(row)
		for i, text := range row {
			if _, err := strconv.ParseFloat(text, 64); err != nil && strings.IndexAny(text, "=+-@\t\r") == 0 {
				row[i] = "'" + text
			}
		}
		rows = append(rows, row)
	}
	return csv.NewWriter(w).WriteAll(rows)
}
