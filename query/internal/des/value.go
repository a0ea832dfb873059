package des

import (
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/gohard/go-hard/codec"
)

// valueOf reads a literal as the attribute's canonical value.
func valueOf(a *codec.Attribute, v literal) (codec.Value, error) {
	given := codec.Text(v.text)
	if v.is("{") {
		given = codec.Set(v.members...)
	} else if v.kind == word && a.Form != codec.FormText && (a.Bits > 0 || a.Form == codec.FormNumber) {
		given = bitsOrText(a, v.text)
	}
	value, err := a.Coerce(given)
	if err != nil {
		return codec.Value{}, v.Errorf("%v", err)
	}
	return value, nil
}

// bitsOrText reads what is written in hexadecimal or binary: after 0x or 0b, or
// as a whole bitstring that cannot be taken for a decimal code.
func bitsOrText(a *codec.Attribute, text string) codec.Value {
	flags := a.Form == codec.FormSet
	digits := text
	if len(text) == a.Bits && strings.Trim(text, "01") == "" && (flags || len(a.Choices) > 0 && text[0] == '0') {
		digits = "0b" + text
	}
	if len(digits) < 3 || len(digits) > 300 || digits[0] != '0' || strings.IndexByte("xXbB", digits[1]) < 0 {
		return codec.Text(text)
	}
	n, ok := new(big.Int).SetString(digits, 0)
	switch {
	case !ok:
		return codec.Text(text)
	case n.IsUint64():
		return codec.Number(n.Uint64(), codec.Plain)
	case !flags || n.BitLen() > a.Bits:
		return codec.Text(n.String())
	}
	var names []string
	for bit := range n.BitLen() {
		if n.Bit(bit) == 1 {
			names = append(names, "bit"+strconv.Itoa(bit))
		}
	}
	return codec.Set(names...)
}

// layerOf finds the layer that a line of a singlenode names.
func layerOf(s *codec.Schema, name token) (int, error) {
	layer := slices.IndexFunc(s.Layers(), func(layer string) bool { return strings.EqualFold(layer, name.text) })
	if layer >= 0 {
		return layer, nil
	}
	hint := didYouMean(name, s.Layers())
	if s.IsStandard() && hint == "" {
		hint = `; for layers of your own, import them with: definition "file.def";`
	}
	return 0, name.Errorf("expected a layer (%s), found %s%s", strings.Join(s.Layers(), ", "), name, hint)
}

// attributeOf finds an attribute that must be of the given layer.
func attributeOf(s *codec.Schema, name token, layer int) (*codec.Attribute, error) {
	i, err := s.Find(name.text)
	if err != nil {
		return nil, name.Errorf("%v", err)
	}
	switch a := &s.Attributes()[i]; {
	case a.Layer == layer:
		return a, nil
	case a.Layer == codec.Independent:
		return nil, name.Errorf("%s is an independent attribute, so it belongs in a query's inconstraints or igconstraints", a.Name)
	case layer == codec.Independent:
		return nil, name.Errorf("%s is an attribute of layer %s; expected an independent one, such as INL", a.Name, s.Layers()[a.Layer])
	default:
		return nil, name.Errorf("%s is an attribute of layer %s, not of %s", a.Name, s.Layers()[a.Layer], s.Layers()[layer])
	}
}

// A namespace holds definitions by name, ignoring case.
type namespace[T any] map[string]definition[T]

type definition[T any] struct {
	name  token
	value T
}

func (ns namespace[T]) define(what string, name token, value T) error {
	if old, ok := ns[name.key()]; ok {
		return name.Errorf("duplicate %s %s: the name is taken on line %d", what, name, old.name.line())
	}
	ns[name.key()] = definition[T]{name, value}
	return nil
}

func (ns namespace[T]) find(what string, name token) (T, error) {
	const suggestAmong = 10_000
	d, ok := ns[name.key()]
	if ok {
		return d.value, nil
	}
	var known []string
	if len(ns) <= suggestAmong {
		for _, key := range slices.Sorted(maps.Keys(ns)) {
			known = append(known, ns[key].name.text)
		}
	}
	return d.value, name.Errorf("no %s is named %s%s", what, name, didYouMean(name, known))
}
