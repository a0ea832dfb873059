package claim

// This file tells a node that offers this machine from one that is elsewhere.

import (
	"fmt"
	"io"
	"strings"
)

// maxHostSigns bounds the nodes of one host and machine that have not signed for themselves.
const maxHostSigns = 256

func hostSign(host string, n int) string {
	return fmt.Sprintf("hard.host.%s.%d", Hash(strings.ToLower(host)), n)
}

func nodeSign(cluster, name, addr string) string { return "hard.node." + Hash(cluster, name, addr) }

// SignHost says that some node offers this machine under a host name. It is all that a
// probe can say, since that is not told which node it serves. A host has several signs,
// since nodes may share it.
func (s *Set) SignHost(host string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for n := range maxHostSigns {
		if c, err := take(hostSign(host, n)); err == nil {
			s.hostSigns = append(s.hostSigns, c)
			return
		}
	}
}

// Sign says which node the set's host signs were for, and gives them up, since they vouch
// for that node's namesakes too. It does nothing for a set that has none.
func (s *Set) Sign(cluster, name, addr string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.hostSigns) == 0 {
		return
	}
	if c, err := take(nodeSign(cluster, name, addr)); err == nil {
		_ = closeAll(s.hostSigns)
		s.claims, s.hostSigns = append(s.claims, c), nil
	}
}

// Sign is Set.Sign, for the lock that a probe has returned.
func Sign(lock io.Closer, cluster, name, addr string) {
	if s, ok := lock.(*Set); ok {
		s.Sign(cluster, name, addr)
	}
}

// NodeSigned reports whether a node has signed on this machine.
func NodeSigned(cluster, name, addr string) bool { return isTaken(nodeSign(cluster, name, addr)) }

// HostSigned reports whether some node that has not signed offers this machine under a host name.
func HostSigned(host string) bool {
	for n := range maxHostSigns {
		if isTaken(hostSign(host, n)) {
			return true
		}
	}
	return false
}
