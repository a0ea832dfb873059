package codec

import (
	"encoding/json"
	"fmt"
	"math/big"
	"strconv"
	"strings"
)

// maxNumberText bounds the digits of a number, and so the cost of reading it.
const maxNumberText = 400

type unit struct {
	name string
	dim  Dimension
	size uint64
}

// units holds those that values are written in, largest first in a dimension.
var units = []unit{
	{"EiB", Bytes, 1 << 60}, {"EB", Bytes, 1e18}, {"PiB", Bytes, 1 << 50}, {"PB", Bytes, 1e15},
	{"TiB", Bytes, 1 << 40}, {"TB", Bytes, 1e12}, {"GiB", Bytes, 1 << 30}, {"GB", Bytes, 1e9},
	{"MiB", Bytes, 1 << 20}, {"MB", Bytes, 1e6}, {"KiB", Bytes, 1 << 10}, {"kB", Bytes, 1e3}, {"B", Bytes, 1},
	{"THz", Frequency, 1e12}, {"GHz", Frequency, 1e9}, {"MHz", Frequency, 1e6}, {"kHz", Frequency, 1e3}, {"Hz", Frequency, 1},
	{"s", Duration, 1e9}, {"ms", Duration, 1e6}, {"us", Duration, 1e3}, {"ns", Duration, 1},
	{"Tbps", BitRate, 1e12}, {"Gbps", BitRate, 1e9}, {"Mbps", BitRate, 1e6}, {"kbps", BitRate, 1e3}, {"bps", BitRate, 1},
	{"", Plain, 1},
}

// otherUnits are read but never written.
var otherUnits = []unit{
	{"byte", Bytes, 1}, {"bytes", Bytes, 1},
	{"µs", Duration, 1e3}, {"sec", Duration, 1e9}, {"min", Duration, 60e9}, {"h", Duration, 3600e9},
	{"Tbit/s", BitRate, 1e12}, {"Gbit/s", BitRate, 1e9}, {"Mbit/s", BitRate, 1e6}, {"kbit/s", BitRate, 1e3}, {"bit/s", BitRate, 1},
}

func findUnit(name string) (unit, bool) {
	for _, table := range [][]unit{units, otherUnits} {
		for _, u := range table {
			if strings.EqualFold(name, u.name) {
				return u, true
			}
		}
	}
	return unit{}, false
}

// String names what the dimension measures, for messages.
func (d Dimension) String() string {
	switch d {
	case Bytes:
		return "size"
	case Frequency:
		return "frequency"
	case Duration:
		return "duration"
	case BitRate:
		return "bit rate"
	}
	return "plain number"
}

func (d Dimension) example() string {
	switch d {
	case Bytes:
		return "32GiB or 500MB"
	case Frequency:
		return "2.4GHz or 2400MHz"
	case Duration:
		return "130ns or 2ms"
	case BitRate:
		return "100Mbps or 10Gbps"
	}
	return "8"
}

// ParseValue reads a number with an optional unit, exactly, and takes anything
// else as text. A unit with two readings, such as 32G or 10Gb/s, is an error
// that offers both.
func ParseValue(text string) (Value, error) {
	digits, suffix := splitNumber(strings.TrimSpace(text))
	if digits == "" {
		return Text(text), nil
	}
	u, ok := findUnit(suffix)
	if !ok {
		if err := ambiguousUnit(digits, suffix); err != nil {
			return Value{}, err
		}
		return Text(text), nil
	}
	if n, err := strconv.ParseUint(digits, 10, 64); err == nil && n <= ^uint64(0)/u.size {
		return Number(n*u.size, u.dim), nil
	}
	exact, ok := new(big.Rat).SetString(digits)
	if !ok {
		return Text(text), nil
	}
	exact.Mul(exact, new(big.Rat).SetUint64(u.size))
	if exact.IsInt() && exact.Num().IsUint64() {
		return Number(exact.Num().Uint64(), u.dim), nil
	}
	f, _ := exact.Float64()
	if v := Real(f, u.dim); v.Known() {
		return v, nil
	}
	return Value{}, fmt.Errorf("%s is too large for a number", clip(text))
}

