package sim

import (
	"time"

	"github.com/gohard/go-hard/overlay"
)

// Nobody is the Packet.To of a frame for an address that no node has.
const Nobody = -1

// A Packet is a frame on its way.
type Packet struct {
	At       time.Duration // when it is sent
	From, To int           // the nodes' indexes
	Cause    overlay.Call  // the request that it is for, or zero for upkeep

	// Size is its bytes, less any that are there only because it is traced.
	Size int
	Data []byte // must not be changed
}

// A Network decides what becomes of frames. It knows nodes by their indexes, which
// count from 0 in the order that they were added. For a run to be repeatable it takes
// its randomness from Rand.
type Network interface {
	// Carry appends a delay for each copy of the packet that arrives: none if it is
	// lost, and several if it is repeated. It is never given one for Nobody.
	Carry(p Packet, delays []time.Duration) []time.Duration

	// Distance returns the least time that a frame takes between two nodes. It must
	// change nothing that Carry depends on.
	Distance(from, to int) time.Duration
}

// Flat is a network without loss or queues in which all nodes are equally far apart.
type Flat struct {
	Latency   time.Duration // one way
	Bandwidth uint64        // bits a second; zero is unlimited
}

// Carry implements Network.
func (f Flat) Carry(p Packet, delays []time.Duration) []time.Duration {
	return append(delays, f.Latency+Serialisation(p.Size, f.Bandwidth))
}

// Distance implements Network.
func (f Flat) Distance(from, to int) time.Duration {
	if from == to {
		return 0
	}
	return f.Latency
}

// Serialisation returns how long some bytes take to enter a link of so many bits a
// second, where zero is unlimited.
func Serialisation(bytes int, bandwidth uint64) time.Duration {
	if bandwidth == 0 {
		return 0
	}
	return time.Duration(uint64(bytes) * 8 * uint64(time.Second) / bandwidth)
}
