package overlay_test

import (
	"fmt"
	"log"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/strategytest"
	"github.com/gohard/go-hard/query"
)

// sweeper is the least strategy: it has the overlay ask every owner that might serve.
type sweeper struct{}

func (sweeper) Name() string                         { return "sweeper" }
func (sweeper) Start(env *overlay.Env) overlay.Agent { return sweepAgent{env} }

type sweepAgent struct{ env *overlay.Env }

func (a sweepAgent) Search(sq overlay.SubQuery)          { a.env.Sweep(sq.ID(), nil) }
func (sweepAgent) Cancel(overlay.SearchID)               {}
func (sweepAgent) Receive(overlay.Peer, overlay.Message) {}
func (sweepAgent) Tick()                                 {}
func (sweepAgent) Changed(overlay.Change)                {}

func ExampleStrategy() {
	members := strategytest.Members(codec.NewHost("plain", codec.Cores(4, nil)), codec.NewHost("fancy", codec.GPUs(1, nil)))
	cluster, err := strategytest.NewCluster(sweeper{}, 1, members)
	if err != nil {
		log.Fatal(err)
	}
	r := cluster.Ask(0, overlay.Ask{Request: query.MustParse("1 gpu")})
	fmt.Println(r.Answer.Resources[0].ID)
	// Output: fancy/gpu/0
}
