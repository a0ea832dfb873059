package llh

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// cheapest tries every way to give rising lengths to falling counts.
func cheapest(counts []int, shortest, limit, room int) int {
	if len(counts) == 0 {
		return 0
	}
	best := 1 << 40
	for length := shortest; length <= limit; length++ {
		if takes := 1 << (limit - length); takes <= room {
			best = min(best, counts[0]*length+cheapest(counts[1:], length, limit, room-takes))
		}
	}
	return best
}

func TestPackageMergeIsOptimalWithinTheLimit(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	bound := 0
	for range 500 {
		var c Code
		var counts []int
		for _, symbol := range rng.Perm(Symbols)[:1+rng.IntN(8)] {
			c.counts[symbol] = 1 + rng.IntN(1<<rng.IntN(12))
			counts = append(counts, c.counts[symbol])
		}
		slices.Sort(counts)
		slices.Reverse(counts)
		limit := 3 + rng.IntN(5)
		c.lengths = packageMerge(c.counts, limit)
		room := 1 << limit
		for _, length := range c.lengths {
			if length > 0 {
				room -= 1 << (limit - length)
			}
		}
		want := cheapest(counts, 1, limit, 1<<limit)
		if c.Bits() != want || room < 0 {
			t.Fatalf("counts %v within %d bits: lengths %v cost %d, want %d", c.counts, limit, c.lengths, c.Bits(), want)
		}
		if want > cheapest(counts, 1, 7, 1<<7) {
			bound++
		}
	}
	if bound == 0 {
		t.Error("the limit never changed a code")
	}
}

func TestDeepestCodeRoundTripsWithinThePapersTableCost(t *testing.T) {
	var hex strings.Builder
	for symbol, a, b := 0, 1, 1; symbol < Symbols; symbol, a, b = symbol+1, b, a+b {
		hex.WriteString(strings.Repeat(Digits[symbol:symbol+1], a))
	}
	c := New(hex.String())
	if deepest := slices.Max(c.lengths[:]); deepest != 15 || c.TableBits() > 384 {
		t.Errorf("deepest codeword %d, table of %d bits", deepest, c.TableBits())
	}
	roundTrip(t, hex.String())
}

func TestTableFollowsFigure5(t *testing.T) {
	// 2 entries; symbol 0, length 1, word 0; symbol A, length 1, word 1; then 0 0 A.
	c := New("00A")
	want := []byte{0b0001_0000, 0b0000_0_101, 0b0_0000_1_00, 0b1_0000000}
	if got := c.Append(nil, "00A"); !slices.Equal(got, want) {
		t.Errorf("got %08b, want %08b", got, want)
	}
}

func roundTrip(t *testing.T, hex string) {
	c := New(hex)
	b := c.Append(nil, hex)
	if got, err := Decode(b, len(hex)); got != hex || err != nil || len(b) != c.Size() {
		t.Fatalf("%s came back as %s, %v, in %d bytes of %d", hex, got, err, len(b), c.Size())
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte{0x10, 0x05, 0x04, 0x80}, 3)
	f.Add([]byte{0x0f, 0x00, 0x00}, 4)
	f.Fuzz(func(t *testing.T, b []byte, n int) {
		if hex, err := Decode(b, n); err == nil && hex != "" {
			roundTrip(t, hex)
		}
	})
}
