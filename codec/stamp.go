package codec

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/gohard/go-hard/codec/internal/llh"
)

// A Stamp is the fingerprint of a vnode in a layer or tier: the values of its
// static attributes, one after another in hexadecimal, and a mask that says
// which are known. Texts are stamped in lower case, so two stamps of one layer
// are == exactly when their values are equal. The zero Stamp has no attributes.
type Stamp struct {
	hash uint64
	hex  string

	// fields has a byte for each attribute, so that stamps can be ordered
	// without their schema: its width in digits, which is the paper's atr_pos,
	// and its bit of the presence mask. A text has width 0.
	fields string
}

const (
	fieldKnown   = 0x80
	lengthDigits = 4 // in front of a text
)

func newStamp(hex, fields string) Stamp {
	if fields == "" {
		return Stamp{}
	}
	var d xxhash.Digest
	d.Reset()
	_, _ = d.WriteString(fields) // a digest takes every write
	_, _ = d.WriteString(hex)
	return Stamp{hash: d.Sum64(), hex: hex, fields: fields}
}

// LayerStamp returns a vnode's stamp in one layer. The vnode is ignored for the
// host's layer. A value that does not fit its field is an error.
func (s *Schema) LayerStamp(layer int, h *Host, vnode int) (Stamp, error) {
	if layer < 0 || layer >= len(s.Layers()) {
		return Stamp{}, fmt.Errorf("no layer %d: the schema has %d, numbered from 0", layer, len(s.Layers()))
	}
	return s.stamp(s.tierOfLayer(layer), h, vnode, func(a *Attribute) bool { return a.Layer == layer })
}

// TierStamp returns the stamps of a tier's layers, one after another.
func (s *Schema) TierStamp(t Tier, h *Host, vnode int) (Stamp, error) {
	return s.stamp(t, h, vnode, func(*Attribute) bool { return true })
}

func (s *Schema) stamped(t Tier, a *Attribute) bool {
	return !a.Dynamic && a.Layer != Independent && s.tierOfLayer(a.Layer) == t
}

func (s *Schema) stamp(t Tier, h *Host, vnode int, wanted func(*Attribute) bool) (Stamp, error) {
	var v *Vnode
	if t != TierSuper {
		if vnode < 0 || vnode >= len(h.Vnodes) {
			return Stamp{}, fmt.Errorf("host %s has no vnode %d", h.Name, vnode)
		}
		v = &h.Vnodes[vnode]
	}
	hex, fields := make([]byte, 0, 128), make([]byte, 0, 16)
	for i := range s.Attributes() {
		a := &s.Attributes()[i]
		if !s.stamped(t, a) || !wanted(a) {
			continue
		}
		value, err := a.Coerce(s.valueOf(i, h, v))
		if err != nil {
			return Stamp{}, fmt.Errorf("host %s: %w", h.Name, err)
		}
		field := byte(a.digits())
		if value.Known() {
			field |= fieldKnown
		}
		hex, fields = a.appendDigits(hex, value), append(fields, field)
	}
	return newStamp(string(hex), string(fields)), nil
}

func (a *Attribute) digits() int { return (a.Bits + 3) / 4 }

// appendDigits writes a canonical value. An unknown one is written as zeros.
func (a *Attribute) appendDigits(hex []byte, v Value) []byte {
	switch {
	case a.Bits == 0:
		text := strings.ToLower(v.words())
		hex = appendHex(hex, uint64(len(text)), lengthDigits)
		for i := range len(text) {
			hex = append(hex, llh.Digits[text[i]>>4], llh.Digits[text[i]&15])
		}
		return hex
	case a.Form == FormSet:
		var nibbles [maxSetBits / 4]byte
		for _, name := range v.Members() {
			bit, _ := a.flagBit(name)
			nibbles[bit/4] |= 1 << (bit % 4)
		}
		for i := a.digits() - 1; i >= 0; i-- {
			hex = append(hex, llh.Digits[nibbles[i]])
		}
		return hex
	case a.Form == FormText:
		c, _ := a.choiceNamed(v.text)
		return appendHex(hex, c.Code, a.digits())
	}
	return appendHex(hex, v.bits, a.digits())
}

func appendHex(hex []byte, n uint64, digits int) []byte {
	for i := digits - 1; i >= 0; i-- {
		hex = append(hex, llh.Digits[n>>(4*i)&15])
	}
	return hex
}

// cutField parts the first field's digits, less a text's length, from the rest.
func cutField(hex string, field byte) (digits, rest string, ok bool) {
	width := int(field &^ fieldKnown)
	if width == 0 {
		if len(hex) < lengthDigits {
			return "", "", false
		}
		for i := range lengthDigits {
			width = width<<4 | int(llh.Symbol(hex[i]))
		}
		width, hex = 2*width, hex[lengthDigits:]
	}
	if len(hex) < width {
		return "", "", false
	}
	return hex[:width], hex[width:], true
}

