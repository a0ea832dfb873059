package store

import (
	"errors"
	"fmt"
)

// Errors that stores return, for errors.Is.
var (
	ErrInvalid  = errors.New("the record is invalid")
	ErrClosed   = errors.New("the store is closed")
	ErrLocked   = errors.New("another process is using the store")
	ErrFull     = errors.New("the store's disk is full")
	ErrReadOnly = errors.New("the store may not be written")
	ErrNewer    = errors.New("the store was written in a newer format")
	ErrDamaged  = errors.New("the store is damaged")
)

// A DamageError says what a store has lost. It matches ErrDamaged.
type DamageError struct {
	// Tables lists the tables that lost records. If it is empty, any may have.
	Tables []Table
	Cause  error // may be nil
}

// Error names the tables and the cause, where they are known.
func (e *DamageError) Error() string {
	message := ErrDamaged.Error()
	if len(e.Tables) > 0 {
		message += fmt.Sprintf(" in tables %v", e.Tables)
	}
	if e.Cause != nil {
		message += ": " + e.Cause.Error()
	}
	return message
}

// Unwrap returns ErrDamaged and any cause.
func (e *DamageError) Unwrap() []error {
	if e.Cause == nil {
		return []error{ErrDamaged}
	}
	return []error{ErrDamaged, e.Cause}
}
