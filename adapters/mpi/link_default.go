//go:build mpi && !openmpi && !mpich && !mpicc

package mpi

// Each MPI is named in a file of its own. Go's build cache looks at which files
// are built but not at pkg-config lines, so with those in one file it would
// reuse one MPI's build for another.

// #cgo pkg-config: mpi
import "C"
