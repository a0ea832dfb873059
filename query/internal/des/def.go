package des

import (
	"errors"
	"slices"
	"strings"

	"github.com/gohard/go-hard/codec"
)

// The widths of the paper's types.
const (
	numberBits = 16
	byteBits   = 8
)

// dimensionNames holds the words of number(64, bytes), by codec.Dimension.
var dimensionNames = []string{"plain", "bytes", "frequency", "duration", "bitrate"}

// definitions gathers layers and attributes from a file and all that it imports.
type definitions struct {
	name       token // of the first def block; its src is nil if there was none
	layers     []string
	attributes []codec.Attribute
	places     []Pos // of the attributes
}

func (d *definitions) schema() (*codec.Schema, error) {
	if d.name.src == nil {
		return codec.Standard(), nil
	}
	s, err := codec.NewSchema(d.name.text, d.layers, d.attributes)
	if bad, ok := errors.AsType[*codec.EntryError](err); ok {
		return nil, d.places[bad.Index].Errorf("%v", err)
	} else if err != nil {
		return nil, d.name.Errorf("%v", err)
	}
	return s, nil
}

// def reads a def block, after its keyword.
func (l *loader) def(p *parser) {
	if name := p.name("the name of the definitions"); l.name.src == nil {
		l.name = name
	}
	var own []int // an imported layer may be added to, but a block defines each once
	for p.err == nil && !p.accept("end") {
		switch {
		case p.accept(";"):
		case p.accept("definition"):
			l.importFile(p)
		case p.accept("attributes"):
			l.attributeList(p, codec.Independent)
		case p.accept("layer"):
			name := p.name("the layer's name")
			layer := l.layer(p, name)
			if slices.Contains(own, layer) {
				p.failAt(name, "layer %s is defined twice", name)
			}
			own = append(own, layer)
			l.attributeList(p, layer)
		default:
			p.expected(`"layer", "attributes", "definition" or "end"`, "layer", "attributes", "definition", "end")
		}
	}
}

func (d *definitions) layer(p *parser, name token) int {
	i := slices.IndexFunc(d.layers, func(layer string) bool { return strings.EqualFold(layer, name.text) })
	if i < 0 {
		i, d.layers = len(d.layers), append(d.layers, name.text)
		if _, err := codec.NewSchema("", d.layers, nil); err != nil {
			p.failAt(name, "%v", err)
		}
	}
	return i
}

func (d *definitions) attributeList(p *parser, layer int) {
	for dynamic := false; p.err == nil && !p.accept("end"); {
		switch {
		case p.accept(",") || p.accept(";") || p.accept(":"):
		case p.tok.isAny("static", "dynamic"):
			dynamic = p.next().is("dynamic")
		case p.tok.is("["):
			d.attribute(p, codec.Attribute{Layer: layer, Dynamic: dynamic})
		default:
			p.expected(`an attribute, as in [1] CCR "Clock rate" : number, or "static", "dynamic" or "end"`, "static", "dynamic", "end")
		}
	}
}

func (d *definitions) attribute(p *parser, a codec.Attribute) {
	p.next()
	a.ID = p.integer("the attribute's id, a whole number")
	p.expect("]", "after the id")
	name := p.name("the attribute's name")
	if a.Name = name.text; p.tok.kind == quoted {
		a.Description = p.next().text
	}
	p.expect(":", "and the attribute's type")
	p.attributeType(&a)
	if len(d.attributes) == codec.MaxAttributes {
		p.failAt(name, "there are more than the limit of %d attributes", codec.MaxAttributes)
	}
	d.attributes, d.places = append(d.attributes, a), append(d.places, name.Pos)
}

func (p *parser) attributeType(a *codec.Attribute) {
	a.Form = codec.FormNumber
	switch {
	case p.accept("byte"):
		a.Bits = byteBits
	case p.accept("number"):
		if a.Bits = numberBits; p.accept("(") {
			if a.Bits = p.width(); p.accept(",") {
				a.Dimension = p.dimension()
			}
			p.expect(")", "after the width")
		}
	case p.accept("real"):
		if p.accept("(") {
			a.Dimension = p.dimension()
			p.expect(")", "after the dimension")
		}
	case p.accept("text"):
		a.Form = codec.FormText
	case p.accept("set"):
		a.Form = codec.FormSet
	case p.accept("bitstring"):
		p.bitstring(a)
	default:
		p.expected("a type: number, byte, bitstring, text, set or real", "number", "byte", "bitstring", "text", "set", "real")
	}
}

func (p *parser) width() int {
	if n, ok := parseCode(p.tok.text); ok && n == 0 {
		p.expected("a width of at least 1 bit")
	}
	return p.integer("a width in bits")
}

func (p *parser) dimension() codec.Dimension {
	i := slices.IndexFunc(dimensionNames, p.tok.is)
	if i < 0 {
		p.expected("bytes, frequency, duration or bitrate", dimensionNames...)
	}
	p.next()
	return codec.Dimension(max(i, 0))
}

func (p *parser) bitstring(a *codec.Attribute) {
	p.expect("(", "and a width, as in bitstring(3, value)")
	a.Bits = p.width()
	p.expect(",", `and "value" or "bit"`)
	if p.accept("bit") {
		a.Form = codec.FormSet
	} else {
		p.expect("value", `or "bit"`)
	}
	p.expect(")", "and the list of names")
	if p.tok.is("{") {
		p.enclosed("{", "}", "names", func() { a.Choices = append(a.Choices, p.choice(a)) })
	}
}

// choice reads "Name" = code or code = "Name". A bit's code is bit3 or bit 3.
func (p *parser) choice(a *codec.Attribute) codec.Choice {
	flags, example := a.Form == codec.FormSet, `"CPU" = 0`
	if flags {
		example = `"And" = bit0`
	}
	side := func() (t token, code uint64, isCode bool) {
		if t = p.name("a name and its code, as in " + example); flags && t.is("bit") && p.tok.kind == word {
			t.text += p.next().text
		}
		digits, isBit := strings.CutPrefix(t.key(), "bit")
		code, isCode = parseCode(digits)
		return t, code, isCode && t.kind == word && (flags || !isBit)
	}
	left, leftCode, leftIsCode := side()
	p.expect("=", "between the name and its code")
	right, code, ok := side()
	name, at := left, right
	if !ok {
		name, at, code, ok = right, left, leftCode, leftIsCode
	}
	switch {
	case !ok:
		p.failAt(right, "expected a code, as in %s, found %s", example, right)
	case flags && code >= uint64(a.Bits) || !flags && code>>a.Bits != 0:
		p.failAt(at, "%s is too wide for %s, which has %d bits", at.text, a.Name, a.Bits)
	}
	return codec.Choice{Name: strings.TrimSpace(name.text), Code: code}
}
