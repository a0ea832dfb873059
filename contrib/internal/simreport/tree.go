package simreport

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/overlay"
)

const treeRadius = 495

// A tree is an overlay laid out in rings around its root.
type tree struct {
	Edges   []edge
	Dots    []dot
	Caption string
}

type edge struct{ Path, Colour string }

type dot struct {
	X, Y, Radius           float64
	Colour, Outline, Label string
}

// A spot is a member's place: its ring, and its share of a turn.
type spot struct {
	depth    int
	turn     float64
	children []int
}

// spots gives each leaf an equal share of the turn, and puts a parent amid its children.
func spots(members []sim.Member) (all []spot, order []int, leaves, depth int) {
	all = make([]spot, len(members))
	var roots []int
	for i, m := range members {
		if m.Parent >= 0 && m.Parent < len(members) {
			all[m.Parent].children = append(all[m.Parent].children, i)
		} else {
			roots = append(roots, i)
		}
	}
	var visit func(i, ring int)
	visit = func(i, ring int) {
		first, s := leaves, &all[i]
		slices.SortStableFunc(s.children, func(a, b int) int {
			return cmp.Or(cmp.Compare(members[a].Group, members[b].Group), cmp.Compare(members[a].Head, members[b].Head))
		})
		for _, child := range s.children {
			visit(child, ring+1)
		}
		leaves = max(leaves, first+1)
		s.depth, s.turn, depth, order = ring, float64(first+leaves)/2, max(depth, ring), append(order, i)
	}
	for _, root := range roots {
		visit(root, min(len(roots)-1, 1))
	}
	return all, order, leaves, max(depth, 1)
}

func layOut(members []sim.Member) *tree {
	if len(members) == 0 {
		return nil
	}
	all, order, leaves, depth := spots(members)
	point := func(ring, turn float64) (x, y float64) {
		sin, cos := math.Sincos(2 * math.Pi * turn / float64(leaves))
		radius := treeRadius * math.Pow(ring/float64(depth), 0.6) // outer rings hold more
		return math.Round(10*radius*cos) / 10, math.Round(10*radius*sin) / 10
	}
	t, groups, size := &tree{}, map[uint64]int{}, min(max(900/float64(leaves), 1.8), 6)
	var roles [overlay.SuperNode + 1]int
	for _, i := range order {
		m, s := members[i], all[i]
		if _, ok := groups[m.Group]; !ok {
			groups[m.Group] = len(groups)
		}
		role := min(m.Role, overlay.SuperNode)
		roles[role]++
		d := dot{Colour: hex(palette[groups[m.Group]%len(palette)]), Outline: "none", Label: m.Name + ", " + role.String()}
		d.X, d.Y = point(float64(s.depth), s.turn)
		if d.Radius = size + 2.2*float64(role); role == overlay.SuperNode {
			d.Outline = "#000"
		}
		t.Dots = append(t.Dots, d)
		for _, child := range s.children {
			viaX, viaY := point(float64(s.depth)+0.3, all[child].turn)
			x, y := point(float64(s.depth+1), all[child].turn)
			t.Edges = append(t.Edges, edge{
				fmt.Sprintf("M%g %gQ%g %g %g %g", d.X, d.Y, viaX, viaY, x, y), hex(palette[groups[members[child].Group]%len(palette)]),
			})
		}
	}
	t.Caption = fmt.Sprintf("%d super-nodes (outlined), %d other aggregate-nodes (mid-sized) and %d leaf-nodes, in %d anycast groups (colours). Each reports inwards.",
		roles[overlay.SuperNode], roles[overlay.AggregateNode], roles[overlay.LeafNode], len(groups))
	return t
}
