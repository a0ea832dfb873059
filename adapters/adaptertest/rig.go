package adaptertest

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gohard/go-hard/adapters"
)

const (
	patience = 20 * time.Second // how long something may take on a very busy machine
	resend   = 100 * time.Millisecond
	idSize   = 8
)

// A rig is the transports of one check. Every frame is made from its id, so a
// receiver can tell whether it is intact and meant for it.
type rig struct {
	network Network

	mu     sync.Mutex
	peers  []*peer
	frames []frameSpec // by id
	fault  error       // the first wrong thing that a receiver saw
}

type frameSpec struct {
	from, to *peer // to is nil if the frame has nowhere to go
	size     int
}

// A peer is a transport with the node that the suite plays.
type peer struct {
	adapters.Transport
	rig  *rig
	addr adapters.Addr

	closed atomic.Bool
	hook   atomic.Pointer[func(frame []byte)] // runs in Receive, once the frame is checked
	signal chan struct{}
	got    map[uint64]adapters.Sender // guarded by rig.mu
}

func (r *rig) adopt(t adapters.Transport, err error) (*peer, error) {
	if err != nil {
		return nil, fmt.Errorf("making a transport: %w", err)
	}
	p := &peer{Transport: t, rig: r, addr: t.Addr(), signal: make(chan struct{}, 1), got: map[uint64]adapters.Sender{}}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.peers = append(r.peers, p)
	return p, nil
}

func (p *peer) start(role adapters.Role) error {
	hello := adapters.Hello{Protocol: 1, Cluster: "adaptertest"}
	if err := p.Start(adapters.Node{Hello: hello, Role: role, Receive: p.receive}); err != nil {
		return fmt.Errorf("starting: %w", err)
	}
	return nil
}

func (r *rig) listen(addr adapters.Addr) (*peer, error) {
	p, err := r.adopt(r.network.Listen(addr))
	if err != nil {
		return nil, err
	}
	if p.addr == "" || addr != "" && p.addr != addr {
		return nil, fmt.Errorf("a transport that was to listen at %q has the address %q", addr, p.addr)
	}
	return p, p.start(adapters.Member)
}

// pair returns two peers that have reached each other.
func (r *rig) pair() (a, b *peer, err error) {
	if a, err = r.listen(""); err != nil {
		return nil, nil, err
	}
	if b, err = r.listen(""); err != nil {
		return nil, nil, err
	}
	if _, err = a.deliver(b, b.addr, 16); err == nil {
		_, err = b.deliver(a, a.addr, 16)
	}
	return a, b, err
}

// content is random for even ids, and compressible for odd ones.
func content(id uint64, size int) []byte {
	frame := bytes.Repeat([]byte{byte(id)}, size)
	if id%2 == 0 {
		var seed [32]byte
		binary.LittleEndian.PutUint64(seed[:], id)
		_, _ = rand.NewChaCha8(seed).Read(frame)
	}
	binary.BigEndian.PutUint64(frame, id)
	return frame
}

func (p *peer) newFrame(to *peer, size int) uint64 {
	p.rig.mu.Lock()
	defer p.rig.mu.Unlock()
	p.rig.frames = append(p.rig.frames, frameSpec{p, to, size})
	return uint64(len(p.rig.frames) - 1)
}

func (p *peer) receive(from adapters.Sender, frame []byte) {
	id, err := p.verify(from, frame)
	if hook := p.hook.Load(); hook != nil && err == nil {
		(*hook)(frame)
	}
	if p.closed.Load() {
		err = errors.New("a call of Receive ran after Close had returned")
	}
	p.rig.mu.Lock()
	if err == nil {
		p.got[id] = from
	}
	p.rig.fault = cmp.Or(p.rig.fault, err)
	p.rig.mu.Unlock()
	select {
	case p.signal <- struct{}{}:
	default:
	}
}

