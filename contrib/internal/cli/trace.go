package cli

import (
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/gohard/go-hard/contrib/telemetry"
	"github.com/gohard/go-hard/hard"
)

// A traceFlag asks for a request's path.
type traceFlag bool

func (f *traceFlag) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar((*bool)(f), "trace", false, "print the request's path through the cluster, as a tree with times")
}

func (f traceFlag) option() hard.Option {
	if f {
		return hard.WithPath()
	}
	return hard.Option{}
}

// A step is one span of a request's path, in JSON. Ids are text, since they may pass 2⁵³.
type step struct {
	ID      string            `json:"id"`
	Parent  string            `json:"parent,omitempty"`
	Name    string            `json:"name"`
	Node    string            `json:"node"`
	At      time.Duration     `json:"at_ns"`
	Took    time.Duration     `json:"took_ns"`
	Details map[string]string `json:"details"`
}

func stepsOf(cost hard.Cost) (steps []step) {
	for i, s := range cost.Path {
		one := step{
			ID: strconv.FormatUint(s.ID, 16), Name: s.Name, Node: s.Node,
			At: s.Start.Sub(cost.Path[0].Start), Took: s.Took, Details: map[string]string{},
		}
		if i > 0 {
			one.Parent = strconv.FormatUint(s.Parent, 16)
		}
		for _, d := range s.Details {
			one.Details[d.Key] = d.Value
		}
		steps = append(steps, one)
	}
	return steps
}

// writeTrace writes a request's path and the id of its trace, where it has them.
func writeTrace(w io.Writer, cost hard.Cost) {
	_ = telemetry.WritePath(w, cost.Path) // a result's writer keeps the error for its Flush
	if cost.TraceID.IsValid() {
		fmt.Fprintln(w, "trace", cost.TraceID)
	}
}
