package cli

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/gohard/go-hard/contrib/probe"
	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/overlay"
)

// connectHere returns a client of a node on this machine, and that node's name. If the
// member that the flags name is elsewhere, it asks that one where this machine's is.
func (a *app) connectHere(ctx context.Context, f *clientFlags) (*hard.Node, string, error) {
	node, member, err := a.meet(ctx, f)
	if err != nil || isHere(member) {
		return node, member.Name, err
	}
	surveying, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	status, err := node.Status(surveying)
	if node.Close(); err != nil {
		return nil, "", err
	}
	for _, candidate := range slices.DeleteFunc(status.Nodes, func(n overlay.NodeStatus) bool { return !isHere(n) }) {
		direct := *f
		direct.join = []string{string(candidate.Addr)}
		node, own, err := a.meet(ctx, &direct)
		if err != nil || isHere(own) {
			return node, own.Name, err
		}
		node.Close()
	}
	return nil, "", fmt.Errorf("node %s is on another machine, and no node that answered offers this one; start 'hard serve' here, or use --anywhere", member.Name)
}

// meet connects, and asks the member who it is.
func (a *app) meet(ctx context.Context, f *clientFlags) (*hard.Node, overlay.NodeStatus, error) {
	node, err := a.connect(ctx, f)
	if err != nil {
		return nil, overlay.NodeStatus{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	status, err := node.LocalStatus(ctx)
	if err == nil && len(status.Nodes) != 1 {
		err = fmt.Errorf("the member described %d nodes when asked for itself; it may be of another version", len(status.Nodes))
	}
	if err != nil {
		node.Close()
		return nil, overlay.NodeStatus{}, err
	}
	return node, status.Nodes[0], nil
}

// isHere reports whether a node offers this machine. Its lock proves that. Without one, it
// takes both this machine's name and one of its addresses: clones share a name, and a
// tunnel puts any machine on loopback.
func isHere(n overlay.NodeStatus) bool {
	machine, _ := os.Hostname()
	short, _, _ := strings.Cut(machine, ".")
	named := strings.EqualFold(n.Host, machine) || strings.EqualFold(n.Host, short)
	return n.Host != "" && (probe.Offered(n.Host) || named && isOwnAddress(string(n.Addr), machine))
}

func isOwnAddress(addr, machine string) bool {
	host, _, _ := net.SplitHostPort(addr)
	ip, err := netip.ParseAddr(host)
	if err != nil {
		return host == "localhost" || strings.EqualFold(host, machine)
	}
	own, _ := net.InterfaceAddrs()
	return ip.IsLoopback() || slices.ContainsFunc(own, func(a net.Addr) bool {
		prefix, err := netip.ParsePrefix(a.String())
		return err == nil && prefix.Addr() == ip.WithZone("")
	})
}
