package hard_test

import (
	"errors"
	"testing"

	"github.com/gohard/go-hard/adapters/tcp"
	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/hard"
)

// Over TCP a frame goes round the inbox or through it, as the node happens to be busy. The
// grants fill the store's journal, and the last of them outlives the node.
func TestClientsOverTCP(t *testing.T) {
	c := &cluster{T: t, configs: map[string]hard.Config{}}
	open := func(transport *tcp.Transport, err error) func(hard.Config) *hard.Node {
		c.must(err)
		return func(cfg hard.Config) *hard.Node {
			cfg.Transport = transport
			return c.open(cfg, "")
		}
	}
	cfg := hard.Config{Inventory: codec.Inventory{Hosts: hosts(1, 8, 1)}, Dir: t.TempDir()}
	owner := open(tcp.Listen("127.0.0.1:0", tcp.Config{}))(cfg)
	const clients = 4
	errs := make(chan error, clients)
	for range clients {
		client := open(tcp.Dial(tcp.Config{}))(hard.Config{Join: []string{owner.Addr()}})
		go func() { errs <- churn(t, client, 300) }()
	}
	var err error
	for range clients {
		err = errors.Join(err, <-errs)
	}
	c.must(err)
	c.reserve(owner, "1 gpu")
	c.must(owner.Close())

	owner = open(tcp.Listen("127.0.0.1:0", tcp.Config{}))(cfg)
	c.refused(owner, "1 gpu", hard.ErrBusy)
	c.reserve(owner, "8 core")
}
