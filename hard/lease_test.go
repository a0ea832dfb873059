package hard_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gohard/go-hard/adapters"
	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/query"
)

// gpuOwner is a cluster in which only the last node has a GPU.
func gpuOwner() []codec.Host { return append(hosts(3, 4, 0), host("owner", 4, 1)) }

func TestALeaseRenewsItselfUntilReleased(t *testing.T) {
	inCluster(t, gpuOwner(), func(c *cluster) {
		lease := c.reserve(c.nodes[0], "1 gpu", hard.TTL(time.Second), hard.User("ada"), hard.Note("training"))
		time.Sleep(time.Minute)
		refusal := c.refused(c.nodes[1], "1 gpu", hard.ErrBusy)
		if b := refusal.BlockedBy; !lease.Valid() || len(b) != 1 || b[0].Lease != lease.ID() || b[0].User != "ada" || b[0].Host != "owner" {
			c.Fatalf("valid %v, blocked by %v", lease.Valid(), b)
		}
		c.must(lease.Release(c.Context()))
		if lease.Valid() || !ended(lease.Done()) || !errors.Is(lease.Err(), hard.ErrReleased) {
			c.Errorf("after release: valid %v, error %v", lease.Valid(), lease.Err())
		}
		next := c.reserve(c.nodes[1], "1 gpu")
		if next.Resources()[0].Fence <= lease.Resources()[0].Fence {
			c.Error("the fence did not rise")
		}
		c.must(lease.Release(c.Context()))
		c.refused(c.nodes[2], "1 gpu", hard.ErrBusy) // a second release does not free the next lease
	})
}

func TestSixtyFourRequestsRaceForEightGPUs(t *testing.T) {
	inCluster(t, hosts(4, 4, 2), func(c *cluster) {
		var attempts []*attempt
		for i := range 64 {
			attempts = append(attempts, c.attempt(c.nodes[i%4], "1 gpu"))
		}
		var won []hard.Resource
		for _, a := range attempts {
			if <-a.done; a.err == nil {
				won = append(won, a.lease.Resources()...)
			} else if !errors.Is(a.err, hard.ErrBusy) {
				c.Error(a.err)
			}
		}
		if got := ids(won); len(got) != 8 || len(slices.Compact(got)) != 8 {
			c.Errorf("granted %v", ids(won))
		}
	})
}

func TestOfTwoRivalsOneWinsWhole(t *testing.T) {
	inCluster(t, append(hosts(2, 4, 4), host("a", 1, 0), host("b", 1, 0)), func(c *cluster) {
		for round := range 40 {
			a, b := c.attempt(c.nodes[round%4], "6 gpu"), c.attempt(c.nodes[(round+1)%4], "6 gpu")
			<-a.done
			<-b.done
			if a.err != nil {
				a, b = b, a
			}
			if a.err != nil || !errors.Is(b.err, hard.ErrBusy) {
				c.Fatalf("round %d: %v, and %v", round, a.err, b.err)
			}
			c.must(c.reserve(c.nodes[2], "2 gpu").Release(c.Context())) // the loser kept nothing
			c.must(a.lease.Release(c.Context()))
		}
	})
}

func TestAHolderThatIsCutOffLosesItsLeaseBeforeItIsGrantedAgain(t *testing.T) {
	inCluster(t, gpuOwner(), func(c *cluster) {
		lease := c.reserve(c.nodes[1], "1 gpu", hard.TTL(5*time.Second))
		c.net.Isolate("n1")
		next := c.reserve(c.nodes[2], "1 gpu", hard.Wait(time.Minute))
		if lease.Valid() || !errors.Is(lease.Err(), hard.ErrLost) || next.Resources()[0].Fence <= lease.Resources()[0].Fence {
			c.Errorf("valid %v, error %v", lease.Valid(), lease.Err())
		}
	})
}

