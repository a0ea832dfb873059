//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/query"
)

// glance is how often the manager looks for a new job, and for the end of a running one.
const glance = 50 * time.Millisecond

type manager struct {
	node     *hard.Node
	queue    queue
	watchers sync.WaitGroup
}

// run takes the jobs in order. Those that an earlier manager started come first in the
// queue, so their leases are adopted before anything waits.
func (m *manager) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer m.watchers.Wait()
	defer cancel()
	for j := m.queue.job(1); ctx.Err() == nil; {
		if !j.has(specFile) {
			time.Sleep(glance)
			continue
		}
		if err := m.take(ctx, j); err != nil && ctx.Err() == nil {
			return fmt.Errorf("job %d: %w", j.number, err)
		}
		j = m.queue.job(j.number + 1)
	}
	return nil
}

func (m *manager) take(ctx context.Context, j job) error {
	if j.has(resultFile) {
		return nil
	}
	get := m.reserve
	if j.has(leaseFile) {
		get = m.adopt
	}
	lease, err := get(ctx, j)
	if ctx.Err() != nil || errors.Is(err, hard.ErrClosed) {
		return err
	}
	if err == nil && !j.has(pidFile) {
		err = j.start(lease.Resources())
	}
	if err != nil {
		m.finish(ctx, j, lease, err)
	} else {
		m.watchers.Go(func() { m.watch(ctx, j, lease) })
	}
	return nil
}

// reserve waits until the job's resources are free. The release that it needs wakes it.
func (m *manager) reserve(ctx context.Context, j job) (*hard.Lease, error) {
	spec, err := j.spec()
	if err != nil {
		return nil, err
	}
	request, err := query.Parse(spec.Request)
	if err != nil {
		return nil, err
	}
	for {
		lease, err := m.node.Reserve(ctx, request, hard.Local(), hard.TTL(*term), hard.Wait(time.Hour), hard.Note(fmt.Sprint("job ", j.number)))
		if err == nil {
			log.Printf("job %d has lease %v", j.number, lease.ID())
			return lease, j.write(leaseFile, string(lease.Handle()))
		}
		if !errors.Is(err, hard.ErrBusy) && !errors.Is(err, hard.ErrIncomplete) || ctx.Err() != nil {
			return nil, err
		}
	}
}

// adopt takes over the lease whose handle an earlier manager saved.
func (m *manager) adopt(ctx context.Context, j job) (*hard.Lease, error) {
	lease, err := m.node.Adopt(ctx, hard.Handle(j.read(leaseFile)))
	if err == nil {
		log.Printf("job %d: adopted lease %v", j.number, lease.ID())
	}
	return lease, err
}

// watch waits for the job or its lease to end. If the manager stops first, both go on.
func (m *manager) watch(ctx context.Context, j job, lease *hard.Lease) {
	for j.running() && lease.Valid() {
		select {
		case <-ctx.Done():
			return
		case <-lease.Done():
		case <-time.After(glance):
		}
	}
	m.finish(ctx, j, lease, lease.Err())
}

// finish stops whatever is left of a job before it gives the resources back.
func (m *manager) finish(ctx context.Context, j job, lease *hard.Lease, why error) {
	j.kill()
	result := "killed"
	if j.has(exitFile) {
		result = "exit " + j.read(exitFile)
	} else if why != nil {
		result = "failed: " + why.Error()
	}
	log.Printf("job %d: %s", j.number, result)
	err := j.write(resultFile, result)
	if lease != nil {
		err = errors.Join(err, lease.Release(ctx))
	}
	if err != nil {
		log.Printf("job %d: %v", j.number, err)
	}
}
