//go:build mpi

package mpi

import (
	"errors"
	"net"
	"net/rpc"
	"strings"
	"sync"

	"github.com/gohard/go-hard/adapters"
	"github.com/gohard/go-hard/adapters/tcp"
)

// The suite wants all its transports in one process. So rank 0 runs it, and
// works those of rank 1 by remote control over a Unix socket. Frames between
// the transports go by MPI alone.

type Frame struct {
	Channel int
	Peer    adapters.Sender
	Bytes   []byte
}

type Puppet struct {
	ends    sync.Map // by channel
	closers []func() error
}

type puppetEnd struct {
	*Transport
	arrived chan Frame
	closed  sync.Once
}

func (p *Puppet) end(channel int) *puppetEnd {
	e, _ := p.ends.Load(channel)
	return e.(*puppetEnd)
}

func (p *Puppet) Listen(channel int, _ *bool) error {
	t, err := world.Listen(channel)
	p.ends.Store(channel, &puppetEnd{Transport: t, arrived: make(chan Frame, 1<<14)})
	return err
}

func (p *Puppet) Start(channel int, _ *bool) error {
	e := p.end(channel)
	return e.Start(adapters.Node{Receive: func(from adapters.Sender, b []byte) { e.arrived <- Frame{channel, from, b} }})
}

func (p *Puppet) Send(f Frame, _ *bool) error { return p.end(f.Channel).Send(f.Peer.Addr, f.Bytes) }

func (p *Puppet) Next(channel int, f *Frame) error {
	var open bool
	if *f, open = <-p.end(channel).arrived; !open {
		return adapters.ErrClosed
	}
	return nil
}

func (p *Puppet) Close(channel int, _ *bool) error {
	e := p.end(channel)
	defer e.closed.Do(func() { close(e.arrived) })
	return e.Close()
}

// Echo makes a transport that returns every frame, from a goroutine of its own as a node would.
func (p *Puppet) Echo(kind string, addr *adapters.Addr) error {
	t, arrived := open(kind), make(chan Frame, 1)
	go func() {
		for f := range arrived {
			_ = t.Send(f.Peer.Addr, f.Bytes)
		}
	}()
	*addr, p.closers = t.Addr(), append(p.closers, t.Close)
	return t.Start(adapters.Node{Receive: func(from adapters.Sender, b []byte) { arrived <- Frame{0, from, b} }})
}

func (p *Puppet) EndEchoes(bool, *bool) (err error) {
	for _, closer := range p.closers {
		err = errors.Join(err, closer())
	}
	p.closers = nil
	return err
}

func open(kind string) adapters.Transport {
	if kind == "tcp" {
		return must(tcp.Listen("127.0.0.1:0", tcp.Config{}))
	}
	return must(world.Listen(Channels - 1))
}

// obey serves rank 0 until it hangs up.
func obey(socket string) {
	l, server := must(net.Listen("unix", socket)), rpc.NewServer()
	defer l.Close()
	check(server.Register(new(Puppet)))
	check(world.Barrier())
	server.ServeConn(must(l.Accept()))
}

func command(method string, argument any) error {
	err := puppet.Call("Puppet."+method, argument, nil)
	for _, kind := range []error{adapters.ErrClosed, adapters.ErrFull, adapters.ErrTooLarge, adapters.ErrUnreachable} {
		if err != nil && strings.HasPrefix(err.Error(), kind.Error()) {
			return kind
		}
	}
	return err
}

// A remote stands in rank 0 for a transport of rank 1.
type remote struct {
	channel int
	relay   sync.WaitGroup
}

func (r *remote) Addr() adapters.Addr { return Addr(1, r.channel) }
func (r *remote) MaxFrame() int       { return maxFrame }

func (r *remote) Start(node adapters.Node) error {
	r.relay.Go(func() {
		for f := new(Frame); puppet.Call("Puppet.Next", r.channel, f) == nil; f = new(Frame) {
			node.Receive(f.Peer, f.Bytes)
		}
	})
	return command("Start", r.channel)
}

func (r *remote) Send(to adapters.Addr, frame []byte) error {
	return command("Send", Frame{r.channel, adapters.Sender{Addr: to}, frame})
}

func (r *remote) Close() error {
	defer r.relay.Wait()
	return command("Close", r.channel)
}
