package codec

import (
	"cmp"
	"math/rand/v2"
	"strings"
	"testing"
)

func mustSchema(t testing.TB, layers []string, attributes ...Attribute) *Schema {
	for i := range attributes {
		attributes[i].ID, attributes[i].Form = i, cmp.Or(attributes[i].Form, FormNumber)
	}
	s, err := NewSchema("test", layers, attributes)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestCoreAHasTheStampsOfTable2(t *testing.T) {
	values := Attributes{}
	var attributes []Attribute
	for i, name := range strings.Fields("CCR L1S L1L NA NC PT INT ISA MS DC TNC NB") {
		attributes = append(attributes, Attribute{Name: name, Layer: i / 4, Bits: []int{16, 16, 16, 8, 16, 4, 4, 4, 16, 8, 16, 16}[i]})
		values[Key(name)] = Number([]uint64{2000, 2048, 150, 4, 8, 0, 1, 2, 8192, 5, 82, 100}[i], Plain)
	}
	s := mustSchema(t, []string{"Layer1", "Layer2", "Layer3"}, attributes...)
	h := normalized(t, s, NewHost("Config1", Cores(8, values)))
	for layer, want := range []struct {
		hex  string
		bits int
	}{{"07D00800009604", 30}, {"0008012", 12}, {"20000500520064", 26}} {
		if st, err := s.LayerStamp(layer, h, 0); st.Hex() != want.hex || st.LLHBits() != want.bits || err != nil {
			t.Errorf("layer %d: %s in %d bits, %v; want %v", layer, st.Hex(), st.LLHBits(), err, want)
		}
	}
}

func fiveLayers(t testing.TB) *Schema {
	return mustSchema(t, []string{"alu", "core", "die", "board", "node"},
		Attribute{Name: "AF", Form: FormSet, Bits: 11, Choices: []Choice{{"And", 0}, {"Shift Left", 8}}},
		Attribute{Name: "busy", Dynamic: true, Bits: 8},
		Attribute{Name: "top", Layer: 4, Bits: 32},
		Attribute{Name: "INT", Layer: 1, Bits: 3, Choices: []Choice{{"Bus", 0}, {"Ring", 1}}},
		Attribute{Name: "maker", Layer: 3, Form: FormText},
		Attribute{Name: "INL", Layer: Independent, Bits: 16})
}

func TestTiersOfFiveLayers(t *testing.T) {
	s := fiveLayers(t)
	h := normalized(t, s, NewHost("n", Cores(1, Attributes{
		"AF": Text("and, Shift Left, bit10"), "busy": Text("9"), "INT": Text("ring"), "maker": Text("Ab"), "top": Text("70000"),
	})))
	for tier, want := range []string{"501", "100026162", "00011170"} {
		st, err := s.TierStamp(Tier(tier), h, 0)
		if st.Hex() != want || err != nil {
			t.Errorf("%s: got %s, %v, want %s", Tier(tier), st.Hex(), err, want)
		}
		checkTierValues(t, s, Tier(tier), st, h, 0)
		if _, err := s.TierValues(Tier(tier+1)%3, st); err == nil {
			t.Errorf("a stamp of the %s tier passed for another's", Tier(tier))
		}
	}
}

func checkTierValues(t *testing.T, s *Schema, tier Tier, st Stamp, h *Host, vnode int) []Value {
	values, err := s.TierValues(tier, st)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range s.Traits(h, vnode).Values {
		if s.TierOf(i) != tier || s.Attributes()[i].Dynamic {
			want = Value{}
		}
		if order, ok := values[i].Compare(want); order != 0 || !ok && values[i] != want {
			t.Fatalf("%s came back as %s, want %s", s.Attributes()[i].Name, values[i], want)
		}
	}
	return values
}

func TestUnknownIsNotZero(t *testing.T) {
	h := normalized(t, Standard(), NewHost("n", Cores(1, nil), Cores(1, Attributes{KeyL2: Number(0, Bytes)}), GPUs(1, nil), MemoryPool(1)))
	unknown, _ := Standard().LayerStamp(0, h, 0)
	zero, _ := Standard().LayerStamp(0, h, 1)
	if unknown.Hex() != zero.Hex() || unknown == zero || unknown.Hash() == zero.Hash() || unknown.Compare(zero) >= 0 || zero.Mask() != "000010" {
		t.Errorf("unknown %+v, zero %+v", unknown, zero)
	}
	dies := make(map[Stamp]bool)
	for vnode := range h.Vnodes {
		st, _ := Standard().LayerStamp(1, h, vnode)
		dies[st] = true
	}
	if len(dies) != 3 {
		t.Errorf("cores, GPUs and memory have %d die stamps, want 3", len(dies))
	}
	h.Vnodes[0].Attributes = Attributes{KeyL1: Number(1<<32, Bytes)}
	_, err := Standard().LayerStamp(0, h, 0)
	wantError(t, err, "too wide")
}

func TestStampsOrderAsTheirValuesAndComeBackFromBytes(t *testing.T) {
	rng := rand.New(rand.NewPCG(6, 6))
	s, coded := Standard(), 0
	for range 1000 {
		tier := Tier(rng.IntN(3))
		var stamps [2]Stamp
		var values [2][]Value
		for i := range stamps {
			h := randomHost(t, rng, pick(rng, 2, 12))
			stamps[i], _ = s.TierStamp(tier, h, 0)
			values[i] = checkTierValues(t, s, tier, stamps[i], h, 0)
		}
		want := 0
		for i, v := range values[0] {
			order, _ := v.Compare(values[1][i])
			if i == standardIndex(KeyClass) {
				order = -order // performance has the lower code
			}
			want = cmp.Or(want, orderBools(v.Known(), values[1][i].Known()), order)
		}
		if got := stamps[0].Compare(stamps[1]); got != want || (want == 0) != (stamps[0] == stamps[1]) {
			t.Fatalf("%v against %v: got %d, want %d", values[0], values[1], got, want)
		}
		var back Stamp
		b, _ := stamps[0].MarshalBinary()
		plain := 3 + len(stamps[0].fields) + (len(stamps[0].hex)+1)/2
		if err := back.UnmarshalBinary(b); back != stamps[0] || len(b) > plain {
			t.Fatalf("%+v came back as %+v, %v, from %d bytes", stamps[0], back, err, len(b))
		}
		if len(b) < plain-1 {
			coded++
		}
	}
	if coded == 0 || coded == 1000 {
		t.Errorf("%d of 1000 stamps were coded, but each form is shorter for some", coded)
	}
}

func FuzzUnmarshalStamp(f *testing.F) {
	for tier := range Tier(3) {
		st, _ := Standard().TierStamp(tier, randomHost(f, rand.New(rand.NewPCG(7, 7)), 4), 0)
		b, _ := st.MarshalBinary()
		f.Add(b)
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		var st, again Stamp
		if st.UnmarshalBinary(b) != nil {
			return
		}
		b, _ = st.MarshalBinary()
		if err := again.UnmarshalBinary(b); again != st || st.Compare(again) != 0 {
			t.Errorf("%+v came back as %+v, %v", st, again, err)
		}
		for tier := range Tier(3) {
			_, _ = Standard().TierValues(tier, st)
		}
	})
}
