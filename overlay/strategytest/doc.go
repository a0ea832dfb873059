// Package strategytest checks that a strategy keeps the contract of overlay.Strategy.
//
// [Run] drives real machines in virtual time, so it takes a second or two and the same
// options always give the same result. [Cluster] is its driver, for a strategy's own tests.
package strategytest
