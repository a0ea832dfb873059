package des

import (
	"fmt"
	"strings"

	"github.com/gohard/go-hard/codec"
)

// FormatSchema writes a schema as a def block, each line after the indent.
func FormatSchema(s *codec.Schema, indent string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%sdef %s\n", indent, quote(s.Name()))
	for layer, name := range s.Layers() {
		fmt.Fprintf(&b, "%s  layer %s\n%s%[1]s  end\n", indent, bare(name), formatAttributes(s, layer, indent+"    "))
	}
	if independent := formatAttributes(s, codec.Independent, indent+"    "); independent != "" {
		fmt.Fprintf(&b, "%s  attributes\n%s%[1]s  end\n", indent, independent)
	}
	return b.String() + indent + "end"
}

func formatAttributes(s *codec.Schema, layer int, indent string) string {
	var lines []string
	dynamic := false
	for _, a := range s.Attributes() {
		if a.Layer != layer {
			continue
		}
		line := indent
		if a.Dynamic && !dynamic {
			line += "dynamic:\n" + indent
		} else if dynamic && !a.Dynamic {
			line += "static:\n" + indent
		}
		dynamic = a.Dynamic
		lines = append(lines, fmt.Sprintf("%s[%d] %s %s : %s", line, a.ID, bare(a.Name), quote(a.Description), formatType(&a)))
	}
	if lines == nil {
		return ""
	}
	return strings.Join(lines, ",\n") + "\n"
}

func formatType(a *codec.Attribute) string {
	switch {
	case a.Form == codec.FormText:
		return "text"
	case a.Form == codec.FormSet && a.Bits == 0:
		return "set"
	case a.Form == codec.FormSet:
		return formatBitstring(a, "bit", "bit")
	case len(a.Choices) > 0:
		return formatBitstring(a, "value", "")
	case a.Bits == 0 && a.Dimension == codec.Plain:
		return "real"
	case a.Bits == 0:
		return "real(" + dimensionNames[a.Dimension] + ")"
	case a.Dimension != codec.Plain:
		return fmt.Sprintf("number(%d, %s)", a.Bits, dimensionNames[a.Dimension])
	case a.Bits == numberBits:
		return "number"
	case a.Bits == byteBits:
		return "byte"
	}
	return fmt.Sprintf("number(%d)", a.Bits)
}

func formatBitstring(a *codec.Attribute, sort, codePrefix string) string {
	choices := make([]string, len(a.Choices))
	for i, c := range a.Choices {
		choices[i] = fmt.Sprintf("%s = %s%d", quote(c.Name), codePrefix, c.Code)
	}
	return fmt.Sprintf("bitstring(%d, %s) {%s}", a.Bits, sort, strings.Join(choices, ", "))
}

// formatValue writes a canonical value as valueOf reads it.
func formatValue(a *codec.Attribute, v codec.Value) string {
	code, _ := v.Uint()
	switch {
	case v.Form() == codec.FormSet:
		return "{" + joinMapped(v.Members(), bare) + "}"
	case v.Form() == codec.FormText:
		return bare(v.Text())
	case len(a.Choices) == 0:
		return v.String()
	case a.Format(v) != v.String():
		return bare(a.Format(v))
	}
	return fmt.Sprintf("0x%X", code) // in decimal it might be another choice's name
}

func joinMapped[T any](list []T, format func(T) string) string {
	texts := make([]string, len(list))
	for i, entry := range list {
		texts[i] = format(entry)
	}
	return strings.Join(texts, ", ")
}
