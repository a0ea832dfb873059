package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gohard/go-hard/hard"
)

// leaseVariable holds a handle, out of sight of other users' ps.
const leaseVariable = "HARD_LEASE"

// readHandle returns the handle that is the argument, or else in the environment.
func readHandle(args []string) (hard.Handle, hard.LeaseID, error) {
	text := os.Getenv(leaseVariable)
	if len(args) > 0 {
		text = strings.TrimPrefix(args[0], leaseVariable+"=")
	}
	if text == "" {
		return "", hard.LeaseID{}, usagef("give the lease's handle, as 'hard reserve' printed it, or set $%s", leaseVariable)
	}
	if _, err := hard.ParseLeaseID(text); err == nil {
		return "", hard.LeaseID{}, usagef("that is a lease's public id, and this needs its handle; an operator can end it with 'hard release --force %s'", text)
	}
	id, err := hard.Handle(text).ID()
	return hard.Handle(text), id, err
}

func renewCommand(a *app) *cobra.Command {
	var f clientFlags
	var term time.Duration
	cmd := &cobra.Command{
		Use:   "renew [LEASE]",
		Short: "Extend a lease by one term from now",
		Long:  "Extend a lease by one term from now. LEASE is its handle, and is $HARD_LEASE unless given.\nA renewal never makes a lease end sooner.",
		Args:  takes(0, 1, "one handle"),
		RunE: func(cmd *cobra.Command, args []string) error {
			handle, _, err := readHandle(args)
			if err != nil {
				return err
			}
			return a.withClient(cmd, &f, func(ctx context.Context, node *hard.Node) error {
				lease, err := node.Renew(ctx, handle, term)
				if err != nil {
					return err
				}
				if left := time.Until(lease.Expires()); !lease.Expires().IsZero() && left < term-term/10-time.Second {
					a.notef("the lease has only %s left: the cluster's longest term, or a booking, comes before %s", brief(left), brief(term))
				}
				result := leaseAnswer(lease, 0)
				result.Lease = "" // the caller has it, and its logs should not
				return a.printAnswer(result)
			})
		},
	}
	f.add(cmd)
	addDurationFlag(cmd, &term, "ttl", 0, "the term (default: the one that the lease was made with)")
	return cmd
}

func releaseCommand(a *app) *cobra.Command {
	var f clientFlags
	var force string
	cmd := &cobra.Command{
		Use:   "release [LEASE | --force ID]",
		Short: "Give a lease's resources back",
		Long: `Give a lease's resources back. LEASE is its handle, and is $HARD_LEASE unless given.
Releasing a lease that has ended does no harm.

With --force an operator ends anybody's lease, by the id that 'hard leases' shows. Its
holder finds out only at its next renewal, and may use the resources until then.`,
		Args: takes(0, 1, "one handle"),
		RunE: func(cmd *cobra.Command, args []string) error {
			id, release, err := releaser(args, force, cmd.Flags().Changed("force"))
			if err != nil {
				return err
			}
			if err := a.withClient(cmd, &f, release); err != nil {
				return err
			}
			result := struct {
				Status  string       `json:"status"`
				LeaseID hard.LeaseID `json:"lease_id"`
			}{statuses[exitDone], id}
			return a.print(result, func(w io.Writer) { fmt.Fprintf(w, "released lease %v\n", id) })
		},
	}
	f.add(cmd)
	cmd.Flags().StringVar(&force, "force", "", "end the lease with this public `ID`, as an operator")
	return cmd
}

// releaser returns the lease that the arguments name, and how to end it.
func releaser(args []string, publicID string, forced bool) (hard.LeaseID, func(context.Context, *hard.Node) error, error) {
	if forced && len(args) > 0 {
		return hard.LeaseID{}, nil, usagef("give a handle or --force ID, not both")
	} else if forced {
		id, err := hard.ParseLeaseID(publicID)
		return id, func(ctx context.Context, node *hard.Node) error { return node.Revoke(ctx, id) }, err
	}
	handle, id, err := readHandle(args)
	return id, func(ctx context.Context, node *hard.Node) error {
		err := node.Release(ctx, handle)
		if errors.Is(err, hard.ErrSilent) || errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("%w; release it again later, or let it run out its term there", err)
		}
		return err
	}, err
}
