package cli

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gohard/go-hard/contrib/internal/cpuset"
	"unicode"
)

func TestParseTime(t *testing.T) {
	now := time.Date(2030, 1, 31, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"18:30":                "2030-01-31T17:30:00Z",
		"9:00":                 "2030-02-01T08:00:00Z",
		"+2d":                  "2030-02-02T11:00:00Z",
		"2030-03-01 08:15":     "2030-03-01T07:15:00Z",
		"2030-03-01t08:15:00z": "2030-03-01T08:15:00Z",
		"01/02/2030":           "",
		"+-1h":                 "",
	} {
		got, err := parseTime(text, now)
		if (err != nil) != (want == "") || err == nil && got.UTC().Format(time.RFC3339) != want {
			t.Errorf("%s is %v, %v; want %q", text, got, err, want)
		}
	}
}

func TestBrief(t *testing.T) {
	for text, want := range map[string]string{"57ns": "57ns", "1234567ns": "1.23ms", "9m59.7s": "10m", "1h": "1h", "10h30m": "10h30m", "1h0m5s": "1h0m5s"} {
		if d, _ := time.ParseDuration(text); brief(d) != want {
			t.Errorf("%s is written %s, not %s", text, brief(d), want)
		}
	}
}

func TestEachNameHasAStateFolderOfItsOwn(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the paths are Unix's")
	}
	t.Setenv("XDG_STATE_HOME", "/state")
	seen := map[string]bool{}
	for _, name := range []string{"n1", "..", ".", "../n1", "a/b", "a%2Fb", "%2E"} {
		dir, err := stateFolder(name)
		if err != nil || filepath.Dir(dir) != "/state/hard" || seen[dir] {
			t.Errorf("the folder of %q is %q, %v", name, dir, err)
		}
		seen[dir] = true
	}
}

func FuzzFlagValues(f *testing.F) {
	for _, seed := range []string{"0-3,8", "7d", "65535d", "2GiB", "+1h", "a\x1b\xff\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if shown := plain(text); strings.ContainsFunc(shown, unicode.IsControl) || plain(shown) != shown {
			t.Errorf("%q is shown as %q", text, shown)
		}
		var d durationFlag
		if d.Set(text) == nil && d < 0 {
			t.Errorf("%q is the duration %v", text, d)
		}
		if bytes, err := parseKeptMemory(text); err == nil && bytes < 0 {
			t.Errorf("%q is %d bytes", text, bytes)
		}
		_, _ = parseTime(text, time.Unix(0, 0))
		if cpus, err := cpuset.ParseList(text); err == nil && ranges(slices.Collect(cpus.All())) != cpus.String() {
			t.Errorf("%q is not written back as %v", text, cpus)
		}
	})
}
