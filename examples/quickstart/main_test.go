package main

import (
	"strings"
	"testing"
	"testing/synctest"
)

func TestQuickstart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		if err := run(&out); err != nil {
			t.Fatal(err)
		}
		rest := out.String()
		for _, want := range []string{
			"desk reserves", "gemini/gpu/0", "gemini/gpu/1", "gemini/core/", "gemini/memory/0 (16 GiB)", "ampere/core/",
			"is refused", "busy: ", "ada", "training", "desk releases", "gemini/gpu/",
		} {
			var found bool
			if _, rest, found = strings.Cut(rest, want); !found {
				t.Fatalf("%q is missing, or out of order:\n%s", want, &out)
			}
		}
	})
}
