package codec

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func TestParseValue(t *testing.T) {
	for text, want := range map[string]Value{
		"2GHz": Number(2e9, Frequency), "2000 mhz": Number(2e9, Frequency), "2.1GHz": Number(21e8, Frequency),
		"32GB": Number(32e9, Bytes), "32gib": Number(32<<30, Bytes), "1.5MiB": Number(3<<19, Bytes),
		"200us": Number(200e3, Duration), "200µs": Number(200e3, Duration), "200μs": Number(200e3, Duration),
		"10Gbps": Number(10e9, BitRate), "0.5": Real(0.5, Plain), "-3": Real(-3, Plain), "1e3": Number(1000, Plain),
		"010": Number(10, Plain), "18446744073709551615": Number(math.MaxUint64, Plain), "16EiB": Real(1<<64, Bytes),
		"V100": Text("V100"), "2080Ti": Text("2080Ti"), "1.2.3": Text("1.2.3"), "nan": Text("nan"), "": Text(""),
	} {
		if got, err := ParseValue(text); got != want || err != nil {
			t.Errorf("%q: got %#v, %v, want %#v", text, got, err, want)
		}
	}
	for text, want := range map[string][]string{
		"32G": {"32GB", "32GiB"}, "800m": {"800MB", "800MiB"}, "10Gb/s": {"10Gbps", "80Gbps"}, "1e999": {"too large"},
	} {
		_, err := ParseValue(text)
		wantError(t, err, want...)
	}
}

func TestValuesReadBest(t *testing.T) {
	for _, text := range []string{"16GiB", "1.5MiB", "2GB", "32KiB", "0B", "1GiB", "31.5GiB", "2.4GHz", "800MHz", "130ns", "1.5ms", "25Gbps", "0.25", "12000"} {
		if v, _ := ParseValue(text); v.String() != text {
			t.Errorf("%s is written as %s", text, v)
		}
	}
}

func TestNumbersComeBackFromTextAndJSON(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for range 5000 {
		d := Dimension(rng.IntN(5))
		for _, v := range []Value{Number(rng.Uint64()>>rng.IntN(64)<<rng.IntN(64), d), Real(math.Float64frombits(rng.Uint64()&^(1<<52)), d)} {
			var viaJSON Value
			data, _ := json.Marshal(v)
			got, err := ParseValue(v.String())
			if jsonErr := json.Unmarshal(data, &viaJSON); got != v || viaJSON != v || err != nil || jsonErr != nil {
				t.Fatalf("%#v came back from %s as %#v and %#v: %v, %v", v, v, got, viaJSON, err, jsonErr)
			}
		}
	}
	data, _ := json.Marshal(Attributes{"a": Text("V100"), "b": Set("Y", "x"), "c": {}, "d": Number(2, Plain), "e": Number(2e9, Frequency)})
	if want := `{"a":"V100","b":["x","y"],"c":null,"d":2,"e":"2GHz"}`; string(data) != want {
		t.Errorf("got %s, want %s", data, want)
	}
}

func TestHas(t *testing.T) {
	model := Text("Tesla V100-SXM2-32GB Ü")
	for word, want := range map[string]bool{"v100": true, "TESLA": true, "32gb": true, "ü": true, "v100 sxm2": true, "V10": false, "100": false, "": false} {
		if model.Has(word) != want {
			t.Errorf("%s has %q: want %t", model, word, want)
		}
	}
	rng := rand.New(rand.NewPCG(3, 3))
	word := func() string { return "a_bé"[rng.IntN(4):][:1] + strings.Repeat("x", rng.IntN(12)) }
	for range 2000 {
		members := make([]string, rng.IntN(30))
		for i := range members {
			members[i] = strings.ToValidUTF8(word(), "é")
		}
		if w := strings.ToValidUTF8(word(), "é"); Set(members...).Has(pick(rng, w, strings.ToUpper(w))) != slices.Contains(members, w) {
			t.Fatalf("wrong about %q in %q", w, members)
		}
	}
}

