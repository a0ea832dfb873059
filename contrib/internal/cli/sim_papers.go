package cli

// This file is the experiments of the papers behind vird, sord and loadpredict.

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gohard/go-hard/contrib/sim/papers"
	"github.com/gohard/go-hard/contrib/sim/report"
)

func simVIRDCommand(a *app) *cobra.Command {
	return rerun[papers.VIRD, papers.VIRDResult]{
		runs: papers.VIRDRuns(), sections: papers.VIRDSections,
		do: func(e papers.VIRD, ctx context.Context, seed uint64) ([]papers.VIRDResult, error) {
			r, err := e.Run(ctx, seed)
			return []papers.VIRDResult{r}, err
		},
	}.command(a, "vird", "Look up resources from stale link-state packets (the VIRD paper)")
}

func simSORDCommand(a *app) *cobra.Command {
	return rerun[papers.SORD, papers.SORDResult]{
		runs: papers.SORDRuns(), do: papers.SORD.Run, sections: papers.SORDSections,
		broken: func(r papers.SORDResult) bool { return r.Violations > 0 },
	}.command(a, "sord", "Find Gold, Silver and Bronze service, beside random probing (the SORD paper)")
}

func simLoadCommand(a *app) *cobra.Command {
	return rerun[papers.Load, papers.LoadResult]{runs: []papers.Load{{Samples: 32}}, do: papers.Load.Run, sections: papers.LoadSections}.
		command(a, "load", "Fit a model of load, and place jobs by it (the load prediction paper)")
}

// A rerun is a paper's experiments E, each of which gives some results R.
type rerun[E, R any] struct {
	runs     []E
	do       func(E, context.Context, uint64) ([]R, error)
	sections func([]R) []report.Section
	broken   func(R) bool // may be nil
}

func (r rerun[E, R]) command(a *app, use, short string) *cobra.Command {
	var seeds []uint64
	var output simOutput
	cmd := &cobra.Command{Use: use, Short: short, Args: noArguments}
	addSeedsFlag(cmd, &seeds)
	output.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := output.check(); err != nil {
			return err
		}
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		results, err := r.run(ctx, a, seeds)
		if len(results) == 0 {
			return err
		}
		table := resultTable(results)
		rows := append([][]string{table.Headings}, table.Rows...)
		if !a.json {
			err = errors.Join(err, a.print(nil, func(w io.Writer) { writeTable(w, rows) }))
		}
		if r.broken != nil && slices.ContainsFunc(results, r.broken) {
			err = errors.Join(err, errors.New("a run broke a promise: see its violations"))
		}
		page := func() report.Page {
			sections := append(r.sections(results), report.Section{Title: "All runs", Table: table})
			return report.Page{Title: "Simulation: " + use, Command: commandLine(cmd, args), Sections: sections}
		}
		return errors.Join(err, output.write(page, func(w io.Writer) error { return csv.NewWriter(w).WriteAll(rows) }))
	}
	return cmd
}

// run prints JSON as it goes. After an error it returns the results so far.
func (r rerun[E, R]) run(ctx context.Context, a *app, seeds []uint64) (results []R, err error) {
	bar := a.newProgress()
	defer bar.clear(func() {})
	for _, e := range r.runs {
		for _, seed := range seeds {
			more, err := r.do(e, ctx, seed)
			for i := 0; a.json && i < len(more) && err == nil; i++ {
				bar.clear(func() { err = a.print(more[i], nil) })
			}
			if err != nil {
				return results, err
			}
			results = append(results, more...)
			if done := bar.part(1 / float64(len(r.runs)*len(seeds))); done != nil {
				done(1)
			}
		}
	}
	return results, nil
}

// resultTable lays out flat structs under the names that their JSON has.
func resultTable[R any](results []R) *report.Table {
	table := &report.Table{Rows: make([][]string, len(results))}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[R]()) {
		name := field.Tag.Get("json")
		if name == "" || name == "-" {
			continue
		}
		table.Headings = append(table.Headings, name)
		for i, r := range results {
			cell := ""
			if v := reflect.Indirect(reflect.ValueOf(r).FieldByIndex(field.Index)); v.IsValid() {
				cell = fmt.Sprint(v)
			}
			table.Rows[i] = append(table.Rows[i], cell)
		}
	}
	return table
}
