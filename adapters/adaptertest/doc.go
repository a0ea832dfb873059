// Package adaptertest checks that a transport keeps the contract of
// adapters.Transport.
//
// The contract lets a transport lose, repeat and reorder frames, so the suite
// sends again until a frame arrives. It looks for leaked goroutines and memory
// in the whole process: do not run it in parallel with other tests.
package adaptertest
