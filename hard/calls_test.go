package hard_test

// These are of calls that come late, are given up on, or outlive their lease.

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gohard/go-hard/adapters"
	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/query"
)

func TestShrinkGivesBackEvenIfItsContextHasEnded(t *testing.T) {
	inCluster(t, hosts(1, 4, 0), func(c *cluster) {
		lease := c.reserve(c.nodes[0], "4 core")
		ctx, cancel := context.WithCancel(c.Context())
		cancel()
		_ = lease.Shrink(ctx, lease.Resources()[:3]...) // it may or may not have been acknowledged by then
		if kept, free := len(lease.Resources()), c.freeCores(); kept != 1 || free != 3 {
			c.Errorf("it has %d cores, and %v are free", kept, free)
		}
	})
}

func TestAWaitingGrowEndsWithItsLease(t *testing.T) {
	inCluster(t, hosts(1, 4, 0), func(c *cluster) {
		n := c.nodes[0]
		c.reserve(n, "1 core")
		lease, began := c.reserve(n, "1 core"), time.Now()
		time.AfterFunc(time.Second, func() { _ = lease.Release(c.Context()) })
		err := lease.Grow(c.Context(), query.MustParse("4 core"), hard.Wait(time.Hour))
		if waited := time.Since(began); !errors.Is(err, hard.ErrReleased) || waited > 2*time.Second {
			c.Errorf("it ended after %v with %v", waited, err)
		}
		c.reserve(n, "3 core")
	})
}

func TestAnOfferMayBeAcceptedAtAnyAge(t *testing.T) {
	inCluster(t, hosts(1, 8, 0), func(c *cluster) {
		for _, n := range []*hard.Node{c.nodes[0], c.client(c.nodes[0], adapters.Client)} {
			for _, age := range []time.Duration{20 * time.Second, 40 * time.Second, time.Hour} {
				offer, err := n.Discover(c.Context(), query.MustParse("1 core"), hard.TTL(5*time.Minute))
				c.must(err)
				time.Sleep(age)
				lease, err := offer.Accept(c.Context())
				if c.must(err); time.Until(lease.Expires()) < 4*time.Minute {
					c.Errorf("accepted after %v, it lacks the term that was asked for", age)
				}
			}
		}
	})
}

func TestAnEndedLeaseLeavesALaterAdoptionAlone(t *testing.T) {
	inCluster(t, hosts(1, 4, 0), func(c *cluster) {
		client := c.client(c.nodes[0], adapters.Client)
		lost := c.reserve(client, "4 core")
		c.must(c.nodes[0].Close())
		<-lost.Done()
		c.restart(c.nodes[0], "n0")
		adopted, err := client.Adopt(c.Context(), lost.Handle())
		c.must(err)
		renewed, err := client.Renew(c.Context(), lost.Handle(), 0)
		c.must(errors.Join(err, lost.Detach(c.Context()), lost.Release(c.Context()), renewed.Detach(c.Context())))
		if time.Sleep(time.Minute); !adopted.Valid() {
			c.Errorf("the adoption ended with %v", adopted.Err())
		}
	})
}

// A dam holds back the frames for a node while it is shut.
type dam struct {
	adapters.Transport
	mu   sync.Mutex
	shut bool
	held []func()
}

func (d *dam) Start(n adapters.Node) error {
	receive := n.Receive
	n.Handle = nil
	n.Receive = func(from adapters.Sender, frame []byte) {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.shut {
			d.held = append(d.held, func() { receive(from, frame) })
		} else {
			receive(from, frame)
		}
	}
	return d.Transport.Start(n)
}

func (d *dam) set(shut bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, deliver := range d.held {
		deliver()
	}
	d.shut, d.held = shut, nil
}

func TestAnAdoptionThatWasGivenUpOnDoesNotEndTheNext(t *testing.T) {
	inCluster(t, hosts(1, 4, 0), func(c *cluster) {
		handle := c.reserve(c.nodes[0], "4 core", hard.Detached()).Handle()
		d := &dam{Transport: c.net.Dial()}
		client := c.open(hard.Config{Name: "client", Transport: d, Join: []string{c.nodes[0].Addr()}, Cache: c.cache}, "")
		c.must(client.WaitJoined(c.Context()))
		d.set(true)
		ctx, cancel := context.WithTimeout(c.Context(), time.Second)
		defer cancel()
		if _, err := client.Adopt(ctx, handle); !errors.Is(err, context.DeadlineExceeded) {
			c.Fatal(err)
		}
		time.AfterFunc(100*time.Millisecond, func() { d.set(false) })
		lease, err := client.Adopt(c.Context(), handle)
		c.must(err)
		if synctest.Wait(); !lease.Valid() {
			c.Errorf("it was adopted, and has ended with %v", lease.Err())
		}
	})
}

func TestRule7AHolderNoticesASuspensionWithinASecond(t *testing.T) {
	inCluster(t, hosts(1, 4, 0), func(c *cluster) {
		client := c.client(c.nodes[0], adapters.Client)
		lease := c.reserve(client, "1 core", hard.TTL(time.Hour))
		time.Sleep(time.Minute)
		client.Suspend(2 * time.Hour)
		if time.Sleep(time.Second); !ended(lease.Done()) {
			c.Error("Done is still open")
		}
	})
}

func TestTimersThatAreSetAfterASuspensionFire(t *testing.T) {
	inCluster(t, hosts(1, 4, 0), func(c *cluster) {
		client := c.client(c.nodes[0], adapters.Client)
		_, err := client.Discover(c.Context(), query.MustParse("1 core")) // which sets an alarm for a minute on
		c.must(err)
		time.Sleep(time.Second)
		client.Suspend(time.Hour)
		lease := c.reserve(client, "1 core", hard.TTL(3*time.Second))
		if time.Sleep(30 * time.Second); !lease.Valid() {
			c.Error("the lease was not renewed")
		}
	})
}
