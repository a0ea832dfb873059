package tcp

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/gohard/go-hard/adapters"
)

const (
	firstBackoff = 20 * time.Millisecond
	maxBackoff   = time.Second
	worthWaiting = 100 * time.Millisecond // a frame waits this long for the next dial
	maxSetbacks  = 4096

	crossing = 2 * time.Second // connections opened this close together were opened at once
)

var errEvicted = errors.New("there are too many connections, and this one was the least used")

// A setback records that an address could not be dialled.
type setback struct {
	backoff, until time.Duration
	err            error
}

// sendAnew queues a frame on a link that it has first to dial.
func (t *Transport) sendAnew(to adapters.Addr, frame []byte) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return adapters.ErrClosed
	}
	if !t.started {
		return fmt.Errorf("%w: the transport has not been started", adapters.ErrUnreachable)
	}
	if l := t.routes[to]; l != nil {
		if err := l.send(frame); !errors.Is(err, errRetired) {
			return err
		}
	}
	if strings.HasPrefix(string(to), returnPrefix) {
		return fmt.Errorf("%w: it only dials, and its connection has closed", adapters.ErrUnreachable)
	}
	target, err := dialable(to)
	if err != nil {
		return fmt.Errorf("%w: %w", adapters.ErrUnreachable, err)
	}
	wait := t.setbacks[to].until - t.now()
	if wait > worthWaiting {
		return t.setbacks[to].err
	}
	l := t.addLink()
	l.dialled, t.routes[to] = to, l
	err = l.send(frame)
	t.running.Go(func() { l.call(target, wait) })
	return err
}

// addLink makes a link, and room for it. The caller holds t.mu.
func (t *Transport) addLink() *link {
	if len(t.links) >= t.config.MaxConns {
		var victim *link
		if len(t.handshakes) > 0 {
			victim = t.handshakes[0]
		} else {
			for l := range t.links {
				if victim == nil || l.used.Load() < victim.used.Load() {
					victim = l
				}
			}
		}
		t.evict(victim)
	}
	l := newLink(t)
	t.links[l] = struct{}{}
	return l
}

// evict ends a link. The caller holds t.mu.
func (t *Transport) evict(l *link) {
	t.unlist(l)
	if t.closed {
		l.abort(nil)
	} else {
		l.abort(errEvicted)
	}
}

// unlist forgets a link. The caller holds t.mu.
func (t *Transport) unlist(l *link) {
	delete(t.links, l)
	t.handshakes = slices.DeleteFunc(t.handshakes, func(other *link) bool { return other == l })
	for _, addr := range []adapters.Addr{l.dialled, l.peer.Addr} {
		if t.routes[addr] == l {
			delete(t.routes, addr)
		}
	}
}

func (t *Transport) remove(l *link) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unlist(l)
	// A peer may have a second connection, and one that only dials has no other way in.
	if addr := l.peer.Addr; addr != "" && t.routes[addr] == nil && !t.closed {
		for other := range t.links {
			if other.peer.Addr == addr && other.usable() {
				t.routes[addr] = other
			}
		}
	}
}

// establish routes a peer's frames over a link whose handshake has succeeded.
func (t *Transport) establish(l *link, peer adapters.Sender) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l.peer, l.opened = peer, t.now()
	t.handshakes = slices.DeleteFunc(t.handshakes, func(other *link) bool { return other == l })
	delete(t.setbacks, l.dialled)
	delete(t.setbacks, peer.Addr)
	old := t.routes[peer.Addr]
	if old != nil && old != l && t.keeps(old, l) {
		return
	}
	t.routes[peer.Addr] = l
	if old != nil && old != l && old.dialled == peer.Addr {
		old.yieldTo(l)
	}
}

// keeps chooses between two links to one peer. The newer wins, since the peer
// may have restarted. But if both ends dialled at once they must choose alike,
// and keep the one from the lower address. The loser is left to go idle.
func (t *Transport) keeps(old, fresh *link) bool {
	outbound := old.dialled != ""
	if old.opened == 0 || fresh.opened-old.opened > crossing || outbound == (fresh.dialled != "") || !old.usable() {
		return false
	}
	return outbound == (t.addr < fresh.peer.Addr)
}

// setBack forgets a link that could not be dialled, and delays the next dial.
func (t *Transport) setBack(l *link, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unlist(l)
	if other := t.routes[l.dialled]; other != nil {
		return // the peer has dialled in meanwhile
	}
	backoff := min(max(2*t.setbacks[l.dialled].backoff, firstBackoff), maxBackoff)
	if refusal(err) {
		backoff = maxBackoff
	}
	if len(t.setbacks) >= maxSetbacks {
		clear(t.setbacks) // it costs each address one early dial
	}
	t.setbacks[l.dialled] = setback{
		backoff: backoff,
		until:   t.now() + backoff/2 + rand.N(backoff/2),
		err:     fmt.Errorf("%w: %w", adapters.ErrUnreachable, err),
	}
}
