package cli

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/gohard/go-hard/adapters"
)

// A transport reports a failed dial only to a later frame, so a lookout repeats the first
// one this often, and at most so many times.
const (
	knockEvery = 30 * time.Millisecond
	knocks     = 16
)

// A lookout is a transport that gives up once none of some addresses can be dialled. A
// node by itself would go on trying them, which is right for a member but not for a person.
type lookout struct {
	adapters.Transport
	connecting context.Context
	addrs      []string
	giveUp     context.CancelCauseFunc

	mu    sync.Mutex
	tried map[adapters.Addr]bool // of the addresses that have not failed
}

func newLookout(connecting context.Context, t adapters.Transport, addrs []string, giveUp context.CancelCauseFunc) *lookout {
	l := &lookout{Transport: t, connecting: connecting, addrs: addrs, giveUp: giveUp, tried: map[adapters.Addr]bool{}}
	for _, addr := range addrs {
		l.tried[adapters.Addr(addr)] = false
	}
	return l
}

func (l *lookout) Send(to adapters.Addr, frame []byte) error {
	if l.connecting.Err() != nil {
		return l.Transport.Send(to, frame)
	}
	l.mu.Lock()
	if tried, hopeful := l.tried[to]; hopeful && !tried {
		l.tried[to] = true
		go l.knock(to, slices.Clone(frame))
	}
	l.mu.Unlock()
	err := l.Transport.Send(to, frame)
	if errors.Is(err, adapters.ErrUnreachable) {
		l.fail(to, err)
	}
	return err
}

func (l *lookout) knock(to adapters.Addr, frame []byte) {
	for range knocks {
		select {
		case <-l.connecting.Done():
			return
		case <-time.After(knockEvery):
		}
		if l.Send(to, slices.Clone(frame)) != nil {
			return
		}
	}
}

func (l *lookout) fail(addr adapters.Addr, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.tried, addr)
	switch {
	case len(l.tried) > 0:
	case connectionRefused(err):
		l.giveUp(fmt.Errorf("%w at %s; start one with 'hard serve', or give another's address with --join or $HARD_JOIN", errNobody, few(l.addrs, 3)))
	default:
		l.giveUp(err)
	}
}

func connectionRefused(err error) bool {
	const onWindows = syscall.Errno(10061)
	return errors.Is(err, syscall.ECONNREFUSED) || runtime.GOOS == "windows" && errors.Is(err, onWindows)
}
