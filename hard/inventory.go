package hard

import (
	"context"
	"errors"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay"
)

const sampleEvery = time.Second

// SetInventory changes what the node offers. Leases stay as they are, even on hardware
// that is gone. It returns when every member can find the new hardware. The host's name
// and the schema cannot change.
func (n *Node) SetInventory(ctx context.Context, inv codec.Inventory) error {
	host, err := ownHost(inv, n.name)
	switch {
	case err != nil:
		return err
	case host == nil:
		return errors.New("the inventory has no host: drain the node, or leave, to offer nothing")
	case inv.Schema.Fingerprint() != n.schema.Fingerprint():
		return errors.New("the inventory's schema is not the one that the node was opened with")
	}
	_, err = n.call(ctx, func(now overlay.Time) overlay.Call { return n.machine.SetHost(now, *host) })
	return err
}

// WholeHost is the position of the host's own attributes, for SetDynamic and Probe.Sample.
const WholeHost = overlay.WholeHost

// SetDynamic changes dynamic attributes, such as load, by the position of their vnode in
// the inventory, or WholeHost. The next request sees them. An unknown value
// removes one. If any is wrong, none changes.
func (n *Node) SetDynamic(values map[int]codec.Attributes) error {
	var invalid error
	closed := n.step(func(now overlay.Time) { invalid = n.machine.SetDynamic(now, values) })
	return errors.Join(closed, invalid)
}

// followProbe keeps the dynamic values up to date.
func (n *Node) followProbe(p Probe) {
	var last map[int]codec.Attributes
	for failing := false; ; {
		ctx, cancel := context.WithTimeout(n.life, probeTimeout)
		values, err := p.Sample(ctx)
		if cancel(); err == nil {
			err = n.SetDynamic(values)
		}
		if err == nil {
			last = values
		} else if !failing && n.life.Err() == nil {
			n.log.Warn("could not sample the host, so its dynamic values are unknown", "error", err)
			_ = n.SetDynamic(unknown(last)) // these keys were accepted before
		}
		if failing = err != nil; !n.sleep(sampleEvery) {
			return
		}
	}
}

func unknown(values map[int]codec.Attributes) map[int]codec.Attributes {
	all := map[int]codec.Attributes{}
	for vnode, attributes := range values {
		all[vnode] = codec.Attributes{}
		for key := range attributes {
			all[vnode][key] = codec.Value{}
		}
	}
	return all
}
