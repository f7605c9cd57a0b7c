package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"dibs/internal/view"
)

// memberChangeTime is how long a node may work on one change.
const memberChangeTime = 30 * time.Second

func newMemberCommand(e *env) *cobra.Command {
	cmd := &cobra.Command{Use: "member", Short: "List, add and remove nodes, and move the lead"}
	cmd.AddCommand(&cobra.Command{
		Use:   "list",
		Short: "List the nodes",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return e.members(cmd.Context(), request{method: http.MethodGet, path: "/v1/members"})
		},
	}, &cobra.Command{
		Use:   "add HOST:PORT",
		Short: "Add the node that is running at a peer address",
		Long: `Add the node that is running at a peer address. It gets its vote once it has
caught up. A node made by 'dibs init --add' joins by itself, so this is needed
only to take back one that was removed.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return e.members(cmd.Context(), request{method: http.MethodPut, path: "/v1/members/" + url.PathEscape(args[0]), takes: memberChangeTime})
		},
	}, &cobra.Command{
		Use:   "remove NAME",
		Short: "Remove a node, unless that would leave no majority",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return e.members(cmd.Context(), request{method: http.MethodDelete, path: "/v1/members/" + url.PathEscape(args[0]), takes: memberChangeTime})
		},
	}, &cobra.Command{
		Use:   "transfer [NAME]",
		Short: "Pass the lead to the named node, or to the best follower",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var to view.Leader
			if len(args) > 0 {
				to.Name = args[0]
			}
			return e.members(cmd.Context(), request{method: http.MethodPut, path: "/v1/leader", body: to, takes: memberChangeTime})
		},
	}, newRaiseFormatCommand(e))
	return cmd
}

// members makes a request that is answered with the members, and prints them.
func (e *env) members(ctx context.Context, r request) error {
	c, err := e.client()
	if err != nil {
		return err
	}
	var members view.Members
	if err := c.do(ctx, r, &members); err != nil {
		return err
	}
	return e.print(members, func(w io.Writer) { printMembers(w, members.Members) })
}

func newRaiseFormatCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "raise-format",
		Short: "Move to this release's stored format, once every node is upgraded",
		Long: `Move to the newest stored format, if every node supports it. This is the last
step of an upgrade: older releases cannot run on the data afterwards.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := e.client()
			if err != nil {
				return err
			}
			var format view.Format
			if err := c.do(cmd.Context(), request{method: http.MethodPut, path: "/v1/format", takes: memberChangeTime}, &format); err != nil {
				return err
			}
			return e.print(format, func(w io.Writer) { fmt.Fprintf(w, "The cluster uses format %d.\n", format.Format) })
		},
	}
}
