// Package record holds tests to committed records of what has been promised. A record is a
// sorted list of facts, one a line, and may only grow. The script .ci/records writes them.
package record

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A Mode says what a test does with its record.
type Mode string

// The values of $HARD_RECORD.
const (
	Compare Mode = ""
	Add     Mode = "add"   // records what is new, provided that nothing is broken
	Reset   Mode = "reset" // forgets what was promised
)

// Current returns the mode that the environment asks for.
func Current(t testing.TB) Mode {
	mode := Mode(os.Getenv("HARD_RECORD"))
	if !slices.Contains([]Mode{Compare, Add, Reset}, mode) {
		t.Fatalf("HARD_RECORD is %q, but must be add, reset or empty", mode)
	}
	return mode
}

// Read returns a record's facts, or none if it is being reset.
func Read(t testing.TB, file string) []string {
	t.Helper()
	if Current(t) == Reset {
		return nil
	}
	text, err := os.ReadFile(file)
	if err != nil && (Current(t) == Compare || !os.IsNotExist(err)) {
		t.Fatal(err)
	}
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
}

// Write replaces a record, unless the test has failed.
func Write(t testing.TB, file string, facts []string) {
	t.Helper()
	if t.Failed() {
		return
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(strings.Join(facts, "\n")+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
}

// Check fails if a recorded fact is not among those that hold now, or one of those is not recorded.
func Check(t testing.TB, file string, facts []string) {
	t.Helper()
	if len(facts) == 0 {
		t.Fatalf("found nothing to compare with %s", file)
	}
	facts = slices.Compact(slices.Sorted(slices.Values(facts)))
	recorded := Read(t, file)
	if broken := without(recorded, facts); broken != "" {
		t.Errorf("%s promises these, which no longer hold:\n%s", filepath.Base(file), broken)
	}
	if Current(t) != Compare {
		Write(t, file, facts)
	} else if added := without(facts, recorded); added != "" {
		t.Errorf("run .ci/records to add these to %s:\n%s", filepath.Base(file), added)
	}
}

func without(all, some []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(all), func(fact string) bool { return slices.Contains(some, fact) }), "\n")
}
