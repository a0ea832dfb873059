package store_test

import (
	"errors"
	"fmt"
	"io"

	"github.com/gohard/go-hard/store"
)

func ExampleDamageError() {
	for _, err := range []error{
		&store.DamageError{Tables: []store.Table{"leases"}, Cause: io.ErrUnexpectedEOF},
		&store.DamageError{},
	} {
		fmt.Println(errors.Is(err, store.ErrDamaged), errors.Is(err, io.ErrUnexpectedEOF), err)
	}
	// Output:
	// true true the store is damaged in tables [leases]: unexpected EOF
	// true false the store is damaged
}
