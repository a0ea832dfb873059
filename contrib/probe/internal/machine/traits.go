// Package machine turns what a reader has learnt of a host into vnodes, so that
// every format gives the same hardware the same shape.
package machine

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/internal/names"
)

// Traits holds what is known of a core or a GPU. Zero is unknown.
type Traits struct {
	Vendor, Model, Class             string
	Features                         string // words with spaces between
	Clock, Threads, L1, L2, L3, VRAM uint64
}

// The classes of a hybrid processor's cores.
const (
	Performance = "performance"
	Efficiency  = "efficiency"
)

// Attributes returns the traits in the standard schema, or nil if none is known.
func (t Traits) Attributes() codec.Attributes {
	if t == (Traits{}) {
		return nil
	}
	a := make(codec.Attributes)
	setText(a, codec.KeyVendor, t.Vendor)
	setText(a, codec.KeyModel, t.Model)
	setText(a, codec.KeyClass, t.Class)
	setText(a, codec.KeyFeatures, t.Features)
	setNumber(a, codec.KeyClock, t.Clock, codec.Frequency)
	setNumber(a, codec.KeyThreads, t.Threads, codec.Plain)
	setNumber(a, codec.KeyL1, t.L1, codec.Bytes)
	setNumber(a, codec.KeyL2, t.L2, codec.Bytes)
	setNumber(a, codec.KeyL3, t.L3, codec.Bytes)
	setNumber(a, codec.KeyVRAM, t.VRAM, codec.Bytes)
	return a
}

func hostAttributes(isa string) codec.Attributes {
	if isa == "" {
		return nil
	}
	a := make(codec.Attributes)
	setText(a, codec.KeyISA, isa)
	return a
}

// Supply sets a processor's unknown trait, if the key names one and the text is fit for it.
func (t *Traits) Supply(key codec.Key, text string) {
	i, ok := codec.Standard().Lookup(string(key))
	if !ok {
		return
	}
	a := &codec.Standard().Attributes()[i]
	v, _ := a.Parse(text)
	size, _ := v.Uint()
	switch a.Key {
	case codec.KeyVendor:
		t.Vendor = cmp.Or(t.Vendor, v.Text())
	case codec.KeyModel:
		t.Model = cmp.Or(t.Model, v.Text())
	case codec.KeyClass:
		t.Class = cmp.Or(t.Class, v.Text())
	case codec.KeyFeatures:
		t.Features = cmp.Or(t.Features, strings.NewReplacer("|", " ", ";", " ").Replace(text))
	case codec.KeyL1:
		t.L1 = cmp.Or(t.L1, size)
	case codec.KeyL2:
		t.L2 = cmp.Or(t.L2, size)
	case codec.KeyL3:
		t.L3 = cmp.Or(t.L3, size)
	}
}

// setText and setNumber leave unknown what the schema cannot hold.
func setText(a codec.Attributes, key codec.Key, text string) {
	if text = strings.Join(strings.Fields(strings.ToValidUTF8(text, "")), " "); text != "" {
		set(a, key, codec.Text(text))
	}
}

func setNumber(a codec.Attributes, key codec.Key, n uint64, d codec.Dimension) {
	if n > 0 {
		set(a, key, codec.Number(n, d))
	}
}

func set(a codec.Attributes, key codec.Key, v codec.Value) {
	i, _ := codec.Standard().Lookup(string(key))
	if v, err := codec.Standard().Attributes()[i].Coerce(v); err == nil && v.Known() {
		a[key] = v
	}
}

// Classes tells the class of each of some cores by the scheduler's capacities,
// or where those are all alike by top clock rates. Cores of one design differ by
// a few per cent, so that a host with no greater spread has no classes.
func Classes(capacities, clocks []uint64) []string {
	speeds, classes := capacities, make([]string, len(capacities))
	if slices.Min(speeds) == slices.Max(speeds) {
		speeds = clocks
	}
	threshold := 0.85 * float64(slices.Max(speeds))
	if lowest := slices.Min(speeds); lowest == 0 || float64(lowest) >= threshold {
		return classes
	}
	for i, speed := range speeds {
		if classes[i] = Performance; float64(speed) < threshold {
			classes[i] = Efficiency
		}
	}
	return classes
}

// HostName returns the first candidate that is not blank, made fit to name a host.
func HostName(candidates ...string) string {
	for _, c := range candidates {
		words := strings.FieldsFunc(strings.ToValidUTF8(c, ""), func(r rune) bool {
			return r == '/' || r == ',' || unicode.IsSpace(r) || unicode.IsControl(r)
		})
		if name := strings.Join(words, "-"); name != "" && len(name) <= names.MaxLength {
			return name
		}
	}
	return "localhost"
}
