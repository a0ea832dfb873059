// Package inmem connects nodes inside one process. Send calls the receiver
// directly, so a transport has no goroutine, queue or timer: thousands of them
// are cheap, and they work under testing/synctest.
package inmem
