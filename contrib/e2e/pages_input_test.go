//go:build linux

package e2e_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gohard/go-hard/contrib/internal/cli"
)

var defined = regexp.MustCompile(`^def "(\w+)"`)

// TestDocsInputsRead gives hard check each line of a request block, and each def, des or csv
// block as a file. A page's files are in one folder, and a def block is named after its schema.
func TestDocsInputsRead(t *testing.T) {
	t.Parallel()
	checked := 0
	for _, p := range pages(t) {
		dir := t.TempDir()
		for _, b := range p.blocks {
			var inputs []string
			switch b.language {
			case "request":
				inputs, _ = b.lines()
			case "def", "des", "csv":
				name := cmp.Or(defined.ReplaceAllString(defined.FindString(b.text), "$1"), fmt.Sprint(b.line))
				inputs = []string{filepath.Join(dir, name+"."+b.language)}
				check(t, os.WriteFile(inputs[0], []byte(b.text), 0o600))
			}
			if len(inputs) == 0 || !b.runs("") {
				continue
			}
			var out strings.Builder
			if checked++; cli.Main(t.Context(), append([]string{"check"}, inputs...), strings.NewReader(""), &out, &out) != done {
				t.Errorf("%s:%d:\n%s", p.name, b.line, &out)
			}
		}
	}
	if checked == 0 {
		t.Error("found no request or description")
	}
}
