// Package hilbert numbers the cells of a grid along a Hilbert curve, by the method of
// J. Skilling, "Programming the Hilbert curve", 2004.
package hilbert

import "slices"

// Number returns the leading bits, at most 64, of a cell's place on the curve. The cell
// has a coordinate of depth bits on each axis. Missing bits are zero.
func Number(cell []uint32, depth, bits int) uint64 {
	x := slices.Clone(cell)
	for level := depth - 1; level > 0; level-- {
		turn(x, level)
	}
	// Read level by level and axis by axis, x is now the Gray code of the place.
	var number, bit uint64
	for i := range bits {
		if i < len(x)*depth {
			bit ^= uint64(x[i%len(x)]>>(depth-1-i/len(x))) & 1
		} else {
			bit = 0
		}
		number = number<<1 | bit
	}
	return number
}

// turn reflects and swaps the bits below a level, so that they describe the cell as the
// curve sees it on entering its block.
func turn(x []uint32, level int) {
	below := uint32(1)<<level - 1
	for axis := range x {
		if x[axis]>>level&1 == 1 {
			x[0] ^= below
			continue
		}
		differ := (x[0] ^ x[axis]) & below
		x[0] ^= differ
		x[axis] ^= differ
	}
}
