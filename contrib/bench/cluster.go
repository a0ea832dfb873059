package main

// This file is our side against etcd: members in child processes, and clients in this one.

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gohard/go-hard/adapters/tcp"
	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/query"
)

// startPatience bounds the start of any server.
const startPatience = time.Minute

// A cluster is a member for each host, and clients that each ask through a different one.
type cluster struct {
	children []*child
	clients  []*hard.Node
	requests map[demand]query.Request
	hosts    map[string]int // by name
}

func (c *cluster) String() string { return "HARD" }

func startCluster(ctx context.Context, dir string, processes int) (*cluster, error) {
	c := &cluster{requests: map[demand]query.Request{}, hosts: map[string]int{}}
	for host := range hostCount {
		c.hosts[hostName(host)] = host
	}
	for n := range modelCount {
		c.requests[usual(n)], c.requests[wide(n)] = usual(n).request(), wide(n).request()
	}
	if err := c.start(ctx, dir, processes); err != nil {
		return nil, errors.Join(fmt.Errorf("starting our nodes: %w", err), c.close())
	}
	return c, nil
}

func (d demand) request() query.Request {
	cores := fmt.Sprint(d.cores, " core")
	if d.model != anyModel {
		cores += fmt.Sprintf("(model = %v)", d.model)
	}
	if d.hosts == 1 {
		return query.MustParse(cores + " same host")
	}
	return query.MustParse(fmt.Sprintf("%d x [%s] spread host", d.hosts, cores))
}

func (c *cluster) start(ctx context.Context, dir string, processes int) error {
	var addrs []string
	for p := range processes {
		s := share{From: p * hostCount / processes, To: (p + 1) * hostCount / processes, Dir: dir, Join: addrs[:min(1, len(addrs))]}
		child, err := startChild(s)
		if err != nil {
			return err
		}
		c.children, addrs = append(c.children, child), append(addrs, child.addrs...)
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	for i := range maxClients {
		transport, err := tcp.Dial(tcp.Config{})
		if err != nil {
			return err
		}
		client, err := hard.Open(hard.Config{Name: fmt.Sprint("client", i), Transport: transport, Join: addrs[i+1:][:1]})
		if err != nil {
			return err
		}
		c.clients = append(c.clients, client)
		if err := client.WaitJoined(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) reserve(ctx context.Context, client int, d demand) (grant, error) {
	lease, err := c.clients[client].Reserve(ctx, c.requests[d])
	if errors.Is(err, hard.ErrBusy) {
		return grant{}, fmt.Errorf("%w: %w", errBusy, err)
	} else if err != nil {
		return grant{}, err
	}
	g := grant{make([]core, len(lease.Resources())), lease.Release}
	for i, r := range lease.Resources() {
		host, ok := c.hosts[r.Host]
		if !ok || r.Quantity() != 1 {
			return grant{}, fmt.Errorf("it granted %v of %s", r.Quantity(), r.ID)
		}
		g.cores[i] = core{host, r.Index}
	}
	return g, nil
}

func (c *cluster) close() (err error) {
	for _, client := range c.clients {
		err = errors.Join(err, client.Close())
	}
	for _, child := range c.children {
		err = errors.Join(err, child.stop())
	}
	return err
}
