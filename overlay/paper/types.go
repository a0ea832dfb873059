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
		within := rangeOf(v)
		if least, most, _ := sq.Bounds(attribute); most.Known() && !least.Known() {
			within = (within + ranges - 1) % ranges // what is wanted lies below the value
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

// rangeOf places a value in one of an attribute's ranges, alike on every node. A schema
// does not say what values are usual, so numbers go by half octaves, which repeat after
// a factor of four, and texts by their hash.
func rangeOf(v codec.Value) int {
	if v.Form() != codec.FormNumber {
		return int(xxhash.Sum64String(strings.ToLower(v.String())) % ranges)
	}
	fraction, exponent := math.Frexp(math.Abs(v.Float()))
	half := 2 * exponent
	if fraction >= math.Sqrt2/2 {
		half++
	}
	return (half%ranges + ranges) % ranges
}
