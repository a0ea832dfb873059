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

// Other errors, for errors.Is.
var (
	ErrLost      = errors.New("the lease is lost")
	ErrReleased  = errors.New("the lease was released")
	ErrDetached  = errors.New("the lease was detached")
	ErrCancelled = errors.New("the request was cancelled")
	ErrSilent    = errors.New("did not answer")
	ErrForbidden = errors.New("forbidden")
	ErrDuplicate = errors.New("the node is a duplicate")
	ErrMismatch  = errors.New("the nodes disagree")
	ErrNotFound  = errors.New("not found")
)
