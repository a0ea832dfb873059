// Package cpuset reads the sets of CPU and NUMA node numbers that Linux, hwloc
// and Slurm write.
package cpuset

import (
	"fmt"
	"iter"
	"math/bits"
	"strconv"
	"strings"
)

// Limit is one more than the highest number that a set may hold.
const Limit = 1 << 16

// A Set is an immutable set of small numbers. The zero Set is empty, and equal
// sets are ==.
type Set struct {
	bitmap string // lowest byte first, with no zero byte at the end
}

func fromBitmap(b []byte) Set { return Set{strings.TrimRight(string(b), "\x00")} }

func add(b []byte, first, last int) []byte {
	if missing := last/8 + 1 - len(b); missing > 0 {
		b = append(b, make([]byte, missing)...)
	}
	for n := first; n <= last; n++ {
		if n%8 == 0 && n+7 <= last {
			b[n/8] = 0xff
			n += 7
			continue
		}
		b[n/8] |= 1 << (n % 8)
	}
	return b
}

// Of returns the set of those numbers that are from 0 to below Limit.
func Of(numbers ...int) Set {
	var b []byte
	for _, n := range numbers {
		if n >= 0 && n < Limit {
			b = add(b, n, n)
		}
	}
	return fromBitmap(b)
}

// ParseList reads a list such as "0-3,8".
func ParseList(text string) (Set, error) {
	var b []byte
	for piece := range strings.SplitSeq(text, ",") {
		if piece = strings.TrimSpace(piece); piece == "" {
			continue
		}
		from, to, isRange := strings.Cut(piece, "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.ParseUint(from, 10, 16)
		last, err2 := strconv.ParseUint(to, 10, 16)
		if err1 != nil || err2 != nil || last < first {
			return Set{}, fmt.Errorf("%.40q is not a number below %d or a range such as 0-3", piece, Limit)
		}
		b = add(b, int(first), int(last))
	}
	return fromBitmap(b), nil
}

// ParseMask reads 32-bit words in hex, highest first, such as "ff,00000f0f".
// It also takes hwloc's form, where a word starts with 0x, an empty word is
// zero, and a first word of "0xf...f" sets every higher bit.
func ParseMask(text string) (Set, error) {
	if strings.Count(text, ",") >= Limit/32 {
		return Set{}, fmt.Errorf("the bitmap is wider than %d bits", Limit)
	}
	words := strings.Split(text, ",")
	b := make([]byte, 0, 4*len(words))
	for i := len(words) - 1; i >= 0; i-- {
		word := strings.TrimPrefix(strings.TrimSpace(words[i]), "0x")
		if i == 0 && word == "f...f" {
			return fromBitmap(add(b, 8*len(b), Limit-1)), nil
		}
		n, err := strconv.ParseUint("0"+word, 16, 32)
		if err != nil {
			return Set{}, fmt.Errorf("%.40q is not a 32-bit word in hex", words[i])
		}
		b = append(b, byte(n), byte(n>>8), byte(n>>16), byte(n>>24))
	}
	return fromBitmap(b), nil
}

// Empty reports whether the set has no member.
func (s Set) Empty() bool { return s.bitmap == "" }

// Has reports whether n is a member.
func (s Set) Has(n int) bool {
	return n >= 0 && n/8 < len(s.bitmap) && s.bitmap[n/8]&(1<<(n%8)) != 0
}

// Len returns the number of members.
func (s Set) Len() int {
	n := 0
	for i := range len(s.bitmap) {
		n += bits.OnesCount8(s.bitmap[i])
	}
	return n
}

// First returns the lowest member, or -1.
func (s Set) First() int {
	for n := range s.All() {
		return n
	}
	return -1
}

// And returns the members of both sets.
func (s Set) And(t Set) Set {
	b := make([]byte, min(len(s.bitmap), len(t.bitmap)))
	for i := range b {
		b[i] = s.bitmap[i] & t.bitmap[i]
	}
	return fromBitmap(b)
}

// All yields the members in order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range len(s.bitmap) {
			for b := s.bitmap[i]; b != 0; b &= b - 1 {
				if !yield(8*i + bits.TrailingZeros8(b)) {
					return
				}
			}
		}
	}
}

// String writes the set as ParseList reads it.
func (s Set) String() string {
	var pieces []string
	first := 0
	for n := range s.All() {
		if !s.Has(n - 1) {
			first = n
		}
		switch {
		case s.Has(n + 1):
		case first == n:
			pieces = append(pieces, strconv.Itoa(n))
		default:
			pieces = append(pieces, fmt.Sprintf("%d-%d", first, n))
		}
	}
	return strings.Join(pieces, ",")
}
