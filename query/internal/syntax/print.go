package syntax

import (
	"strconv"
	"strings"

	"github.com/gohard/go-hard/codec"
)

// Quote writes a key or a value so that it is read back as it is.
func Quote(s string) string {
	if s != "" && wordLength(s) == len(s) && !strings.EqualFold(s, "not") && !strings.EqualFold(s, "known") {
		return s
	}
	return `"` + strings.ReplaceAll(s, `"`, `""`) + `"`
}

// FormatAmount writes an amount as a request would.
func FormatAmount(n int64, measure codec.Dimension) string {
	if measure == codec.Bytes {
		return codec.Number(uint64(n), measure).String()
	}
	return strconv.FormatFloat(float64(n)/float64(codec.Whole), 'f', -1, 64)
}

func (b *Bracket) String() string {
	var s strings.Builder
	for i, it := range b.Items {
		if i > 0 {
			s.WriteString(" + ")
		}
		s.WriteString(it.String())
	}
	for _, r := range b.Rules {
		s.WriteString(" " + r.String())
	}
	return s.String()
}

// Count writes one end of the item's range.
func (it *Item) Count(n int64) string {
	if it.Bracket != nil {
		return strconv.FormatInt(n, 10)
	}
	return FormatAmount(n, it.Measure)
}

func (it *Item) String() string {
	count := it.Count(it.Least)
	if it.All {
		count = "all"
	} else if it.Most != it.Least {
		count += ".." + it.Count(it.Most)
	}
	switch {
	case it.Bracket != nil && count == "1":
		return "[" + it.Bracket.String() + "]"
	case it.Bracket != nil:
		return count + " x [" + it.Bracket.String() + "]"
	}
	return count + " " + it.What()
}

// What writes an item's kind and condition.
func (it *Item) What() string {
	if it.Where == nil {
		return string(it.Kind)
	}
	return string(it.Kind) + "(" + it.Where.String() + ")"
}

func (r *Rule) String() string {
	var s string
	switch r.Verb {
	case Same:
		s = "same " + Quote(string(r.Key))
	case Spread:
		s = "spread " + Quote(string(r.Key))
	case AnyHost:
		s = "any host"
	case Pairs:
		s = pairsText(r.Cond)
	case Between:
		s = "between (" + r.Cond.String() + ")"
	case Pack:
		s = "pack"
	case Nearest:
		s = "nearest"
	case Idle:
		s = "idle"
	case Meets:
		s = "(" + r.Cond.String() + ")"
	}
	if r.Prefer {
		return "prefer " + s
	}
	return s
}

func pairsText(c *Cond) string {
	switch {
	case c.Op == Le && c.Key == codec.KeyLatency && Quote(c.Values[0].Text) == c.Values[0].Text:
		return "within " + c.Values[0].Text
	case c.Op == Ge && c.Key == codec.KeyBandwidth && Quote(c.Values[0].Text) == c.Values[0].Text:
		return "bandwidth " + c.Values[0].Text
	}
	return "pairs (" + c.String() + ")"
}

func (c *Cond) String() string {
	if c.Op >= Not {
		return c.joined()
	}
	key := Quote(string(c.Key))
	values := make([]string, len(c.Values))
	for i, v := range c.Values {
		values[i] = Quote(v.Text)
	}
	switch {
	case c.Op == Known:
		return "known " + key
	case c.Op == In:
		return key + " in (" + strings.Join(values, ", ") + ")"
	case c.Op == Similar && c.Tolerance != DefaultTolerance:
		return key + " ~ " + values[0] + " within " + strconv.FormatFloat(c.Tolerance, 'f', -1, 64) + "%"
	}
	return key + " " + c.Op.String() + " " + values[0]
}

func (c *Cond) joined() string {
	if c.Op == Not && c.Terms[0].Op == In {
		key := Quote(string(c.Terms[0].Key))
		return key + " not" + strings.TrimPrefix(c.Terms[0].String(), key)
	}
	terms := make([]string, len(c.Terms))
	for i, t := range c.Terms {
		if terms[i] = t.String(); t.Op > c.Op {
			terms[i] = "(" + terms[i] + ")"
		}
	}
	if c.Op == Not {
		return "not " + terms[0]
	}
	return strings.Join(terms, " "+c.Op.String()+" ")
}
