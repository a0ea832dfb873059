package store

import (
	"errors"
	"fmt"
)

// MaxTable is the length of the longest table name.
const MaxTable = 64

// Further errors that stores return, for errors.Is.
var (
	ErrInvalid  = errors.New("the record is invalid")
	ErrFull     = errors.New("the store's disk is full")
	ErrReadOnly = errors.New("the store may not be written")
)

// Validate returns an error that matches ErrInvalid unless every record of a
// batch is within the limits of this package. A store calls it before it
// writes anything.
func Validate(batch []Record) error {
	for i := range batch {
		switch r := &batch[i]; {
		case !r.Table.valid():
			return fmt.Errorf("%w: table name %.80q is not 1 to %d lower-case letters, digits and hyphens", ErrInvalid, r.Table, MaxTable)
		case len(r.Key) == 0 || len(r.Key) > MaxKey:
			return fmt.Errorf("%w: a key in table %s has %d bytes, not 1 to %d", ErrInvalid, r.Table, len(r.Key), MaxKey)
		case len(r.Value) > MaxValue:
			return fmt.Errorf("%w: the value of %.80q in table %s has %d bytes, more than %d", ErrInvalid, r.Key, r.Table, len(r.Value), MaxValue)
		}
	}
	return nil
}

func (t Table) valid() bool {
	for _, c := range []byte(t) {
		if (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '-' {
			return false
		}
	}
	return len(t) > 0 && len(t) <= MaxTable
}