func TestMatchingDoesNotAllocate(t *testing.T) {
	a, b, set := Text("Xeon Gold Ü"), Text("XEON GOLD ü"), Set("avx2", "sse4_2")
	if n := testing.AllocsPerRun(10, func() {
		if order, ok := a.Compare(b); order != 0 || !ok || !a.Has("GOLD") || !set.Has("AVX2") {
			t.Error("case was not ignored")
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func standardAttribute(k Key) *Attribute { return &Standard().Attributes()[standardIndex(k)] }

func standardIndex(k Key) int {
	i, _ := Standard().Lookup(string(k))
	return i
}

func TestAttributeParse(t *testing.T) {
	for _, c := range []struct {
		key        Key
		text, want string
		fails      bool
	}{
		{"ARCH", "AArch64", "arm64", false}, {KeyISA, "amd64", "x86_64", false}, {KeyISA, "s390x", "s390x", false},
		{KeyClass, "Performance", "performance", false}, {KeyModel, "32G", "32G", false}, {KeyLoad, "25%", "0.25", false},
		{KeyFeatures, "SSE avx2,fma", "avx2,fma,sse", false}, {KeyL1, "0.3KiB", "307B", false},
		{KeyClass, "perfrmanse", "did you mean performance?", true}, {KeyClock, "2GiB", "is a size", true},
		{KeyClock, "2000", "needs a unit", true}, {KeyClock, "2G", "such as 2.4GHz", true}, {KeyVRAM, "32G", "32GiB", true},
		{KeyThreads, "65536", "too wide for threads, whose 16 bits hold at most 65535", true}, {KeyVRAM, "16EiB", "too wide", true},
		{KeyThreads, "1.5", "whole number", true}, {KeyThreads, "-1", "negative", true}, {KeyLoad, "50", "from 0 to 1", true},
	} {
		got, err := standardAttribute(c.key).Parse(c.text)
		if c.fails {
			wantError(t, err, c.want)
		} else if got.String() != c.want || err != nil {
			t.Errorf("%s = %s: got %s, %v, want %s", c.key, c.text, got, err, c.want)
		}
	}
}

func TestParseKind(t *testing.T) {
	for word, want := range map[string]Kind{
		"Cores": Core, "CPUs": Core, "cpu": Core, "GPUs": GPU, "RAM": Memory, "mem": Memory, "memories": Memory,
		"FPGAs": "fpga", "TPUs": "tpu", "licences": "licence", "switches": "switch", "caches": "cache",
		"abaqus": "abaqus", "ansys": "ansys", "mps": "mps", "buses": "bus", "classes": "class",
	} {
		if got := ParseKind(word); got != want || ParseKind(string(got)) != got {
			t.Errorf("%s: got %s, want %s", word, got, want)
		}
	}
}

func TestNewSchemaRefuses(t *testing.T) {
	good := Attribute{ID: 1, Name: "A", Form: FormNumber, Bits: 8}
	for want, bad := range map[string]Attribute{
		"defined twice":   {Name: "a", Form: FormText},
		"has id 1":        {ID: 1, Name: "B", Form: FormText},
		"cannot name":     {Name: "9 lives", Form: FormText},
		"in layer 1":      {Name: "B", Layer: 1, Form: FormText},
		"needs a width":   {Name: "B", Form: FormNumber},
		"cannot have 65":  {Name: "B", Form: FormNumber, Bits: 65},
		"4 is too wide":   {Name: "B", Form: FormNumber, Bits: 2, Choices: []Choice{{"x", 4}}},
		"bit2 is too wid": {Name: "B", Form: FormSet, Bits: 2, Choices: []Choice{{"x", 2}}},
	} {
		_, err := NewSchema("s", []string{"only"}, []Attribute{good, bad})
		wantError(t, err, want)
	}
}

func FuzzParseValue(f *testing.F) {
	for _, seed := range []string{"2.4GHz", "32G", "1e-7", "10Gb/s", "a,b c", "licences"} {
		f.Add(seed)
	}
	attributes := slices.Concat(Standard().Attributes(), fiveLayers(f).Attributes())
	f.Fuzz(func(t *testing.T, text string) {
		if v, err := ParseValue(text); err == nil && v.Form() == FormNumber {
			if again, _ := ParseValue(v.String()); again != v {
				t.Errorf("%s came back as %s", v, again)
			}
		}
		if k := ParseKind(text); isName(string(k)) && ParseKind(string(k)) != k {
			t.Errorf("kind %s does not name itself", k)
		}
		for _, a := range attributes {
			if v, err := a.Parse(text); err == nil {
				if again, err := a.Coerce(v); again != v {
					t.Errorf("%s = %s is not canonical: %s, %v", a.Name, v, again, err)
				}
			}
		}
	})
}

func BenchmarkMatchThreeAttributes(b *testing.B) {
	isa, clock, features := Text("x86_64"), Number(24e8, Frequency), Set(manyFeatures()...)
	wantISA, wantClock := Text("x86_64"), Number(2e9, Frequency)
	for b.Loop() {
		x, _ := isa.Compare(wantISA)
		y, _ := clock.Compare(wantClock)
		if x != 0 || y < 0 || !features.Has("flag_77") {
			b.Fatal("no match")
		}
	}
}
