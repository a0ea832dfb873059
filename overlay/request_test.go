package overlay_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/overlay/strategytest"
	"github.com/gohard/go-hard/query"
)

// A stalling strategy sweeps every search until it is stalled, and then ends none.
type stalling struct{ stalled bool }

func (*stalling) Name() string { return "stalling" }

func (s *stalling) Start(env *overlay.Env) overlay.Agent { return stallingAgent{sweepAgent{env}, s} }

type stallingAgent struct {
	sweepAgent
	*stalling
}

func (a stallingAgent) Search(sq overlay.SubQuery) {
	if !a.stalled {
		a.sweepAgent.Search(sq)
	}
}

func clusterOf(t *testing.T, s overlay.Strategy, hosts ...codec.Host) *strategytest.Cluster {
	t.Helper()
	c, err := strategytest.NewCluster(s, 1, append([]strategytest.Member{{Name: "asker"}}, strategytest.Members(hosts...)...))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func reserve(t *testing.T, c *strategytest.Cluster, request string) *overlay.Lease {
	t.Helper()
	r := c.Ask(0, overlay.Ask{Mode: overlay.Reserve, Request: query.MustParse(request)})
	if r.Err != nil {
		t.Fatal(r.Err)
	}
	return r.Lease
}

// compareAmong has a ranker compare so many of some hosts, of which only every so many is free. It
// returns how many free ones the ranker saw, and what that cost.
func compareAmong(t *testing.T, compare, count, every int) (free, messages int) {
	hosts := make([]codec.Host, count)
	for i := range hosts {
		hosts[i] = codec.NewHost(fmt.Sprint("n", i), codec.GPUs(1, nil))
	}
	c := clusterOf(t, sweeper{}, hosts...)
	for i, h := range hosts {
		if i%every != 0 {
			reserve(t, c, "1 gpu(host = "+h.Name+")")
		}
	}
	seen := map[string]bool{}
	ranker := query.RankerFunc(func(c query.Candidate) (float64, bool) {
		if c.Stock.Free[0][0] > 0 {
			seen[c.Stock.Host.Name] = true
		}
		return 0, true
	})
	r := c.Ask(0, overlay.Ask{Request: query.MustParse("1 gpu"), Ranker: ranker, Compare: compare})
	if r.Err != nil {
		t.Fatal(r.Err)
	}
	return len(seen), r.Answer.Messages
}

func TestFullHostsDoNotCountTowardsCompare(t *testing.T) {
	if free, _ := compareAmong(t, 4, 16, 4); free != 4 {
		t.Errorf("of four free hosts the ranker saw %d", free)
	}
}

func TestCompareStillBoundsASearchOfAFullCluster(t *testing.T) {
	const hosts = 100
	if _, messages := compareAmong(t, 6, hosts, 20); messages >= 2*hosts {
		t.Errorf("it took %d messages, as if every host were asked", messages)
	}
}

func TestAWaitersSecondSearchHasATimeOutToo(t *testing.T) {
	strategy := &stalling{}
	c := clusterOf(t, strategy, codec.NewHost("gpus", codec.GPUs(1, nil)), codec.NewHost("cores", codec.Cores(1, nil)))
	inTheWay := reserve(t, c, "1 gpu")
	var waiter overlay.Call
	c.Call(0, func(m *overlay.Machine, now overlay.Time) overlay.Call {
		waiter = m.Ask(now, overlay.Ask{Mode: overlay.Reserve, Request: query.MustParse("1 gpu + 1 core any host"), Wait: 5 * time.Second})
		return 0
	})
	c.Wait(time.Second)
	c.Crash(2)
	strategy.stalled = true
	c.Call(0, func(m *overlay.Machine, now overlay.Time) overlay.Call { return m.ReleaseLease(now, inTheWay) })
	if err := c.Call(0, func(*overlay.Machine, overlay.Time) overlay.Call { return waiter }).Err; !errors.Is(err, overlay.ErrIncomplete) {
		t.Errorf("the waiter got %v", err)
	}
}

func TestAnOfferThatCannotBeReadLeavesARefusalIncomplete(t *testing.T) {
	for what, damage := range map[string]func(*wire.Offer){
		"host":    func(o *wire.Offer) { o.Host = []byte{0xFF} },
		"amounts": func(o *wire.Offer) { o.Free = []int64{1, 1} },
	} {
		w := newTrio(t)
		w.tamper = func(f *wire.Frame) bool {
			for _, o := range append(f.GetStrategy().GetOffers(), f.GetFindings().GetOffer()) {
				if o != nil {
					damage(o)
				}
			}
			return true
		}
		w.machines[0].Ask(w.now, overlay.Ask{Request: query.MustParse("2 gpu")})
		if w.run(20 * time.Second); len(w.results) != 1 || !errors.Is(w.results[0].Err, overlay.ErrIncomplete) {
			t.Errorf("with its %s damaged: %+v", what, w.results)
		}
	}
}

func TestCancellingWhileASlowGrantIsConfirmedGivesItBack(t *testing.T) {
	w, confirming := newTrio(t), false
	const term = 2 * time.Second
	late := w.now.Mono + term/2
	w.tamper = func(f *wire.Frame) bool {
		confirming = confirming || f.GetRenew() != nil
		return f.GetRenew() == nil && (f.GetMainReply() == nil || w.now.Mono > late)
	}
	call := w.machines[2].Ask(w.now, overlay.Ask{Mode: overlay.Reserve, Request: query.MustParse("2 gpu"), Term: term})
	for end := late + term/2; !confirming; w.run(time.Millisecond) {
		if w.now.Mono += time.Millisecond; w.now.Mono > end {
			t.Fatalf("the grant was never confirmed: %+v", w.results)
		}
	}
	w.tamper = nil
	w.machines[2].Cancel(w.now, call)
	w.run(200 * time.Millisecond)
	if len(w.results) != 1 || !errors.Is(w.results[0].Err, overlay.ErrCancelled) {
		t.Errorf("the results are %+v", w.results)
	}
	if free := w.machines[1].Position().FreeGPUs; free != 2 {
		t.Errorf("%v GPUs are free", free)
	}
}
