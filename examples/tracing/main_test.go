package main

import (
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
)

func TestThePathReachesBothOwners(t *testing.T) {
	t.Setenv("OTEL_SDK_DISABLED", "true")
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		if err := run(&out); err != nil {
			t.Fatal(err)
		}
		for _, line := range []string{`n1 +reserve .*status=ok`, `n2 .* grant`, `n3 .* grant`} {
			if !regexp.MustCompile(line).MatchString(out.String()) {
				t.Errorf("no line like %q in:\n%s", line, &out)
			}
		}
	})
}
