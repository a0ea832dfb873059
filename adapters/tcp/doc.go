// Package tcp carries frames between processes over TCP.
//
// Two nodes share one connection, which whichever sends first opens, and which
// closes when it has been idle. By default everything stays on loopback, where
// every local user has every role. Going further takes mutual TLS, with the
// credentials of package certs, or an explicit Config.Insecure.
package tcp
