package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gohard/go-hard/hard"
)

type leaseList struct {
	Status      string      `json:"status"`
	Leases      []leaseInfo `json:"leases"`
	SilentHosts []string    `json:"silent_hosts"`
}

type leaseInfo struct {
	LeaseID   hard.LeaseID    `json:"lease_id"`
	User      string          `json:"user"`
	Note      string          `json:"note"`
	Starts    time.Time       `json:"starts,omitzero"`
	Expires   time.Time       `json:"expires"`
	Resources []hard.Resource `json:"resources"`

	left time.Duration
}

func leasesCommand(a *app) *cobra.Command {
	var f clientFlags
	cmd := &cobra.Command{
		Use:   "leases",
		Short: "Show who holds what",
		Long:  "Show every lease and booking, by its public id, user and note. Handles are never shown.",
		Args:  noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withClient(cmd, &f, func(ctx context.Context, node *hard.Node) error {
				status, err := node.Leases(ctx)
				if err != nil {
					return err
				}
				list := leaseListOf(status, time.Now())
				return a.print(list, list.write)
			})
		},
	}
	f.add(cmd)
	return cmd
}

func leaseListOf(status *hard.Status, now time.Time) leaseList {
	list := leaseList{Status: statuses[exitDone], Leases: []leaseInfo{}, SilentHosts: append([]string{}, status.Silent...)}
	for _, l := range status.Leases {
		list.Leases = append(list.Leases, leaseInfo{
			LeaseID: l.ID, User: l.User, Note: l.Note, Starts: l.Start.Truncate(time.Millisecond), Expires: now.Add(l.Left).Truncate(time.Millisecond),
			Resources: append([]hard.Resource{}, l.Resources...), left: l.Left,
		})
	}
	slices.SortStableFunc(list.Leases, func(a, b leaseInfo) int { return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.left, b.left)) })
	return list
}

func (list leaseList) write(w io.Writer) {
	rows := [][]string{{"ID", "USER", "LEFT", "RESOURCES", "HOSTS", "NOTE"}}
	for _, l := range list.Leases {
		var hosts []string
		for _, resources := range byHost(l.Resources) {
			hosts = append(hosts, resources[0].Host)
		}
		left := brief(l.left.Round(time.Second))
		if !l.Starts.IsZero() {
			left = "booked for " + l.Starts.Format(timeForPeople)
		}
		rows = append(rows, []string{l.LeaseID.String(), cmp.Or(l.User, "-"), left, summary(l.Resources), few(hosts, 3), l.Note})
	}
	if len(list.Leases) == 0 {
		rows = [][]string{{"no leases"}}
	}
	if writeTable(w, rows); len(list.SilentHosts) > 0 {
		fmt.Fprintln(w, "silent, and may have granted more:", plain(few(list.SilentHosts, nodesShown)))
	}
}
