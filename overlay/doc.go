// Package overlay is the HARD protocol as a pure state machine, and the contract
// for the strategies that search it.
//
// Most programs want package hard, which runs a Machine in real time. This package
// is for those who write a [Strategy], or who drive machines themselves, as a
// simulator does.
//
// A Machine has no goroutine, clock, socket or file, and all its randomness comes
// from [Config.Seed]. Its driver must:
//
//  1. Call it from one goroutine at a time, with times that never go back.
//  2. Give it every frame that arrives, through [Machine.Receive].
//  3. Call [Machine.Flush] after any calls, and act on the [Batch].
//  4. Send the batch's frames. They need not wait for its records.
//  5. Write the batches' records in order, and report each durable batch through
//     [Machine.Persisted]. A batch that is not urgent may wait, and be written with a
//     later one.
//  6. Call [Machine.Tick] when the batch's Wake has come.
//
// # Following a request
//
// [Machine.Ask] registers a request (request.go) and splits it into sub-queries,
// for which the strategy finds owners (search.go). Each owner answers with an offer,
// and may hold what it offers (offer.go) or grant it at once (pledge.go). The origin fits
// the offers to the whole request (fit.go), then holds and asks for exactly what it chose
// (commit.go), or says why it cannot (refusal.go), or waits (wait.go). Each owner grants
// through its ledger (owner.go), and the holder renews until it releases (holder.go).
package overlay
