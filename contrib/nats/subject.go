package nats

import (
	"fmt"
	"strings"

	"github.com/gohard/go-hard/adapters"
)

const (
	maxName      = 253 // as a host's
	returnPrefix = "~" // begins the address of a transport that only dials

	nodeKind   = "node"
	callerKind = "caller"
)

func validName(name string) bool {
	return name != "" && len(name) <= maxName && !strings.ContainsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '-' && r != '_' && r != '.'
	})
}

// tokens returns the two tokens that stand for an address in a subject. Dots
// would split the name, so they become slashes.
func tokens(addr adapters.Addr) (string, error) {
	kind := nodeKind
	name, caller := strings.CutPrefix(string(addr), returnPrefix)
	if caller {
		kind = callerKind
	}
	if !validName(name) {
		return "", fmt.Errorf("%.80q is not a name: use 1 to %d letters, digits, dots, hyphens and underscores", addr, maxName)
	}
	return kind + "." + strings.ReplaceAll(name, ".", "/"), nil
}

// sender reads who published a frame from what follows the subject's prefix.
// A client that poses as a node is not believed: its answers would go to that node.
func sender(subject string) (from adapters.Sender, ok bool) {
	word, rest, _ := strings.Cut(subject, ".")
	kind, rest, _ := strings.Cut(rest, ".")
	token, _, _ := strings.Cut(rest, ".")
	name := strings.ReplaceAll(token, "/", ".")
	role, err := adapters.ParseRole(word)
	switch {
	case err != nil || role.String() != word || !validName(name): // permissions mind letter case
		return from, false
	case kind == callerKind:
		return adapters.Sender{Addr: adapters.Addr(returnPrefix + name), Role: role}, true
	}
	return adapters.Sender{Addr: adapters.Addr(name), Role: role}, kind == nodeKind && role >= adapters.Member
}
