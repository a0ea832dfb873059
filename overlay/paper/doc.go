// Package paper has the strategies of Zarrin, Aguiar and Barraca, "HARD: Hybrid
// Adaptive Resource Discovery for Jungle Computing" (2017): [HARD3], and the four
// rivals that the paper measures it against. They use only the public contract of
// package overlay. They are baselines: package guided is the one to deploy.
//
// A sub-query is one message that walks from station to station. Its requester
// (requester.go) gives it to its aggregate-node, which registers it (registry.go).
// Super-nodes anycast it from cell to cell (anycast.go), aggregate-nodes pass it
// among themselves (aggregate.go) as their probability tables suggest (table.go), and
// each looks in its ring (ring.go). The result takes the reverse path (update.go).
package paper
