// Package faults tries to break a cluster's promises. Each seed draws a cluster, a mix
// of faults and a busy workload, and runs them in virtual time while checkers outside the
// nodes watch. A last phase heals only a part of the cluster, which must then serve.
package faults
