package overlay

import (
	"cmp"
	"errors"
	"sync"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/ledger"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/query"
	"github.com/gohard/go-hard/store/cache"
)

// The namespaces of the cache. Those that depend on the schema add its fingerprint.
const (
	cachedStamps = iota + 1
	cachedHosts
	cachedQueries
)

// A description is a host in every form that a node needs. It is immutable, so
// nodes may share it through the cache.
type description struct {
	host   *codec.Host
	bytes  []byte
	traits []codec.Traits
	first  []int  // see ledger.Firsts
	card   []byte // its stamps; only for the node's own

	// attributes returns each vnode's values and its host's together, and ids each
	// unit's id.
	attributes func() []codec.Attributes
	ids        func() []string
}

func newDescription(s *codec.Schema, h *codec.Host, encoded []byte) *description {
	d := &description{host: h, bytes: encoded, first: ledger.Firsts(h), traits: make([]codec.Traits, len(h.Vnodes))}
	for v := range d.traits {
		d.traits[v] = s.Traits(h, v)
	}
	d.attributes = sync.OnceValue(func() []codec.Attributes {
		all := make([]codec.Attributes, len(d.traits))
		for v, t := range d.traits {
			all[v] = codec.Attributes{}
			for i, value := range t.Values {
				if value.Known() {
					all[v][s.Attributes()[i].Key] = value
				}
			}
		}
		return all
	})
	d.ids = sync.OnceValue(func() (ids []string) {
		for v := range h.Vnodes {
			for u := range h.Vnodes[v].Units {
				ids = append(ids, h.UnitID(v, u))
			}
		}
		return ids
	})
	return d
}

// describeOwn describes the host that this node offers.
func (m *Machine) describeOwn(h *codec.Host) (*description, error) {
	s := m.cfg.Schema
	var err error
	stamp := func(tier codec.Tier, vnode int) []byte {
		st, failed := s.TierStamp(tier, h, vnode)
		b, _ := st.MarshalBinary()
		err = cmp.Or(err, failed)
		return b
	}
	card := &wire.PlaceCard{HostStamp: stamp(codec.TierSuper, 0)}
	for v := range h.Vnodes {
		card.Vnodes = append(card.Vnodes, &wire.VnodeCard{
			Kind: string(h.Vnodes[v].Kind), DieStamp: stamp(codec.TierAggregate, v), CoreStamp: stamp(codec.TierLeaf, v),
		})
	}
	d := newDescription(s, h, s.AppendHost(nil, h))
	d.card = wire.Encode(card)
	return d, err
}

// described reads a host from a frame.
func (m *Machine) described(b []byte) (*description, error) {
	if len(b) == 0 {
		return nil, errors.New("no host")
	}
	if m.own != nil && len(b) == len(m.own.bytes) && &b[0] == &m.own.bytes[0] {
		return m.own, nil
	}
	s := m.cfg.Schema
	return cache.Load(m.cfg.Cache, s.Fingerprint()+cachedHosts, b, func(b []byte) (*description, error) {
		h, err := s.DecodeHost(b)
		if err != nil {
			return nil, err
		}
		return newDescription(s, h, b), nil
	})
}

// compiled reads a request from a frame, and checks it against the schema.
func (m *Machine) compiled(b []byte) (*query.Query, error) {
	s := m.cfg.Schema
	return cache.Load(m.cfg.Cache, s.Fingerprint()+cachedQueries, b, func(b []byte) (*query.Query, error) {
		var r query.Request
		if err := r.UnmarshalBinary(b); err != nil {
			return nil, err
		}
		return query.Compile(r, s)
	})
}

// stock returns the host's stock, given amounts by unit. Held may be nil.
func (d *description) stock(free, held []codec.Amount) query.Stock {
	return query.Stock{Host: d.host, Traits: d.traits, Free: d.byVnode(free), Held: d.byVnode(held)}
}

func (d *description) byVnode(amounts []codec.Amount) [][]codec.Amount {
	if amounts == nil {
		return nil
	}
	return d.appendByVnode(make([][]codec.Amount, 0, len(d.host.Vnodes)), amounts)
}

func (d *description) appendByVnode(all [][]codec.Amount, amounts []codec.Amount) [][]codec.Amount {
	for v := range d.host.Vnodes {
		all = append(all, amounts[d.first[v]:d.first[v+1]])
	}
	return all
}

func (d *description) units() int { return d.first[len(d.first)-1] }

// capacities returns all that each unit has.
func (d *description) capacities() []codec.Amount {
	all := make([]codec.Amount, d.units())
	for v := range d.host.Vnodes {
		for u := d.first[v]; u < d.first[v+1]; u++ {
			all[u] = d.host.Vnodes[v].Capacity()
		}
	}
	return all
}

// claimOf turns a pick on this host into a claim.
func (d *description) claimOf(p query.Pick) *wire.Claim { return d.claim(&wire.Claim{}, p) }

func (d *description) claim(c *wire.Claim, p query.Pick) *wire.Claim {
	v := &d.host.Vnodes[p.Vnode]
	c.Kind, c.Index, c.Device = string(v.Kind), uint32(v.Units[p.Unit].Index), v.Units[p.Unit].Device
	c.Amount, c.Item = int64(p.Amount), uint32(p.Item)
	for _, i := range p.Copy {
		c.Copy = append(c.Copy, uint32(i))
	}
	return c
}

// claimsOf turns picks on this host into claims, which share their memory.
func (d *description) claimsOf(picks []query.Pick) []*wire.Claim {
	claims, room := make([]*wire.Claim, len(picks)), make([]wire.Claim, len(picks))
	for i, p := range picks {
		claims[i] = d.claim(&room[i], p)
	}
	return claims
}

// runsOf encodes amounts as a count and then the amount, for each run of equal ones.
func runsOf(amounts []codec.Amount) []int64 {
	var runs []int64
	for i, a := range amounts {
		if i > 0 && a == amounts[i-1] {
			runs[len(runs)-2]++
		} else {
			runs = append(runs, 1, int64(a))
		}
	}
	return runs
}

// amountsOf undoes runsOf, for so many units. It returns nil for runs of any other length.
func amountsOf(runs []int64, units int) []codec.Amount {
	if len(runs) == 0 {
		return nil
	}
	amounts := make([]codec.Amount, 0, units)
	for i := 0; i+1 < len(runs); i += 2 {
		if runs[i] < 0 || runs[i] > int64(units-len(amounts)) {
			return nil
		}
		for range runs[i] {
			amounts = append(amounts, codec.Amount(max(runs[i+1], 0)))
		}
	}
	if len(amounts) != units {
		return nil
	}
	return amounts
}
