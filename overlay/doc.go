// Package overlay is the HARD protocol as a pure state machine, and the contract
// for the strategies that search it.
//
// Most programs want package hard, which runs a Machine in real time. What is here
// falls into three groups:
//
//   - For those who write a [Strategy]: [Agent], [Env], and what they exchange, such
//     as [SubQuery], [Offer], [Message], [Region] and [Cell].
//   - For those who drive machines themselves, as a simulator does: [Machine], [Config],
//     [Ask], [Batch] and [Result].
//   - What calls return, here and in package hard: [Resource], [Refusal], [Status],
//     [QueryRecord] and their parts.
//
// Structs may gain fields and enums values, so name the fields in a literal, and give a
// switch a default.
//
// # Driving a machine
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
// A reservation passes through these files, in this order. Each is one node's side of one step.
//
//	caller  ask.go      Machine.Ask makes a main query; a client sends it to a member (client.go, served.go)
//	origin  request.go  registers it
//	origin  search.go   has the strategy find owners for each sub-query, through env.go
//	owner   offer.go    says what it has, and holds that; or grants at once (pledge.go, redeem.go)
//	origin  fit.go      fits the offers to the whole request; failing that, refuse.go and wait.go
//	origin  commit.go   asks each owner for exactly what it chose, and gives back the rest (undo.go)
//	owner   owner.go    grants through internal/ledger, and answers when that is durable
//	caller  ask.go      gets the outcome, in conclude
//	caller  holder.go   renews the lease until it is released (leasecalls.go)
package overlay
