// Package paper has the strategies of Zarrin, Aguiar and Barraca, "HARD: Hybrid
// Adaptive Resource Discovery for Jungle Computing" (2017): [HARD3], and the four
// rivals that the paper measures it against. They use only the public contract of
// package overlay. They are baselines: package guided is the one to deploy.
//
// A sub-query is one message that walks from station to station. Its requester
// (requester.go) gives it to its aggregate-node, which registers it (registry.go).
// Super-nodes anycast it from cell to cell (anycast.go), aggregate-nodes pass it
// among themselves (aggregate.go) as their probability tables suggest (table.go), and
// each looks in its ring (ring.go). The result takes the reverse path (update.go).
// Each node works out its cell, mini-cells and rings for itself (cell.go).
//
// # The steps of HARD3
//
//  1. The requester sends a Main-Query to its aggregate-node, which registers it in QREG.
//  2. With conditions on the host it goes Forward to the super-node, and is anycast to a cell that
//     qualifies. Otherwise it starts in the requester's own mini-cell.
//  3. It goes Downward among the cell's aggregate-nodes, depth first. Each prefers a source of
//     resource, then the neighbour with the highest probability. A dead end sends a Downward-cbk,
//     and an exhausted cell an Upward, after which the anycast goes on.
//  4. Where the die stamp qualifies, a Lookup follows the fingers to each qualifying core stamp and
//     then its siblings. Owners add their offers, and an Update-qms ends it.
//  5. Update-sys takes a result back along QROUT and teaches the tables, Update-nul takes a failure
//     back, and the requester gets a Main-Reply. A mini-cell that was the walk's preferred source
//     sends its neighbours an Update-vic.
//
// A traced request shows each event by these names. Those inside one node send no frame. Finger
// tables and probability tables are stored, so a restarted node routes as before.
//
// # The rivals
//
// The rivals have no super-nodes. An aggregate-node's neighbours include the head of each of its
// node's regions, and it tests the host's conditions itself.
//
// The list gives how each goes among aggregate-nodes, and then within a mini-cell.
//
//   - hard2: tables and sources, for attributes of all three tiers; ring.
//   - prw2: tables and sources, blind to the host tier; ring.
//   - frw2: a random walk; ring.
//   - brw2: a random walk; broadcast.
//
// The tables of prw2 take queries that differ only in the host tier for one, so on a mix of those
// it can cost more than frw2.
//
// # Where the paper is silent
//
//   - Forming the overlay: A cell is all near nodes with one host stamp, up to Options.CellSize. Its
//     vnodes with one die stamp form mini-cells of up to 16, by nearness and whatever their core
//     stamps. A node learns its cell from the heads of its regions. If the nodes on a failed walk's
//     way disagree about that, Env.Sweep makes sure. The role that a span or Status shows is still
//     that in the overlay's own cells of 16 nodes.
//   - Algorithm 1 stops at the first matching stamp: A look-up goes once round the ring, and ends
//     when no finger covers a qualifying stamp.
//   - Algorithm 2, the table's update: Factors start at 1 and stay from 1/64 to 16. A success adds
//     1/(1 + hops) to the neighbour that it came through, and puts its source above that. A
//     call-back that found nothing leaves at most 1/2, and halves it each time.
//   - Sources of resource: The best by free portions over hops. One is dropped when a walk has been
//     there and gone on. Algorithm 3 has a preferred source announce itself after every success. Ours
//     does so once, if it could serve the same again, which costs less.
//   - Resource types: Four ranges for each attribute and kind. Named choices go in turn, texts by
//     hash, and numbers by half octaves, repeating. Two values may share a range, and are then
//     learnt about as one: Ranges parts them. A table keeps 64 types, each for a day.
//   - Neighbours: The mini-cells 1, 2, 4 and so on away in the cell's list, either way round.
//   - Anycast by hash serves only equality: Super-nodes advertise the ranges of their host stamps.
//     Conditions on the host are its attributes, its labels, and its totals of each kind.
//   - Algorithm 5 can loop: A walk remembers explored cells as prefixes. It finishes one part of
//     the overlay before it leaves, taking the nearest qualifying region each time.
//   - Requests of several items on one host: The rarest item's stamps steer the walk. An owner
//     offers all its vnodes at once.
//   - One Main-Query for all sub-queries: The requester splits and fits, so each sub-query has its
//     own Main-Query and Main-Reply.
//   - Refusals: A walk carries only the offers that have something, as in the paper. The others tell busy
//     from unsatisfiable, so each aggregate-node keeps those of its mini-cell, and sends them to the
//     requester if the walk leaves it unresolved (Progress).
//   - Offers that do not fit together: The requester searches again, for more than it can use. Such a
//     walk holds nothing.
//   - Loss: A walk that runs long sends its requester word, and its offers so far (Progress). A
//     silent one gets three attempts, and an expired one two; then it is partial.
//   - Whether a walk saw everything: The requester asks the root whether the rosters have been
//     still for long enough to reach every node (Audit): 4 seconds among 30 nodes, and 8.5 among
//     10,000. If not, or before a refusal as unsatisfiable, Env.Sweep makes sure.
//
// Under hard3 the tables learn only within a cell, and so save nothing where each cell's hosts are
// all alike. Those of hard2 span cells, so it can be the cheaper of the two for a repeated request
// with no condition on the host.
//
// Options.TTL is 16,384 hops unless set.
package paper
