package sim

import "github.com/gohard/go-hard/overlay"

// A Member is a node's place in the overlay that formed.
type Member struct {
	Name string
	Role overlay.Role

	// Parent is the node that it reports to, and Head the super-node of its cell, as
	// positions among the members. The root's Parent is Nobody.
	Parent, Head int

	// Group is equal for nodes with equal host stamps, which are one anycast group.
	Group uint64
}

// A camera is a strategy that also keeps each node's Env, to be read between events.
type camera struct {
	overlay.Strategy
	envs     []*overlay.Env
	position map[string]int
}

func newCamera(s overlay.Strategy) *camera { return &camera{Strategy: s, position: map[string]int{}} }

func (c *camera) Start(env *overlay.Env) overlay.Agent {
	if at, restarted := c.position[env.Self().Name]; restarted {
		c.envs[at] = env
	} else {
		c.position[env.Self().Name], c.envs = len(c.envs), append(c.envs, env)
	}
	return c.Strategy.Start(env)
}

func (c *camera) picture() []Member {
	if c == nil {
		return nil
	}
	members := make([]Member, len(c.envs))
	for i, env := range c.envs {
		m := Member{Name: env.Self().Name, Parent: Nobody, Head: i}
		if parent, ok := env.Parent(); ok {
			m.Parent = c.position[parent.Name]
		}
		if cell := env.Cell(); cell != nil {
			m.Head, m.Group = c.position[cell.Head.Name], cell.Stamp.Hash()
			for _, mini := range cell.MiniCells {
				if mini.Head.Node.Name == m.Name {
					m.Role = overlay.AggregateNode
				}
			}
			if m.Head == i {
				m.Role = overlay.SuperNode
			}
		}
		members[i] = m
	}
	return members
}

// Mingles keeps the overlay as it would be without the camera.
func (c *camera) Mingles() bool {
	s, ok := c.Strategy.(overlay.Mingler)
	return ok && s.Mingles()
}
