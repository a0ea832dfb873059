package probe

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/internal/cpuset"
)

// ErrTaken matches, with errors.Is, Lock's refusal of what another node offers.
var ErrTaken = errors.New("already offered by another node on this machine")

// Lock claims every unit and pool of an inventory against all other callers on
// this machine, whichever user they run as. It claims all or nothing, and does
// not wait. The claim lasts until Close, or until the process ends in any way;
// child processes do not inherit it. Keep the result in use, since it may be
// closed once it is garbage.
//
// The inventory is taken to describe this machine, whatever its host is called.
// On Linux the claim is seen throughout the network namespace, and takes a file
// descriptor for each unit.
func Lock(inv codec.Inventory) (io.Closer, error) {
	l := new(lock)
	for i := range inv.Hosts {
		if err := l.claimHost(&inv.Hosts[i]); err != nil {
			return nil, errors.Join(err, l.Close())
		}
	}
	return l, nil
}

type lock struct {
	mu     sync.Mutex
	claims []io.Closer
}

func (l *lock) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var errs []error
	for _, c := range l.claims {
		errs = append(errs, c.Close())
	}
	l.claims = nil
	return errors.Join(errs...)
}

// claimHost goes in order, and stops holding at the first refusal, so that one
// of two nodes that start together gets everything.
func (l *lock) claimHost(h *codec.Host) error {
	var kinds []codec.Kind
	for _, v := range h.Vnodes {
		kinds = append(kinds, v.Kind)
	}
	slices.Sort(kinds)
	var taken []string
	refused := false
	for _, kind := range slices.Compact(kinds) {
		var indexes, lost []int
		for u := range units(h, kind) {
			indexes = append(indexes, u.Index)
		}
		slices.Sort(indexes)
		for _, index := range indexes {
			name := fmt.Sprintf("hard.local.%s.%d", lockWord(kind), index)
			c, err := claimUnless(refused, name)
			switch {
			case errors.Is(err, ErrTaken):
				lost, refused = append(lost, index), true
			case err != nil:
				return fmt.Errorf("cannot lock %s/%s/%d: %w", h.Name, kind, index, err)
			case c != nil:
				l.claims = append(l.claims, c)
			}
		}
		if len(lost) > 0 {
			taken = append(taken, fmt.Sprintf("%s %s", kind, describeIndexes(lost)))
		}
	}
	if refused {
		return fmt.Errorf("%s of %s: %w; stop that node, or keep these back", strings.Join(taken, " and "), h.Name, ErrTaken)
	}
	l.sign(h.Name)
	return nil
}

// maxSigns bounds the nodes of one host and machine that Offered knows of.
const maxSigns = 256

func signName(host string, n int) string {
	return fmt.Sprintf("hard.host.%016x.%d", xxhash.Sum64String(strings.ToLower(host)), n)
}

// sign takes one of a host's signs, of which there are several since nodes may share it.
func (l *lock) sign(host string) {
	for n := range maxSigns {
		if c, err := claim(signName(host, n)); err == nil {
			l.claims = append(l.claims, c)
			return
		}
	}
}

// Offered reports whether a process on this machine holds a Lock on some of a
// named host. That tells this machine's host from others, whatever it is called
// and however its node is reached.
func Offered(host string) bool {
	for n := range maxSigns {
		if isClaimed(signName(host, n)) {
			return true
		}
	}
	return false
}

// claimUnless claims a name, or with onlyLook says whether it is taken without
// standing in the way of its next claimant.
func claimUnless(onlyLook bool, name string) (io.Closer, error) {
	if !onlyLook {
		return claim(name)
	}
	if isClaimed(name) {
		return nil, ErrTaken
	}
	return nil, nil
}

// lockWord writes a kind so that it fits in the name of a socket or a file.
func lockWord(kind codec.Kind) string {
	if kind == codec.Core || kind == codec.GPU || kind == codec.Memory {
		return string(kind)
	}
	return fmt.Sprintf("%016x", xxhash.Sum64String(string(kind)))
}

func describeIndexes(indexes []int) string {
	if set := cpuset.Of(indexes...); set.Len() == len(indexes) {
		return set.String()
	}
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(indexes), "[]"), " ", ",")
}
