package main

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"

	"github.com/gohard/go-hard/adapters"
)

// maxFrame fits one Ethernet packet. A node cuts larger messages up.
const maxFrame = 1400

// UDP sends each frame as a datagram. The contract lets frames be lost,
// repeated and reordered, so it needs no connections and no retries.
type UDP struct {
	conn    *net.UDPConn
	reading sync.WaitGroup
}

// Listen opens a socket at "ip:port". Nothing here proves who a sender is, so
// it must be on loopback.
func Listen(addr string) (*UDP, error) {
	local, err := netip.ParseAddrPort(addr)
	if err != nil {
		return nil, err
	}
	if !local.Addr().IsLoopback() {
		return nil, fmt.Errorf("%s is not on loopback, and this transport trusts every sender", addr)
	}
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(local))
	if err != nil {
		return nil, err
	}
	_ = conn.SetReadBuffer(4 << 20) // the kernel's buffer is the only queue, so ask for a large one
	return &UDP{conn: conn}, nil
}

// Addr returns the address that peers send to.
func (u *UDP) Addr() adapters.Addr { return adapters.Addr(u.conn.LocalAddr().String()) }

// MaxFrame returns the size of the largest frame.
func (u *UDP) MaxFrame() int { return maxFrame }

// Start delivers frames to the node until Close.
func (u *UDP) Start(node adapters.Node) error {
	u.reading.Go(func() {
		buffer := make([]byte, maxFrame+1) // the spare byte shows that a datagram was cut short
		for {
			n, from, err := u.conn.ReadFromUDPAddrPort(buffer)
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err == nil && n <= maxFrame {
				// The frame becomes the node's, so it gets a copy.
				sender := adapters.Sender{Addr: adapters.Addr(from.String()), Role: adapters.Operator}
				node.Receive(sender, bytes.Clone(buffer[:n]))
			}
		}
	})
	return nil
}

// Send hands a frame to the kernel, which does not wait for the peer.
func (u *UDP) Send(to adapters.Addr, frame []byte) error {
	if len(frame) > maxFrame {
		return adapters.ErrTooLarge
	}
	peer, err := netip.ParseAddrPort(string(to)) // a host name would need a lookup, which blocks
	if err == nil {
		_, err = u.conn.WriteToUDPAddrPort(frame, peer)
	}
	if errors.Is(err, net.ErrClosed) {
		return adapters.ErrClosed
	} else if err != nil {
		return fmt.Errorf("%w: %w", adapters.ErrUnreachable, err)
	}
	return nil
}

// Close returns once the node's Receive is no longer running.
func (u *UDP) Close() error {
	err := u.conn.Close()
	u.reading.Wait()
	if errors.Is(err, net.ErrClosed) { // closing twice is harmless
		return nil
	}
	return err
}
