package tcp

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"
)

const (
	warningPeriod = 10 * time.Second
	maxWarnings   = 64 // in a period
)

// A journal logs, but keeps a peer that tries again and again from flooding the log.
type journal struct {
	log *slog.Logger // may be nil

	mu     sync.Mutex
	since  time.Time
	warned map[[3]string]bool
}

func (j *journal) debug(what, peer string, why error) {
	if j.log != nil {
		j.log.Debug(what, "peer", peer, "why", why.Error())
	}
}

// warn logs a repeat, or an excess, at the debug level.
func (j *journal) warn(what, peer string, why error) {
	if j.log == nil {
		return
	}
	host, _, _ := net.SplitHostPort(peer)
	if j.fresh([3]string{what, host, why.Error()}) {
		j.log.Warn(what, "peer", peer, "why", why.Error())
	} else {
		j.debug(what, peer, why)
	}
}

func (j *journal) fresh(warning [3]string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if time.Since(j.since) > warningPeriod {
		j.since, j.warned = time.Now(), make(map[[3]string]bool)
	}
	if j.warned[warning] || len(j.warned) >= maxWarnings {
		return false
	}
	j.warned[warning] = true
	return true
}

// dropped logs the end of a connection. A peer that went away is routine.
func (j *journal) dropped(peer string, why error) {
	_, system := errors.AsType[*os.SyscallError](why)
	if system || errors.Is(why, io.ErrUnexpectedEOF) {
		j.debug("lost a connection", peer, why)
	} else {
		j.warn("dropped a connection", peer, why)
	}
}
