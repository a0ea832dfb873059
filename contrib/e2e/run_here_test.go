//go:build linux

package e2e_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/gohard/go-hard/adapters/tcp"
	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/probe"
	"github.com/gohard/go-hard/hard"
)

// embedded opens a node that holds no lock, as one on another machine holds none here.
func embedded(t *testing.T, host string, network tcp.Config, listen string) *hard.Node {
	transport, err := tcp.Listen(listen, network)
	check(t, err)
	node, err := hard.Open(hard.Config{Inventory: codec.Inventory{Hosts: []codec.Host{codec.NewHost(host, codec.Cores(1, nil))}}, Transport: transport})
	check(t, err)
	t.Cleanup(func() { node.Close() })
	check(t, node.WaitJoined(t.Context()))
	return node
}

func TestRunTakesNoNamesakeForThisMachine(t *testing.T) {
	t.Parallel()
	sh, host := newShell(t, 1), fmt.Sprint("namesake-", os.Getpid())
	check(t, os.WriteFile(filepath.Join(sh.dir, "hosts.csv"), []byte("host,cores\n"+host+",1\n"), 0o600))
	near := sh.serve(host).ready()
	far := embedded(t, host, tcp.Config{}, "127.0.0.1:0").Addr()
	sh.start("run", "1 core", "--join", far, "--", "true").expect(1, "on another machine")
	sh.start("run", "1 core", "--join", near, "--", "true").expect(0)
	sh.start("run", "1 core", "--join", tunnel(t, near), "--", "true").expect(0)
}

func TestRunTakesNoTunnelledCloneForThisMachine(t *testing.T) {
	t.Parallel()
	machine, err := os.Hostname()
	check(t, err)
	// It gives a loopback address at which nothing listens here, and is reached at another.
	reached := fixedAddr(t)
	embedded(t, machine, tcp.Config{Advertise: fixedAddr(t)}, reached)
	newShell(t, 1).start("run", "1 core", "--join", reached, "--", "true").expect(1, "on another machine")
}

func TestRunFindsAnEmbeddedNodeByItsLock(t *testing.T) {
	t.Parallel()
	sh, host := newShell(t, 1), fmt.Sprint("embedded-", os.Getpid())
	transport, err := tcp.Listen("127.0.0.1:0", tcp.Config{})
	check(t, err)
	node, err := hard.Open(hard.Config{Probe: lockingProbe(host), Transport: transport})
	check(t, err)
	defer node.Close()
	check(t, node.WaitJoined(t.Context()))
	sh.start("run", "1 core", "--join", node.Addr(), "--", "true").expect(0)
	sh.start("run", "1 core", "--join", embedded(t, host, tcp.Config{}, "127.0.0.1:0").Addr(), "--", "true").expect(1, "on another machine")
}

// A lockingProbe describes a host of its name, and locks none of the units that real nodes offer.
type lockingProbe string

func (p lockingProbe) Describe(context.Context) (codec.Inventory, error) {
	return codec.Inventory{Hosts: []codec.Host{codec.NewHost(string(p), codec.Cores(1, nil))}}, nil
}

func (lockingProbe) Sample(context.Context) (map[int]codec.Attributes, error) { return nil, nil }

func (p lockingProbe) Lock(codec.Inventory) (io.Closer, error) {
	return probe.Lock(codec.Inventory{Hosts: []codec.Host{{Name: string(p)}}})
}

// tunnel returns an address that leads to another.
func tunnel(t *testing.T, to string) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { l.Close() })
	pipe := func(a, b net.Conn) {
		_, _ = io.Copy(a, b)
		a.Close()
	}
	go func() {
		for in, err := l.Accept(); err == nil; in, err = l.Accept() {
			if out, err := net.Dial("tcp", to); err == nil {
				go pipe(in, out)
				go pipe(out, in)
			}
		}
	}()
	return l.Addr().String()
}
