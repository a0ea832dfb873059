package strategytest

import (
	"bytes"
	"math/rand/v2"
	"slices"

	"github.com/gohard/go-hard/overlay"
)

// A spy stands between machines and their agents.
type spy struct {
	overlay.Strategy
	calls int // of Receive and Tick

	// Each of the next so many messages comes with damaged copies.
	garble int
	random *rand.Rand
}

type spyAgent struct {
	overlay.Agent
	spy *spy
}

func (s *spy) Start(env *overlay.Env) overlay.Agent { return spyAgent{s.Strategy.Start(env), s} }

// Mingles keeps the overlay as it would be without the spy.
func (s *spy) Mingles() bool {
	m, ok := s.Strategy.(overlay.Mingler)
	return ok && m.Mingles()
}

func (a spyAgent) Tick() {
	a.spy.calls++
	a.Agent.Tick()
}

func (a spyAgent) Receive(from overlay.Peer, msg overlay.Message) {
	a.spy.calls++
	if a.spy.garble == 0 {
		a.Agent.Receive(from, msg)
		return
	}
	a.spy.garble--
	all := append(damaged(msg, a.spy.random), msg)
	a.spy.random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	for _, m := range all {
		a.Agent.Receive(from, m)
	}
}

// damaged returns a message with parts left out, cut short, and overwritten.
func damaged(msg overlay.Message, random *rand.Rand) []overlay.Message {
	noise := make([]byte, 1+random.IntN(40))
	for i := range noise {
		noise[i] = byte(random.Uint32())
	}
	bodies := [][]byte{nil, noise, bytes.Repeat([]byte{0xFF}, 12)}
	if n := len(msg.Body); n > 0 {
		flipped := slices.Clone(msg.Body)
		flipped[random.IntN(n)] ^= 1 << random.IntN(8)
		bodies = append(bodies, flipped, slices.Clip(msg.Body[:random.IntN(n)]))
	}
	all := []overlay.Message{{}, {Body: msg.Body}, {Body: msg.Body, Offers: msg.Offers}}
	for _, body := range bodies {
		all = append(all, overlay.Message{SubQuery: msg.SubQuery, Offers: msg.Offers, Body: body})
	}
	return all
}
