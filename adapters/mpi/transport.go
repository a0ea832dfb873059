//go:build mpi

package mpi

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gohard/go-hard/adapters"
)

// Channels is how many transports a rank can have at once. A frame's tag holds
// the channels at both ends, and MPI promises only 32,768 tags.
const Channels = 128

// Addr returns the address of a channel of a rank: "3" for channel 0 of rank 3,
// and "3/1" for channel 1.
func Addr(rank, channel int) adapters.Addr {
	if channel == 0 {
		return adapters.Addr(strconv.Itoa(rank))
	}
	return adapters.Addr(strconv.Itoa(rank) + "/" + strconv.Itoa(channel))
}

func parseAddr(addr adapters.Addr, size int) (rank, channel int, err error) {
	first, second, both := strings.Cut(string(addr), "/")
	if rank, err = strconv.Atoi(first); err == nil && both {
		channel, err = strconv.Atoi(second)
	}
	if err != nil || rank < 0 || rank >= size || channel < 0 || channel >= Channels {
		return 0, 0, fmt.Errorf("%w: %.40q is not a rank from 0 to %d, or rank/channel", adapters.ErrUnreachable, addr, size-1)
	}
	return rank, channel, nil
}

// A Transport is an adapters.Transport on one channel of a rank.
type Transport struct {
	world   *World
	channel int
	closed  atomic.Bool

	mu   sync.Mutex // held during a delivery, so that Close can wait for it
	node adapters.Node
}

// Listen returns this rank's transport on a channel. A rank with one node uses
// channel 0. Frames that arrive before Start are dropped.
func (w *World) Listen(channel int) (*Transport, error) {
	if channel < 0 || channel >= Channels {
		return nil, fmt.Errorf("there is no channel %d: use 0 to %d", channel, Channels-1)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.refusal != nil {
		return nil, w.refusal
	}
	t := &Transport{world: w, channel: channel}
	if !w.channels[channel].CompareAndSwap(nil, t) {
		return nil, fmt.Errorf("channel %d of rank %d is in use", channel, w.rank)
	}
	return t, nil
}

// Addr implements adapters.Transport.
func (t *Transport) Addr() adapters.Addr { return Addr(t.world.rank, t.channel) }

// MaxFrame implements adapters.Transport.
func (t *Transport) MaxFrame() int { return maxFrame }

// Start implements adapters.Transport.
func (t *Transport) Start(node adapters.Node) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.closed.Load():
		return adapters.ErrClosed
	case t.node.Receive != nil:
		return errors.New("the transport has already been started")
	case node.Receive == nil:
		return errors.New("the node has no Receive function")
	}
	t.node = node
	return nil
}

// Send implements adapters.Transport.
func (t *Transport) Send(to adapters.Addr, frame []byte) error {
	if t.closed.Load() {
		return adapters.ErrClosed
	}
	if len(frame) > maxFrame {
		return adapters.ErrTooLarge
	}
	rank, channel, err := parseAddr(to, t.world.size)
	if err != nil {
		return err
	}
	return t.world.send(rank, t.channel*Channels+channel, frame)
}

func (t *Transport) deliver(from adapters.Addr, frame []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.node.Receive != nil {
		t.node.Receive(adapters.Sender{Addr: from, Role: adapters.Operator}, frame)
	}
}

func (t *Transport) report(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.node.Log != nil {
		t.node.Log.Error("MPI has failed, and carries no more frames", "why", err.Error())
	}
}

// Close implements adapters.Transport. It frees the channel and waits for no
// other rank; the World goes on sending what was queued.
func (t *Transport) Close() error {
	t.closed.Store(true)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.node = adapters.Node{}
	t.world.channels[t.channel].CompareAndSwap(t, nil)
	return nil
}
