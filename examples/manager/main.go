//go:build unix

// Manager is a small job runner with a node inside. It takes jobs from a queue in order,
// waits for what each needs, and runs it on a lease. Jobs go on running if the manager
// stops or is killed, and the next manager adopts their leases.
//
//	manager submit '2 core' make -j2     queue a job
//	manager list                         say how each stands
//	manager run                          work through the queue, until interrupted
//
// With -listen and -join, the host is shared with a cluster, whose other users compete
// for it on equal terms.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gohard/go-hard/adapters/tcp"
	"github.com/gohard/go-hard/contrib/probe"
	"github.com/gohard/go-hard/contrib/probe/sysfs"
	"github.com/gohard/go-hard/hard"
)

var (
	dir    = flag.String("dir", "manager-state", "the folder for the queue and the node's state")
	system = flag.String("system", "", "a file that describes the host, in place of probing it")
	listen = flag.String("listen", "", "a loopback address for other nodes to reach this one at")
	join   = flag.String("join", "", "the address of a member of the cluster to join")
	term   = flag.Duration("ttl", 10*time.Second, "the term of a job's lease")
)

func main() {
	flag.Parse()
	if err := do(flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func do(args []string) error {
	q := queue(filepath.Join(*dir, "jobs"))
	switch {
	case len(args) > 2 && args[0] == "submit":
		j, err := q.submit(args[1], args[2:])
		if err == nil {
			fmt.Println(j.number)
		}
		return err
	case len(args) == 1 && args[0] == "list":
		for j := q.job(1); j.has(specFile); j = q.job(j.number + 1) {
			fmt.Printf("%d\t%s\n", j.number, j.state())
		}
		return nil
	case len(args) == 1 && args[0] == "run":
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		node, err := open()
		if err != nil {
			return err
		}
		defer node.Close() // releases nothing, so the jobs keep their leases
		return (&manager{node: node, queue: q}).run(ctx)
	}
	return errors.New("usage: manager [flags] submit REQUEST COMMAND... | list | run")
}

// open starts the node. Its Dir is what lets the leases that it grants outlive it.
func open() (*hard.Node, error) {
	cfg := hard.Config{Dir: filepath.Join(*dir, "node")}
	var err error
	if *system == "" {
		cfg.Probe = &sysfs.Prober{}
	} else if cfg.Inventory, err = probe.Load(*system); err != nil {
		return nil, err
	}
	if *join != "" {
		cfg.Join = []string{*join}
	}
	if *listen != "" || *join != "" {
		if cfg.Transport, err = tcp.Listen(*listen, tcp.Config{}); err != nil {
			return nil, err
		}
	}
	return hard.Open(cfg)
}
