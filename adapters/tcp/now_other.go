//go:build !unix

package tcp

// writeNow leaves everything to the flusher where sockets have no non-blocking write.
func writeNow(uintptr, []byte) (int, error) { return 0, nil }

// read waits for bytes.
func (s *socket) read(b []byte) (int, error) { return s.TCPConn.Read(b) }
