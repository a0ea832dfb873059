package claim_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/gohard/go-hard/contrib/internal/claim"
)

func TestAHostIsSignedWhileAnyOfItsNodesLasts(t *testing.T) {
	host := fmt.Sprint("Shared-", os.Getpid())
	var first, second claim.Set
	first.SignHost(host)
	second.SignHost(host)
	if _ = first.Close(); !claim.HostSigned(strings.ToLower(host)) || claim.HostSigned(host+"x") {
		t.Error("the host is not signed, or another is")
	}
	if _ = second.Close(); claim.HostSigned(host) {
		t.Error("the host is signed with no claim held")
	}
}

func TestANodesSignVouchesForNoNamesake(t *testing.T) {
	host := fmt.Sprint("signed-", os.Getpid())
	var s claim.Set
	if s.Sign("lab", host, "a:1"); claim.NodeSigned("lab", host, "a:1") {
		t.Error("a node that does not offer this machine has signed")
	}
	s.SignHost(host)
	if s.Sign("lab", host, "a:1"); !claim.NodeSigned("lab", host, "a:1") {
		t.Error("the node has not signed")
	}
	if claim.HostSigned(host) || claim.NodeSigned("", host, "a:1") || claim.NodeSigned("lab", "x", "a:1") || claim.NodeSigned("lab", host, "b:1") {
		t.Error("a namesake passes for it")
	}
	if _ = s.Close(); claim.NodeSigned("lab", host, "a:1") {
		t.Error("the sign outlasts its set")
	}
}
