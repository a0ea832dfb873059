package codec

import (
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Independent is the layer of an attribute that describes a pair of resources
// and not one, such as the latency between them.
const Independent = -1

// An Attribute is one property that a schema defines.
type Attribute struct {
	ID          int
	Key         Key    // Name in lower case; NewSchema fills it in
	Name        string // as its definition spells it
	Description string
	Layer       int // a position in Schema.Layers, or Independent
	Dynamic     bool

	Form      Form
	Dimension Dimension

	// Bits is the width of the attribute's field. A text, and a set of any
	// words, have none. A number with none may have a fraction, and so cannot
	// be a static attribute of a layer.
	Bits int

	// Choices names a number's values, or the bits of a set that has a width.
	Choices []Choice

	synonyms map[string]string // lower-case spellings of a text, to the canonical one
	fraction bool              // from 0 to 1
}

// A Choice names one value of a number, or one bit of a set.
type Choice struct {
	Name string
	Code uint64
}

// Parse reads the attribute's canonical value from text: a number with its
// unit, a choice's name or code, a text, or a set's words between commas or
// spaces. The error says what would be right.
func (a *Attribute) Parse(text string) (Value, error) { return a.Coerce(Text(text)) }

// Coerce returns the attribute's canonical form of a value, or an error that
// says what would be right. A text is read as Parse does, and unknown stays
// unknown. Sizes, frequencies and the like are rounded to their base unit.
func (a *Attribute) Coerce(v Value) (Value, error) {
	switch {
	case v.form == FormUnknown:
		return v, nil
	case len(v.words()) > MaxValueText:
		return Value{}, fmt.Errorf("%s is %d bytes long, but may be at most %d", a.Name, len(v.words()), MaxValueText)
	case !utf8.ValidString(v.words()):
		return Value{}, fmt.Errorf("%s must be UTF-8 text, and %s is not", a.Name, clip(v.words()))
	case a.Form == FormNumber:
		return a.coerceNumber(v)
	case a.Form == FormText:
		return a.coerceText(v)
	case a.Bits > 0:
		return a.coerceFlags(v)
	case v.form == FormNumber:
		return Value{}, fmt.Errorf("%s is a set of words, not a number such as %s", a.Name, v)
	case v.form == FormSet && !strings.ContainsFunc(v.words(), partsWords):
		return v, nil
	}
	return Set(strings.FieldsFunc(v.String(), partsWords)...), nil
}

func partsWords(r rune) bool { return r == ',' || unicode.IsSpace(r) }

// Format writes a value of the attribute, by its name if it has one.
func (a *Attribute) Format(v Value) string {
	if n, ok := v.Uint(); ok && a.Form == FormNumber {
		if c, ok := a.choiceCoded(n); ok {
			return c.Name
		}
	}
	return v.String()
}

func (a *Attribute) coerceNumber(v Value) (Value, error) {
	given := v
	if v.form == FormText {
		if c, ok := a.choiceNamed(strings.TrimSpace(v.text)); ok {
			return Number(c.Code, a.Dimension), nil
		}
		var err error
		if v, err = a.parseNumber(v.text); err != nil {
			return Value{}, err
		}
	}
	switch {
	case v.form != FormNumber && len(a.Choices) > 0:
		return Value{}, a.noSuchChoice(given.String())
	case a.fraction && (v.form != FormNumber || v.dim != Plain || v.Float() < 0 || v.Float() > 1):
		return Value{}, fmt.Errorf("%s runs from 0 to 1, as in 0.5, so it cannot be %s", a.Name, clip(given.String()))
	case v.form != FormNumber || v.dim != a.Dimension:
		return Value{}, a.wrongUnit(given, v)
	case v.Float() < 0:
		return Value{}, fmt.Errorf("%s cannot be negative, as %s is", a.Name, given)
	case a.Bits == 0:
		return v, nil
	case v.real && v.dim != Plain:
		v = Real(math.Round(v.Float()), v.dim)
	}
	if v.real && v.Float() < 1<<64 {
		return Value{}, fmt.Errorf("%s must be a whole number, and %s is not", a.Name, given)
	}
	if v.real || bits.Len64(v.bits) > a.Bits {
		return Value{}, fmt.Errorf("%s is too wide for %s, whose %d bits hold at most %s",
			given, a.Name, a.Bits, Number(math.MaxUint64>>(64-a.Bits), a.Dimension))
	}
	return v, nil
}

func (a *Attribute) parseNumber(text string) (Value, error) {
	if percent, ok := strings.CutSuffix(text, "%"); ok && a.fraction {
		if v, err := ParseValue(percent); err == nil && v.form == FormNumber {
			return Real(v.Float()/100, v.dim), nil
		}
	}
	v, err := ParseValue(text)
	if err != nil && a.Dimension != Bytes && a.Dimension != BitRate {
		return Text(text), nil // the readings on offer would both be wrong here
	}
	return v, err
}

func (a *Attribute) wrongUnit(given, read Value) error {
	switch {
	case a.Dimension == Plain:
		return fmt.Errorf("%s is a plain number with no unit, so it cannot be %s", a.Name, clip(given.String()))
	case read.form != FormNumber:
		return fmt.Errorf("%s is a %s, such as %s, so it cannot be %s", a.Name, a.Dimension, a.Dimension.example(), clip(given.String()))
	case read.dim == Plain:
		return fmt.Errorf("%s needs a unit after %s, as in %s", a.Name, given, a.Dimension.example())
	}
	return fmt.Errorf("%s is a %s, such as %s, but %s is a %s", a.Name, a.Dimension, a.Dimension.example(), given, read.dim)
}

func (a *Attribute) coerceText(v Value) (Value, error) {
	if v.form == FormSet {
		return Value{}, fmt.Errorf("%s is one text, not a set such as %s", a.Name, clip(v.String()))
	}
	text := v.String()
	if a.synonyms != nil {
		if canonical, ok := a.synonyms[strings.ToLower(text)]; ok {
			text = canonical
		}
	}
	if len(a.Choices) == 0 {
		return Text(text), nil
	}
	if c, ok := a.choiceNamed(text); ok {
		return Text(c.Name), nil
	}
	return Value{}, a.noSuchChoice(text)
}

// coerceFlags reads a bitstring of flags, from their names or as a number.
func (a *Attribute) coerceFlags(v Value) (Value, error) {
	var names []string
	switch v.form {
	case FormSet:
		names = v.Members()
	case FormText:
		if n, err := strconv.ParseUint(v.text, 10, 64); err == nil {
			return a.coerceFlags(Number(n, Plain))
		}
		for part := range strings.SplitSeq(v.text, ",") {
			if c, ok := a.choiceNamed(strings.TrimSpace(part)); ok {
				names = append(names, c.Name)
			} else {
				names = append(names, strings.Fields(part)...)
			}
		}
	default:
		if v.real || v.dim != Plain || bits.Len64(v.bits) > a.Bits {
			return Value{}, fmt.Errorf("%s is too wide for %s, or not a whole number: it has %d bits", v, a.Name, a.Bits)
		}
		for rest := v.bits; rest != 0; rest &= rest - 1 {
			names = append(names, a.flagName(bits.TrailingZeros64(rest)))
		}
	}
	for i, name := range names {
		bit, ok := a.flagBit(name)
		if !ok {
			return Value{}, a.noSuchChoice(name)
		}
		names[i] = a.flagName(bit)
	}
	return Set(names...), nil
}

// flagName names a bit. One that the definition leaves out is bit0, bit1 and so on.
func (a *Attribute) flagName(bit int) string {
	if c, ok := a.choiceCoded(uint64(bit)); ok {
		return c.Name
	}
	return "bit" + strconv.Itoa(bit)
}

func (a *Attribute) flagBit(name string) (int, bool) {
	if c, ok := a.choiceNamed(name); ok {
		return int(c.Code), true
	}
	number, ok := strings.CutPrefix(strings.ToLower(name), "bit")
	bit, err := strconv.Atoi(number)
	return bit, ok && err == nil && bit >= 0 && bit < a.Bits
}

func (a *Attribute) choiceNamed(name string) (Choice, bool) {
	for _, c := range a.Choices {
		if compareFold(c.Name, name) == 0 {
			return c, true
		}
	}
	return Choice{}, false
}

func (a *Attribute) choiceCoded(code uint64) (Choice, bool) {
	for _, c := range a.Choices {
		if c.Code == code {
			return c, true
		}
	}
	return Choice{}, false
}

func (a *Attribute) noSuchChoice(word string) error {
	names := make([]string, len(a.Choices))
	for i, c := range a.Choices {
		names[i] = c.Name
	}
	return fmt.Errorf("%s has no value %s%s", a.Name, clip(word), suggest(word, names))
}
