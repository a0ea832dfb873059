package query

import (
	"errors"
	"fmt"

	"github.com/gohard/go-hard/query/internal/syntax"
)

// Limits on a request, beside [codec.MaxDepth]. One that passes any is refused
// before anything is expanded.
const (
	MaxLength  = syntax.MaxLength  // bytes of its text
	MaxItems   = syntax.MaxItems   // items and brackets as written
	MaxMembers = syntax.MaxMembers // items and spread units, once every bracket is repeated
)

// requestFormat starts a request's binary form.
const requestFormat = 1

var errNoRequest = errors.New("the request is empty: make one with query.Parse or query.New")

// A Request says what a job needs. It is immutable and tied to no schema. The
// zero Request is empty, and cannot be compiled.
type Request struct {
	tree *syntax.Bracket
	text string
}

// Parse reads a request in the one-line language. Errors are of type
// [*codec.InputError].
func Parse(text string) (Request, error) {
	tree, err := syntax.Parse(text)
	if err != nil {
		return Request{}, err
	}
	r := Request{tree, tree.String()}
	if len(r.text) > MaxLength {
		return Request{}, tree.Items[0].Errorf("written out in full the request is %d bytes long, but may be at most %d", len(r.text), MaxLength)
	}
	return r, nil
}

// MustParse is [Parse] for a request that is part of a program's source. It
// panics on an error.
func MustParse(text string) Request {
	r, err := Parse(text)
	if err != nil {
		panic(fmt.Sprintf("query.MustParse(%q): %v", text, err))
	}
	return r
}

// String returns the request's canonical text, which [Parse] reads back.
func (r Request) String() string { return r.text }

// MarshalText returns the canonical text.
func (r Request) MarshalText() ([]byte, error) { return []byte(r.text), nil }

// UnmarshalText is [Parse].
func (r *Request) UnmarshalText(text []byte) error {
	parsed, err := Parse(string(text))
	if err == nil {
		*r = parsed
	}
	return err
}

// AppendBinary appends the form that travels between nodes. It does not record
// its own length.
func (r Request) AppendBinary(b []byte) ([]byte, error) {
	if r.tree == nil {
		return b, errNoRequest
	}
	return append(append(b, requestFormat), r.text...), nil
}

// MarshalBinary is [Request.AppendBinary] to a new buffer.
func (r Request) MarshalBinary() ([]byte, error) { return r.AppendBinary(nil) }

// UnmarshalBinary reads exactly what [Request.AppendBinary] wrote. It is safe
// on any bytes, and does not keep them.
func (r *Request) UnmarshalBinary(b []byte) error {
	if len(b) == 0 || b[0] != requestFormat {
		return fmt.Errorf("not a request in format %d", requestFormat)
	}
	return r.UnmarshalText(b[1:])
}
