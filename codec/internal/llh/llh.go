// Package llh is length-limited Huffman coding of hexadecimal digits.
//
// A coded string is its code table followed by its codewords. The table is the
// paper's coding-info-string: for each digit that occurs, four bits of symbol,
// four of the codeword's length less one, and the codeword. Four bits in front
// hold the number of entries less one.
package llh

import (
	"cmp"
	"errors"
	"slices"
)

// The bounds of a code.
const (
	Symbols   = 16
	MaxLength = 16
)

// Digits holds the character of each symbol.
const Digits = "0123456789ABCDEF"

// Symbol returns the value of one of Digits.
func Symbol(digit byte) byte {
	if digit >= 'A' {
		return digit - 'A' + 10
	}
	return digit - '0'
}

// A Code is an optimal code for one string of digits.
type Code struct {
	counts  [Symbols]int
	lengths [Symbols]int
}

// New finds the code for a string of Digits.
func New(hex string) Code {
	var c Code
	for i := range len(hex) {
		c.counts[Symbol(hex[i])]++
	}
	c.lengths = packageMerge(c.counts, MaxLength)
	return c
}

// A bundle is a coin of package-merge: one symbol, or a package of two bundles.
type bundle struct {
	weight int
	uses   [Symbols]uint8
}

// packageMerge returns the optimal codeword lengths of at most limit bits, by
// the algorithm of Larmore and Hirschberg. 1<<limit must cover the symbols used.
func packageMerge(counts [Symbols]int, limit int) (lengths [Symbols]int) {
	leaves := make([]bundle, 0, Symbols)
	for symbol, n := range counts {
		if n > 0 {
			leaf := bundle{weight: n}
			leaf.uses[symbol] = 1
			leaves = append(leaves, leaf)
		}
	}
	slices.SortStableFunc(leaves, func(a, b bundle) int { return cmp.Compare(a.weight, b.weight) })
	row, next := append(make([]bundle, 0, 2*Symbols), leaves...), make([]bundle, 0, 2*Symbols)
	for range min(limit, len(leaves)-1) - 1 { // no optimal code is deeper than its symbols less one
		next = next[:0]
		rest := leaves
		for i := 0; i+1 < len(row); i += 2 {
			pair := row[i]
			pair.weight += row[i+1].weight
			for symbol, n := range row[i+1].uses {
				pair.uses[symbol] += n
			}
			for ; len(rest) > 0 && rest[0].weight <= pair.weight; rest = rest[1:] {
				next = append(next, rest[0])
			}
			next = append(next, pair)
		}
		row, next = append(next, rest...), row
	}
	for _, b := range row[:max(2*len(leaves)-2, len(leaves))] { // a lone symbol still takes a bit
		for symbol, n := range b.uses {
			lengths[symbol] += int(n)
		}
	}
	return lengths
}

// Bits returns the length of the codewords, without the table.
func (c *Code) Bits() int {
	bits := 0
	for symbol, n := range c.counts {
		bits += n * c.lengths[symbol]
	}
	return bits
}

// TableBits returns the length of the table's entries.
func (c *Code) TableBits() int {
	bits := 0
	for _, length := range c.lengths {
		if length > 0 {
			bits += 8 + length
		}
	}
	return bits
}

// Size returns how many bytes Append adds.
func (c *Code) Size() int { return (4 + c.TableBits() + c.Bits() + 7) / 8 }

// words assigns the canonical codewords: by length, and then by symbol.
func (c *Code) words() (words [Symbols]uint32, entries int) {
	next := uint32(0)
	for length := 1; length <= MaxLength; length++ {
		for symbol := range Symbols {
			if c.lengths[symbol] == length {
				words[symbol] = next
				next++
				entries++
			}
		}
		next <<= 1
	}
	return words, entries
}

// Append codes the string that c was made for, which must not be empty.
func (c *Code) Append(b []byte, hex string) []byte {
	words, entries := c.words()
	var pending uint64
	filled := 0
	put := func(bits uint32, n int) {
		pending = pending<<n | uint64(bits)
		for filled += n; filled >= 8; filled -= 8 {
			b = append(b, byte(pending>>(filled-8)))
		}
	}
	put(uint32(entries-1), 4)
	for symbol, length := range c.lengths {
		if length > 0 {
			put(uint32(symbol<<4|(length-1)), 8)
			put(words[symbol], length)
		}
	}
	for i := range len(hex) {
		symbol := Symbol(hex[i])
		put(words[symbol], c.lengths[symbol])
	}
	put(0, (8-filled)%8)
	return b
}

var (
	errShort = errors.New("coded digits are cut short")
	errWord  = errors.New("a codeword is not in the code table")
	errLong  = errors.New("bytes follow the coded digits")
)

type bitReader struct {
	b     []byte
	at    int
	short bool
}

func (r *bitReader) take(n int) (bits uint32) {
	if r.short = r.short || r.at+n > 8*len(r.b); r.short {
		return 0
	}
	for ; n > 0; n, r.at = n-1, r.at+1 {
		bits = bits<<1 | uint32(r.b[r.at/8]>>(7-r.at%8)&1)
	}
	return bits
}

// Decode reads n digits that fill b. It is safe on any bytes.
func Decode(b []byte, n int) (string, error) {
	if n < 0 || n > 8*len(b) {
		return "", errShort
	}
	r := bitReader{b: b}
	var words [Symbols]uint32 // each with a 1 in front, so that lengths cannot be confused
	for range r.take(4) + 1 {
		symbol, length := r.take(4), int(r.take(4))+1
		words[symbol] = 1<<length | r.take(length)
	}
	hex := make([]byte, n)
	for i := range hex {
		symbol := -1
		for word := uint32(1); symbol < 0; symbol = slices.Index(words[:], word) {
			word = word<<1 | r.take(1)
			if r.short {
				return "", errShort
			}
			if word >= 2<<MaxLength {
				return "", errWord
			}
		}
		hex[i] = Digits[symbol]
	}
	if (r.at+7)/8 != len(b) {
		return "", errLong
	}
	return string(hex), nil
}
