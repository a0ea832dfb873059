package guided

import (
	"testing"

	"github.com/gohard/go-hard/overlay"
)

func TestASearchThatKeepsComingBackIsDroppedAndOthersAreNot(t *testing.T) {
	var v visits
	admitted := 0
	for i := range 10 * maxVisits {
		if v.admit(overlay.SearchID{Request: 1}) {
			admitted++
		}
		if !v.admit(overlay.SearchID{Request: overlay.Call(2 + i)}) {
			t.Fatalf("search %d was dropped at its first seek", i)
		}
	}
	if admitted != maxVisits || len(v) != maxVisitors {
		t.Errorf("%d seeks were admitted, and %d searches are remembered", admitted, len(v))
	}
}
