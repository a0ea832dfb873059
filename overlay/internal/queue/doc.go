// Package queue decides who goes next, when requests wait for resources that are busy.
//
// A waiter stays at its origin, in a line with others of the same shape and user (lines.go). The
// origin files the first few of each line with its head (filing.go). While anything waits, every
// owner tells the same head what it has free, and keeps whatever comes free until the head has answered
// (member.go). The head plans with package plan, and calls each waiter that can go, which then
// reserves in the ordinary way (head.go).
//
// The head of a small cluster is the root of the tree of places. A larger one is divided into
// regions, whose heads serve what they can and pass the rest on to the root (region.go).
//
// Its invariant is that all a head knows can be had again from the members, who notice within a beat
// that it has forgotten (link.go). So any node may die. The queue only orders requests, and grants
// nothing, so no mistake here can grant a resource twice.
//
// Members stop reporting 15 s after the last waiter has gone. A region has up to 96 members. The
// root hears from each region a few times a second. It serves waiters from other regions' hosts,
// plans for those that are too large for one, and keeps the regions in step: a region may run ahead
// of the cluster's order by as many waiters as it has members, and beyond that it starts only what
// fits where no earlier waiter could. Each region may keep resources back for a blocked waiter of
// its own.
//
// A member stores its clients' waiters, and after a restart keeps their places for 6 s. Nothing is
// pre-empted for those until their clients return. A blocked waiter with no estimated start gathers on
// as few hosts as will do, and moves if the leases on other hosts turn over while it is stuck.
//
// The design has two costs:
//
//   - The root has the first 32 or more waiters of every line, and a picture of every host, so its
//     memory grows with the number of lines and its work with the size of the cluster.
//   - A waiter with a ranker of its own, or a bound on latency between hosts, may have to search
//     again when it is called, at two messages a host. The head then keeps it away from the hosts
//     that it turned down, for 10 s or for as long as it has been turning hosts down.
package queue
