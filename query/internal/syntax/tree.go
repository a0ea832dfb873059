// Package syntax reads and writes the one-line request language. Its trees
// say what was asked, and know nothing of schemas or hosts.
package syntax

import (
	"fmt"

	"github.com/gohard/go-hard/codec"
)

// Limits on a request.
const (
	MaxLength  = 64 << 10      // bytes of text
	MaxItems   = 1024          // items and brackets as written
	MaxRules   = 64            // rules of one bracket
	MaxMembers = 1 << 16       // items, copies and spread units once every bracket is repeated
	MaxCount   = 1_000_000_000 // of one counted item
	MaxBytes   = 1 << 56       // of one item
)

// DefaultTolerance is that of ~ where none is written, in percent.
const DefaultTolerance = 10

// A Pos is a place in a request's text.
type Pos struct{ Line, Column int }

// Errorf returns an error at this place.
func (p Pos) Errorf(format string, args ...any) error {
	return &codec.InputError{Line: p.Line, Column: p.Column, Message: fmt.Sprintf(format, args...)}
}

// A Bracket is a request, or the inside of a pair of brackets.
type Bracket struct {
	Items []*Item
	Rules []*Rule
}

// An Item is a count of a kind, or copies of a bracket.
type Item struct {
	Pos
	Least, Most int64    // copies of a bracket, else a codec.Amount; 1 for all
	Bracket     *Bracket // nil for a count of a kind

	Kind    codec.Kind
	Measure codec.Dimension
	All     bool
	Where   *Cond // may be nil
}

// A Verb says which rule or preference a Rule is.
type Verb uint8

// The verbs. The last four are always preferences.
const (
	Same Verb = iota
	Spread
	AnyHost
	Pairs   // within, bandwidth and pairs
	Between // every pair of members, by one representative each
	Pack
	Nearest
	Idle
	Meets
)

// A Rule is a rule or a preference.
type Rule struct {
	Pos
	Verb   Verb
	Prefer bool
	Key    codec.Key // of Same and Spread
	Cond   *Cond     // of Pairs, Between and Meets
}

// An Op is a condition's operator.
type Op uint8

// The operators.
const (
	Eq Op = iota
	Ne
	Lt
	Le
	Gt
	Ge
	Has
	Similar
	In
	Known
	Not
	And
	Or
)

var opNames = [...]string{"=", "!=", "<", "<=", ">", ">=", "has", "~", "in", "known", "not", "and", "or"}

func (o Op) String() string { return opNames[o] }

// A Cond is a condition.
type Cond struct {
	Pos
	Op        Op
	Key       codec.Key
	Values    []Literal
	Tolerance float64 // of Similar, in percent
	Terms     []*Cond // of Not, And and Or
}

// A Literal is a value as written. What it means depends on its key.
type Literal struct {
	Pos
	Text string
}

// Walk calls visit for each test of a key in c, which may be nil.
func (c *Cond) Walk(visit func(*Cond)) {
	if c == nil {
		return
	}
	if c.Op < Not {
		visit(c)
	}
	for _, t := range c.Terms {
		t.Walk(visit)
	}
}
