//go:build !unix

package tcp

// writeNow leaves everything to the flusher where sockets have no non-blocking write.
func writeNow(uintptr, []byte) (int, error) { return 0, nil }
