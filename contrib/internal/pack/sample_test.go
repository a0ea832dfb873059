package pack

import (
	"testing"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query"
)

// A witness counts the fits in which it was shown hosts of both sizes.
type witness struct {
	sizes       map[int]bool
	fits, mixed int
}

func (w *witness) Rank(c query.Candidate) (float64, bool) {
	if len(c.Picks) > 0 {
		w.sizes[len(c.Stock.Free[0])] = true
	}
	return query.Spread{}.Rank(c)
}

func (w *witness) Learn(*query.Query, query.Outcome) {
	if w.fits++; len(w.sizes) == 2 {
		w.mixed++
	}
	clear(w.sizes)
}

func TestARankerIsShownUnlikeHosts(t *testing.T) {
	e := experiment(t, 0, "1,1")
	for i, h := range experiment(t, 64, "1,1").Inventory.Hosts {
		e.Inventory.Hosts = append(e.Inventory.Hosts, codec.NewHost(h.Name, append(h.Vnodes, codec.MemoryPool(64<<(30+i%2)))...))
	}
	for seed := range uint64(3) {
		w := &witness{sizes: map[int]bool{}}
		e.NewRanker, e.Compare = func() query.Ranker { return w }, 8
		if mustRun(t, e, seed); w.mixed < w.fits*3/4 {
			t.Errorf("seed %d: %d fits of %d had both sizes of host to choose from", seed, w.mixed, w.fits)
		}
	}
}
