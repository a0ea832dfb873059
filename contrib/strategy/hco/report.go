package hco

// This file is an owner's reports to its directory nodes.

import (
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/strategy/hco/internal/wire"
)

const (
	// reportDelay gathers changes of what is free into one report.
	reportDelay = 200 * time.Millisecond
	// maxReport bounds the descriptors in one message.
	maxReport = 512
)

type reporter struct {
	reported []codec.Kind // nil until the first report from this place
	serial   int64
}

// kinds returns the kinds that the node reports. One that has part of a host is listed
// under all that may have to share one, so that it is found along with the other parts.
func (a *agent) kinds() []codec.Kind {
	kinds := []codec.Kind{}
	if sm := a.env.Summary(); sm != nil {
		for i := range sm.Shapes {
			kinds = append(kinds, sm.Shapes[i].Kind)
		}
		if sm.Part {
			kinds = append(kinds, codec.Core, codec.GPU, codec.Memory)
		}
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

// report describes what the node has. A node's first report does not wait for a token.
func (a *agent) report() {
	if !a.ready() {
		return
	}
	a.after(reporting, a.Period)
	kinds := a.kinds()
	a.withdraw(kinds)
	summary := a.env.Schema().AppendSummary(nil, a.env.Summary())
	var free []int64
	for _, s := range a.env.Supply() {
		free = append(free, int64(s.Free))
	}
	rides := a.reported != nil && a.expectsToken()
	a.reported, a.unsent = kinds, nil
	for _, kind := range kinds {
		a.unsent = append(a.unsent, &wire.Descriptor{
			Kind: string(kind), Owner: a.self(), Serial: a.serial, Life: int64(lifetimes * a.Period), Summary: summary, Free: free,
		})
	}
	if !rides {
		a.insertEach(a.unsent)
		a.unsent = nil
	}
}

// withdraw takes back what was last reported of all but some kinds.
func (a *agent) withdraw(but []codec.Kind) {
	a.serial = max(a.serial+1, a.env.Now().Wall)
	for _, kind := range a.reported {
		if !slices.Contains(but, kind) {
			a.insert(kind, []*wire.Descriptor{{Kind: string(kind), Owner: a.self(), Serial: a.serial}})
		}
	}
}

// insert routes descriptors of one kind to their directory node.
func (a *agent) insert(kind codec.Kind, descriptors []*wire.Descriptor) {
	for some := range slices.Chunk(descriptors, maxReport) {
		a.route(letter{Message: &wire.Message{Route: a.home(kind), Body: &wire.Message_Report{Report: &wire.Report{Descriptors: some}}}})
	}
}

func (a *agent) insertEach(descriptors []*wire.Descriptor) {
	for i, d := range descriptors {
		a.insert(codec.Kind(d.Kind), descriptors[i:i+1])
	}
}