func (p *peer) verify(from adapters.Sender, frame []byte) (uint64, error) {
	p.rig.mu.Lock()
	frames := p.rig.frames
	p.rig.mu.Unlock()
	if len(frame) < idSize || binary.BigEndian.Uint64(frame) >= uint64(len(frames)) {
		return 0, fmt.Errorf("a frame of %d bytes arrived that nobody sent", len(frame))
	}
	id := binary.BigEndian.Uint64(frame)
	switch f := frames[id]; {
	case !bytes.Equal(frame, content(id, f.size)):
		return 0, fmt.Errorf("a frame of %d bytes was altered on the way, and has %d", f.size, len(frame))
	case f.to == nil || f.to.addr != p.addr || p.addr == "" && f.to != p:
		return 0, fmt.Errorf("a frame arrived at %q that was sent elsewhere", p.addr)
	case from.Addr == "" || f.from.addr != "" && from.Addr != f.from.addr:
		return 0, fmt.Errorf("a frame from %q arrived as from %q", f.from.addr, from.Addr)
	case from.Role < adapters.Client || from.Role > adapters.Operator || f.from.addr != "" && from.Role < adapters.Member:
		return 0, fmt.Errorf("a frame from %q arrived with the role %v", f.from.addr, from.Role)
	}
	return id, nil
}

// send fails only if the transport's error is none of those for a dropped frame.
func (p *peer) send(to adapters.Addr, frame []byte) error {
	if err := p.Send(to, frame); err != nil && !errors.Is(err, adapters.ErrFull) && !errors.Is(err, adapters.ErrUnreachable) {
		return fmt.Errorf("sending %d bytes gave an error that is neither ErrFull nor ErrUnreachable: %w", len(frame), err)
	}
	return nil
}

// deliver sends a frame of each size until all have arrived, and returns their sender.
func (p *peer) deliver(to *peer, addr adapters.Addr, sizes ...int) (adapters.Sender, error) {
	sizeOf := map[uint64]int{}
	var ids []uint64
	for _, size := range sizes {
		id := p.newFrame(to, size)
		ids, sizeOf[id] = append(ids, id), size
	}
	first := ids[0]
	for start := time.Now(); time.Since(start) < patience; {
		for _, id := range ids {
			if err := p.send(addr, content(id, sizeOf[id])); err != nil {
				return adapters.Sender{}, err
			}
		}
		ids = to.await(ids, resend+time.Since(start)/4)
		p.rig.mu.Lock()
		from, fault := to.got[first], p.rig.fault
		p.rig.mu.Unlock()
		if len(ids) == 0 || fault != nil {
			return from, fault
		}
	}
	return adapters.Sender{}, fmt.Errorf("%d frames from %q never arrived at %q, though sent again and again", len(ids), p.addr, addr)
}

// await returns the frames that are still missing after a while.
func (p *peer) await(ids []uint64, limit time.Duration) []uint64 {
	timeout := time.NewTimer(limit)
	defer timeout.Stop()
	for expired := false; ; {
		p.rig.mu.Lock()
		ids = slices.DeleteFunc(ids, func(id uint64) bool { return p.got[id].Addr != "" })
		p.rig.mu.Unlock()
		if len(ids) == 0 || expired {
			return ids
		}
		select {
		case <-p.signal:
		case <-time.After(2 * time.Millisecond): // another waiter may have taken the signal
		case <-timeout.C:
			expired = true
		}
	}
}

func (p *peer) close() error {
	if err := promptly("Close", patience, p.Close); err != nil {
		return fmt.Errorf("closing: %w", err)
	}
	p.closed.Store(true)
	if p.Addr() != p.addr {
		return fmt.Errorf("the address changed from %q to %q", p.addr, p.Addr())
	}
	return nil
}

func (r *rig) close() (err error) {
	r.mu.Lock()
	peers := r.peers
	r.mu.Unlock()
	for _, p := range peers {
		if !p.closed.Load() {
			err = cmp.Or(err, p.close())
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(r.fault, err)
}

// promptly gives up on a call that blocks.
func promptly(what string, limit time.Duration, call func() error) error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		return err
	case <-time.After(limit):
		return fmt.Errorf("%s blocked for %v", what, limit)
	}
}

// together runs n calls at once, and returns one of their errors.
func together(n int, call func(i int) error) error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { errs[i] = call(i) })
	}
	wg.Wait()
	return cmp.Or(errs...)
}
