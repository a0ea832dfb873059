package overlay

// This file drops the copies that a network makes of a strategy's messages. A strategy passes
// messages on, so copies of copies would otherwise multiply with every hop.

import "slices"

// maxEchoes is how many of the latest messages a copy is known among.
const maxEchoes = 128

type echoes struct {
	serial uint32   // of the last message sent
	heard  []uint32 // a ring
	next   int
}

// nextSerial numbers a message. Each run of a node starts from another number.
func (m *Machine) nextSerial() uint32 {
	m.echoes.serial++
	return uint32(m.boot) + m.echoes.serial
}

// repeated notes a message, and reports whether it has come before.
func (e *echoes) repeated(serial uint32) bool {
	switch {
	case slices.Contains(e.heard, serial):
		return true
	case len(e.heard) < maxEchoes:
		e.heard = append(e.heard, serial)
	default:
		e.heard[e.next], e.next = serial, (e.next+1)%maxEchoes
	}
	return false
}
