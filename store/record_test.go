package store_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/gohard/go-hard/store"
)

func TestValidateRefusesWhatIsPastALimit(t *testing.T) {
	for i, r := range []store.Record{
		{Table: "", Key: "k"},
		{Table: "a\x00b", Key: "k"},
		{Table: store.Table(strings.Repeat("t", store.MaxTable+1)), Key: "k"},
		{Table: "t", Key: ""},
		{Table: "t", Key: strings.Repeat("k", store.MaxKey+1)},
		{Table: "t", Key: "k", Value: make([]byte, store.MaxValue+1)},
	} {
		if err := store.Validate([]store.Record{{Table: "a-0", Key: "k"}, r}); !errors.Is(err, store.ErrInvalid) {
			t.Errorf("case %d: %v", i, err)
		}
	}
}

func ExampleValidate() {
	fmt.Println(store.Validate([]store.Record{{Table: "Leases", Key: "7"}}))
	// Output: the record is invalid: table name "Leases" is not 1 to 64 lower-case letters, digits and hyphens
}
