// Package leastwaste ranks hosts so that what a placement leaves free is of use to the
// requests that are likely to come next, which it takes to be like those it has seen.
//
// It minds one kind, GPUs as a rule, and counts two sorts of waste on a host. Fragments
// are what the next request could not use there, as in Weng et al., "Beware of
// Fragmentation" (USENIX ATC 2023). What is stranded would still be free when a run of
// average requests had used up some other kind, such as the host's cores. A [Ranker]
// prefers the host where a placement adds least to the two, and never refuses one.
package leastwaste
