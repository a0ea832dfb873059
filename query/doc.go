// Package query says what a job needs, and finds where that fits.
//
// Most programs need only a [Request]. It comes from the one-line language
// ([Parse]), from Go values ([New]) or from a .des file ([LoadQuery]).
// [LoadDescription] reads the paper's .def and .des files of every kind.
//
// A [Ranker] has a say in which hosts serve a request. It sees each as a
// [Stock], and can test that with a [Matcher].
//
// The rest is for nodes and strategies. [Compile] checks a request against a
// schema and returns a [Query], which does three things:
//
//   - [Query.SubQueries] splits it into what a strategy can seek one host at a time.
//   - [Query.Fit] chooses units from what owners offer, so that every count,
//     condition and rule holds, or proves that none can be chosen.
//   - [Query.Explain] says which clause failed, and what came nearest.
//
// Nothing here keeps state. Requests, conditions and queries are immutable, so
// any number of goroutines may share them.
package query
