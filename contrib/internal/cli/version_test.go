package cli

import (
	"runtime/debug"
	"testing"
)

// .ci/install checks the versions of real builds.
func TestAReplacedModuleDoesNotClaimTheVersionThatItReplaces(t *testing.T) {
	for want, module := range map[string]debug.Module{
		"v1.2.0":  {Version: "v1.2.0"},
		"v1.1.0":  {Version: "v1.2.0", Replace: &debug.Module{Version: "v1.1.0"}},
		"(devel)": {Version: "v1.2.0", Replace: &debug.Module{Path: "../fork"}},
	} {
		if got := versionOf(&debug.BuildInfo{Main: module}); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
