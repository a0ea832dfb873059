package sim

import (
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/gohard/go-hard/overlay"
)

// A digest is a running hash of events. It leaves out the bytes of frames, which
// differ when a request is traced.
type digest uint64

func (d *digest) add(words ...uint64) {
	for _, w := range words {
		*d = digest(bits.RotateLeft64((uint64(*d)^w)*0x9e3779b97f4a7c15, 29) + 1)
	}
}

func (d *digest) frame(p Packet) {
	d.add(uint64(p.At), uint64(p.From), uint64(p.To), uint64(p.Size), uint64(p.Cause))
}

func (d *digest) result(n *Node, r overlay.Result) {
	d.add(uint64(n.w.now), uint64(n.index), uint64(r.Call))
	if r.Err != nil {
		d.add(xxhash.Sum64String(r.Err.Error()))
	}
	if r.Answer != nil {
		for i := range r.Answer.Resources {
			found := &r.Answer.Resources[i]
			d.add(xxhash.Sum64String(found.ID), uint64(found.Amount), found.Fence)
		}
	}
}

func (d *digest) lease(n *Node, l overlay.Lease) {
	d.add(uint64(n.w.now), uint64(n.index), xxhash.Sum64(l.ID[:]), uint64(l.Deadline))
}

func (d *digest) notice(n *Node, what overlay.Notice) {
	d.add(uint64(n.w.now), uint64(n.index), uint64(what.Event))
}
