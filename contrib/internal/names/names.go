// Package names reads lists of host names with ranges, such as
// "login,rack[1-2]-n[01-16,20]", in the notation of Slurm and pdsh.
package names

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/gohard/go-hard/codec"
)

const (
	// MaxLength bounds a name, as the DNS does.
	MaxLength = 253

	maxDigits = 18
	maxCount  = 1 << 40 // Count stops here, so that it cannot overflow
)

// A List is a parsed list of names that has not been expanded.
type List struct {
	patterns [][]part
}

// A part is some text and then, unless it ends the name, one number out of spans.
type part struct {
	text  string
	spans []span
}

type span struct {
	first, last int64
	width       int
}

// Parse reads patterns that are separated by commas. It takes time in
// proportion to the text, however many names that stands for.
func Parse(text string) (List, error) {
	var list List
	for _, item := range Split(text) {
		pattern, err := parsePattern(item)
		if err != nil {
			return List{}, err
		}
		list.patterns = append(list.patterns, pattern)
	}
	return list, nil
}

// ParseHosts is Parse for names that must be fit to be hosts' in an inventory.
func ParseHosts(text string) (List, error) {
	list, err := Parse(text)
	for _, pattern := range list.patterns {
		for _, p := range pattern {
			if strings.ContainsFunc(p.text, func(c rune) bool { return c == '/' || unicode.IsSpace(c) || unicode.IsControl(c) }) {
				return List{}, fmt.Errorf("%.60q cannot name a host, since it has a space or a slash", text)
			}
		}
	}
	return list, err
}

// Expand returns the names that a list such as "login,n[01-16,20]" stands for.
// It refuses more than codec.MaxHosts before it expands any.
func Expand(pattern string) ([]string, error) {
	list, err := Parse(pattern)
	if err != nil {
		return nil, err
	}
	if list.Count() > codec.MaxHosts {
		return nil, fmt.Errorf("%.60q names more hosts than the limit of %d", pattern, codec.MaxHosts)
	}
	return slices.Collect(list.All()), nil
}

// Split cuts text at the commas that are outside brackets, and drops what is blank.
func Split(text string) []string {
	var items []string
	start, inside := 0, false
	for i := 0; i <= len(text); i++ {
		switch {
		case i == len(text) || text[i] == ',' && !inside:
			if item := strings.TrimSpace(text[start:i]); item != "" {
				items = append(items, item)
			}
			start = i + 1
		case text[i] == '[' || text[i] == ']':
			inside = text[i] == '['
		}
	}
	return items
}

func parsePattern(item string) ([]part, error) {
	var pattern []part
	length := 0
	for rest := item; rest != ""; {
		text, after, opens := strings.Cut(rest, "[")
		inside, after, closes := strings.Cut(after, "]")
		if strings.Contains(text, "]") || opens != closes {
			return nil, fmt.Errorf("the brackets of %.60q do not pair up; write a range as n[01-16]", item)
		}
		p, widest := part{text: text}, 0
		if opens {
			for piece := range strings.SplitSeq(inside, ",") {
				s, err := parseSpan(piece)
				if err != nil {
					return nil, fmt.Errorf("in %.60q: %w", item, err)
				}
				p.spans = append(p.spans, s)
				widest = max(widest, s.width, len(strconv.FormatInt(s.last, 10)))
			}
		}
		if length += len(text) + widest; length > MaxLength {
			return nil, fmt.Errorf("the name that starts %.30q is longer than %d bytes", item, MaxLength)
		}
		pattern, rest = append(pattern, p), after
	}
	return pattern, nil
}

func parseSpan(piece string) (span, error) {
	from, to, isRange := strings.Cut(strings.ReplaceAll(piece, "–", "-"), "-")
	if !isRange {
		to = from
	}
	from, to = strings.TrimSpace(from), strings.TrimSpace(to)
	first, err1 := strconv.ParseUint(from, 10, 63)
	last, err2 := strconv.ParseUint(to, 10, 63)
	switch {
	case err1 != nil || err2 != nil || max(len(from), len(to)) > maxDigits:
		return span{}, fmt.Errorf("%.40q is not a number or a range such as 01-16", piece)
	case last < first:
		return span{}, fmt.Errorf("the range %s runs backwards; write %s-%s", piece, to, from)
	}
	return span{int64(first), int64(last), len(from)}, nil
}

// Count returns how many names the list stands for, or 2⁴⁰ if that is fewer.
func (l List) Count() int64 {
	var total int64
	for _, pattern := range l.patterns {
		product := int64(1)
		for _, p := range pattern {
			var n int64
			for _, s := range p.spans {
				n = min(n+s.last-s.first+1, maxCount)
			}
			if n > maxCount/product {
				return maxCount
			}
			product *= max(n, 1)
		}
		total = min(total+product, maxCount)
	}
	return total
}

// All yields the names in the order written; the last range varies fastest.
func (l List) All() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, pattern := range l.patterns {
			if len(pattern) == 1 && pattern[0].spans == nil {
				if !yield(pattern[0].text) {
					return
				}
			} else if !expand(make([]byte, 0, MaxLength), pattern, yield) {
				return
			}
		}
	}
}

func expand(prefix []byte, pattern []part, yield func(string) bool) bool {
	if len(pattern) == 0 {
		return yield(string(prefix))
	}
	prefix = append(prefix, pattern[0].text...)
	if pattern[0].spans == nil {
		return yield(string(prefix))
	}
	for _, s := range pattern[0].spans {
		for n := s.first; n <= s.last; n++ {
			if !expand(fmt.Appendf(prefix, "%0*d", s.width, n), pattern[1:], yield) {
				return false
			}
		}
	}
	return true
}
