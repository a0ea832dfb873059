package query

import (
	"errors"
	"fmt"

	"github.com/gohard/go-hard/query/internal/syntax"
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
	if len(r.text) > syntax.MaxLength {
		return Request{}, tree.Items[0].Errorf("written out in full the request is %d bytes long, but may be at most %d", len(r.text), syntax.MaxLength)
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

// MarshalBinary returns the form that travels between nodes.
func (r Request) MarshalBinary() ([]byte, error) {
	if r.tree == nil {
		return nil, errNoRequest
	}
	return append([]byte{requestFormat}, r.text...), nil
}

// UnmarshalBinary reads exactly what [Request.MarshalBinary] wrote. It is safe
// on any bytes, and does not keep them.
func (r *Request) UnmarshalBinary(b []byte) error {
	if len(b) == 0 || b[0] != requestFormat {
		return fmt.Errorf("not a request in format %d", requestFormat)
	}
	return r.UnmarshalText(b[1:])
}