// TierValues reads a stamp of a tier back into values, by schema index. Those
// of other tiers, and dynamic ones, are unknown. An error means that the stamp
// is not of this tier and schema.
func (s *Schema) TierValues(t Tier, st Stamp) ([]Value, error) {
	values := make([]Value, len(s.Attributes()))
	hex, fields := st.hex, st.fields
	for i := range values {
		a := &s.Attributes()[i]
		if !s.stamped(t, a) {
			continue
		}
		if fields == "" || int(fields[0]&^fieldKnown) != a.digits() {
			return nil, fmt.Errorf("the stamp is not of the %s tier: it has no field for %s", t, a.Name)
		}
		var digits string
		digits, hex, _ = cutField(hex, fields[0])
		if fields[0]&fieldKnown != 0 {
			var err error
			if values[i], err = a.Coerce(a.readDigits(digits)); err != nil {
				return nil, fmt.Errorf("the stamp is not of the %s tier: %w", t, err)
			}
		}
		fields = fields[1:]
	}
	if fields != "" {
		return nil, fmt.Errorf("the stamp is not of the %s tier: it has too many fields", t)
	}
	return values, nil
}

func (a *Attribute) readDigits(digits string) Value {
	switch {
	case a.Bits == 0 && a.Form == FormSet:
		return setOf(string(appendNibbles(nil, digits)))
	case a.Bits == 0:
		return Text(string(appendNibbles(nil, digits)))
	case a.Form == FormSet:
		var names []string
		for bit := range 4 * len(digits) {
			if llh.Symbol(digits[len(digits)-1-bit/4])>>(bit%4)&1 != 0 {
				names = append(names, a.flagName(bit))
			}
		}
		return Set(names...)
	}
	n, _ := strconv.ParseUint(digits, 16, 64) // at most 16 digits, all valid
	if c, ok := a.choiceCoded(n); ok && a.Form == FormText {
		return Text(c.Name)
	}
	return Number(n, a.Dimension)
}

// appendNibbles packs two digits to a byte.
func appendNibbles(b []byte, hex string) []byte {
	for i := 0; i < len(hex); i += 2 {
		c := llh.Symbol(hex[i]) << 4
		if i+1 < len(hex) {
			c |= llh.Symbol(hex[i+1])
		}
		b = append(b, c)
	}
	return b
}

// Hex returns the stamp's digits, in which an unknown value is zeros.
func (st Stamp) Hex() string { return st.hex }

// Mask returns the presence mask: for each attribute, 1 if it is known and 0 if not.
func (st Stamp) Mask() string {
	mask := []byte(st.fields)
	for i, field := range mask {
		mask[i] = '0' + field/fieldKnown
	}
	return string(mask)
}

// LLHBits returns the length of the digits in length-limited Huffman coding,
// without the code table.
func (st Stamp) LLHBits() int {
	code := llh.New(st.hex)
	return code.Bits()
}

// Hash returns a hash of the digits and the mask, which is the same on every machine.
func (st Stamp) Hash() uint64 { return st.hash }

// Compare orders stamps of one layer or tier by their attributes' values in
// schema order: unknown first, numbers by size, texts alphabetically and
// bitstrings by their codes. It returns 0 only for equal stamps.
func (st Stamp) Compare(other Stamp) int {
	a, b := st.hex, other.hex
	for i := range min(len(st.fields), len(other.fields)) {
		var x, y string
		x, a, _ = cutField(a, st.fields[i])
		y, b, _ = cutField(b, other.fields[i])
		if order := cmp.Or(cmp.Compare(st.fields[i], other.fields[i]), strings.Compare(x, y)); order != 0 {
			return order
		}
	}
	return cmp.Compare(len(st.fields), len(other.fields))
}

// MarshalBinary writes the mask and the digits, plain or coded with their
// table, whichever is shorter. It never fails.
func (st Stamp) MarshalBinary() ([]byte, error) {
	b := append(binary.AppendUvarint(nil, uint64(len(st.fields))), st.fields...)
	header := uint64(len(st.hex)) << 1
	if code := llh.New(st.hex); code.Size() < (len(st.hex)+1)/2 {
		return code.Append(binary.AppendUvarint(b, header|1), st.hex), nil
	}
	return appendNibbles(binary.AppendUvarint(b, header), st.hex), nil
}

var errStampFields = errors.New("damaged stamp: its digits do not match its fields")

// UnmarshalBinary reads what MarshalBinary wrote. It is safe on any bytes, and
// keeps none of them.
func (st *Stamp) UnmarshalBinary(b []byte) error {
	r := reader{b: b}
	fields := string(r.bytes(r.count(MaxAttributes)))
	header := r.upTo(16 * len(b))
	if r.err != nil {
		return fmt.Errorf("damaged stamp: %w", r.err)
	}
	hex, err := readHex(r.b, header>>1, header&1 != 0)
	if err != nil {
		return fmt.Errorf("damaged stamp: %w", err)
	}
	rest := hex
	for i := range len(fields) {
		digits, after, ok := cutField(rest, fields[i])
		if !ok || fields[i]&fieldKnown == 0 && strings.Trim(rest[:len(rest)-len(after)], "0") != "" || len(digits) > 4*MaxValueText {
			return errStampFields
		}
		rest = after
	}
	if rest != "" {
		return errStampFields
	}
	*st = newStamp(hex, fields)
	return nil
}

func readHex(b []byte, digits int, coded bool) (string, error) {
	if coded {
		return llh.Decode(b, digits)
	}
	if len(b) != (digits+1)/2 {
		return "", fmt.Errorf("%d bytes cannot be %d digits", len(b), digits)
	}
	hex := make([]byte, 0, 2*len(b))
	for _, c := range b {
		hex = appendHex(hex, uint64(c), 2)
	}
	return string(hex[:digits]), nil
}
