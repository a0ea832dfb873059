// Package sord is the strategy of Liabotis and Sacks, "Discovery of resources in a QoS
// enabled Grid infrastructure using SORD" (2003): Self Organizing Resource Discovery.
//
// Each node links to a few near nodes and a few far ones, which makes a small world. Queries
// and advertisements spread over those links, each for a limited number of hops, and fill a
// cache for every type of resource. The caches then serve as topologies of their own.
//
// A host's label "service" gives its class of service. A Gold host takes one job at a time,
// a Silver one a few, and any other any number. A request chooses a class as it would any
// label: 2 core(service = gold).
package sord
