package scenariofile

// This file reads YAML's nodes as values, with errors that name the field and its line.

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/gohard/go-hard/codec"
)

// maxSize bounds a scenario file, in bytes.
const maxSize = 1 << 20

// A field is one value of a file.
type field struct {
	*yaml.Node
	file, name string
}

func (f field) fault(format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	if f.name != "" {
		message = f.name + ": " + message
	}
	return &codec.InputError{File: f.file, Line: f.Line, Column: f.Column, Message: message}
}

func (f field) child(n *yaml.Node, name string) field {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	return field{n, f.file, name}
}

var yamlError = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)

// parse returns the root of a file's one document.
func parse(path, text string) (field, error) {
	if len(text) > maxSize {
		return field{}, &codec.InputError{File: path, Message: fmt.Sprintf("it has %d bytes, and a scenario may have %d", len(text), maxSize)}
	}
	decoder := yaml.NewDecoder(strings.NewReader(asYAML(text)))
	var root field
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && root.Node != nil:
			return root, nil
		case errors.Is(err, io.EOF):
			return root, &codec.InputError{File: path, Line: 1, Message: "it is empty: a scenario needs system and requests"}
		case err != nil:
			return root, syntaxError(path, text, err)
		case document.Content[0].Tag == "!!null":
		case root.Node != nil:
			return root, field{&document, path, ""}.fault("a second document begins here, and a file holds one scenario")
		default:
			root = field{document.Content[0], path, ""}
		}
	}
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// asYAML respells, line for line, what the YAML library would refuse: JSON's escapes, and
// the no-break spaces of text pasted from a page.
func asYAML(text string) string {
	if !json.Valid([]byte(text)) {
		return strings.ReplaceAll(text, "\u00a0", " ")
	}
	return jsonString.ReplaceAllStringFunc(text, func(quoted string) string {
		var s string
		_ = json.Unmarshal([]byte(quoted), &s) // the whole text is valid
		return strconv.Quote(s)
	})
}

func syntaxError(path, text string, err error) error {
	fault := &codec.InputError{File: path, Line: 1, Message: err.Error()}
	if parts := yamlError.FindStringSubmatch(err.Error()); parts != nil {
		if line, err := strconv.Atoi(parts[1]); err == nil {
			fault.Line = line
		}
		fault.Message = "this is not YAML: " + parts[2]
	}
	for _, slip := range [][2]string{
		{"```", "take out the ``` of line %d"}, {"//", "start the comment of line %d with #"}, {"\t", "indent line %d with spaces, not tabs"},
	} {
		if at := strings.Index("\n"+text, "\n"+slip[0]); at >= 0 {
			fault.Message += "; " + fmt.Sprintf(slip[1], 1+strings.Count(text[:at], "\n"))
			return fault
		}
	}
	fault.Message += `; each field is "name: value", and a value that starts with [ or has ": " in it needs quotes`
	return fault
}

// A form is the fields that a mapping may have, each with what reads it.
type form map[string]func(field) error

// fill reads a mapping. Names ignore case, and take hyphens or spaces for underscores.
func (f field) fill(readers form, required ...string) error {
	names := slices.Sorted(maps.Keys(readers))
	if f.Kind != yaml.MappingNode {
		return f.fault(`expected lines of "name: value", such as %s`, required[0])
	}
	seen := map[string]int{}
	for i := 0; i+1 < len(f.Content); i += 2 {
		key := f.child(f.Content[i], "")
		name := strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToLower(strings.TrimSpace(key.Value)))
		if readers[name] == nil {
			if near, ok := codec.NearestWord(name, names); ok {
				return key.fault("there is no field %q here: did you mean %s?", key.Value, near)
			}
			return key.fault("there is no field %q here: the fields are %s", key.Value, strings.Join(names, ", "))
		}
		if line := seen[name]; line > 0 {
			return key.fault("%s is already given on line %d", name, line)
		}
		seen[name] = key.Line
		if err := readers[name](f.child(f.Content[i+1], name)); err != nil {
			return err
		}
	}
	for _, name := range required {
		if seen[name] == 0 {
			return f.fault("the field %s is missing", name)
		}
	}
	return nil
}

// scalar returns a reader that parses a single value into a variable.
func scalar[T any](into *T, parse func(string) (T, error)) func(field) error {
	return func(f field) (err error) {
		text := strings.TrimSpace(f.Value)
		switch {
		case f.Kind != yaml.ScalarNode:
			return f.fault("expected a single value; put it in quotes if it starts with [ or {")
		case text == "" || f.Tag == "!!null":
			return f.fault("it has no value")
		}
		if *into, err = parse(text); err != nil {
			return f.fault("%v", err)
		}
		return nil
	}
}

// later returns a reader that keeps a single value, for when other fields are known.
func later(into *field) func(field) error {
	return func(f field) error {
		*into = f
		return scalar(&f.Value, asText)(f)
	}
}

func asText(text string) (string, error) { return text, nil }

func asBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

func asInteger(least, most int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(strings.TrimSuffix(text, ".0"))
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("%q is not a whole number from %d to %d, in plain digits", text, least, most)
		}
		return n, nil
	}
}

// maxTime bounds any time in a scenario.
const maxTime = 30 * 24 * time.Hour

func asDuration(text string) (time.Duration, error) {
	spellings := strings.NewReplacer(" ", "", "minutes", "m", "minute", "m", "min", "m", "seconds", "s", "second", "s", "sec", "s", "hours", "h", "hour", "h")
	d, err := time.ParseDuration(spellings.Replace(strings.ToLower(text)))
	if err != nil || d < 0 || d > maxTime {
		return 0, fmt.Errorf("%q is not a time from 0 to %.0fh with its unit, such as 200us, 1.5s or 10m", text, maxTime.Hours())
	}
	return d, nil
}

// asRange reads one time, or the least and the most as "2s..10s".
func asRange(text string) (r [2]time.Duration, err error) {
	least, most, ranged := strings.Cut(text, "..")
	if r[0], err = asDuration(least); err != nil || !ranged {
		return [2]time.Duration{r[0], r[0]}, err
	}
	if r[1], err = asDuration(most); err == nil && r[1] < r[0] {
		err = fmt.Errorf("%q ends before it begins", text)
	}
	return r, err
}

// asRate reads "5/s" or "30/min", and returns how many a second.
func asRate(text string) (float64, error) {
	count, unit, _ := strings.Cut(text, "/")
	n, err := strconv.ParseFloat(strings.TrimSpace(count), 64)
	per, unitErr := asDuration(unit)
	if unitErr != nil {
		per, unitErr = asDuration("1" + unit)
	}
	if err != nil || unitErr != nil || !(n > 0) || math.IsInf(n, 0) || per == 0 {
		return 0, fmt.Errorf("%q is not a rate above zero with its unit, such as 5/s or 0.5/min", text)
	}
	return n / per.Seconds(), nil
}

func asBandwidth(text string) (uint64, error) {
	v, err := codec.ParseValue(text)
	if err != nil {
		return 0, err
	}
	if bits, whole := v.Uint(); whole && bits > 0 && v.Dimension() == codec.BitRate {
		return bits, nil
	}
	return 0, fmt.Errorf("%q is not a bit rate, such as 100Mbps or 25Gbps", text)
}
