package overlay

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/ledger"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// A Resource is an amount of one unit or pool, found for one item of a request. Its
// maps and slices are shared, and must not be changed.
type Resource struct {
	ID    string // host/kind/index: stable, and unique in the cluster
	Kind  codec.Kind
	Index int
	Host  string
	Owner string // the node that offers it

	// Amount is bytes if Measure is codec.Bytes, and otherwise thousandths.
	Amount  codec.Amount
	Measure codec.Dimension

	// Fence rises with each lease on the resource, so whatever the resource guards
	// can turn away a holder whose lease has been succeeded. It is zero until reserved.
	Fence uint64

	// Item counts the request's items from 0 in reading order, and Copy has an index
	// for each bracket around the item, outermost first.
	Item int
	Copy []int

	Die, Package, NUMA int   // or codec.Nowhere
	CPUs               []int // a core's hardware threads, as the operating system numbers them
	Device             string

	Attributes codec.Attributes // its own, its die's and its host's
	Labels     codec.Labels
}

// Quantity returns the amount in whole units, or in bytes.
func (r Resource) Quantity() float64 {
	if r.Measure == codec.Bytes {
		return float64(r.Amount)
	}
	return float64(r.Amount) / float64(codec.Whole)
}

// MarshalJSON writes the resource as the command line does.
func (r Resource) MarshalJSON() ([]byte, error) {
	out := struct {
		ID         string           `json:"id"`
		Kind       codec.Kind       `json:"kind"`
		Host       string           `json:"host"`
		Amount     json.Number      `json:"amount"`
		Fence      string           `json:"fence,omitempty"`
		Item       int              `json:"item"`
		Copy       []int            `json:"copy"`
		CPUs       []int            `json:"cpus"`
		NUMA       *int             `json:"numa"`
		Device     string           `json:"device"`
		Attributes codec.Attributes `json:"attributes"`
		Labels     codec.Labels     `json:"labels,omitempty"`
	}{
		ID: r.ID, Kind: r.Kind, Host: r.Host, Amount: json.Number(strconv.FormatFloat(r.Quantity(), 'f', -1, 64)),
		Item: r.Item, Copy: append([]int{}, r.Copy...), CPUs: append([]int{}, r.CPUs...),
		Device: r.Device, Attributes: r.Attributes, Labels: r.Labels,
	}
	if r.Fence != 0 {
		out.Fence = strconv.FormatUint(r.Fence, 10)
	}
	if r.NUMA != codec.Nowhere {
		out.NUMA = &r.NUMA
	}
	if out.Attributes == nil {
		out.Attributes = codec.Attributes{}
	}
	return json.Marshal(out)
}

// appendResources appends the resources of one piece of an owner's answer.
func (m *Machine) appendResources(all []Resource, g *wire.Granted, p *wire.Piece) []Resource {
	d, err := m.described(g.Host)
	if err != nil {
		d = &description{host: &codec.Host{Name: g.Owner.GetName()}}
	}
	all = slices.Grow(all, len(p.Claims))
	for _, c := range p.Claims {
		r := d.resourceOf(c)
		r.Owner, r.Fence = g.Owner.GetName(), p.Fence
		all = append(all, r)
	}
	return all
}

// resourceOf describes a claim, as far as the host still has its hardware.
func (d *description) resourceOf(c *wire.Claim) Resource {
	r := Resource{
		Kind: codec.Kind(c.Kind), Index: int(c.Index), Host: d.host.Name, Amount: codec.Amount(c.Amount), Item: int(c.Item),
		Device: c.Device, Die: codec.Nowhere, Package: codec.Nowhere, NUMA: codec.Nowhere, Labels: d.host.Labels,
	}
	for _, i := range c.Copy {
		r.Copy = append(r.Copy, int(i))
	}
	v, u, ok := ledger.Find(d.host, c)
	if !ok {
		r.ID = fmt.Sprintf("%s/%s/%d", r.Host, r.Kind, r.Index)
		if r.Kind == codec.Memory {
			r.Measure = codec.Bytes
		}
		return r
	}
	vnode := &d.host.Vnodes[v]
	r.ID, r.Attributes, r.Measure = d.ids()[d.first[v]+u], d.attributes()[v], vnode.Measure
	r.Die, r.Package, r.NUMA, r.CPUs = vnode.Die, vnode.Package, vnode.NUMA, vnode.Units[u].CPUs
	return r
}

func sortResources(all []Resource) {
	order := func(a, b Resource) int {
		if c := cmp.Or(cmp.Compare(a.Item, b.Item), slices.Compare(a.Copy, b.Copy)); c != 0 {
			return c
		}
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Index, b.Index))
	}
	if !slices.IsSortedFunc(all, order) {
		slices.SortStableFunc(all, order)
	}
}
