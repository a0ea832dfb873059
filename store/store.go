package store

import (
	"errors"
	"fmt"
)

// A Table names a set of records. Names are 1 to 64 bytes of lower-case
// letters, digits and hyphens.
type Table string

// A Record is one key of a table, with its value. Keys are 1 to MaxKey bytes.
// In a batch, a nil Value deletes the key.
type Record struct {
	Table Table
	Key   string
	Value []byte
}

// The largest key and value that every store must accept.
const (
	MaxKey   = 1 << 10
	MaxValue = 16 << 20
)

// A Store keeps records. A node calls it from one goroutine at a time.
//
// Values are immutable on both sides: the caller never changes one after
// passing it in or getting it back, so a store may keep and return the very
// same slices. The batch slice itself stays the caller's.
type Store interface {
	// Apply writes a batch in order, all or nothing, and blocks until it
	// would survive a power cut. After an error the whole batch may or may
	// not have been written.
	Apply(batch []Record) error

	// Scan calls visit with every intact record, ordered by table and then by
	// key, and stops at visit's first error, which it returns. If any record
	// was damaged or lost, it returns a *DamageError after visiting the rest.
	Scan(visit func(Record) error) error

	// Close releases the store. Later calls to Apply and Scan return ErrClosed.
	Close() error
}

// Errors that stores return, for errors.Is.
var (
	ErrClosed  = errors.New("the store is closed")
	ErrLocked  = errors.New("another process is using the store")
	ErrNewer   = errors.New("the store was written in a newer format")
	ErrDamaged = errors.New("the store is damaged")
)

// A DamageError says what a store has lost. It matches ErrDamaged.
type DamageError struct {
	// Tables lists the tables that lost records. If it is empty, any may have.
	Tables []Table
	Cause  error
}

func (e *DamageError) Error() string {
	if len(e.Tables) == 0 {
		return fmt.Sprintf("%v: %v", ErrDamaged, e.Cause)
	}
	return fmt.Sprintf("%v in tables %v: %v", ErrDamaged, e.Tables, e.Cause)
}

// Unwrap returns ErrDamaged and the cause.
func (e *DamageError) Unwrap() []error { return []error{ErrDamaged, e.Cause} }