func TestALeaseOutlivesItsOwnersRestartAtANewAddress(t *testing.T) {
	inCluster(t, gpuOwner(), func(c *cluster) {
		lease := c.reserve(c.nodes[0], "1 gpu")
		c.restart(c.nodes[3], "elsewhere")
		time.Sleep(5 * time.Minute)
		if c.refused(c.nodes[1], "1 gpu", hard.ErrBusy); !lease.Valid() {
			c.Fatal(lease.Err())
		}
		c.must(lease.Release(c.Context()))
		c.reserve(c.nodes[1], "1 gpu")
	})
}

func TestAnAdoptedLeaseIsFreeOnlyWhenEveryHolderHasLetGo(t *testing.T) {
	inCluster(t, gpuOwner(), func(c *cluster) {
		first := c.reserve(c.nodes[0], "1 gpu + 1 core")
		second, err := c.nodes[1].Adopt(c.Context(), first.Handle())
		c.must(err)
		if !slices.Equal(ids(first.Resources()), ids(second.Resources())) {
			c.Fatalf("adopted %v of %v", ids(second.Resources()), ids(first.Resources()))
		}
		c.must(first.Release(c.Context()))
		if c.refused(c.nodes[2], "1 gpu", hard.ErrBusy); !second.Valid() {
			c.Fatal("the second holder has not been told yet")
		}
		c.reserve(c.nodes[2], "1 gpu", hard.Wait(time.Minute))
		if second.Valid() || !errors.Is(second.Err(), hard.ErrLost) {
			c.Errorf("second holder: valid %v, error %v", second.Valid(), second.Err())
		}
		if _, err := c.nodes[1].Adopt(c.Context(), first.Handle()); !errors.Is(err, hard.ErrLost) {
			c.Errorf("adopting an ended lease: %v", err)
		}
	})
}

func TestADetachedLeaseRunsOutUnlessItsHandleRenewsIt(t *testing.T) {
	inCluster(t, gpuOwner(), func(c *cluster) {
		handle := c.reserve(c.client(c.nodes[0], adapters.Client), "1 gpu", hard.Detached(), hard.TTL(time.Minute)).Handle()
		time.Sleep(50 * time.Second)
		renewed, err := c.nodes[1].Renew(c.Context(), handle, 0)
		c.must(err)
		if left := time.Until(renewed.Expires()); left < 58*time.Second || left > time.Minute {
			c.Errorf("renewed for %v", left)
		}
		time.Sleep(50 * time.Second)
		c.refused(c.nodes[2], "1 gpu", hard.ErrBusy)
		time.Sleep(11 * time.Second)
		handle = c.reserve(c.nodes[2], "1 gpu", hard.Detached()).Handle()
		c.must(c.nodes[0].Release(c.Context(), handle))
		c.reserve(c.nodes[2], "1 gpu")
	})
}

func TestADamagedHandleIsNamedAsSuch(t *testing.T) {
	inCluster(t, gpuOwner(), func(c *cluster) {
		handle := c.reserve(c.nodes[0], "1 gpu").Handle()
		for _, bad := range []hard.Handle{"", "junk", handle[:len(handle)-3], handle[:10] + "AAAA" + handle[14:]} {
			var input *codec.InputError
			if _, err := c.nodes[1].Adopt(c.Context(), bad); !errors.As(err, &input) || !strings.Contains(err.Error(), "handle") {
				c.Errorf("%q: %v", bad, err)
			}
		}
	})
}

func TestALeaseGrowsAndShrinks(t *testing.T) {
	inCluster(t, hosts(3, 4, 0), func(c *cluster) {
		lease := c.reserve(c.nodes[0], "3 core", hard.TTL(time.Second))
		c.must(lease.Grow(c.Context(), query.MustParse("6 core")))
		if err := lease.Grow(c.Context(), query.MustParse("4 core")); !errors.Is(err, hard.ErrBusy) || len(lease.Resources()) != 9 {
			c.Fatalf("growing too far: %v, with %d cores", err, len(lease.Resources()))
		}
		c.must(lease.Shrink(c.Context(), lease.Resources()[:7]...))
		time.Sleep(time.Minute)
		if free := c.freeCores(); !lease.Valid() || len(lease.Resources()) != 2 || free != 10 {
			c.Fatalf("%d cores held and %v free; %v", len(lease.Resources()), free, lease.Err())
		}
		if c.must(lease.Release(c.Context())); c.freeCores() != 12 {
			c.Error("not all is free again")
		}
	})
}

