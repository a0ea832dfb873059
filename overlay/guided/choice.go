package guided

import (
	"fmt"
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay"
)

// A choice is a region that may serve a sub-query, and how likely that is.
type choice struct {
	overlay.Region
	all, block int64   // portions thought free: in all, and on one host
	spent      int64   // portions sent there since that was reported
	factor     float32 // from the probability table
}

func (c choice) likely() float64 { return float64(c.all-c.spent) * float64(c.factor) }

// why says why the region was chosen.
func (c choice) why(sq overlay.SubQuery) string {
	whose := "its summary"
	if c.Size > 1 {
		whose = fmt.Sprintf("the summary of its %d nodes", c.Size)
	}
	if c.Supply == nil {
		return fmt.Sprintf("%s matches; probability factor %.2g", whose, c.factor)
	}
	return fmt.Sprintf("%s has %s free, %s on one host", whose, sq.InWords(c.all), sq.InWords(c.block))
}

// choices returns the live regions within a prefix that may have something free, the
// most alike first.
func (a *agent) choices(sq overlay.SubQuery, within overlay.Prefix, avoid []overlay.Prefix, origin *search) []choice {
	var all []choice
	for r := range a.env.Regions(within) {
		if _, live := r.Head(); !live || r.Summary == nil || covered(avoid, r.Prefix) || !sq.MayMatch(r.Summary) {
			continue
		}
		c := choice{Region: r, factor: 1}
		if c.all, c.block = sq.Estimate(r.Summary, r.Supply); r.Supply == nil {
			c.all = min(c.all, overlay.Everything/int64(r.Size)) * int64(r.Size)
		}
		if c.all == 0 {
			continue
		}
		c.spent = a.spentOn(sq, c)
		if origin != nil && r.Supply == nil {
			c.factor = origin.lesson.factor(r.Prefix)
		}
		all = append(all, c)
	}
	return all
}

// bestForWhole returns the region likeliest to have all that is wanted on one host.
// Of those known to, it takes the tightest, which leaves large blocks for large requests.
func bestForWhole(choices []choice, want int64) (best choice, found bool) {
	certainty := func(c choice) int {
		switch {
		case c.block-c.spent < want:
			return 0
		case c.Supply == nil:
			return 1
		case c.Size > 1:
			return 2
		}
		return 3 // and it is only one hop
	}
	for _, c := range choices {
		switch mine, theirs := certainty(c), certainty(best); {
		case c.block < want:
		case !found || mine > theirs,
			mine == theirs && mine == 0 && c.likely() > best.likely(),
			mine == theirs && mine == 1 && c.factor > best.factor,
			mine == theirs && mine > 1 && c.block-c.spent < best.block-best.spent:
			best, found = c, true
		}
	}
	return best, found
}

// What a head has sent to a region counts against it until the region's supply
// changes, or for spentFor.
const (
	spentFor = 1500 * time.Millisecond
	maxSpent = 64
)

type spent struct {
	region   overlay.Prefix
	kind     codec.Kind
	reported int64 // what was thought free at the time
	portions int64
	until    time.Duration
}

func (s spent) applies(sq overlay.SubQuery, c choice) bool {
	return s.region == c.Prefix && s.kind == sq.Kind() && s.reported == c.all
}

func (a *agent) spentOn(sq overlay.SubQuery, c choice) int64 {
	for _, s := range a.spending {
		if s.applies(sq, c) && s.until > a.env.Now().Mono {
			return s.portions
		}
	}
	return 0
}

func (a *agent) spend(sq overlay.SubQuery, c choice, portions int64) {
	if c.Supply == nil || !sq.Takes() {
		return
	}
	now := a.env.Now().Mono
	a.spending = slices.DeleteFunc(a.spending, func(s spent) bool { return s.until <= now || s.applies(sq, c) })
	a.spending = append(a.spending[max(0, len(a.spending)+1-maxSpent):], spent{c.Prefix, sq.Kind(), c.all, c.spent + portions, now + spentFor})
}
