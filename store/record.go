package store

import "fmt"

// A Table names a set of records. Names are 1 to MaxTable bytes of lower-case
// letters, digits and hyphens.
type Table string

// A Record is one key of a table, with its value. Keys are 1 to MaxKey bytes.
// In a batch, a nil Value deletes the key.
type Record struct {
	Table Table
	Key   string
	Value []byte
}

// The longest table name, key and value, in bytes, which every store must accept.
const (
	MaxTable = 64
	MaxKey   = 1 << 10
	MaxValue = 16 << 20
)

// Validate returns an error that matches ErrInvalid unless every record of a
// batch is within the limits of this package. A store may call it before it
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