// splitNumber parts a decimal number from what follows it. The digits are
// empty if s does not start with one.
func splitNumber(s string) (digits, suffix string) {
	skipDigits := func(i int) int {
		for i < len(s) && '0' <= s[i] && s[i] <= '9' {
			i++
		}
		return i
	}
	skipSign := func(i int) int {
		if i < len(s) && (s[i] == '-' || s[i] == '+') {
			i++
		}
		return i
	}
	start := skipSign(0)
	end := skipDigits(start)
	if end < len(s) && s[end] == '.' && skipDigits(end+1) > end+1 {
		end = skipDigits(end + 1)
	}
	if end == start || end > maxNumberText {
		return "", s
	}
	if end < len(s) && (s[end] == 'e' || s[end] == 'E') {
		if from := skipSign(end + 1); skipDigits(from) > from && skipDigits(from) <= from+3 {
			end = skipDigits(from)
		}
	}
	return s[:end], strings.TrimLeft(s[end:], " \t\u00a0")
}

func ambiguousUnit(digits, suffix string) error {
	lower := strings.ToLower(suffix)
	if len(lower) == 1 && strings.Contains("kmgtp", lower) {
		prefix := digits + strings.ToUpper(lower)
		return fmt.Errorf("%s%s is ambiguous: write %sB for powers of 1000 or %siB for powers of 1024", digits, suffix, prefix, prefix)
	}
	bytesName, perSecond := strings.CutSuffix(lower, "/s")
	u, ok := findUnit(bytesName)
	n, err := strconv.ParseFloat(digits, 64)
	if !perSecond || !ok || u.dim != Bytes || err != nil {
		return nil
	}
	n *= float64(u.size)
	return fmt.Errorf("%s%s is ambiguous: write %s if it is bits a second or %s if it is bytes", digits, suffix, Real(n, BitRate), Real(8*n, BitRate))
}

// String writes a number exactly, in the unit that reads best, so that
// ParseValue gives it back. A text is written as it is, and a set's members
// with commas between.
func (v Value) String() string {
	switch v.form {
	case FormUnknown:
		return "unknown"
	case FormSet:
		return strings.ReplaceAll(v.words(), setSeparator, ",")
	case FormText:
		return v.text
	}
	var best string
	for _, u := range units {
		if u.dim != v.dim {
			continue
		}
		if v.real && u.size == 1 {
			return formatReal(v.Float()) + u.name
		}
		if s, ok := inUnit(v.bits, u); ok && !v.real && (best == "" || v.dim == Bytes && len(s) < len(best)-1) {
			best = s
		}
	}
	return best
}

func formatReal(f float64) string {
	if s := strconv.FormatFloat(f, 'f', -1, 64); len(s) <= 24 {
		return s
	}
	return strconv.FormatFloat(f, 'e', -1, 64)
}

// inUnit writes n in a unit, if it is at least one of them and three decimals
// say it exactly.
func inUnit(n uint64, u unit) (string, bool) {
	if n < u.size && u.size > 1 {
		return "", false
	}
	s := strconv.AppendUint(nil, n/u.size, 10)
	rest := n % u.size
	if rest > 0 {
		s = append(s, '.')
	}
	for decimals := 0; rest > 0; decimals++ {
		if decimals == 3 {
			return "", false
		}
		s = append(s, byte('0'+rest*10/u.size))
		rest = rest * 10 % u.size
	}
	return string(s) + u.name, true
}

// MarshalJSON writes a plain number as a number, one with a unit or a text as a
// string, a set as an array, and unknown as null.
func (v Value) MarshalJSON() ([]byte, error) {
	switch {
	case v.form == FormUnknown:
		return []byte("null"), nil
	case v.form == FormSet:
		return json.Marshal(append([]string{}, v.Members()...))
	case v.form == FormNumber && v.dim == Plain:
		return []byte(v.String()), nil
	}
	return json.Marshal(v.String())
}

// UnmarshalJSON reads what MarshalJSON writes. A string that reads as a number
// with a unit becomes one.
func (v *Value) UnmarshalJSON(data []byte) error {
	var text string
	var members []string
	switch {
	case string(data) == "null":
		*v = Value{}
	case json.Unmarshal(data, &members) == nil:
		*v = Set(members...)
	case json.Unmarshal(data, &text) == nil:
		*v = Text(text)
		if n, err := ParseValue(text); err == nil && n.dim != Plain {
			*v = n
		}
	default:
		n, err := ParseValue(string(data))
		if err != nil || n.form != FormNumber {
			return fmt.Errorf("%s is not a value: expected a number, a string, an array of strings or null", clip(string(data)))
		}
		*v = n
	}
	return nil
}
