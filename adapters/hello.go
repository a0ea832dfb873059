package adapters

import (
	"errors"
	"fmt"
	"strings"
)

// Errors that a transport passes to Node.Refused, for errors.Is.
var (
	ErrMismatch = errors.New("the nodes do not agree")
	ErrDenied   = errors.New("access is denied")
)

// Agree returns nil if a node that says h can work with one that says peer.
// Otherwise its error matches ErrMismatch and names everything that differs.
func (h Hello) Agree(peer Hello) error {
	var differences []string
	if h.Protocol != peer.Protocol {
		differences = append(differences, fmt.Sprintf("protocol version is %d here and %d at the peer", h.Protocol, peer.Protocol))
	}
	for _, f := range []struct {
		name, here, there string
		optional          bool
	}{
		{"cluster", h.Cluster, peer.Cluster, false},
		{"schema", h.Schema, peer.Schema, true},
		{"strategy", h.Strategy, peer.Strategy, true},
	} {
		if f.here != f.there && (!f.optional || f.here != "" && f.there != "") {
			differences = append(differences, fmt.Sprintf("%s is %q here and %q at the peer", f.name, f.here, f.there))
		}
	}
	if differences == nil {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrMismatch, strings.Join(differences, "; "))
}
