package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"dibs/internal/view"
)

func newStatusCommand(e *env) *cobra.Command {
	var waitHealthy bool
	timeout := 5 * time.Minute
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the nodes, the queue, the apps, the bots and the backups",
		Long: `Show the nodes, the queue, the apps, the bots and the backups. It works without a leader.

--wait-healthy returns once every node answers, votes and has caught up, which
is when the next one may be restarted. If --timeout runs out first, the exit
code is 7.`,
		Example: "  systemctl restart dibs && dibs status --wait-healthy",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("timeout") && !waitHealthy {
				return usageErrorf("--timeout goes with --wait-healthy")
			}
			c, err := e.client()
			if err != nil {
				return err
			}
			if waitHealthy {
				return e.awaitHealth(cmd.Context(), c, timeout)
			}
			status, err := c.status(cmd.Context())
			if err != nil {
				return err
			}
			return e.printStatus(c, status)
		},
	}
	cmd.Flags().BoolVar(&waitHealthy, "wait-healthy", false, "wait until every node has caught up")
	declareTimeout(cmd, &timeout)
	return cmd
}

func (c *client) status(ctx context.Context) (status view.Status, err error) {
	if c.zone == nil {
		err = c.learnZone(ctx)
	}
	if err == nil {
		err = c.get(ctx, "/v1/status", &status)
	}
	return status, err
}

// awaitHealth also waits for a node that is not yet listening.
func (e *env) awaitHealth(ctx context.Context, c *client, timeout time.Duration) error {
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var last *view.Status
	for outages := (outageNotice{stderr: e.stderr}); ; {
		status, err := c.status(waiting)
		switch {
		case err == nil && status.Healthy && status.Current:
			return e.printStatus(c, status)
		case err == nil:
			last = &status
		case !isOutage(err):
			return err
		}
		if !sleep(waiting, retryPause) {
			break
		}
		outages.note(err)
	}
	if ctx.Err() != nil {
		return errors.New("stopped waiting")
	}
	if last != nil {
		if err := e.printStatus(c, *last); err != nil {
			return err
		}
	}
	return exitErrorf(exitTimeout, "the cluster is not healthy after %s", timeout)
}

func (e *env) printStatus(c *client, s view.Status) error {
	return e.print(s, func(w io.Writer) {
		fmt.Fprintf(w, "%s\n\n", headline(s))
		printMembers(w, s.Members.Members)
		fmt.Fprintln(w)
		printDestinations(w, c, s.Queue...)
		printApps(w, c, s.Apps)
		if len(s.Bots) > 0 {
			fmt.Fprintln(w, "\nBOT\tSOCKET\tPROBLEM")
		}
		for _, b := range s.Bots {
			printBot(w, c, b)
		}
		fmt.Fprintf(w, "\nCards: %d stored, %d unfinished, %d stale\n", s.Cards.Stored, s.Cards.Unfinished, s.Cards.Stale)
		if s.LastBackup.IsZero() {
			fmt.Fprintln(w, "Last scheduled backup: none")
		} else {
			fmt.Fprintf(w, "Last scheduled backup: %s\n", c.clock(s.LastBackup))
		}
		for _, b := range s.Backups {
			if b.Error != "" {
				fmt.Fprintf(w, "The latest backup on %s failed: %s\n", b.Node, plain(b.Error))
			}
		}
	})
}

func headline(s view.Status) string {
	switch {
	case s.Leader == "" || !s.Current:
		return fmt.Sprintf("NO LEADER answers node %s: presses and API calls get 503 there, and the counts below may be old.", s.Node)
	case !s.Healthy:
		return fmt.Sprintf("DEGRADED: %s leads, but not every node has caught up.", s.Leader)
	}
	return fmt.Sprintf("Healthy: %s leads (term %d, format %d).", s.Leader, s.Term, s.Format)
}

func printMembers(w io.Writer, members []view.Member) {
	fmt.Fprintln(w, "NODE\tADDRESS\tROLE\tLAG\tVERSION\tFORMAT\tPROBLEM")
	for _, m := range members {
		lag, format := "-", "-"
		if m.Reachable {
			lag, format = fmt.Sprint(m.Lag), fmt.Sprint(m.Format)
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", m.Name, m.Address, m.Role, lag, m.Version, format, plain(m.Problem))
	}
}

func printBot(w io.Writer, c *client, b view.Bot) {
	socket, eviction := "down", ""
	switch {
	case b.Connected:
		socket = "connected"
	case b.Evicted:
		socket = "evicted"
	}
	if !b.EvictedAt.IsZero() {
		eviction = "another program took the socket at " + c.clock(b.EvictedAt)
	}
	fmt.Fprintf(w, "%s\t%s\t%s\n", b.Name, socket, plain(phrases(eviction, b.Error)))
}
