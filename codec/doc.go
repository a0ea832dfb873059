// Package codec says what resources are and how they are written.
//
// A [Schema] lists layers and their attributes, and a [Value] is one typed
// value. An [Inventory] lists hosts and their vnodes. A [Stamp] is the
// fingerprint of a vnode in one layer, and a [Summary] is a bounded account of
// any number of hosts. Each has a compact binary form whose decoder is safe on
// any bytes.
//
// Nothing here blocks or keeps state. Schemas, values, stamps and summaries are
// immutable, so any number of goroutines may share them.
package codec
