// Package adapters defines the contract between a node and the [Transport] that
// carries its frames.
//
// Below it, tcp, mpi and inmem are transports, and adaptertest checks any other.
package adapters
