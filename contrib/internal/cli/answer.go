package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/internal/report"
	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/query"
)

// A scope says where a request looked.
type scope = report.Scope

const (
	scopeCluster = report.Cluster
	scopeFile    = report.File
	scopeLocal   = report.Local
)

// An answer is what find, reserve and renew print.
type answer struct {
	report.Answer
	Path []step `json:"path,omitempty"`
	cost hard.Cost
}

func newAnswer(r report.Answer, cost hard.Cost) answer { return answer{r, stepsOf(cost), cost} }

func foundAnswer(found *hard.Found, where scope) answer {
	return newAnswer(report.Found(found, where), found.Cost())
}

func leaseAnswer(lease *hard.Lease, term time.Duration) answer {
	return newAnswer(report.Lease(lease, term), lease.Cost())
}

func (a *app) printAnswer(r answer) error { return a.print(r, r.write) }

// refuse prints a request's refusal, and returns the error that ends the command with its
// code. Other errors pass unchanged.
func (a *app) refuse(err error, where scope) error {
	refusal, ok := errors.AsType[*hard.Refusal](err)
	if !ok {
		return err
	}
	if !a.json {
		writeTrace(a.stderr, refusal.Cost)
		writeRefusal(a.stderr, refusal)
	} else if err := a.printAnswer(newAnswer(report.Refused(refusal, where), refusal.Cost)); err != nil {
		a.complain(err)
	}
	return exitError(exitCode(refusal))
}

// writeRefusal writes a refusal's words, and whichever details they leave out.
func writeRefusal(w io.Writer, r *hard.Refusal) {
	fmt.Fprintln(w, plain(r.Error()))
	var rows [][]string
	detail := func(name, text string) {
		if !strings.Contains(r.Why, text) {
			rows = append(rows, []string{"  " + name, text})
		}
	}
	detail("clause", r.Clause)
	detail("nearest", r.Nearest)
	for _, b := range r.BlockedBy {
		detail("blocked by", b.String())
	}
	for _, host := range r.SilentHosts {
		detail("silent", host)
	}
	writeTable(w, rows)
}

func (r answer) write(w io.Writer) {
	writeTrace(w, r.cost)
	verb := "found"
	if r.LeaseID != (hard.LeaseID{}) {
		verb = fmt.Sprintf("lease %v has", r.LeaseID)
	}
	hosts := byHost(r.Resources)
	fmt.Fprintf(w, "%s %s on %s%s\n", verb, plain(summary(r.Resources)), counted(len(hosts), "host"), r.period())
	var rows [][]string
	for _, resources := range hosts {
		row := []string{"  " + resources[0].Host}
		for _, ofKind := range groupBy(resources, func(r hard.Resource) codec.Kind { return r.Kind }) {
			row = append(row, detailed(ofKind))
		}
		rows = append(rows, row)
	}
	writeTable(w, rows)
	if r.LatencyBasis != query.NoBasis {
		fmt.Fprintf(w, "worst latency %s, %v\n", brief(r.Latency), r.LatencyBasis)
	}
	if r.Lease != "" {
		fmt.Fprintf(w, "HARD_LEASE=%s\n", r.Lease)
	}
}

const timeForPeople = "2006-01-02 15:04:05 MST"

func (r answer) period() (text string) {
	if !r.Starts.IsZero() {
		text = " from " + r.Starts.Format(timeForPeople)
	}
	if !r.Expires.IsZero() {
		text += " until " + r.Expires.Format(timeForPeople)
	}
	return text
}

// groupBy groups items by a key, in order of first appearance.
func groupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	at := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, ok := at[k]; !ok {
			at[k], groups = len(groups), append(groups, nil)
		}
		groups[at[k]] = append(groups[at[k]], item)
	}
	return groups
}

func byHost(all []hard.Resource) [][]hard.Resource {
	return groupBy(all, func(r hard.Resource) string { return r.Host })
}

// summary totals resources in the words of a request, as in "8 core + 32GiB memory".
func summary(all []hard.Resource) string {
	var parts []string
	for _, ofKind := range groupBy(all, func(r hard.Resource) codec.Kind { return r.Kind }) {
		parts = append(parts, total(ofKind))
	}
	return strings.Join(parts, " + ")
}

func total(ofKind []hard.Resource) string {
	var sum codec.Amount
	for _, r := range ofKind {
		sum += r.Amount
	}
	return amountOf(ofKind[0].Kind, sum, ofKind[0].Measure)
}

func amountOf(kind codec.Kind, amount codec.Amount, measure codec.Dimension) string {
	if measure == codec.Bytes {
		return size(int64(amount)) + " " + string(kind)
	}
	return number(float64(amount)/float64(codec.Whole)) + " " + string(kind)
}

// detailed describes one host's resources of a kind, as in "2 gpu [0-1] Tesla V100".
func detailed(ofKind []hard.Resource) string {
	var indexes []int
	var models []string
	for _, r := range ofKind {
		indexes = append(indexes, r.Index)
		if model := r.Attributes[codec.KeyModel].Text(); r.Kind != codec.Core && r.Kind != codec.Memory && model != "" && !slices.Contains(models, model) {
			models = append(models, model)
		}
	}
	slices.Sort(indexes)
	return strings.TrimSpace(fmt.Sprintf("%s [%s] %s", total(ofKind), ranges(indexes), few(models, 2)))
}
