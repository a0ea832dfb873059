// Package manycore is the machine model and the experiments of Zarrin, Aguiar and
// Barraca, "HARD: Hybrid Adaptive Resource Discovery for Jungle Computing" (2017),
// section 6, as scenarios for package sim.
//
// A [Fabric] is the machine: cores on a mesh or torus, processors on a bus, and hosts
// on a random graph. [Sync], [Complex], [Async] and [Compare] are the experiments.
package manycore
