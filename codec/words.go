package codec

import (
	"strconv"
	"strings"
	"unicode"
)

// NearestWord returns the known word that word most likely misspells, ignoring
// case, if any is close. Of equally close ones it returns the first.
func NearestWord(word string, known []string) (string, bool) {
	const longest = 256
	if len(word) > longest {
		return "", false
	}
	typed := []rune(strings.ToLower(word))
	best, least := "", min(len(typed)-1, max(1, (len(typed)+1)/3))+1
	for _, k := range known {
		if len(k) > longest {
			continue
		}
		if d := editDistance(typed, []rune(strings.ToLower(k))); d < least {
			best, least = k, d
		}
	}
	if best != "" || len(typed) < 3 {
		return best, best != ""
	}
	for _, k := range known { // a word cut short, or one that runs on
		if a, b := string(typed), strings.ToLower(k); len(b) >= 3 && (strings.HasPrefix(a, b) || strings.HasPrefix(b, a)) {
			return k, true
		}
	}
	return "", false
}

// editDistance counts insertions, deletions, changes and swaps of neighbours.
func editDistance(a, b []rune) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		older, previous, row = previous, row, older
		row[0] = i + 1
		for j := range b {
			change := previous[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, previous[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}

// suggest ends a message about an unknown word.
func suggest(word string, known []string) string {
	const listed = 20
	switch near, ok := NearestWord(word, known); {
	case ok:
		return "; did you mean " + near + "?"
	case len(known) == 0:
		return ""
	case len(known) > listed:
		return "; expected one of " + strings.Join(known[:listed], ", ") + ", …"
	}
	return "; expected one of " + strings.Join(known, ", ")
}

// clip quotes a user's text for a message, cut to a readable length.
func clip(s string) string {
	const most = 60
	if len(s) > most {
		s = strings.ToValidUTF8(s[:most], "") + "…"
	}
	return strconv.Quote(s)
}

// isName reports whether s can be written as a bare word that is not a number.
func isName(s string) bool {
	for i, r := range s {
		if !unicode.IsLetter(r) && r != '_' && (i == 0 || !unicode.IsDigit(r) && r != '.' && r != '-') {
			return false
		}
	}
	return s != "" && len(s) <= maxName
}
