package store

// A Store keeps records. A node calls it from one goroutine at a time.
//
// Values are immutable on both sides: the caller never changes one after
// passing it in or getting it back, so a store may keep and return the very
// same slices. The batch slice itself stays the caller's.
type Store interface {
	// Apply writes a batch in order, all or nothing, and blocks until it
	// would survive a power cut. After an error the whole batch may or may
	// not have been written. It may refuse whatever Validate does.
	Apply(batch []Record) error

	// Scan calls visit with every intact record, ordered by table and then by
	// key, and stops at visit's first error, which it returns. If any record
	// was damaged or lost, it returns a *DamageError after visiting the rest.
	Scan(visit func(Record) error) error

	// Close releases the store. Later calls to Apply and Scan return ErrClosed.
	Close() error
}
