// Package certs makes and reads the certificates with which peers prove their
// role in a cluster.
//
// A certificate names no host. Its subject's organisation is the cluster, and
// its organisational unit is the role: client, member or operator. A site's
// own authority can therefore issue them too.
package certs
