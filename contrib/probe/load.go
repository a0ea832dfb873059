// Package probe gets inventories from files and fits them to what a node should
// offer. Load reads any of the four formats; Override, KeepBack and Latencies
// change an inventory; and Lock keeps two nodes on one machine from offering the
// same hardware. The packages below it read one format each, and sysfs probes
// the machine itself.
package probe

import (
	"errors"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/probe/hostlist"
	"github.com/gohard/go-hard/contrib/probe/hwloc"
	"github.com/gohard/go-hard/contrib/probe/slurm"
)

// Load reads a .des system, a CSV or TSV host list, hwloc XML or slurm.conf,
// which it tells apart by content. Errors are of type *codec.InputError.
func Load(path string) (codec.Inventory, error) {
	text, err := readFile(path)
	if err != nil {
		return codec.Inventory{}, err
	}
	switch r := strings.NewReader(text); {
	case strings.TrimSpace(text) == "":
		return codec.Inventory{}, &codec.InputError{File: path, Line: 1, Column: 1,
			Message: "the file is empty; expected a .des system, a CSV host list, hwloc XML or slurm.conf"}
	case isXML.MatchString(head(text)):
		return hwloc.Read(path, r)
	case isDescription(head(text)):
		return loadSystem(path, text)
	case isSlurm(text):
		return slurm.Read(path, r)
	default:
		return hostlist.Read(path, r)
	}
}

func loadSystem(path, _ string) (codec.Inventory, error) {
	return codec.Inventory{}, &codec.InputError{File: path, Message: "this build does not read .des systems"}
}

func readFile(path string) (string, error) {
	f, err := os.Open(path)
	if pathErr := new(fs.PathError); errors.As(err, &pathErr) {
		return "", &codec.InputError{File: path, Message: "cannot be read: " + pathErr.Err.Error()}
	} else if err != nil {
		return "", err
	}
	defer f.Close()
	return codec.ReadText(path, f)
}

var (
	isXML       = regexp.MustCompile(`^\s*<[?!a-zA-Z]`)
	comments    = regexp.MustCompile(`(?s)//[^\n]*|/\*.*?\*/`)
	description = regexp.MustCompile(`(?i)^\s*(?:(?:def|import|definition)\s*"|` +
		`(?:system|query)\s+(?:"[^"\n]*"|[^\s,;]+)\s*;?\s+(?:definition|import|singlenode|homogroups?|heterogroups?|end)\b)`)
	opensDescription = regexp.MustCompile(`(?i)^\s*(?:system|query)\s`)
	slurmSetting     = regexp.MustCompile(`(?i)^(?:(?:nodename|clustername|slurmctldhost|controlmachine|partitionname)\s*=|include\s+\S*[./]\S+\s*$)`)
)

// head is as much of a file as can show its format.
func head(text string) string { return text[:min(len(text), 1<<20)] }

// isDescription reports whether a text starts as a .des or .def file does. A
// title such as "System inventory" above a host list must not pass for one, and
// a system with a slip in its first lines must.
func isDescription(text string) bool {
	first := strings.TrimSpace(text)
	if strings.HasPrefix(first, "/") {
		text = comments.ReplaceAllString(text, "\n")
	}
	if description.MatchString(text) {
		return true
	}
	if !opensDescription.MatchString(text) {
		return false
	}
	lower := strings.ToLower(text)
	return strings.Contains(lower, "singlenode") || strings.Contains(lower, "homogroup") || strings.Contains(lower, `.def"`)
}

func isSlurm(text string) bool {
	for line := range strings.FieldsFuncSeq(head(text), func(c rune) bool { return c == '\n' || c == '\r' }) {
		line, _, _ = strings.Cut(strings.TrimSpace(line), "#")
		if strings.ContainsAny(line, "=./") && slurmSetting.MatchString(line) {
			return true
		}
	}
	return false
}
