package table

import (
	"fmt"
	"strings"
	"unicode"
)

// A Number is a cell that starts with digits, before it is known whether its
// points and commas mark a fraction or thousands.
type Number struct {
	digits   string // with any points and commas
	Exponent string // such as "e+11"
	Unit     string
}

// Scan cuts a cell into a number and a unit. Spaces and apostrophes that mark
// thousands are dropped.
func Scan(cell string) (Number, error) {
	rest := strings.TrimPrefix(strings.TrimPrefix(strings.Map(narrow, cell), "'"), "+")
	end := strings.IndexFunc(rest, func(c rune) bool { return !isDigit(c) && c != '.' && c != ',' && !isGap(c) })
	if end < 0 {
		end = len(rest)
	}
	n := Number{digits: strings.TrimRightFunc(rest[:end], unicode.IsSpace), Unit: rest[end:]}
	if !strings.ContainsFunc(n.digits, isDigit) {
		return Number{}, fmt.Errorf("%.40q is not a number of zero or more", cell)
	}
	if strings.ContainsFunc(n.digits, isGap) {
		groups := strings.FieldsFunc(n.digits, isGap)
		for _, g := range groups[1:] {
			if len(g) != 3 && strings.IndexAny(g, ".,") != 3 {
				return Number{}, fmt.Errorf("%.40q is not one number", cell)
			}
		}
		n.digits = strings.Join(groups, "")
	}
	if u := n.Unit; len(u) > 1 && (u[0] == 'e' || u[0] == 'E') {
		power := strings.TrimLeft(u[1:], "+-")
		if after := strings.TrimLeftFunc(power, isDigit); len(after) < len(power) {
			n.Exponent, n.Unit = "e"+u[1:len(u)-len(after)], strings.TrimSpace(after)
		}
	}
	return n, nil
}

// narrow turns the full-width characters of East Asian keyboards into ASCII.
func narrow(c rune) rune {
	if c >= '！' && c <= '～' {
		return c - '！' + '!'
	}
	return c
}

func isDigit(c rune) bool { return c >= '0' && c <= '9' }
func isGap(c rune) bool   { return c == '\'' || c == '’' || c == '_' || unicode.IsSpace(c) }

// Mark returns the decimal mark that the number shows its writer to use, or 0
// if it does not show that. If whole is set, the number cannot have a fraction.
func (n Number) Mark(whole bool) byte {
	last := strings.LastIndexAny(n.digits, ".,")
	if last < 0 {
		return 0
	}
	mark, before, after := n.digits[last], n.digits[:last], n.digits[last+1:]
	switch {
	case strings.IndexByte(before, mark) >= 0:
		return other(mark)
	case len(after) != 3 || before == "" || len(before) > 3 || before[0] == '0' || n.Exponent != "":
		return mark
	case whole && after != "000":
		return other(mark)
	}
	return 0
}

func other(mark byte) byte { return '.' + ',' - mark }

// Decimal writes the number with a point and no thousands marks. If the number
// alone does not show what its mark means, it asks usual for the file's decimal
// mark, and fails if that is 0.
func (n Number) Decimal(whole bool, usual func() byte) (string, error) {
	if !strings.ContainsAny(n.digits, ".,") {
		return n.digits + n.Exponent, nil
	}
	mark := n.Mark(whole)
	if mark == 0 {
		mark = usual()
	}
	if mark == 0 {
		return "", fmt.Errorf("%s is ambiguous, since its mark may start a fraction or separate thousands; write %s or %s",
			n.digits, strings.ReplaceAll(n.digits, ",", ".")+"0", n.digits[:len(n.digits)-4]+n.digits[len(n.digits)-3:])
	}
	integer, fraction, _ := strings.Cut(n.digits, string(mark))
	groups := strings.Split(integer, string(other(mark)))
	sound := !strings.ContainsAny(fraction, ".,") && (len(groups) == 1 || groups[0] != "")
	for i, g := range groups[1:] {
		sound = sound && (len(g) == 3 || len(g) == 2 && i < len(groups)-2) // India groups by two
	}
	if !sound {
		return "", fmt.Errorf("%.40q is not a number", n.digits)
	}
	if integer = strings.Join(groups, ""); integer == "" {
		integer = "0"
	}
	if fraction = strings.TrimRight(fraction, "0"); fraction != "" {
		fraction = "." + fraction
	}
	return integer + fraction + n.Exponent, nil
}
