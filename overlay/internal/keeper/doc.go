// Package keeper holds each user and group to its cap. One member keeps the count: the root of the
// tree of places, which also plans the queue. A request that counts against a cap shows the keeper its
// pieces before it asks their owners, and has a permit if they fit (permit.go).
//
// The count is soft state. A keeper makes it by asking every owner, under a new ballot (count.go). An owner
// follows the highest ballot that it has seen, and grants only on a permit of that ballot. So once a count is
// complete, no earlier permit is worth anything, whoever gave it, and every piece is either in
// the count or has a permit of this ballot. A count that has not reached an earlier keeper is not complete while that
// one says that it still counts.
//
// Its invariant is that the count is never less than what is leased at the owners that it has
// reached. Only a piece's owner takes it out, and never grants it afterwards. Word of that may be lost,
// so the keeper asks again before it refuses (audit.go). An owner that has left is still asked. A silent
// owner's pieces count until they must have run out. The next in line has a copy of the pieces of both,
// and of the keeper's own (backup.go).
//
// A mistake here can pass a cap, and cannot grant a resource twice.
package keeper
