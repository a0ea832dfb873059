// Package query says what a job needs, and finds where that fits.
//
// A [Request] comes from the one-line language ([Parse]), from Go values
// ([New]) or from a .des file. [Compile] checks it against a schema and returns
// a [Query], which does three things for the overlay:
//
//   - [Query.SubQueries] splits it into what can be sought one host at a time.
//   - [Query.Fit] chooses units from what owners offer, so that every count,
//     condition and rule holds, or proves that none can be chosen.
//   - [Query.Explain] says which clause failed, and what came nearest.
//
// Nothing here blocks or keeps state. Requests, conditions and queries are
// immutable, so any number of goroutines may share them.
package query
