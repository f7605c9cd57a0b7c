package cli

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"dibs/internal/card"
	"dibs/internal/view"
)

const waitHelp = `A wait outlasts failovers and restarts of the cluster. Its exit code is:
  0  completed, and not rejected     5  cancelled
  3  rejected                        6  failed
  4  expired                         7  --timeout ran out; the card goes on`

const (
	// waitStep is how long one request is held, and so how long a node that has
	// been cut off from the others can hide the end.
	waitStep = 10 * time.Second
	// lastLook lets the request that ends with a wait bring its answer.
	lastLook = time.Second
)

func declareTimeout(cmd *cobra.Command, timeout *time.Duration) {
	cmd.Flags().Var((*durationFlag)(timeout), "timeout", "stop waiting after a `DURATION` such as 30m or 2d")
	if *timeout == 0 {
		cmd.Flags().Lookup("timeout").DefValue = "never"
	}
}

func newCardWaitCommand(e *env) *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:     "wait ID",
		Short:   "Wait for a card's end, and exit with its code",
		Long:    "Wait for a card's end, and print it.\n\n" + waitHelp,
		Example: `  dibs card wait "$ID" --timeout 30m && ./deploy`,
		Args:    cobra.ExactArgs(1),
		RunE: e.withClient(func(ctx context.Context, c *client, args []string) error {
			current, err := c.card(ctx, args[0])
			if err != nil {
				return err
			}
			return e.awaitCard(ctx, c, current, timeout)
		}),
	}
	declareTimeout(cmd, &timeout)
	return cmd
}

// awaitCard prints a card when it has ended or the time is up, and returns the
// error that carries its exit code.
func (e *env) awaitCard(ctx context.Context, c *client, current view.Detail, timeout time.Duration) error {
	fmt.Fprintf(e.stderr, "Waiting for %s\n", current.ID)
	current, err := e.watchCard(ctx, c, current, timeout)
	if err != nil {
		return err
	}
	if err := e.printCard(ctx, c, current); err != nil {
		return err
	}
	return ending(current)
}

func (e *env) watchCard(ctx context.Context, c *client, current view.Detail, timeout time.Duration) (view.Detail, error) {
	end, asking := time.Now().Add(timeout), ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		asking, cancel = context.WithDeadline(ctx, end.Add(lastLook))
		defer cancel()
	}
	outages := outageNotice{stderr: e.stderr}
	for !current.Over() {
		step := waitStep
		if timeout > 0 {
			if step = min(step, time.Until(end).Round(time.Millisecond)); step <= 0 {
				break
			}
		}
		var next view.Detail
		err := c.do(asking, request{method: http.MethodGet, path: cardPath(current.ID) + "?wait=" + step.String(), takes: step}, &next)
		if err == nil {
			current = next
		} else if !isOutage(err) {
			return current, err
		}
		if !current.Over() && sleep(asking, retryPause) {
			outages.note(err)
		}
		if ctx.Err() != nil {
			return current, fmt.Errorf("stopped waiting; card %s goes on", current.ID)
		}
	}
	return current, nil
}

func ending(c view.Detail) error {
	because := ""
	if c.Reason != "" {
		because = ": " + plain(c.Reason)
	}
	switch {
	case !c.State.Ended():
		return exitErrorf(exitTimeout, "the time is up, and the card is still %s", c.State)
	case !c.Over():
		return exitErrorf(exitTimeout, "the time is up, and the notice is still queued")
	case c.State == card.Expired:
		return exitErrorf(exitExpired, "the card expired")
	case c.State == card.Cancelled:
		return exitErrorf(exitCancelled, "the card was cancelled%s", because)
	case c.State == card.Failed:
		return exitErrorf(exitFailed, "the card failed%s", because)
	case c.Outcome == card.Rejected:
		return exitErrorf(exitRejected, "the card was rejected by %s", plain(joined(c.Winners)))
	}
	return nil
}
