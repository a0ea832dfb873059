package cpuset

import "testing"

func TestMasks(t *testing.T) {
	for text, want := range map[string]string{
		"00000000,00000f0f": "0-3,8-11", "0x1,,0x0": "64", "0x0": "", "0xf...f,0x00000001": "0,32-65535", "3,80000000": "31-33",
	} {
		if got, err := ParseMask(text); err != nil || got.String() != want {
			t.Errorf("%s: got %v, %v; want %s", text, got, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("0-3,8,17-40")
	f.Add("0xff,,0x1")
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) (Set, error){ParseList, ParseMask} {
			set, _ := parse(text)
			if again, err := ParseList(set.String()); err != nil || again != set {
				t.Errorf("%v came back as %v, %v", set, again, err)
			}
		}
	})
}
