package strategytest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/query"
	"github.com/gohard/go-hard/query/querytest"
)

// tries is how often a strategy that may give up is asked for something that is there.
const tries = 8

// A trial is a cluster, with its own account of what is there and what is free.
type trial struct {
	Options
	*Cluster
	spy    *spy
	stocks []query.Stock
	owners []string // by stock

	// brute has brute force, and not query.Fit, say what fits.
	brute bool
}

// form starts a cluster and lets it settle.
func (t *trial) form(seed uint64, members []Member) (err error) {
	t.stocks, t.owners = nil, nil
	for _, m := range members {
		if err := t.stock(m); err != nil {
			return err
		}
	}
	if t.Cluster, err = NewCluster(t.spy, seed, members); err == nil {
		t.Wait(t.Settle)
	}
	return err
}

// stock enters what a member offers, all of it free.
func (t *trial) stock(m Member) error {
	if m.Host == nil {
		return nil
	}
	h, err := codec.Standard().Normalize(*m.Host)
	if err != nil {
		return err
	}
	if at := slices.Index(t.owners, m.Name); at >= 0 {
		t.stocks[at] = query.NewStock(nil, &h)
	} else {
		t.stocks, t.owners = append(t.stocks, query.NewStock(nil, &h)), append(t.owners, m.Name)
	}
	return nil
}

func (t *trial) fits(r query.Request, stocks []query.Stock) bool {
	if t.brute {
		return querytest.Oracle{Stocks: stocks}.Feasible(r)
	}
	q, err := query.Compile(r, nil)
	return err == nil && q.Fit(stocks, query.Options{}).Outcome == query.Fits
}

func (t *trial) fitsIdle(r query.Request) bool {
	idle := make([]query.Stock, len(t.stocks))
	for i, st := range t.stocks {
		idle[i] = query.NewStock(nil, st.Host)
	}
	return t.fits(r, idle)
}

func (t *trial) picks(resources []overlay.Resource) ([]query.Pick, error) {
	picks := make([]query.Pick, len(resources))
	for i, r := range resources {
		p := query.Pick{Stock: slices.Index(t.owners, r.Owner), Unit: -1, Amount: r.Amount, Item: r.Item, Copy: r.Copy}
		if p.Stock >= 0 {
			p.Vnode = slices.IndexFunc(t.stocks[p.Stock].Host.Vnodes, func(v codec.Vnode) bool {
				p.Unit = slices.IndexFunc(v.Units, func(u codec.Unit) bool { return v.Kind == r.Kind && u.Index == r.Index })
				return p.Unit >= 0
			})
		}
		if p.Unit < 0 {
			return nil, fmt.Errorf("%s does not offer %s", r.Owner, r.ID)
		}
		picks[i] = p
	}
	return picks, nil
}

// A standard is how much is expected of an answer.
type standard uint8

const (
	sound    standard = iota // what is returned meets the request, and is free
	truthful                 // and it is unsatisfiable only if it is
	exact                    // and it is busy only if it is, and if the strategy is Complete, never incomplete
)

// judge holds a result to a standard, and enters any lease in the account.
func (t *trial) judge(request query.Request, r overlay.Result, s standard) error {
	var fault error
	var refusal *overlay.Refusal
	switch {
	case r.Err == nil:
		fault = t.enter(request, r)
	case !errors.As(r.Err, &refusal):
		fault = r.Err
	case s == sound:
	case errors.Is(r.Err, overlay.ErrUnsatisfiable) && t.fitsIdle(request):
		fault = fmt.Errorf("the hosts could serve it, but it was refused as %w", r.Err)
	case s == truthful:
	case errors.Is(r.Err, overlay.ErrBusy) && !t.fitsIdle(request):
		fault = fmt.Errorf("even idle hosts could not serve it, but it was refused as %w", r.Err)
	case !t.Complete:
	case t.fits(request, t.stocks):
		fault = fmt.Errorf("it fits what is free, but it was refused as %w", r.Err)
	case errors.Is(r.Err, overlay.ErrIncomplete):
		fault = fmt.Errorf("every node answers, but it was refused as %w", r.Err)
	}
	if fault != nil {
		return fmt.Errorf("%q: %w", request, fault)
	}
	return nil
}

func (t *trial) enter(request query.Request, r overlay.Result) error {
	picks, err := t.picks(r.Answer.Resources)
	if err == nil {
		err = querytest.Oracle{Stocks: t.stocks}.Verify(request, picks)
	}
	if err == nil && r.Lease != nil {
		for _, p := range picks {
			t.stocks[p.Stock].Free[p.Vnode][p.Unit] -= p.Amount
		}
	}
	return err
}

func (t *trial) release(node int, l *overlay.Lease) error {
	if l == nil {
		return nil
	}
	picks, err := t.picks(l.Resources)
	for _, p := range picks {
		t.stocks[p.Stock].Free[p.Vnode][p.Unit] += p.Amount
	}
	r := t.Call(node, func(m *overlay.Machine, now overlay.Time) overlay.Call { return m.ReleaseLease(now, l) })
	return errors.Join(err, r.Err)
}

// request makes a request, and judges its result.
func (t *trial) request(node int, mode overlay.Mode, text string, s standard) (overlay.Result, error) {
	request := query.MustParse(text)
	r := t.Ask(node, overlay.Ask{Mode: mode, Request: request})
	if err := t.judge(request, r, s); err != nil {
		return r, fmt.Errorf("%v at %s: %w", mode, t.nodes[node].Name, err)
	}
	return r, nil
}

// obtain reserves something that is there, and releases it. A strategy that may give up
// has several tries, from one node after another.
func (t *trial) obtain(node int, text string, s standard) error {
	var last error
	for range tries {
		for t.nodes[node].machine == nil {
			node = (node + 1) % len(t.nodes)
		}
		r, err := t.request(node, overlay.Reserve, text, s)
		if last = r.Err; err != nil || last == nil {
			return errors.Join(err, t.release(node, r.Lease))
		}
		node = (node + 5) % len(t.nodes)
		t.Wait(time.Second)
	}
	return fmt.Errorf("%q is there, but was refused %d times, last as %w", text, tries, last)
}

// expectFree checks that every running owner has as much free as the account says.
func (t *trial) expectFree(when string) error {
	for i, st := range t.stocks {
		m := t.byAddr[overlay.Addr(t.owners[i])].machine
		if m == nil {
			continue
		}
		want := map[codec.Kind]float64{}
		for v, amounts := range st.Free {
			for _, a := range amounts {
				want[st.Host.Vnodes[v].Kind] += float64(a)
			}
		}
		p, whole := m.Position(), float64(codec.Whole)
		if p.FreeCores != want[codec.Core]/whole || p.FreeGPUs != want[codec.GPU]/whole || float64(p.FreeMemoryBytes) != want[codec.Memory] {
			return fmt.Errorf("%s, %s has %v cores, %v GPUs and %v bytes free, not %v, %v and %.0f: was an offer that holds them never delivered?",
				when, p.Name, p.FreeCores, p.FreeGPUs, p.FreeMemoryBytes, want[codec.Core]/whole, want[codec.GPU]/whole, want[codec.Memory])
		}
	}
	return nil
}
