package cli

import (
	"errors"
	"testing"
)

func TestWhatEveryAddressAnsweredIsSaidOnce(t *testing.T) {
	same := errors.New("the nodes do not agree")
	if got := explain(errors.Join(same, same, errors.New("another"))); got != "the nodes do not agree\nanother" {
		t.Error(got)
	}
}
