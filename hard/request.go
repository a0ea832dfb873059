package hard

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/query"
)

var errAnswered = errors.New("the offer has been accepted or declined already")

// Found is what a request found. It is immutable.
type Found struct{ answer *overlay.Answer }

// Resources lists what was found, by item of the request. It must not be changed.
func (f *Found) Resources() []Resource { return f.answer.Resources }

// Latency returns the worst latency between any two resources under a bound, and whether
// that was declared, measured or estimated.
func (f *Found) Latency() query.Latency { return f.answer.Latency }

// Cost says what the request took.
func (f *Found) Cost() Cost { return f.answer.Cost }

// staleOffer is the age past which an offer is asked for afresh, well before its origin forgets it.
const staleOffer = 6 * overlay.OfferTerm

// An Offer is what Discover found and holds.
type Offer struct {
	Found
	node     *Node
	call     overlay.Call
	request  query.Request
	options  []Option
	made     time.Duration
	answered atomic.Bool
}

// Find looks for resources that meet a request, and holds nothing.
func (n *Node) Find(ctx context.Context, r query.Request, options ...Option) (*Found, error) {
	o, err := n.ask(ctx, overlay.Ask{Mode: overlay.Find, Request: r}, options)
	if err != nil {
		return nil, err
	}
	return &Found{o.Answer}, nil
}

// Discover finds resources that meet a request, and holds them for five seconds, so that
// the caller can look before it takes them. Only a more urgent request can take them first.
func (n *Node) Discover(ctx context.Context, r query.Request, options ...Option) (*Offer, error) {
	o, err := n.ask(ctx, overlay.Ask{Mode: overlay.Discover, Request: r}, options)
	if err != nil {
		return nil, err
	}
	return &Offer{Found: Found{o.Answer}, node: n, call: o.Call, request: r, options: slices.Clone(options), made: n.clock.now().Mono}, nil
}

// Accept leases what was offered. If the hold has lapsed or been taken, it leases other
// resources that meet the request, or is refused as Reserve would be.
func (o *Offer) Accept(ctx context.Context) (*Lease, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if !o.answerOnce() {
		return nil, errAnswered
	}
	if o.node.clock.now().Mono-o.made > staleOffer {
		o.withdraw()
		return o.node.Reserve(ctx, o.request, o.options...)
	}
	result, err := o.node.await(ctx, func(now overlay.Time) overlay.Call {
		o.node.machine.Accept(now, o.call)
		return o.call
	})
	return result.reserved(), err
}

// Decline gives back what was offered. After Accept it does nothing, so it can be deferred.
func (o *Offer) Decline() {
	if o.answerOnce() {
		o.withdraw()
	}
}

func (o *Offer) withdraw() {
	_ = o.node.step(func(now overlay.Time) { o.node.machine.Cancel(now, o.call) }) // a closed node's holds lapse
}

func (o *Offer) answerOnce() bool { return o.answered.CompareAndSwap(false, true) }

// Reserve leases resources that meet a request, all or nothing. The node renews the lease
// until it is released; the context bounds only this call.
func (n *Node) Reserve(ctx context.Context, r query.Request, options ...Option) (*Lease, error) {
	o, err := n.ask(ctx, overlay.Ask{Mode: overlay.Reserve, Request: r}, options)
	return o.reserved(), err
}

// reserved returns the lease of a request, if it got one.
func (o outcome) reserved() *Lease {
	if o.Err != nil || o.lease == nil {
		return nil
	}
	o.lease.found.Store(o.Answer)
	return o.lease
}

func (n *Node) ask(ctx context.Context, a overlay.Ask, options []Option) (outcome, error) {
	if len(options) > 0 { // which puts a copy on the heap
		a = adjusted(a, options)
	}
	// A refusal says more than the context's error would, so get in before that.
	if deadline, ok := ctx.Deadline(); ok {
		left := time.Until(deadline)
		left = max(1, left-min(left/5, 250*time.Millisecond))
		a.Timeout, a.Wait = min(cmp.Or(a.Timeout, overlay.DefaultTimeout), left), min(a.Wait, left)
	}
	a.Span = trace.SpanContextFromContext(ctx)
	return n.call(ctx, func(now overlay.Time) overlay.Call { return n.machine.Ask(now, a) })
}
