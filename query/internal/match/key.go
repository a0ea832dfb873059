// Package match tests conditions against resources, stamps and summaries.
//
// Conditions are compiled with every "not" pushed down to a single test. An
// unknown value then simply fails the test, negated or not, which is all that
// three-valued logic asks of a matcher that only wants what is true.
package match

import (
	"strings"

	"github.com/gohard/go-hard/codec"
)

// A Source says where a key's value is found.
type Source uint8

// The sources.
const (
	Label Source = iota
	Attribute
	Choice // 1 if an attribute has the value or flag that the key names, else 0
	Host
	Die
	NUMA
	Package
)

// A Key is a key resolved under a schema.
type Key struct {
	Name   codec.Key
	Source Source
	Index  int // of the attribute

	singular codec.Key   // tried for a label that is absent, or ""
	choice   codec.Value // a number's code, or a flag's name
}

// Resolve finds what a name means: an attribute, a level, one of the values
// that a .def file names, or else a label.
func Resolve(name codec.Key, s *codec.Schema) Key {
	if i, ok := s.Lookup(string(name)); ok {
		return Key{Name: s.Attributes()[i].Key, Source: Attribute, Index: i}
	}
	switch name {
	case codec.KeyHost:
		return Key{Name: name, Source: Host}
	case codec.KeyDie:
		return Key{Name: name, Source: Die}
	case codec.KeyNUMA:
		return Key{Name: name, Source: NUMA}
	case codec.KeyPackage:
		return Key{Name: name, Source: Package}
	}
	if k, ok := resolveChoice(name, s); ok {
		return k
	}
	k := Key{Name: name}
	if one := codec.Key(codec.ParseKind(string(name))); one != name && strings.HasSuffix(string(name), "s") {
		if i, ok := s.Lookup(string(one)); ok {
			return Key{Name: s.Attributes()[i].Key, Source: Attribute, Index: i}
		}
		k.singular = one
	}
	return k
}

func resolveChoice(name codec.Key, s *codec.Schema) (Key, bool) {
	for i, a := range s.Attributes() {
		for _, c := range a.Choices {
			if s.IsStandard() || !strings.EqualFold(c.Name, string(name)) {
				continue
			}
			k := Key{Name: name, Source: Choice, Index: i, choice: codec.Text(c.Name)}
			if a.Form == codec.FormNumber {
				k.choice = codec.Number(c.Code, a.Dimension)
			}
			return k, true
		}
	}
	return Key{}, false
}

// InHost reports whether one value of the key never spans hosts.
func (k *Key) InHost() bool { return k.Source >= Host }

// Value returns a resource's value. Without v, the levels below the host are unknown.
func (k *Key) Value(t *codec.Traits, v *codec.Vnode) codec.Value {
	switch k.Source {
	case Attribute, Choice:
		if k.Index >= len(t.Values) {
			return codec.Value{}
		}
		return k.derive(t.Values[k.Index])
	case Host:
		return codec.Text(t.Host)
	case Label:
		text := t.Labels[k.Name]
		if text == "" && k.singular != "" {
			text = t.Labels[k.singular]
		}
		if text == "" {
			return codec.Value{}
		}
		return codec.Text(text)
	}
	if n := k.Level(v); n >= 0 {
		return codec.Number(uint64(n), codec.Plain)
	}
	return codec.Value{}
}

// Level returns the number of the die, NUMA node or package that v is in.
func (k *Key) Level(v *codec.Vnode) int {
	switch {
	case v == nil:
		return codec.Nowhere
	case k.Source == Die:
		return v.Die
	case k.Source == NUMA:
		return v.NUMA
	}
	return v.Package
}

// derive turns an attribute's value into the key's.
func (k *Key) derive(v codec.Value) codec.Value {
	if k.Source != Choice || !v.Known() {
		return v
	}
	if order, ok := v.Compare(k.choice); ok && order == 0 || v.Form() == codec.FormSet && v.Has(k.choice.Text()) {
		return codec.Number(1, codec.Plain)
	}
	return codec.Number(0, codec.Plain)
}

// Span bounds the key's values over a shape.
func (k *Key) Span(sh *codec.Shape) codec.Span {
	switch k.Source {
	case Attribute:
		return sh.Attribute(k.Index)
	case Choice:
		of := sh.Attribute(k.Index)
		span := codec.Span{Unknown: of.Unknown, Open: of.Open}
		for _, v := range of.Values {
			span.Values = append(span.Values, k.derive(v))
		}
		return span
	case Host:
		return sh.Label(codec.KeyHost)
	case Label:
		span := sh.Label(k.Name)
		if k.singular != "" && span.Unknown {
			other := sh.Label(k.singular)
			span.Values = append(span.Values[:len(span.Values):len(span.Values)], other.Values...)
			span.Open, span.Unknown = span.Open || other.Open, other.Unknown
		}
		return span
	}
	return codec.Span{Unknown: true, Open: true}
}
