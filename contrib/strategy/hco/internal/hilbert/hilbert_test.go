package hilbert

import "testing"

func TestTheCurveVisitsEveryCellByStepsOfOne(t *testing.T) {
	for _, g := range []struct{ axes, depth int }{{1, 5}, {2, 4}, {3, 3}, {5, 2}, {11, 1}} {
		bits := g.axes * g.depth
		curve := make([][]uint32, 1<<bits)
		for i := range curve {
			cell := make([]uint32, g.axes)
			for axis := range cell {
				cell[axis] = uint32(i) >> (axis * g.depth) & (1<<g.depth - 1)
			}
			n := Number(cell, g.depth, bits)
			if curve[n] != nil {
				t.Fatalf("%v: %v and %v are both number %d", g, curve[n], cell, n)
			}
			if curve[n] = cell; Number(cell, g.depth, bits-2) != n>>2 || Number(cell, g.depth, bits+2) != n<<2 {
				t.Fatalf("%v: other lengths of %v do not agree with %b", g, cell, n)
			}
		}
		for n := 1; n < len(curve); n++ {
			var step uint32
			for axis, to := range curve[n] {
				step += max(to, curve[n-1][axis]) - min(to, curve[n-1][axis])
			}
			if step != 1 {
				t.Fatalf("%v: the curve jumps from %v to %v", g, curve[n-1], curve[n])
			}
		}
	}
}
