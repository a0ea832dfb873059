package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/gohard/go-hard/adapters/tcp"
	"github.com/gohard/go-hard/contrib/internal/claim"
	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/overlay"
)

// connectHere returns a client of a node on this machine, and that node's name. If the
// member that the flags name is elsewhere, it asks that one where this machine's is.
func (a *app) connectHere(ctx context.Context, f *clientFlags) (*hard.Node, string, error) {
	network, err := f.network()
	if err != nil {
		return nil, "", err
	}
	node, member, err := a.meet(ctx, f)
	if err != nil {
		return nil, "", err
	}
	here := func(n overlay.NodeStatus) bool { return isHere(network.cluster, n) }
	if here(member) && !mayBeTunnelled(f, string(member.Addr)) {
		return node, member.Name, nil
	}
	candidates := []overlay.NodeStatus{member}
	if !here(member) {
		candidates, err = allNodes(ctx, f, node)
	}
	if node.Close(); err != nil {
		return nil, "", err
	}
	for _, candidate := range candidates {
		if !here(candidate) {
			continue
		}
		direct := *f
		direct.join = []string{string(candidate.Addr)}
		node, own, err := a.meet(ctx, &direct)
		switch {
		case errors.Is(err, errNobody):
		case err != nil || here(own):
			return node, own.Name, err
		default:
			node.Close()
		}
	}
	return nil, "", fmt.Errorf("node %s is on another machine, and no node that answered offers this one; start 'hard serve' here, or use --anywhere", member.Name)
}

func allNodes(ctx context.Context, f *clientFlags, node *hard.Node) ([]overlay.NodeStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	status, err := node.Status(ctx)
	if err != nil {
		return nil, err
	}
	return status.Nodes, nil
}

// mayBeTunnelled reports whether a member gives a loopback address, but was not reached at it.
// Every machine has the same ones, so only dialling one shows which node has it here.
func mayBeTunnelled(f *clientFlags, addr string) bool {
	dialled := splitList(f.addresses())
	if len(dialled) == 0 {
		dialled = []string{tcp.DefaultAddr}
	}
	host, _, _ := net.SplitHostPort(addr)
	return !slices.Equal(dialled, []string{addr}) && (host == "localhost" || net.ParseIP(host).IsLoopback())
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

// isHere reports whether a node offers this machine. Its sign shows that. Without one, it
// takes both this machine's name and one of its addresses: clones share a name, and a
// tunnel puts any machine on loopback.
func isHere(cluster string, n overlay.NodeStatus) bool {
	machine, _ := os.Hostname()
	short, _, _ := strings.Cut(machine, ".")
	named := strings.EqualFold(n.Host, machine) || strings.EqualFold(n.Host, short)
	addr := string(n.Addr)
	return n.Host != "" && (claim.Signed(cluster, n.Name, addr) || named && isOwnAddress(addr))
}

func isOwnAddress(addr string) bool {
	machine, _ := os.Hostname()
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
