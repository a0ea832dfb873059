package des

import (
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/gohard/go-hard/codec"
)

// A numberRange is 7, 0-15 or 0-14/2.
type numberRange struct {
	first, step, count int
	width              int // of the first as written, since a host range keeps leading zeros
}

func (r numberRange) at(i int) int { return r.first + i*r.step }

func (r numberRange) String() string {
	s := fmt.Sprintf("%0*d", r.width, r.first)
	if r.count > 1 {
		s += fmt.Sprintf("-%0*d", r.width, r.at(r.count-1))
	}
	if r.count > 1 && r.step > 1 {
		s += "/" + strconv.Itoa(r.step)
	}
	return s
}

func parseRange(text string) (numberRange, bool) {
	bounds, stepText, stepped := strings.Cut(strings.TrimSpace(text), "/")
	firstText, lastText, ranged := strings.Cut(bounds, "-")
	if !stepped {
		stepText = "1"
	}
	if !ranged {
		lastText = firstText
	}
	var n [3]int
	for i, digits := range []string{firstText, lastText, stepText} {
		u, err := strconv.ParseUint(digits, 10, strconv.IntSize-2)
		if n[i] = int(u); err != nil {
			return numberRange{}, false
		}
	}
	if n[1] < n[0] || n[2] == 0 {
		return numberRange{}, false
	}
	return numberRange{first: n[0], step: n[2], count: (n[1]-n[0])/n[2] + 1, width: len(firstText)}, true
}

func (p *parser) numberRange() numberRange {
	r, ok := parseRange(p.tok.text)
	if !ok || p.tok.kind != word || r.count > codec.MaxHostUnits {
		p.expected(fmt.Sprintf("a number, or a rising range of at most %d such as 0-7 or 0-14/2", codec.MaxHostUnits))
	}
	p.count()
	p.next()
	return r
}

// A pattern stands for one name or, like r[1-4]n[01-16,20], for many. Two
// opening brackets stand for one.
type pattern struct {
	texts  []string // one more than there are ranges
	ranges [][]numberRange
	count  int // of names, or MaxHosts+1 for more than that
}

// maxPatternText bounds a pattern's text outside its ranges, and its widest
// numbers, which every one of its names repeats.
const maxPatternText = 255

func parsePattern(t token) (pattern, error) {
	pat := pattern{count: 1}
	text, rest, length := "", t.text, 0
	for {
		before, after, found := strings.Cut(rest, "[")
		if text, length = text+before, length+len(before); length > maxPatternText {
			return pattern{}, t.Errorf("a name may have at most %d bytes, and %s has more", maxPatternText, t)
		}
		if !found {
			pat.texts = append(pat.texts, text)
			return pat, nil
		}
		if rest, found = strings.CutPrefix(after, "["); found {
			text, length = text+"[", length+1
			continue
		}
		inside, tail, closed := strings.Cut(after, "]")
		var ranges []numberRange
		count, width := 0, 0
		for part := range strings.SplitSeq(inside, ",") {
			r, ok := parseRange(part)
			if !ok || !closed {
				return pattern{}, t.Errorf("expected rising ranges such as [01-16,20] in %s; write [[ for a bracket itself", t)
			}
			if count, width = min(count+r.count, codec.MaxHosts+1), max(width, r.width); len(ranges) <= codec.MaxHosts {
				ranges = append(ranges, r)
			}
		}
		pat.texts, pat.ranges = append(pat.texts, text), append(pat.ranges, ranges)
		pat.count = int(min(int64(pat.count)*int64(count), codec.MaxHosts+1))
		text, rest, length = "", tail, length+width
	}
}

func (pat pattern) names() iter.Seq[string] {
	return func(yield func(string) bool) { pat.expand("", 0, yield) }
}

func (pat pattern) expand(prefix string, level int, yield func(string) bool) bool {
	prefix += pat.texts[level]
	if level == len(pat.ranges) {
		return yield(prefix)
	}
	for _, r := range pat.ranges[level] {
		for i := range r.count {
			digits := strconv.Itoa(r.at(i))
			if !pat.expand(prefix+strings.Repeat("0", max(r.width-len(digits), 0))+digits, level+1, yield) {
				return false
			}
		}
	}
	return true
}

func (pat pattern) first() string {
	for name := range pat.names() {
		return name
	}
	return ""
}
