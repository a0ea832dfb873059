package paper

import (
	"math"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay"
)

// ranges is how many resource types an attribute has for each kind of resource.
const ranges = 4

// resourceTypes returns a type for each attribute that a sub-query tests, or else the
// one type for anything of its kind.
func (a *agent) resourceTypes(sq overlay.SubQuery) []uint32 {
	if a.NoTables && a.NoSources {
		return nil
	}
	kinds := []codec.Kind{codec.Core, codec.GPU, codec.Memory}
	kind := slices.Index(kinds, sq.Kind()) + 1
	typeOf := func(attribute, within int) uint32 { return uint32(((attribute+1)*ranges+within)*(len(kinds)+1) + kind) }

	var types []uint32
	schema := a.env.Schema()
	for attribute, v := range sq.Operands() {
		if schema.Attributes()[attribute].Dynamic || schema.TierOf(attribute) == codec.TierSuper && !a.learnsHosts {
			continue
		}
		least, most, _ := sq.Bounds(attribute)
		below := most.Known() && !least.Known()
		within, ok := givenRange(a.Ranges[schema.Attributes()[attribute].Key], v, below)
		if !ok {
			within = usualRange(&schema.Attributes()[attribute], v, below)
		}
		if t := typeOf(attribute, within); len(types) < maxTypes && !slices.Contains(types, t) {
			types = append(types, t)
		}
	}
	if len(types) == 0 {
		types = append(types, typeOf(-1, 0))
	}
	return types
}

// givenRange places what lies at a value, or just below it, among the user's ranges.
func givenRange(starts []codec.Value, v codec.Value, below bool) (within int, ok bool) {
	for _, start := range starts {
		order, alike := v.Compare(start)
		if !alike {
			return 0, false
		}
		if order > 0 || order == 0 && !below {
			within++
		}
	}
	return within, len(starts) > 0 && len(starts) < ranges
}

// usualRange does so without knowing what values are common, alike on every node. Named
// choices go in turn, other texts by their hash, and numbers by half octaves, which
// repeat after a factor of four.
func usualRange(a *codec.Attribute, v codec.Value, below bool) int {
	name := strings.ToLower(a.Format(v))
	if at := slices.IndexFunc(a.Choices, func(c codec.Choice) bool { return strings.EqualFold(c.Name, name) }); at >= 0 {
		return at % ranges
	}
	if v.Form() != codec.FormNumber {
		return int(xxhash.Sum64String(name) % ranges)
	}
	fraction, exponent := math.Frexp(math.Abs(v.Float()))
	half := 2 * exponent
	if fraction >= math.Sqrt2/2 {
		half++
	}
	if below {
		half--
	}
	return (half%ranges + ranges) % ranges
}
