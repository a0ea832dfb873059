package overlay_test

import (
	"encoding/json"
	"testing"

	"github.com/gohard/go-hard/overlay"
)

func TestEnumsAreWordsInJSON(t *testing.T) {
	got, err := json.Marshal([]any{
		overlay.OK, overlay.Unsatisfiable, overlay.Cancelled, overlay.Joining, overlay.Waiting, overlay.Reserve,
		overlay.SuperNode, overlay.ByLease, overlay.ByOverload, overlay.Mode(77), overlay.Obstacle(77),
	})
	const want = `["ok","unsatisfiable","cancelled","joining","waiting","reserve","super-node","lease","overload","unknown","unknown"]`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestALeaseIDSurvivesJSON(t *testing.T) {
	want, got := [2]overlay.LeaseID{{1, 2, 3}}, [2]overlay.LeaseID{{9}, {9}}
	text, _ := json.Marshal(want)
	if err := json.Unmarshal(text, &got); err != nil || got != want {
		t.Errorf("%s came back as %v, %v", text, got, err)
	}
	if json.Unmarshal([]byte(`"0102"`), &got[0]) == nil {
		t.Error("a short id was taken")
	}
}
