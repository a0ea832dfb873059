// Package des reads and writes the paper's description languages: .def files
// of layers and attributes, and .des files of a system or a query.
package des

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gohard/go-hard/codec"
)

type source struct{ path, text string }

// A Pos is a place in a file. Its line and column are worked out only for an error.
type Pos struct {
	src    *source
	offset int
}

// Errorf returns a *codec.InputError at this place.
func (p Pos) Errorf(format string, args ...any) error {
	line, column := p.lineAndColumn()
	return &codec.InputError{File: p.src.path, Line: line, Column: column, Message: fmt.Sprintf(format, args...)}
}

func (p Pos) lineAndColumn() (line, column int) {
	before := p.src.text[:p.offset]
	line = 1 + strings.Count(before, "\n") + strings.Count(before, "\r") - strings.Count(before, "\r\n")
	return line, 1 + utf8.RuneCountInString(before[strings.LastIndexAny(before, "\r\n")+1:])
}

func (p Pos) line() int {
	line, _ := p.lineAndColumn()
	return line
}

type tokenKind uint8

const (
	endOfFile tokenKind = iota
	word                // a name, keyword or number
	quoted
	mark      // punctuation or an operator
	malformed // its text says why
)

type token struct {
	Pos
	text string
	kind tokenKind
}

// is tests for a keyword or a mark.
func (t token) is(text string) bool {
	return (t.kind == word || t.kind == mark) && len(t.text) == len(text) && strings.EqualFold(t.text, text)
}

func (t token) isAny(texts ...string) bool {
	for _, text := range texts {
		if t.is(text) {
			return true
		}
	}
	return false
}

func (t token) isName() bool { return t.kind == word || t.kind == quoted }

// key is what a name is looked up by.
func (t token) key() string { return strings.ToLower(t.text) }

func (t token) String() string {
	const most = 60
	switch {
	case t.kind == endOfFile:
		return "the end of the file"
	case len(t.text) > most:
		return strconv.Quote(strings.ToValidUTF8(t.text[:most], "") + "…")
	}
	return strconv.Quote(t.text)
}

// A lexer is a value, so that a copy can look ahead.
type lexer struct {
	src *source
	at  int
}

func (l *lexer) scan() token {
	closed := l.skipBlanks()
	rest, t := l.src.text[l.at:], token{Pos: Pos{l.src, l.at}}
	first, size := utf8.DecodeRuneInString(rest)
	switch n := wordLength(rest); {
	case !closed:
		t.kind, t.text = malformed, `this comment is never closed with "*/"`
	case rest == "":
	case n > 0:
		t.kind, t.text, size = word, rest[:n], n
	case first == '"' || first == '\'' || first == '“':
		t.kind, t.text, size = scanQuoted(rest)
	case strings.ContainsRune("<>!=", first) && strings.HasPrefix(rest[1:], "="):
		t.kind, t.text, size = mark, rest[:2], 2
	default:
		t.kind, t.text = mark, rest[:size]
	}
	l.at += size
	return t
}

// skipBlanks passes spaces and comments. It stops at a comment that has no end.
func (l *lexer) skipBlanks() (closed bool) {
	for {
		rest := strings.TrimLeftFunc(l.src.text[l.at:], unicode.IsSpace)
		l.at = len(l.src.text) - len(rest)
		switch {
		case strings.HasPrefix(rest, "//") || strings.HasPrefix(rest, "#"):
			n := strings.IndexAny(rest, "\r\n")
			if n < 0 {
				n = len(rest)
			}
			l.at += n
		case strings.HasPrefix(rest, "/*"):
			n := strings.Index(rest[2:], "*/")
			if n < 0 {
				return false
			}
			l.at += n + len("/**/")
		default:
			return true
		}
	}
}

func wordLength(s string) int {
	for i, r := range s {
		switch {
		case r == '/' && !strings.HasPrefix(s[i+1:], "/") && !strings.HasPrefix(s[i+1:], "*"):
		case r == '_' || r == '.' || r == '-' || r == '+' || r == '%' || unicode.IsLetter(r) || unicode.IsDigit(r):
		default:
			return i
		}
	}
	return len(s)
}

// scanQuoted reads a string on one line. A backslash that starts no escape
// stands for itself, as in a Windows path.
func scanQuoted(s string) (kind tokenKind, text string, size int) {
	closing, i := utf8.DecodeRuneInString(s)
	if closing == '“' {
		closing = '”'
	}
	var b strings.Builder
	for i < len(s) && s[i] != '\n' && s[i] != '\r' {
		r, n := utf8.DecodeRuneInString(s[i:])
		switch {
		case r == closing:
			return quoted, b.String(), i + n
		case r == '\u00a0': // pasted from a document; quote escapes one that is meant
			r = ' '
		case r != '\\' || i+1 == len(s):
		case strings.IndexByte(`\"'`, s[i+1]) >= 0:
			r, n = rune(s[i+1]), 2
		case s[i+1] == 'u':
			if escaped, _, tail, err := strconv.UnquoteChar(s[i:], '"'); err == nil {
				r, n = escaped, len(s)-i-len(tail)
			}
		}
		b.WriteRune(r)
		i += n
	}
	return malformed, "this quotation is not closed on its line", i
}

// quote writes a string as scanQuoted reads it.
func quote(s string) string {
	b := []byte{'"'}
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			b = append(b, '\\', byte(r))
		case r <= 0xffff && !unicode.IsPrint(r):
			b = fmt.Appendf(b, `\u%04x`, r)
		default:
			b = utf8.AppendRune(b, r)
		}
	}
	return string(append(b, '"'))
}

// bare writes a name or a text, in quotes only if it could be taken for something else.
func bare(s string) string {
	first, _ := utf8.DecodeRuneInString(s)
	reserved := token{kind: word, text: s}.isAny("end", "all", "none", "not", "and", "or", "has", "static", "dynamic", "pool",
		"def", "definition", "singlenode", "homogroup", "homogroups", "heterogroup", "heterogroups")
	if reserved || wordLength(s) < len(s) || !unicode.IsLetter(first) {
		return quote(s)
	}
	return s
}
