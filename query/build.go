package query

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query/internal/syntax"
)

// A phrase is a piece of the one-line language, or the first fault found in
// building it. Building by text leaves one set of checks, the parser's.
type phrase struct {
	text string
	err  error
}

func (p phrase) wrap(before, after string) phrase {
	return phrase{before + p.text + after, p.err}
}

func joinPhrases(separator string, parts []phrase) phrase {
	texts, length := make([]string, len(parts)), 0
	for i, p := range parts {
		if p.err != nil {
			return p
		}
		if texts[i], length = p.text, length+len(p.text); length > syntax.MaxLength {
			return phrase{err: fmt.Errorf("the request is longer than %d bytes, which is the most allowed", syntax.MaxLength)}
		}
	}
	return phrase{text: strings.Join(texts, separator)}
}

// A Part of a request or a bracket is an [Item] or a [Rule].
type Part interface{ part() phrase }

// New builds a request from items and rules. It reports any fault in them, as
// a [*codec.InputError] with no position.
func New(parts ...Part) (Request, error) {
	p := bracketOf(parts)
	if p.err != nil {
		return Request{}, withoutPosition(p.err)
	}
	r, err := Parse(p.text)
	if err != nil {
		return Request{}, withoutPosition(err)
	}
	return r, nil
}

func withoutPosition(err error) error {
	if input, ok := errors.AsType[*codec.InputError](err); ok {
		return &codec.InputError{Message: input.Message}
	}
	return &codec.InputError{Message: err.Error()}
}

func bracketOf(parts []Part) phrase {
	var items []phrase
	rules := []phrase{{}}
	for _, p := range parts {
		switch p.(type) {
		case Item, *Item:
			items = append(items, p.part())
		case nil:
		default:
			rules = append(rules, p.part())
		}
	}
	if len(items) == 0 {
		return phrase{err: errors.New("a request or a bracket needs at least one item")}
	}
	rules[0] = joinPhrases(" + ", items)
	return joinPhrases(" ", rules)
}

// An Item is a count of a kind, or copies of a bracket. Its methods return
// changed copies.
type Item struct {
	least, most string
	unit        string // of the counts
	what        phrase // a kind, or a bracket
	bracket     bool
	where       Condition
}

func (it Item) part() phrase {
	count := it.least + it.unit
	if it.most != "" {
		count += ".." + it.most + it.unit
	}
	switch {
	case it.least == "":
		return phrase{err: errors.New("the zero Item asks for nothing: make one with Cores, Count, Copies or the like")}
	case it.least == "all" && it.most != "":
		return phrase{err: errors.New("an item made by All has no count for UpTo to raise")}
	case it.where.empty():
		return it.what.wrap(count+" ", "")
	case it.bracket:
		return phrase{err: errors.New("a bracket cannot have a condition: use Where on the items inside it")}
	}
	return joinPhrases("", []phrase{it.what.wrap(count+" ", ""), it.where.wrap("(", ")")})
}

func formatCount(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

func kindPhrase(kind codec.Kind) phrase {
	if kind = codec.ParseKind(string(kind)); !syntax.IsKind(kind) {
		return phrase{err: fmt.Errorf("%q cannot name a kind: it must be one word that is not a keyword or a unit", kind)}
	}
	return phrase{text: string(kind)}
}

// Count asks for n of a kind that is counted, in steps of a thousandth.
func Count(kind codec.Kind, n float64) Item {
	return Item{least: formatCount(n), what: kindPhrase(kind)}
}

// Bytes asks for n bytes from the pools of one host.
func Bytes(kind codec.Kind, n int64) Item {
	return Item{least: strconv.FormatInt(n, 10), unit: "B", what: kindPhrase(kind)}
}

// Cores asks for n physical cores.
func Cores(n float64) Item { return Count(codec.Core, n) }

// GPUs asks for n GPUs.
func GPUs(n float64) Item { return Count(codec.GPU, n) }

// Memory asks for bytes of memory on one host.
func Memory(bytes int64) Item { return Bytes(codec.Memory, bytes) }

// All asks for everything of a kind that matches on one host.
func All(kind codec.Kind) Item { return Item{least: "all", what: kindPhrase(kind)} }

// Copies asks for n copies of a bracket, whose rules hold for each copy.
func Copies(n int, parts ...Part) Item {
	return Item{least: strconv.Itoa(n), what: bracketOf(parts).wrap("x [", "]"), bracket: true}
}

// UpTo makes the item's count the least of a range, and sets the most.
func (it Item) UpTo(most float64) Item {
	it.most = formatCount(most)
	return it
}

// Where adds a condition that each of the item's resources must meet.
func (it Item) Where(c Condition) Item {
	it.where = And(it.where, c)
	return it
}

// A Rule constrains the resources of a request or a bracket together, or
// states a preference among them. The zero Rule does nothing.
type Rule struct{ phrase }

func (r Rule) part() phrase { return r.phrase }

func ruleOf(text string) Rule { return Rule{phrase{text: text}} }

func quoteKey(key codec.Key) string { return syntax.Quote(string(key)) }

// Same gives everything covered one value of a level, attribute or label.
func Same(key codec.Key) Rule { return ruleOf("same " + quoteKey(key)) }

// SpreadOver gives each unit or copy a value of the key that no other has.
func SpreadOver(key codec.Key) Rule { return ruleOf("spread " + quoteKey(key)) }

// AnyHost lets cores, GPUs and memory come from different hosts.
func AnyHost() Rule { return ruleOf("any host") }

// Within bounds the one-way latency between every pair of resources covered.
func Within(d time.Duration) Rule {
	return EveryPair(Le(codec.KeyLatency, codec.Real(float64(d), codec.Duration)))
}

// Bandwidth asks for at least so many bits a second between every pair.
func Bandwidth(bitsPerSecond uint64) Rule {
	return EveryPair(Ge(codec.KeyBandwidth, codec.Number(bitsPerSecond, codec.BitRate)))
}

// EveryPair holds every pair of resources covered to a condition on
// [codec.KeyLatency] and [codec.KeyBandwidth]. It is the paper's inconstraints.
func EveryPair(c Condition) Rule { return c.rule("pairs") }

// BetweenGroups holds every pair of items and copies to a condition on
// [codec.KeyLatency] and [codec.KeyBandwidth]. Each is represented by one whole core or
// GPU of the item that it starts with. It is the paper's igconstraints.
func BetweenGroups(c Condition) Rule { return c.rule("between") }

func (c Condition) rule(word string) Rule {
	if c.empty() {
		return Rule{}
	}
	return Rule{c.wrap(word+" (", ")")}
}

// PreferPack prefers the fewest hosts, and the fullest. It is the default.
func PreferPack() Rule { return ruleOf("prefer pack") }

// PreferNearest prefers the hosts nearest to the asker.
func PreferNearest() Rule { return ruleOf("prefer nearest") }

// PreferIdle prefers the least loaded resources.
func PreferIdle() Rule { return ruleOf("prefer idle") }

// PreferSame prefers as few values of the key as can be had.
func PreferSame(key codec.Key) Rule { return ruleOf("prefer " + Same(key).text) }

// PreferSpread prefers as many values of the key as can be had.
func PreferSpread(key codec.Key) Rule { return ruleOf("prefer " + SpreadOver(key).text) }

// Prefer prefers resources that meet a condition.
func Prefer(c Condition) Rule { return c.rule("prefer") }
