// Package papers reruns the experiments of the papers behind the plugins in contrib, on the
// product's own state machine in virtual time. A seed repeats a run exactly.
//
// An experiment is a value with a Run method. For each paper one function lists the runs at
// the paper's sizes, and another plots their results.
package papers
