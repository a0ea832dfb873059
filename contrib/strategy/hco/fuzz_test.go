package hco

import (
	"testing"
	"time"

	"github.com/gohard/go-hard/contrib/strategy/hco/internal/wire"
	"github.com/gohard/go-hard/overlay"
)

// FuzzReceive gives a body to settled nodes, with and without a search, and lets its
// consequences spread. The seeds are one real message of each sort.
func FuzzReceive(f *testing.F) {
	g := newGrid(f, New(Options{}), 2, 3, only(0))
	seen := map[int]bool{}
	g.received = func(_ int, msg overlay.Message) {
		if sort := sortOf(msg.Body); !seen[sort] {
			seen[sort] = true
			f.Add(msg.Body)
		}
	}
	g.add()
	g.RunFor(3 * time.Second)
	g.find(1, "1 fpga")
	g.Nodes()[3].Leave(nil)
	g.RunFor(time.Second)
	f.Fuzz(func(t *testing.T, body []byte) {
		g := newGrid(t, New(Options{}), 2, 3, only(0))
		g.begin(1, "2 fpga", overlay.Ask{})
		g.RunFor(0)
		for _, sq := range []overlay.SubQuery{g.agents[1].searches[0].SubQuery, {}} {
			for i, n := range g.Nodes() {
				n.Call(func(*overlay.Machine, overlay.Time) overlay.Call {
					g.agents[i].nonces = [rememberedNonces]uint32{}
					g.agents[i].Receive(g.agents[2].env.Self(), overlay.Message{SubQuery: sq, Body: body})
					return 0
				}, nil)
			}
		}
		before := g.Traffic()
		if g.RunFor(2 * time.Second); g.Traffic().Since(before).Frames > 20_000 {
			t.Errorf("three nodes sent %d frames", g.Traffic().Since(before).Frames)
		}
	})
}

func sortOf(body []byte) int {
	var m wire.Message
	if m.UnmarshalVT(body) != nil {
		return 0
	}
	r := m.ProtoReflect()
	return int(r.WhichOneof(r.Descriptor().Oneofs().ByName("body")).Number())
}
