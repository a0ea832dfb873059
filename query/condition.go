package query

import (
	"errors"
	"fmt"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query/internal/syntax"
)

// A Condition tests one resource, or under [EveryPair] and [BetweenGroups] a
// pair. It is immutable. Everything meets the zero Condition.
type Condition struct {
	phrase
	op syntax.Op // outermost, to tell where parentheses are needed
}

// ParseCondition reads a condition in the one-line language, without the
// parentheses around it. Errors are of type [*codec.InputError].
func ParseCondition(text string) (Condition, error) {
	tree, err := syntax.ParseCondition(text)
	if err != nil {
		return Condition{}, err
	}
	return Condition{phrase{text: tree.String()}, tree.Op}, nil
}

// String returns the condition in the one-line language.
func (c Condition) String() string { return c.text }

func (c Condition) empty() bool { return c.text == "" && c.err == nil }

func literalOf(key codec.Key, v codec.Value) phrase {
	if !v.Known() {
		return phrase{err: fmt.Errorf("%s is compared with an unknown value, which nothing meets: use Known to test for one", quoteKey(key))}
	}
	return phrase{text: syntax.Quote(v.String())}
}

func comparison(key codec.Key, op syntax.Op, v codec.Value) Condition {
	return Condition{literalOf(key, v).wrap(quoteKey(key)+" "+op.String()+" ", ""), op}
}

// Is tests that the key's value is this text, ignoring case.
func Is(key codec.Key, text string) Condition { return Eq(key, codec.Text(text)) }

// Eq tests key = v.
func Eq(key codec.Key, v codec.Value) Condition { return comparison(key, syntax.Eq, v) }

// Ne tests key != v.
func Ne(key codec.Key, v codec.Value) Condition { return comparison(key, syntax.Ne, v) }

// Lt tests key < v.
func Lt(key codec.Key, v codec.Value) Condition { return comparison(key, syntax.Lt, v) }

// Le tests key <= v.
func Le(key codec.Key, v codec.Value) Condition { return comparison(key, syntax.Le, v) }

// Gt tests key > v.
func Gt(key codec.Key, v codec.Value) Condition { return comparison(key, syntax.Gt, v) }

// Ge tests key >= v.
func Ge(key codec.Key, v codec.Value) Condition { return comparison(key, syntax.Ge, v) }

// Has tests that a set has a member, or a text a whole word.
func Has(key codec.Key, word string) Condition { return comparison(key, syntax.Has, codec.Text(word)) }

// Similar tests that a number differs from v by at most so many percent of v.
// The closest resources are preferred.
func Similar(key codec.Key, v codec.Value, percent float64) Condition {
	return Condition{comparison(key, syntax.Similar, v).wrap("", " within "+formatCount(percent)+"%"), syntax.Similar}
}

// In tests that the key has one of the values.
func In(key codec.Key, values ...codec.Value) Condition {
	list := make([]phrase, len(values))
	for i, v := range values {
		list[i] = literalOf(key, v)
	}
	return Condition{joinPhrases(", ", list).wrap(quoteKey(key)+" in (", ")"), syntax.In}
}

// Known tests that the key has a value.
func Known(key codec.Key) Condition {
	return Condition{phrase{text: "known " + quoteKey(key)}, syntax.Known}
}

// Not negates a condition. An unknown value meets neither it nor its negation.
func Not(c Condition) Condition {
	if c.empty() {
		return Condition{phrase: phrase{err: errors.New("the zero Condition cannot be negated, since everything meets it")}}
	}
	return Condition{c.under(syntax.Not).wrap("not ", ""), syntax.Not}
}

// And tests that every condition is met.
func And(all ...Condition) Condition { return joinConditions(syntax.And, all) }

// Or tests that some condition is met.
func Or(first Condition, others ...Condition) Condition {
	return joinConditions(syntax.Or, append([]Condition{first}, others...))
}

func (c Condition) under(op syntax.Op) phrase {
	if c.op > op {
		return c.wrap("(", ")")
	}
	return c.phrase
}

func joinConditions(op syntax.Op, all []Condition) Condition {
	var terms []phrase
	var last Condition
	for _, c := range all {
		if !c.empty() {
			terms, last = append(terms, c.under(op)), c
		} else if op == syntax.Or {
			return c
		}
	}
	if len(terms) <= 1 {
		return last
	}
	return Condition{joinPhrases(" "+op.String()+" ", terms), op}
}
