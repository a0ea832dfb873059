//go:build mpi && openmpi

package mpi

// #cgo pkg-config: ompi
import "C"
