package des

import (
	"strings"
	"unicode"

	"github.com/gohard/go-hard/codec"
)

// pairTest reads a constraint between resources. The prefix is IN or IG.
func (b *queryBuilder) pairTest(prefix string) testReader {
	return func(t *test) (codec.Key, codec.Value, error) {
		name := strings.ToUpper(t.name.text)
		paper := name == "INL" || name == "INB" || name == "IGL" || name == "IGB"
		if paper && !strings.HasPrefix(name, prefix) {
			return "", codec.Value{}, t.name.Errorf("%s is for %sconstraints; here, write %s", name, strings.ToLower(name[:2]), prefix+name[2:])
		}
		a, err := b.pairAttribute(t.name, prefix)
		if err != nil {
			return "", codec.Value{}, err
		}
		unit, ok := pairUnit(a)
		if !ok {
			return "", codec.Value{}, t.name.Errorf("%s cannot be enforced: expected an attribute whose description says that it is a latency or a bandwidth", a.Name)
		}
		if t.op.is("has") {
			return "", codec.Value{}, t.op.Errorf("%s is a number: expected <, <=, >, >=, = or !=", a.Name)
		}
		v, err := valueOf(a, t.value)
		key := codec.Key(latencyValue.Name)
		if unit.Dimension() == codec.BitRate {
			key = codec.Key(bandwidthValue.Name)
		}
		return key, codec.Real(v.Float()*unit.Float(), unit.Dimension()), err
	}
}

func (b *queryBuilder) pairAttribute(name token, prefix string) (*codec.Attribute, error) {
	switch known := []string{prefix + "L", prefix + "B", "latency", "bandwidth"}; {
	case !b.schema.IsStandard():
		return attributeOf(b.schema, name, codec.Independent)
	case name.isAny(known[0], known[2]):
		return &latencyValue, nil
	case name.isAny(known[1], known[3]):
		return &bandwidthValue, nil
	default:
		return nil, name.Errorf("expected %s or %s, found %s%s", known[0], known[1], name, didYouMean(name, known))
	}
}

// pairUnit returns what 1 of an independent attribute is. A .def file says so
// only in words, as in "Inter-node Latency by ns". Where it names no unit, a
// latency is in nanoseconds and a bandwidth in megabits a second.
func pairUnit(a *codec.Attribute) (unit codec.Value, ok bool) {
	about := strings.ToLower(a.Name + " " + a.Description)
	switch {
	case a.Form != codec.FormNumber || len(a.Choices) > 0:
		return unit, false
	case a.Dimension != codec.Plain:
		return codec.Number(1, a.Dimension), a.Dimension == codec.Duration || a.Dimension == codec.BitRate
	case a.Key == "inl" || a.Key == "igl":
		unit = codec.Number(1, codec.Duration)
	case a.Key == "inb" || a.Key == "igb" || strings.Contains(about, "bandwidth"):
		unit = codec.Number(1e6, codec.BitRate)
	case strings.Contains(about, "latency"):
		unit = codec.Number(1, codec.Duration)
	default:
		return unit, false
	}
	for _, word := range strings.FieldsFunc(a.Description, func(r rune) bool { return !unicode.IsLetter(r) && r != '/' && r != '\'' }) {
		if named := unitNamed(word); named.Dimension() == unit.Dimension() {
			unit = named
		}
	}
	return unit, true
}

// unitNamed reads a unit as prose writes it, where Mb/s is bits and MB/s bytes.
func unitNamed(word string) codec.Value {
	long := strings.NewReplacer("nanoseconds", "ns", "microseconds", "us", "milliseconds", "ms", "seconds", "s")
	if v, err := codec.ParseValue("1" + long.Replace(strings.ToLower(word))); err == nil {
		return v
	}
	size, perSecond := strings.CutSuffix(strings.Replace(word, "/S", "/s", 1), "/s")
	v, err := codec.ParseValue("1" + size)
	switch {
	case err != nil || !perSecond:
		return codec.Value{}
	case strings.HasSuffix(size, "B"):
		return codec.Real(8*v.Float(), codec.BitRate)
	}
	return codec.Real(v.Float(), codec.BitRate)
}
