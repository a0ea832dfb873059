package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query"
)

// A request is a command's REQUEST argument.
type request struct {
	query.Request
	text   string        // as it was typed
	schema *codec.Schema // of a .des file; nil for a one-line request
}

// needsRequest checks the arguments of a command that takes a REQUEST, quoted or not.
var needsRequest = takes(1, -1, "a request, such as '4 core + 8GiB memory', or a .des file")

// readRequest reads a one-line request, which may be split among several arguments, or a
// .des file.
func readRequest(words ...string) (r request, err error) {
	r.text = strings.Join(words, " ")
	if strings.HasSuffix(strings.ToLower(r.text), ".des") {
		r.Request, r.schema, err = query.LoadQuery(r.text)
		return r, err
	}
	r.Request, err = query.Parse(r.text)
	return r, r.locate(err)
}

// locate makes a fault that was found in the request, here or by a node, say where it is.
// Other errors pass unchanged.
func (r request) locate(err error) error {
	input, ok := errors.AsType[*codec.InputError](err)
	if !ok || input.File != "" {
		return err
	}
	if r.schema != nil && r.schema.IsStandard() == false && strings.Contains(input.Message, "attribute") {
		return &codec.InputError{File: r.text, Message: input.Message + "; the query's definitions must be those of the system that it asks"}
	}
	if r.schema != nil || input.Line == 0 {
		return err
	}
	return requestError{&codec.InputError{File: "request", Line: input.Line, Column: input.Column, Message: input.Message}, r.text}
}

// A requestError is a fault at a place in a one-line request.
type requestError struct {
	*codec.InputError
	text string
}

func (e requestError) Unwrap() error { return e.InputError }

// excerpt shows the part of the request around the fault, with a mark under it.
func (e requestError) excerpt() string {
	const reach = 50
	lines := strings.Split(e.text, "\n")
	if e.Line > len(lines) {
		return ""
	}
	line := []rune(lines[e.Line-1])
	at := min(max(0, e.Column-1), len(line))
	before, after := plain(string(line[max(0, at-reach):at])), plain(string(line[at:min(len(line), at+reach)]))
	return fmt.Sprintf("  %s%s\n  %*s^\n", before, after, len([]rune(before)), "")
}
