package codec

import (
	"bytes"
	"encoding/binary"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// An InputError is a fault in a user's file or request. Lines and columns
// count from 1, columns in characters, and are 0 where they do not apply.
type InputError struct {
	File         string
	Line, Column int
	Message      string
}

// Error returns file:line:column: message, less the parts that are not known.
func (e *InputError) Error() string {
	var place []string
	if e.File != "" {
		place = append(place, e.File)
	}
	if e.Line > 0 {
		place = append(place, strconv.Itoa(e.Line))
		if e.Column > 0 {
			place = append(place, strconv.Itoa(e.Column))
		}
	}
	if len(place) == 0 {
		return e.Message
	}
	return strings.Join(place, ":") + ": " + e.Message
}

// An EntryError says which of an inventory's hosts, or of the attributes given
// to [NewSchema], is wrong, so that a reader can point at its line.
type EntryError struct {
	Index int
	Err   error
}

// Error returns the cause's message.
func (e *EntryError) Error() string { return e.Err.Error() }

// Unwrap returns the cause.
func (e *EntryError) Unwrap() error { return e.Err }

// ReadText reads a user's file whole and returns it as UTF-8. It strips a byte
// order mark, and decodes UTF-16 and Windows-1252. It refuses binary data, and
// more than MaxText bytes, without reading where r can tell its size. Errors
// are of type *InputError, and start with name.
func ReadText(name string, r io.Reader) (string, error) {
	fail := func(message string) (string, error) { return "", &InputError{File: name, Message: message} }
	const tooLong = "larger than the limit of 64 MiB of text"
	size := sizeOf(r)
	if size > MaxText {
		return fail(tooLong)
	}
	buffer := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	if _, err := buffer.ReadFrom(io.LimitReader(r, MaxText+1)); err != nil {
		return fail("cannot be read: " + err.Error())
	}
	if buffer.Len() > MaxText {
		return fail(tooLong)
	}
	text, ok := decodeText(buffer.Bytes())
	if !ok {
		return fail("ends in the middle of a UTF-16 character, so it was cut short or is not text")
	}
	if strings.Contains(text, "\x00") {
		return fail("is not text: it has NUL bytes; save it as plain text in UTF-8 or UTF-16")
	}
	return strings.TrimLeft(text, "\ufeff"), nil
}

func sizeOf(r io.Reader) int64 {
	switch r := r.(type) {
	case interface{ Len() int }:
		return int64(r.Len())
	case fs.File:
		if info, err := r.Stat(); err == nil && info.Mode().IsRegular() {
			return info.Size()
		}
	}
	return 0
}

func decodeText(b []byte) (string, bool) {
	if order := utf16Order(b); order != nil {
		codes := make([]uint16, len(b)/2)
		for i := range codes {
			codes[i] = order.Uint16(b[2*i:])
		}
		return string(utf16.Decode(codes)), len(b)%2 == 0
	}
	if b = bytes.TrimPrefix(b, []byte("\ufeff")); utf8.Valid(b) {
		return string(b), true
	}
	// Windows-1252 is Latin-1 but for these 32 codes from 0x80.
	high := []rune("€\u0081‚ƒ„…†‡ˆ‰Š‹Œ\u008dŽ\u008f\u0090‘’“”•–—˜™š›œ\u009džŸ")
	var text strings.Builder
	text.Grow(len(b))
	for _, c := range b {
		if 0x80 <= c && c < 0xa0 {
			text.WriteRune(high[c-0x80])
		} else {
			text.WriteRune(rune(c))
		}
	}
	return text.String(), true
}

// utf16Order tells UTF-16 by its mark, or else by starting with two Latin
// characters. It returns nil for anything else.
func utf16Order(b []byte) binary.ByteOrder {
	switch {
	case bytes.HasPrefix(b, []byte{0xff, 0xfe}):
		return binary.LittleEndian
	case bytes.HasPrefix(b, []byte{0xfe, 0xff}):
		return binary.BigEndian
	case len(b) < 4:
		return nil
	case b[0] != 0 && b[1] == 0 && b[2] != 0 && b[3] == 0:
		return binary.LittleEndian
	case b[0] == 0 && b[1] != 0 && b[2] == 0 && b[3] != 0:
		return binary.BigEndian
	}
	return nil
}
