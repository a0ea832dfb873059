package policy

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// Rules is a policy that has been checked. It is immutable.
type Rules struct {
	policy  *wire.Policy
	users   map[string]*User
	others  *User
	revoked map[string]bool
	capped  bool
}

// A User is what holds for one user.
type User struct {
	Share      float64
	Group      string // the one that has a share, if any; the user's own is then a share of that
	GroupShare float64
	Caps       []Cap

	priority, time, grace bound
}

type bound struct {
	most int64
	rule string
}

// A Cap is the most that a user, or all of a group, may have leased at one time.
type Cap struct {
	Group  string // empty if it is the user's own
	Rule   string // its field in the policy
	Limits []Limit
}

var unlimited = &User{Share: 1}

// Policy returns what was compiled, or nil.
func (r *Rules) Policy() *wire.Policy {
	if r == nil {
		return nil
	}
	return r.policy
}

// Stamp returns the policy's stamp, or nil.
func (r *Rules) Stamp() *wire.PolicyStamp { return r.Policy().GetStamp() }

// Compare orders two stamps, either of which may be nil, the earlier first.
func Compare(a, b *wire.PolicyStamp) int {
	return cmp.Or(cmp.Compare(a.GetVersion(), b.GetVersion()), cmp.Compare(a.GetSet(), b.GetSet()), cmp.Compare(a.GetSetter(), b.GetSetter()))
}

// HalfLife returns how fast use decays, or zero if there is no fair share.
func (r *Rules) HalfLife() time.Duration { return time.Duration(r.Policy().GetHalfLife()) }

// Capped reports whether anybody has a cap.
func (r *Rules) Capped() bool { return r != nil && r.capped }

// Revokes reports whether a user is shut out.
func (r *Rules) Revokes(user string) bool { return r != nil && r.revoked[user] }

// Revocation says that a user is shut out.
func Revocation(user string) string {
	return fmt.Sprintf("user %q is revoked by the policy (revoked)", user)
}

// User returns what holds for a user. It must not be changed.
func (r *Rules) User(name string) *User {
	if r == nil {
		return unlimited
	}
	return cmp.Or(r.users[name], r.others)
}

// Most returns the least of a user's caps on each kind, or nil if it has none.
func (u *User) Most() (most Amounts) {
	for _, c := range u.Caps {
		for _, l := range c.Limits {
			if most == nil {
				most = Amounts{}
			}
			if old, ok := most[l.Kind]; !ok || l.Most < old {
				most[l.Kind] = l.Most
			}
		}
	}
	return most
}

// Counts reports whether any of a user's caps is on a kind.
func (u *User) Counts(kind codec.Kind) bool {
	return slices.ContainsFunc(u.Caps, func(c Cap) bool {
		return slices.ContainsFunc(c.Limits, func(l Limit) bool { return l.Kind == kind })
	})
}

// Counted returns what some claims count against a user's caps, or nil if that is nothing. A lease
// that has a grace is pre-emptible, and does not count.
func (r *Rules) Counted(user string, grace *int64, claims []*wire.Claim) (counted Amounts) {
	if !r.Capped() || grace != nil {
		return nil
	}
	u := r.User(user)
	for _, c := range claims {
		if kind := codec.Kind(c.GetKind()); u.Counts(kind) {
			if counted == nil {
				counted = Amounts{}
			}
			counted.Add(kind, codec.Amount(c.GetAmount()))
		}
	}
	return counted
}

// Exceeds says which cap some amounts are more than, all by themselves, or returns "".
func (r *Rules) Exceeds(user string, amounts Amounts) string {
	for _, c := range r.User(user).Caps {
		for _, l := range c.Limits {
			if amounts[l.Kind] > l.Most {
				asked := l.InWords(amounts[l.Kind])
				if amounts[l.Kind] == 1 { // as Least has it for "all"
					asked = "some " + string(l.Kind)
				}
				return fmt.Sprintf("it takes %s, but %s may hold at most %s (%s); a pre-emptible lease would not count", asked, c.Holder(user), l.InWords(l.Most), c.Rule)
			}
		}
	}
	return ""
}

// Holder names whose cap it is, given a user that has it.
func (c Cap) Holder(user string) string {
	if c.Group != "" {
		return fmt.Sprintf("group %q", c.Group)
	}
	return fmt.Sprintf("user %q", user)
}

// Admit says which rule forbids a request that takes at least some amounts, or returns "". It gives one
// that has no run time its user's longest.
func (r *Rules) Admit(t *wire.Terms, least Amounts) string {
	if r == nil {
		return ""
	}
	u := r.User(t.User)
	if u.time.most != math.MaxInt64 && (t.RunTime == 0 || t.ImpliedRunTime && t.RunTime > u.time.most) {
		t.RunTime, t.ImpliedRunTime = min(u.time.most, int64(longestRunTime)), true
		t.Term = min(t.Term, t.RunTime)
	}
	switch {
	case r.revoked[t.User]:
		return Revocation(t.User)
	case int64(t.Priority) > u.priority.most:
		return fmt.Sprintf("its priority is %d, but user %q may have at most %d (%s)", t.Priority, t.User, u.priority.most, u.priority.rule)
	case t.RunTime > u.time.most:
		return fmt.Sprintf("its run time is %v, but user %q may have at most %v (%s)", time.Duration(t.RunTime), t.User, time.Duration(u.time.most), u.time.rule)
	case t.GetGrace() > u.grace.most:
		return fmt.Sprintf("its grace is %v, but user %q may have at most %v (%s)", time.Duration(t.GetGrace()), t.User, time.Duration(u.grace.most), u.grace.rule)
	case t.Grace != nil:
		return ""
	}
	return r.Exceeds(t.User, least)
}

// longestRunTime is the most that any request may have.
const longestRunTime = 366 * 24 * time.Hour
