package hwloc

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/internal/cpuset"
)

const maxElements = 1 << 20

// An element is a node of the XML tree.
type element struct {
	name       string
	attributes []xml.Attr
	text       []byte
	parent     *element
	children   []*element
	offset     int
}

// A document is a parsed file. It keeps the first fault that reading its
// attributes meets, so that the readers need not check each one.
type document struct {
	file, text string
	root       *element
	err        error
}

func (d *document) failAt(offset int, format string, args ...any) {
	if d.err != nil {
		return
	}
	before := d.text[:min(offset, len(d.text))]
	d.err = &codec.InputError{File: d.file, Line: 1 + strings.Count(before, "\n"),
		Column: 1 + utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]), Message: fmt.Sprintf(format, args...)}
}

func (d *document) parse() {
	decoder := xml.NewDecoder(strings.NewReader(d.text))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	top := new(element)
	for at, depth, count := top, 0, 0; d.err == nil; {
		offset := int(decoder.InputOffset())
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		} else if syntax := new(xml.SyntaxError); errors.As(err, &syntax) {
			d.failAt(offset, "this is not well-formed XML: %s", syntax.Msg)
		} else if err != nil {
			d.failAt(offset, "%v", err)
		}
		switch t := token.(type) {
		case xml.StartElement:
			if depth, count = depth+1, count+1; depth > codec.MaxDepth || count > maxElements {
				d.failAt(offset, "this is past the limit of %d levels of nesting, or of %d elements", codec.MaxDepth, maxElements)
			}
			e := &element{name: t.Name.Local, attributes: t.Attr, parent: at, offset: offset}
			at.children, at = append(at.children, e), e
		case xml.EndElement:
			at, depth = at.parent, depth-1
		case xml.CharData:
			if at.name == "indexes" || at.name == "u64values" {
				at.text = append(at.text, t...)
			}
		}
	}
	if len(top.children) != 1 || top.children[0].name != "topology" {
		d.failAt(0, "expected one <topology> element, as lstopo --of xml writes")
		return
	}
	d.root = top.children[0]
}

func (e *element) attribute(name string) (string, bool) {
	for _, a := range e.attributes {
		if a.Name.Local == name {
			return a.Value, true
		}
	}
	return "", false
}

func (e *element) get(name string) string {
	value, _ := e.attribute(name)
	return value
}

// kind returns an object's type by its present name, and "" for any other element.
func (e *element) kind() string {
	if e.name != "object" {
		return ""
	}
	switch kind := e.get("type"); kind {
	case "Socket":
		return "Package"
	case "Node":
		return "NUMANode"
	default:
		return kind
	}
}

// info returns the first of the named infos that has a value.
func (e *element) info(names ...string) string {
	for _, name := range names {
		for _, c := range e.children {
			if c.name == "info" && c.get("name") == name && strings.TrimSpace(c.get("value")) != "" {
				return strings.TrimSpace(c.get("value"))
			}
		}
	}
	return ""
}

// walk visits e and everything below it in the order of the file.
func (e *element) walk(visit func(*element)) {
	visit(e)
	for _, c := range e.children {
		c.walk(visit)
	}
}

// number reads an attribute that is absent, and then -1, or from 0 to limit.
func (d *document) number(e *element, name string, limit int64) int64 {
	text, ok := e.attribute(name)
	if !ok {
		return -1
	}
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || n < 0 || n > limit {
		d.failAt(e.offset, "%s is %.40q; expected a number from 0 to %d", name, text, limit)
		return -1
	}
	return n
}

// bitmap reads the first of the named attributes that e has.
func (d *document) bitmap(e *element, names ...string) (set cpuset.Set, present bool) {
	for _, name := range names {
		if text, ok := e.attribute(name); ok {
			set, err := cpuset.ParseMask(text)
			if err != nil {
				d.failAt(e.offset, "%s: %v", name, err)
			}
			return set, true
		}
	}
	return cpuset.Set{}, false
}
