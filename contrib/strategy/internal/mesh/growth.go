package mesh

import (
	"time"

	"github.com/gohard/go-hard/overlay"
)

// formingTime is about how long links take to follow the overlay.
const formingTime = time.Second

// Members returns how many nodes are on the rosters.
func Members(env *overlay.Env) int {
	n := 1
	for r := range env.Regions(overlay.Prefix{}) {
		n += r.Size
	}
	return n
}

// Growth follows a cluster's size. While links are still forming, a search that finds too
// little should give way to Env.Sweep, so that a node which has just joined is of use.
type Growth struct {
	members int
	until   time.Duration
}

// Note looks at the overlay, at the start and whenever that changes.
func (g *Growth) Note(env *overlay.Env) {
	members := Members(env)
	if members > g.members {
		g.until = env.Now().Mono + formingTime
	}
	g.members = members
}

// Forming reports whether the node has just started, or another has just joined.
func (g *Growth) Forming(now time.Duration) bool { return now < g.until }
