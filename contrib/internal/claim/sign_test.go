package claim_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/gohard/go-hard/contrib/internal/claim"
)

func TestANodesSignVouchesForNoNamesake(t *testing.T) {
	name := fmt.Sprint("signed-", os.Getpid())
	if claim.Sign(new(claim.Set), "lab", name, "a:1"); claim.Signed("lab", name, "a:1") {
		t.Error("a node that does not offer this machine has signed")
	}
	offer := new(claim.Offer)
	if claim.Sign(offer, "lab", name, "a:1"); !claim.Signed("lab", name, "a:1") {
		t.Error("the node has not signed")
	}
	if claim.Signed("", name, "a:1") || claim.Signed("lab", "x", "a:1") || claim.Signed("lab", name, "b:1") {
		t.Error("a namesake passes for it")
	}
	if _ = offer.Close(); claim.Signed("lab", name, "a:1") {
		t.Error("the sign outlasts its claims")
	}
}
