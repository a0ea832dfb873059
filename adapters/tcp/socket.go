package tcp

import (
	"errors"
	"net"
	"sync"
	"syscall"
	"time"
)

// maxBacklog is only reached if TLS keeps answering a peer that does not read.
const maxBacklog = 4 * maxFrame

// A socket is a connection whose Write, once it is open, never blocks: what the
// kernel will not take at once is kept for drain. That lets Send write through
// TLS on its caller's goroutine, which saves waking another.
type socket struct {
	*net.TCPConn
	timeout time.Duration
	unread  []byte // read ahead, to tell TLS from plain

	mu       sync.Mutex
	raw      syscall.RawConn // nil until open
	backlog  []byte
	draining bool

	attempt func(fd uintptr) bool // made once, so that a write does not allocate
	offered []byte
	failure error

	reading struct { // likewise, and only for the goroutine that reads
		attempt func(fd uintptr) bool
		into    []byte
		n       int
		failure error
	}
}

func newSocket(conn *net.TCPConn, timeout time.Duration) *socket {
	_ = conn.SetKeepAlive(false) // idle connections are closed, so probes would only cost
	_ = conn.SetDeadline(time.Now().Add(timeout))
	return &socket{TCPConn: conn, timeout: timeout}
}

// open ends the handshake, with its deadline and its blocking writes.
func (s *socket) open() {
	_ = s.SetDeadline(time.Time{})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.raw, _ = s.SyscallConn() // fails only for a nil connection
	_ = s.raw.Control(func(fd uintptr) { limitRetransmission(fd, s.timeout) })
	s.attempt = func(fd uintptr) bool {
		var n int
		n, s.failure = writeNow(fd, s.offered)
		s.offered = s.offered[n:]
		return true
	}
}

func (s *socket) Read(b []byte) (int, error) {
	if len(s.unread) > 0 {
		n := copy(b, s.unread)
		s.unread = s.unread[n:]
		return n, nil
	}
	return s.read(b)
}

func (s *socket) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.raw == nil {
		return s.TCPConn.Write(b)
	}
	rest := b
	if len(s.backlog) == 0 && !s.draining {
		s.offered = b
		err := s.raw.Write(s.attempt)
		rest, s.offered = s.offered, nil
		if err = errors.Join(err, s.failure); err != nil {
			return 0, err
		}
	}
	if len(s.backlog)+len(rest) > maxBacklog {
		return 0, errors.New("the peer does not read")
	}
	s.backlog = append(s.backlog, rest...)
	return len(b), nil
}

func (s *socket) behind() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.backlog) > 0
}

// drain blocks until the kernel has taken the backlog.
func (s *socket) drain() error {
	for {
		s.mu.Lock()
		b := s.backlog
		s.backlog, s.draining = nil, len(b) > 0
		s.mu.Unlock()
		if len(b) == 0 {
			return nil
		}
		_ = s.SetWriteDeadline(time.Now().Add(s.timeout))
		if _, err := s.TCPConn.Write(b); err != nil {
			return err
		}
		_ = s.SetWriteDeadline(time.Time{})
	}
}
