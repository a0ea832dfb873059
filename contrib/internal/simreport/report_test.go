package simreport_test

import (
	"encoding/csv"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/gohard/go-hard/contrib/internal/simreport"
	"github.com/gohard/go-hard/contrib/sim"
)

func ExampleSummary() {
	table := simreport.Summary([]*sim.Result{
		{Strategy: "guided", Cores: 5500, Seed: 1, HitRate: 1},
		{Strategy: "guided", Cores: 5500, Seed: 2, HitRate: 0.9},
	})
	fmt.Println(table.Headings[:4], table.Rows[0][:4])
	// Output: [run cores seeds hit rate] [guided 5500 2 0.950]
}

func render(t *testing.T, s simreport.Section) string {
	t.Helper()
	var html strings.Builder
	if err := (simreport.Page{Title: s.Title, Command: s.Title, Sections: []simreport.Section{s}}).WriteHTML(&html); err != nil {
		t.Fatal(err)
	}
	return html.String()
}

func TestTextStaysText(t *testing.T) {
	const text = `<script src="x">`
	chart := &simreport.Chart{Title: text, X: text, Y: text}
	chart.Add(text, 1, 1)
	html := render(t, simreport.Section{
		Title: text, Text: text, Charts: []*simreport.Chart{chart}, Overlay: []sim.Member{{Name: text, Parent: sim.Nobody}},
		Table: &simreport.Table{Headings: []string{text}, Rows: [][]string{{text}}},
	})
	if n := strings.Count(html, "&lt;script"); strings.Contains(html, "<script") || n != 12 {
		t.Errorf("the text appears escaped %d times in\n%s", n, html)
	}
}

func TestAnyPointsCanBeDrawn(t *testing.T) {
	for _, ys := range [][]float64{{}, {0}, {5, 5}, {-3, 0, 1e-7}, {math.NaN(), math.Inf(1), 2}, {1, 1e12}} {
		for i := range 6 {
			chart := &simreport.Chart{Kind: simreport.Kind(i / 2), LogX: i%2 == 0, LogY: i%2 == 0}
			for x, y := range ys {
				chart.Add("s", float64(1+x/2), y)
			}
			html := render(t, simreport.Section{Charts: []*simreport.Chart{chart}})
			if strings.Contains(html, "NaN") || strings.Contains(html, "Inf") || !chart.LogY && strings.Contains(html, "<svg") != (len(ys) > 0) {
				t.Errorf("%v as %+v:\n%s", ys, chart, html)
			}
		}
	}
}

func TestALineOfBestFitDoesNotStretchTheAxis(t *testing.T) {
	chart := &simreport.Chart{Kind: simreport.Density}
	for x, y := range []float64{0, 0, 0, 0, 1000} {
		chart.Add("", float64(x), y)
	}
	if html := render(t, simreport.Section{Charts: []*simreport.Chart{chart}}); strings.Contains(html, ">-") {
		t.Error(html)
	}
}

func TestTheOverlayHasADotForEachMember(t *testing.T) {
	html := render(t, simreport.Section{Overlay: []sim.Member{{Parent: sim.Nobody, Role: 2}, {Role: 1}, {Parent: 1}, {Parent: 1, Group: 7}}})
	if strings.Count(html, "<circle") != 4 || strings.Count(html, "<path") != 3 || !strings.Contains(html, "2 leaf-nodes, in 2 anycast groups") {
		t.Error(html)
	}
}

func TestCSVHasTheFieldsOfTheJSON(t *testing.T) {
	var out strings.Builder
	if err := simreport.Runs([]*sim.Result{{Scenario: "=1+1, or so", TotalBytes: 1 << 40, LatencyMS: 1e7, HitRate: -1}}).WriteCSV(&out); err != nil {
		t.Fatal(err)
	}
	rows, _ := csv.NewReader(strings.NewReader(out.String())).ReadAll()
	got := map[string]string{}
	for i, name := range rows[0] {
		got[name] = rows[1][i]
	}
	if got["scenario"] != "'=1+1, or so" || got["total_bytes"] != "1099511627776" || got["latency_ms"] != "10000000" || got["hit_rate"] != "-1" || got["-"] != "" {
		t.Error(got)
	}
}
