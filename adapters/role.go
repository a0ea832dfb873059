package adapters

import (
	"fmt"
	"strings"
)

// String returns "client", "member" or "operator".
func (r Role) String() string {
	switch r {
	case Client:
		return "client"
	case Member:
		return "member"
	case Operator:
		return "operator"
	}
	return fmt.Sprintf("role(%d)", uint8(r))
}

// ParseRole is the inverse of Role.String. It ignores case.
func ParseRole(word string) (Role, error) {
	for r := Client; r <= Operator; r++ {
		if strings.EqualFold(word, r.String()) {
			return r, nil
		}
	}
	return 0, fmt.Errorf("%.40q is not a role: use client, member or operator", word)
}
