// Package vird is the strategy of Gong, Dong, Li and Xu, "VEGA Infrastructure for
// Resource Discovery in Grids" (2003), and its resource names.
//
// Every member is a name server in one domain. Servers flood link-state packets within
// their domain, so each can choose among all its resources without asking, and then has
// the chosen server acknowledge and reserve them. What the domain cannot serve goes to
// its border server, which broadcasts it on the backbone.
//
// A host's label "domain" names its domain. Hosts without one are divided among domains
// by likeness and nearness.
package vird
