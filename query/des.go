package query

import (
	"fmt"
	"io"
	"strings"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query/internal/des"
)

// A DescriptionKind says what a .def or .des file describes.
type DescriptionKind uint8

// The kinds of description.
const (
	DescribesSchema = DescriptionKind(des.Definitions)
	DescribesSystem = DescriptionKind(des.System)
	DescribesQuery  = DescriptionKind(des.Query)
)

// String returns "schema", "system" or "query".
func (k DescriptionKind) String() string {
	switch k {
	case DescribesSystem:
		return "system"
	case DescribesQuery:
		return "query"
	}
	return "schema"
}

// A Description is a .def or .des file that has been read and checked.
type Description struct {
	Kind   DescriptionKind
	Name   string
	Schema *codec.Schema // the standard one, if the file defines and imports none

	Inventory codec.Inventory // of a system; it is normalized
	Request   Request         // of a query; it compiles under Schema

	start des.Pos
}

// LoadDescription reads a .def or .des file of any kind, and the files that it
// imports. Errors are of type [*codec.InputError].
func LoadDescription(path string) (*Description, error) {
	text, err := des.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return ParseDescription(path, text)
}

// ParseDescription is [LoadDescription] for text that is read already. The path
// names it in errors, and imports are read from beside it. An import may name
// any file, so the text should be the user's own.
func ParseDescription(path, text string) (*Description, error) {
	f, err := des.Parse(path, text)
	if err != nil {
		return nil, err
	}
	d := &Description{Kind: DescriptionKind(f.Kind), Name: f.Name, Schema: f.Schema, Inventory: f.Inventory, start: f.Pos}
	if d.Kind == DescribesQuery {
		if d.Request, err = requestOfFile(f); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// IsDescription reports whether text is meant as a .def or .des file, even one
// with mistakes, and not as another format. It reads only the first few words.
func IsDescription(text string) bool { return des.Sniff(text) }

func loadDescriptionOf(kind DescriptionKind, path string) (*Description, error) {
	d, err := LoadDescription(path)
	if err == nil && d.Kind != kind {
		return nil, d.start.Errorf("expected a %s, but this file describes a %s", kind, d.Kind)
	}
	return d, err
}

// LoadSystem reads the hosts of a .des file's system. Errors are of type
// [*codec.InputError].
func LoadSystem(path string) (codec.Inventory, error) {
	d, err := loadDescriptionOf(DescribesSystem, path)
	if err != nil {
		return codec.Inventory{}, err
	}
	return d.Inventory, nil
}

// LoadQuery reads a .des file's query, and the schema whose names it uses.
// Errors are of type [*codec.InputError].
func LoadQuery(path string) (Request, *codec.Schema, error) {
	d, err := loadDescriptionOf(DescribesQuery, path)
	if err != nil {
		return Request{}, nil, err
	}
	return d.Request, d.Schema, nil
}

// WriteSystem writes an inventory as a .des file that needs no other, and that
// [LoadSystem] reads back as the same inventory, normalized. It writes nothing
// if the inventory is not valid, or would take more than [codec.MaxText] bytes.
func WriteSystem(w io.Writer, inv codec.Inventory) error {
	text, err := des.FormatSystem(inv)
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, text)
	return err
}

// String says how the description reads: a query in the one-line language, a
// system's totals, or on several lines a schema's layers and attributes.
func (d *Description) String() string {
	switch d.Kind {
	case DescribesQuery:
		return fmt.Sprintf("query %q under schema %q: %s", d.Name, d.Schema.Name(), d.Request)
	case DescribesSystem:
		t := d.Inventory.Totals()
		count := func(n int, noun string) string {
			if n != 1 {
				noun += "s"
			}
			return fmt.Sprint(n, " ", noun)
		}
		has := []string{count(t.Hosts, "host"), count(t.Cores, "core")}
		if t.GPUs > 0 {
			has = append(has, count(t.GPUs, "GPU"))
		}
		if t.MemoryBytes > 0 {
			has = append(has, codec.Number(uint64(t.MemoryBytes), codec.Bytes).String()+" of memory")
		}
		return fmt.Sprintf("system %q under schema %q: %s", d.Name, d.Schema.Name(), strings.Join(has, ", "))
	}
	return des.FormatSchema(d.Schema, "")
}
