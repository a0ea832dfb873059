// Package slurm reads a cluster's hosts from slurm.conf, with the files that it
// includes and any gres.conf and topology.conf beside it. It needs no Slurm
// program, and resolves no name.
package slurm
