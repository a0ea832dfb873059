// Package peers lists the addresses that a node joins through: from a fixed
// list, from the DNS, or from a Slurm allocation.
//
// A source gives every node the same addresses in the same order, so that nodes
// which start together meet in one overlay. They may include the node's own.
//
// Each is a hard.Peers, and is safe for concurrent use. One lookup or allocation gives at
// most 256 addresses, which the caller owns. An error says only that there are none now.
package peers