func TestWhatOneHolderGivesBackStaysWithAnotherUntilItKnows(t *testing.T) {
	inCluster(t, hosts(1, 2, 0), func(c *cluster) {
		first := c.reserve(c.nodes[0], "2 core")
		second, err := c.client(c.nodes[0], adapters.Client).Adopt(c.Context(), first.Handle())
		c.must(err)
		c.must(first.Shrink(c.Context(), first.Resources()[0]))
		c.refused(c.nodes[0], "1 core", hard.ErrBusy)
		c.reserve(c.nodes[0], "1 core", hard.Wait(time.Minute))
		if !second.Valid() || len(second.Resources()) != 1 {
			c.Errorf("the other holder has %v; %v", ids(second.Resources()), second.Err())
		}
	})
}

func TestDiscoverHoldsUntilAcceptedDeclinedOrLapsed(t *testing.T) {
	inCluster(t, gpuOwner(), func(c *cluster) {
		for _, asker := range []*hard.Node{c.nodes[0], c.nodes[3], c.client(c.nodes[1], adapters.Client)} {
			discover := func() *hard.Offer {
				offer, err := asker.Discover(c.Context(), query.MustParse("1 gpu"))
				c.must(err)
				time.Sleep(time.Millisecond) // so that the rival is the younger
				c.refused(c.nodes[2], "1 gpu", hard.ErrBusy)
				return offer
			}
			discover().Decline()
			time.Sleep(time.Millisecond)
			offer := discover()
			lease, err := offer.Accept(c.Context())
			c.must(err)
			if offer.Decline(); !slices.Equal(ids(lease.Resources()), ids(offer.Resources())) || !lease.Valid() {
				c.Fatalf("offered %v, leased %v", ids(offer.Resources()), ids(lease.Resources()))
			}
			c.must(lease.Release(c.Context()))

			offer = discover()
			time.Sleep(6 * time.Second)
			rival := c.reserve(c.nodes[2], "1 gpu")
			if _, err := offer.Accept(c.Context()); !errors.Is(err, hard.ErrBusy) {
				c.Fatalf("accepting too late: %v", err)
			}
			c.must(rival.Release(c.Context()))
		}
	})
}

func TestACancelledRequestKeepsNothing(t *testing.T) {
	inCluster(t, hosts(2, 4, 0), func(c *cluster) {
		c.reserve(c.nodes[0], "1 core")
		for _, asker := range []*hard.Node{c.nodes[1], c.client(c.nodes[1], adapters.Client)} {
			ctx, cancel := context.WithCancel(c.Context())
			time.AfterFunc(time.Second, cancel)
			if _, err := asker.Reserve(ctx, query.MustParse("8 core"), hard.Wait(time.Hour)); !errors.Is(err, context.Canceled) {
				c.Fatal(err)
			}
			if free := c.freeCores(); free != 7 {
				c.Errorf("%v cores are free", free)
			}
		}
	})
}

func TestAClientReachesAnOwnerThroughItsMember(t *testing.T) {
	inCluster(t, gpuOwner(), func(c *cluster) {
		cfg := c.config("client")
		client := c.open(cfg, "client")
		c.net.Cut("client", "owner")
		lease := c.reserve(client, "1 gpu", hard.TTL(5*time.Second))
		if time.Sleep(time.Minute); !lease.Valid() {
			c.Fatal(lease.Err())
		}
		c.must(lease.Release(c.Context()))
		c.reserve(c.nodes[0], "1 gpu")
	})
}
