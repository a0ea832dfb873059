package overlay

import "errors"

// The three reasons for a refusal, for errors.Is.
var (
	// ErrBusy means that hosts which answered could serve the request, if leases,
	// holds, bookings, drains and quarantines ended.
	ErrBusy = errors.New("busy")

	// ErrUnsatisfiable means that every host on the rosters is accounted for, and
	// that they could not serve the request even if idle.
	ErrUnsatisfiable = errors.New("unsatisfiable")

	// ErrIncomplete means that silence, overload or a budget kept the search from
	// knowing which.
	ErrIncomplete = errors.New("incomplete")
)

// The reasons that a lease ends, in Lease.Err.
var (
	ErrReleased = errors.New("the lease was released") // by this node
	ErrDetached = errors.New("the lease was detached") // this node let it run on without it
	ErrLost     = errors.New("the lease is lost")      // an owner did not renew it, or another holder released it
)

// Other errors, for errors.Is.
var (
	ErrCancelled = errors.New("the request was cancelled") // by Machine.Cancel
	ErrSilent    = errors.New("did not answer")            // a node that was needed
	ErrForbidden = errors.New("forbidden")                 // this node's Access is too low
	ErrDuplicate = errors.New("the node is a duplicate")   // a live member has its name or resources
	ErrMismatch  = errors.New("the nodes disagree")        // on cluster, schema, strategy, longest term or protocol
	ErrNotFound  = errors.New("not found")                 // the cluster has no such host or lease
)
