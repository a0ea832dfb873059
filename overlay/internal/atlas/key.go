package atlas

import (
	"bytes"
	"math/bits"
)

// KeySize is the length of a key in bytes, and Digits in levels of the tree.
const (
	KeySize = 20
	Digits  = 2 * KeySize
	fanOut  = 16
)

// A Key is a member's position in the tree.
type Key [KeySize]byte

// ParseKey reads a key from a frame or record.
func ParseKey(b []byte) (Key, bool) {
	if len(b) != KeySize {
		return Key{}, false
	}
	return Key(b), true
}

// Digit returns the key's digit at a level.
func (k Key) Digit(level int) int {
	return int(k[level/2]>>(4-4*(level%2))) & (fanOut - 1)
}

// WithDigit returns the key with its digit at a level replaced.
func (k Key) WithDigit(level, digit int) Key {
	shift := 4 - 4*(level%2)
	k[level/2] = k[level/2]&^(0xF<<shift) | byte(digit)<<shift
	return k
}

// Compare orders keys.
func (k Key) Compare(other Key) int { return bytes.Compare(k[:], other[:]) }

// Less reports whether k comes before other.
func (k Key) Less(other Key) bool { return k.Compare(other) < 0 }

// SharedBits returns the length in bits of the prefix that two keys share.
func (k Key) SharedBits(other Key) int {
	for i := range k {
		if d := k[i] ^ other[i]; d != 0 {
			return 8*i + bits.LeadingZeros8(d)
		}
	}
	return 8 * KeySize
}

// Shared returns the level at which two keys part, or Digits if they are equal.
func (k Key) Shared(other Key) int { return k.SharedBits(other) / 4 }
