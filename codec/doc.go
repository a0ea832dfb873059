// Package codec says what resources are and how they are written.
//
// To describe hardware, as a probe does, fill an [Inventory] with hosts from
// [NewHost]. Their attributes are each a [Value], under the keys of a [Schema],
// which is usually [Standard]. A reader of users' files has [ReadText],
// [InputError] and [NearestWord] to help it.
//
// A strategy searches by what is derived from hosts. A [Stamp] is the
// fingerprint of a vnode in one layer or tier, and a [Summary] is a bounded
// account of any number of hosts. Hosts, stamps and summaries have compact
// binary forms, whose decoders are safe on any bytes.
//
// A transport over a stream of bytes can mark off its frames with [AppendFrame]
// and [ReadFrame].
//
// Nothing here keeps state. Schemas, values, stamps and summaries are
// immutable, so any number of goroutines may share them.
package codec
