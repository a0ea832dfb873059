package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gohard/go-hard/overlay/strategytest"
)

func TestContract(t *testing.T) {
	strategytest.Run(t, Regulars{}, strategytest.Options{Complete: true})
}

func TestARegularIsAskedDirectly(t *testing.T) {
	var out strings.Builder
	if err := run(&out); err != nil {
		t.Fatal(err)
	}
	const line = "found host-17/core/0 with %d messages\n"
	var first, second int
	if _, err := fmt.Sscanf(out.String(), line+line, &first, &second); err != nil || second != 2 || first <= second {
		t.Errorf("got %q (%v), want 2 messages the second time and more the first", out.String(), err)
	}
}
