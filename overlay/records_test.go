package overlay_test

import (
	"slices"
	"testing"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/guided"
	"github.com/gohard/go-hard/store/memory"
)

// A diarist saves one record if told to, and notes whether it was given that back.
type diarist struct {
	overlay.Strategy
	saves, found bool
}

func (d *diarist) Start(env *overlay.Env) overlay.Agent {
	for key := range env.Stored() {
		d.found = d.found || key == "diary"
	}
	if d.saves {
		env.Save("diary", func() []byte { return []byte("x") })
	}
	return d.Strategy.Start(env)
}

func TestWhatWasLearntUnderAnotherSchemaNeverComesBack(t *testing.T) {
	other, err := codec.NewSchema("other", []string{"one"}, []codec.Attribute{{ID: 1, Name: "x", Form: codec.FormNumber, Bits: 4}})
	if err != nil {
		t.Fatal(err)
	}
	disk, now := memory.New(), overlay.Time{Wall: 1e18}
	var found []bool
	for run, schema := range []*codec.Schema{nil, nil, other, other} {
		d := &diarist{Strategy: guided.New(), saves: run == 0}
		m, err := overlay.New(overlay.Config{Name: "a", Addr: "a", Schema: schema, Strategy: d, Store: disk}, now)
		if err != nil {
			t.Fatal(err)
		}
		m.Checkpoint(now)
		if err := disk.Apply(m.Flush().Records); err != nil {
			t.Fatal(err)
		}
		found = append(found, d.found)
	}
	if !slices.Equal(found, []bool{false, true, false, false}) {
		t.Errorf("the record was given to these starts: %v", found)
	}
}
