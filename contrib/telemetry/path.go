package telemetry

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/gohard/go-hard/overlay"
)

// maxIndent is the depth past which a tree is drawn no deeper, since a walk may have
// thousands of hops.
const maxIndent = 12

// WritePath draws a request's Cost.Path as a tree: a line for each step, with when it began
// and how long it took. Times of different hosts agree only as well as their clocks do.
func WritePath(w io.Writer, path []overlay.Step) error {
	if len(path) == 0 {
		return nil
	}
	d := drawing{table: tabwriter.NewWriter(w, 0, 0, 2, ' ', 0), root: path[0], children: map[uint64][]overlay.Step{}}
	for _, s := range path[1:] {
		d.children[s.Parent] = append(d.children[s.Parent], s)
	}
	fmt.Fprintf(d.table, "%9s\t%9s\tnode\tstep\n", "at ms", "took ms")
	d.draw(path[0], "", "", 0)
	return d.table.Flush()
}

type drawing struct {
	table    *tabwriter.Writer
	root     overlay.Step
	children map[uint64][]overlay.Step // that are still to be drawn
}

func (d drawing) draw(s overlay.Step, branch, indent string, depth int) {
	line := branch + printable(s.Name)
	for _, detail := range s.Details {
		if depth != 1 || !slices.Contains(d.root.Details, detail) { // the main query repeats most of them
			line += "  " + printable(detail.Key) + "=" + quoted(detail.Value)
		}
	}
	fmt.Fprintf(d.table, "%9.3f\t%9.3f\t%s\t%s\n", milliseconds(s.Start.Sub(d.root.Start)), milliseconds(s.Took), printable(s.Node), line)
	children := d.children[s.ID]
	delete(d.children, s.ID)
	for i, child := range children {
		switch {
		case depth >= maxIndent:
			d.draw(child, indent+"… ", indent, depth)
		case i == len(children)-1:
			d.draw(child, indent+"└ ", indent+"  ", depth+1)
		default:
			d.draw(child, indent+"├ ", indent+"│ ", depth+1)
		}
	}
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func quoted(text string) string {
	if strings.Contains(text, " ") {
		return strconv.Quote(text)
	}
	return printable(text)
}

// printable keeps what another node said from steering the terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }) {
		return strconv.Quote(text)
	}
	return text
}
