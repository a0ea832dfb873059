package mesh_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/contrib/strategy/hco"
	"github.com/gohard/go-hard/contrib/strategy/sord"
	"github.com/gohard/go-hard/contrib/strategy/vird"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/query"
)

func TestANodeFindsAndIsFoundAsSoonAsItHasJoined(t *testing.T) {
	for _, s := range []overlay.Strategy{
		hco.New(hco.Options{}), hco.Sword(hco.Options{}), vird.New(vird.Options{}), sord.New(sord.Options{}), sord.Random(sord.Options{}),
	} {
		for _, members := range []int{1, 3, 20} {
			t.Run(fmt.Sprint(s.Name(), " among ", members), func(t *testing.T) { askAroundANewcomer(t, s, members) })
		}
	}
}

func askAroundANewcomer(t *testing.T, s overlay.Strategy, members int) {
	w, err := sim.NewWorld(sim.Config{Seed: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	add := func(kind codec.Kind, join ...overlay.Addr) *sim.Node {
		host := codec.NewHost(fmt.Sprint(len(w.Nodes())), codec.Units(kind, 1, nil))
		n, err := w.Add(sim.NodeConfig{Host: &host, Strategy: s, Join: join})
		if err != nil {
			t.Fatal(err)
		}
		return n
	}
	add("tape")
	for range members - 1 {
		add("disk", "0")
	}
	w.RunFor(10 * time.Second)
	newcomer := add("fpga", "0")
	if joined, err := w.Run(t.Context(), time.Second, newcomer.Joined); !joined {
		t.Fatal("it did not join:", err)
	}
	unanswered := 0
	ask := func(n *sim.Node, text string, after time.Duration) {
		unanswered++
		w.After(after, func() {
			n.Ask(overlay.Ask{Request: query.MustParse(text)}, func(r overlay.Result) {
				if unanswered--; r.Err != nil {
					t.Errorf("after %v, at node %s: %v", after, n.Name(), r.Err)
				}
			})
		})
	}
	for after := time.Duration(0); after < 3*time.Second; after += 20*time.Millisecond + after/4 {
		ask(newcomer, "1 tape", after)
		ask(w.Nodes()[0], "1 fpga", after)
		ask(w.Nodes()[members-1], "1 fpga", after)
	}
	if w.RunFor(6 * time.Second); unanswered > 0 {
		t.Errorf("%d requests have not ended", unanswered)
	}
}
