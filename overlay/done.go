package overlay

// This file carries an error from one node to another, in a Done.

import (
	"errors"

	"github.com/gohard/go-hard/overlay/internal/wire"
)

// causes has the errors that still match at the other end. Of several, the first is sent.
var causes = [...]error{
	wire.Done_CAUSE_FORBIDDEN: ErrForbidden,
	wire.Done_CAUSE_SILENT:    ErrSilent,
	wire.Done_CAUSE_NOT_FOUND: ErrNotFound,
}

// A remoteError is one that another node met, in that node's words.
type remoteError struct {
	words string
	cause error
}

func (e *remoteError) Error() string { return e.words }
func (e *remoteError) Unwrap() error { return e.cause }

// doneOf returns the reply that carries an error, or none.
func doneOf(err error) *wire.Done {
	if err == nil {
		return &wire.Done{}
	}
	for cause, known := range causes {
		if errors.Is(err, known) {
			return &wire.Done{Error: err.Error(), Cause: wire.Done_Cause(cause)}
		}
	}
	return &wire.Done{Error: err.Error()}
}

// errorOf returns the error in a reply, if it is a Done that has one.
func errorOf(l letter) error {
	done := l.GetDone()
	if done.GetError() == "" {
		return nil
	}
	err := &remoteError{words: done.Error}
	if done.Cause >= 0 && int(done.Cause) < len(causes) {
		err.cause = causes[done.Cause]
	}
	return err
}
