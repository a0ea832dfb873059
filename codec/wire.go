package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
)

// wireFormat starts an encoded host or summary. Fields are added in the
// extensions, which older decoders skip, so it changes only if they cannot be.
const wireFormat = 1

// maxShared bounds the table of strings that an encoding refers back to.
const maxShared = 128

// A writer appends varints, values and strings. A string that it has written
// before becomes a reference.
type writer struct {
	b      []byte
	shared []string
}

func (w *writer) uint(n uint64) { w.b = binary.AppendUvarint(w.b, n) }
func (w *writer) count(n int)   { w.uint(uint64(n)) }
func (w *writer) int(n int)     { w.b = binary.AppendVarint(w.b, int64(n)) }
func (w *writer) extension()    { w.count(0) }

func (w *writer) flags(set ...bool) {
	n := 0
	for i, on := range set {
		if on {
			n |= 1 << i
		}
	}
	w.count(n)
}

func (w *writer) text(s string) {
	if i := slices.Index(w.shared, s); i >= 0 {
		w.count(i<<1 | 1)
		return
	}
	w.count(len(s) << 1)
	w.b = append(w.b, s...)
	if len(w.shared) < maxShared {
		w.shared = append(w.shared, s)
	}
}

const (
	dimensionShift = 2
	realBit        = 1 << 5
)

func (w *writer) value(v Value) {
	tag := int(v.form) | int(v.dim)<<dimensionShift
	if v.real {
		tag |= realBit
	}
	w.count(tag)
	switch v.form {
	case FormNumber:
		w.uint(v.bits)
	case FormText, FormSet:
		w.text(v.words())
	}
}

// A reader undoes a writer. After its first fault it returns zeros, so that
// callers check once, at the end.
type reader struct {
	b      []byte
	shared []string
	set    Value // the last one, since a host's dies mostly have the same features
	err    error
}

var errCutShort = errors.New("it is cut short")

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.b = nil
}

func (r *reader) format() {
	if f := r.uint(); f != wireFormat {
		r.fail(fmt.Errorf("its format is %d, and this version reads %d", f, wireFormat))
	}
}

// finish skips the last extension and returns the first fault.
func (r *reader) finish() error {
	if r.extension(); len(r.b) > 0 {
		r.fail(fmt.Errorf("%d bytes follow its end", len(r.b)))
	}
	return r.err
}

func (r *reader) extension() { r.bytes(r.count(math.MaxInt32)) }

func (r *reader) uint() uint64 {
	n, size := binary.Uvarint(r.b)
	if size <= 0 {
		r.fail(errCutShort)
		return 0
	}
	r.b = r.b[size:]
	return n
}

func (r *reader) bounded(most uint64) uint64 {
	n := r.uint()
	if n > most {
		r.fail(fmt.Errorf("it has %d where the limit is %d", n, most))
		return 0
	}
	return n
}

func (r *reader) upTo(most int) int { return int(r.bounded(uint64(most))) }
func (r *reader) int64() int64      { return int64(r.bounded(math.MaxInt64)) }

// count reads the length of a list whose entries take at least a byte each.
func (r *reader) count(most int) int { return r.upTo(min(most, len(r.b))) }

func (r *reader) int() int {
	n := r.bounded(math.MaxUint32)
	return int(int32(n>>1) ^ -int32(n&1))
}

func (r *reader) bytes(n int) []byte {
	if n > len(r.b) {
		r.fail(errCutShort)
		return nil
	}
	b := r.b[:n]
	r.b = r.b[n:]
	return b
}

func (r *reader) text() string {
	header := r.upTo(MaxValueText << 1)
	if header&1 == 0 {
		s := string(r.bytes(header >> 1))
		if len(r.shared) < maxShared {
			r.shared = append(r.shared, s)
		}
		return s
	}
	if header>>1 >= len(r.shared) {
		r.fail(errors.New("it refers to a string that it does not have"))
		return ""
	}
	return r.shared[header>>1]
}

func (r *reader) value() Value {
	tag := r.upTo(2*realBit - 1)
	form, dim := Form(tag&3), Dimension(tag&^realBit>>dimensionShift)
	switch {
	case dim > BitRate:
		r.fail(fmt.Errorf("it has the unknown dimension %d", dim))
	case form == FormText:
		return Text(r.text())
	case form == FormSet:
		if text := r.text(); text != r.set.words() || !r.set.Known() {
			r.set = setOf(text)
		}
		return r.set
	case form == FormNumber && tag&realBit != 0:
		return Real(math.Float64frombits(r.uint()), dim)
	case form == FormNumber:
		return Number(r.uint(), dim)
	}
	return Value{}
}
