package codec

import (
	"math/bits"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A set's text is its members in order, each after the first behind a
// separator, and then a hash table of them, since a processor has hundreds of
// features and matching tests them millions of times a second. A slot is the
// offset of a member plus one, in two bytes. The table follows from the members,
// so equal sets are ==.
const (
	setSeparator = "\x00"
	maxTabled    = 1<<16 - 2 // bytes of members; a longer set is searched
)

// Set returns a set of words, which are kept in lower case.
func Set(words ...string) Value {
	members := make([]string, 0, len(words))
	for _, w := range words {
		if w = strings.ToLower(strings.ReplaceAll(w, setSeparator, "")); w != "" {
			members = append(members, w)
		}
	}
	slices.Sort(members)
	return tabled(strings.Join(slices.Compact(members), setSeparator))
}

// setOf makes a set from what words returned, trusting neither its order nor its case.
func setOf(text string) Value {
	last, canonical := "", text == strings.ToLower(text)
	for member := range strings.SplitSeq(text, setSeparator) {
		last, canonical = member, canonical && member > last
	}
	if !canonical {
		return Set(strings.Split(text, setSeparator)...)
	}
	return tabled(text)
}

func tabled(text string) Value {
	if text == "" || len(text) > maxTabled {
		return Value{form: FormSet, text: text}
	}
	members := uint(strings.Count(text, setSeparator) + 1)
	slots := 1 << bits.Len(2*members)
	table, offset := make([]byte, 2*slots), 1
	for member := range strings.SplitSeq(text, setSeparator) {
		slot, _ := hashFold(member)
		slot &= slots - 1
		for table[2*slot]|table[2*slot+1] != 0 {
			slot = (slot + 1) & (slots - 1)
		}
		table[2*slot], table[2*slot+1] = byte(offset), byte(offset>>8)
		offset += len(member) + len(setSeparator)
	}
	return Value{form: FormSet, text: text + string(table), bits: uint64(len(table))}
}

// hashFold hashes the lower-case form of s, and reports whether s is plain:
// lower-case ASCII already, so that it can be compared byte for byte.
func hashFold(s string) (hash int, plain bool) {
	var h uint32
	plain = true
	for _, r := range s {
		if r == 0 || r >= utf8.RuneSelf || 'A' <= r && r <= 'Z' {
			r, plain = unicode.ToLower(r), false
		}
		h = h*31 + uint32(r)
	}
	return int(h * 0x9e3779b1 >> 15), plain
}

// words returns a text, or a set's members without their table.
func (v Value) words() string {
	if v.form == FormSet {
		return v.text[:len(v.text)-int(v.bits)]
	}
	return v.text
}

// Members returns a set's words in order, or nil for any other form.
func (v Value) Members() []string {
	if v.form != FormSet || v.text == "" {
		return nil
	}
	return strings.Split(v.words(), setSeparator)
}

func (v Value) hasMember(word string) bool {
	members := v.words()
	table := v.text[len(members):]
	if table == "" {
		for member := range strings.SplitSeq(members, setSeparator) {
			if compareFold(member, word) == 0 {
				return true
			}
		}
		return false
	}
	mask := len(table)/2 - 1
	hash, plain := hashFold(word)
	for slot := hash & mask; ; slot = (slot + 1) & mask {
		offset := int(table[2*slot]) | int(table[2*slot+1])<<8
		if offset == 0 {
			return false
		}
		rest := members[offset-1:]
		if plain {
			if n := len(word); len(rest) >= n && (len(rest) == n || rest[n] == setSeparator[0]) && rest[:n] == word {
				return true
			}
		} else if member, _, _ := strings.Cut(rest, setSeparator); compareFold(member, word) == 0 {
			return true
		}
	}
}
