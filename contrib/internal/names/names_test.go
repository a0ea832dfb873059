package names

import (
	"slices"
	"strings"
	"testing"
)

func TestExpansion(t *testing.T) {
	for text, want := range map[string]string{
		"a, b,":           "a b",
		"n[08-10]":        "n08 n09 n10",
		"n[9-10,007]x":    "n9x n10x n007x",
		"node-1[01-02]":   "node-101 node-102",
		"r[1-2]n[0-1],z":  "r1n0 r1n1 r2n0 r2n1 z",
		"n[ 1 – 2 ].site": "n1.site n2.site",
	} {
		list, err := Parse(text)
		if got := strings.Join(slices.Collect(list.All()), " "); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"n[", "n]", "n[]", "n[2-1]", "n[a-c]", "n[1[2]]", "n[1-]", strings.Repeat("n[1]", 200)} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
	if list, err := Parse(strings.Repeat("[0-999999999999999999]", 5)); err != nil || list.Count() != maxCount {
		t.Errorf("a vast list counts %d, %v", list.Count(), err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("login,r[1-2]n[01-16,20]")
	f.Fuzz(func(t *testing.T, text string) {
		if list, err := Parse(text); err == nil && list.Count() < 1e4 {
			if n := len(slices.Collect(list.All())); int64(n) != list.Count() {
				t.Errorf("counted %d and expanded to %d", list.Count(), n)
			}
		}
	})
}
