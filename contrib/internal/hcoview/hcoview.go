// Package hcoview is what the experiments of the HCO paper can see of package hco's agents.
package hcoview

import "github.com/gohard/go-hard/overlay"

// An Agent is one that a strategy of package hco has started.
type Agent interface {
	overlay.Agent

	// View describes the agent. It must not be called while the agent's machine runs.
	View() View

	// PurposeOf says what a message between such agents is for.
	PurposeOf(overlay.Message) Purpose
}

// A View is what an experiment can see of one node.
type View struct {
	Placed      bool     // it has a place on the ring
	Cluster     uint64   // its cubical index; always 0 under Sword
	Successor   string   // the next node on the ring, or itself
	Neighbours  []string // the nodes that it routes through
	Descriptors int      // in its directories
	Unanswered  int      // lookups of its own that it has given up on, in all
}

// A Purpose is what a message is for.
type Purpose uint8

// The purposes.
const (
	Upkeep      Purpose = iota // of the overlay, or unreadable
	Reporting                  // descriptors on their way, alone or on a token without requests
	Discovery                  // a lookup, its answer, or a token with requests
	Asking                     // between an origin and an owner
	Circulating                // a token that carries nothing
)
