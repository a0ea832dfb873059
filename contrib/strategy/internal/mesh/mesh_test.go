package mesh_test

import (
	"strconv"
	"testing"

	"github.com/gohard/go-hard/contrib/strategy/internal/mesh"
	"github.com/gohard/go-hard/overlay"
)

func TestLinkLastsWhileEitherEndWantsIt(t *testing.T) {
	var links mesh.Links[int]
	mine, theirs := overlay.Peer{Name: "mine"}, overlay.Peer{Name: "theirs"}
	links.Want([]overlay.Peer{mine}, 0)
	links.Hear(mine, false, 1)
	links.Hear(theirs, true, 1)
	if links.Prune(0); len(links) != 2 || !links[0].Up || !links[1].Up {
		t.Fatalf("%d links, want two that are up", len(links))
	}
	if links.Prune(2); len(links) != 1 || links[0].Peer != mine || links[0].Up {
		t.Fatalf("%d links after a silence, want only the wanted one, down", len(links))
	}
	links.Want(nil, 3)
	if links.Prune(0); len(links) != 0 {
		t.Error("a link that nobody wants was kept")
	}
}

func TestOthersCannotAddLinksPastTheBound(t *testing.T) {
	var links mesh.Links[int]
	for i := range 2 * mesh.MaxLinks {
		links.Hear(overlay.Peer{Name: strconv.Itoa(i)}, true, 0)
	}
	if len(links) != mesh.MaxLinks {
		t.Errorf("%d links", len(links))
	}
}
