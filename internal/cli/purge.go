package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"dibs/cluster"
	"dibs/internal/node"
	"dibs/internal/view"
)

// purgeTime outlasts a node's work on one request.
const purgeTime = 30 * time.Second

func newPurgeCommand(e *env) *cobra.Command {
	var olderThan string
	var yes bool
	cmd := &cobra.Command{
		Use:   "purge --older-than DURATION",
		Short: "Remove ended cards now, to free room",
		Long: `Remove the cards that ended longer ago than a duration, with their events, as
the retention would later. Unfinished cards stay, and so do those with a job
waiting or dead. Presses go on meanwhile.

New cards can use the room at once. To give it back to the file system, run
'dibs compact' afterwards, on one node at a time.`,
		Example: "  dibs purge --older-than 90d",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			age, err := view.Duration(olderThan).Parse()
			if err != nil || age < time.Second {
				return usageErrorf("--older-than needs a duration of at least 1s, such as 90d")
			}
			c, err := e.client()
			if err == nil && !yes && e.attended() {
				err = e.confirm(cmd.Context(), fmt.Sprintf("Every card that ended before %s will be removed for good, with its events.", time.Now().Add(-age).Format(time.RFC3339)))
			}
			if err != nil {
				return err
			}
			total, err := e.purge(cmd.Context(), c, view.Duration(olderThan))
			if err != nil {
				return fmt.Errorf("stopped after %d cards; run this again to go on: %w", total.Cards, err)
			}
			return e.print(total, func(w io.Writer) {
				fmt.Fprintf(w, "Removed %d cards. The store has %d MiB free inside it, which 'dibs compact' gives back to the file system.\n", total.Cards, total.ReusableBytes>>20)
			})
		},
	}
	cmd.Flags().StringVar(&olderThan, "older-than", "", "how long ago a card must have ended, such as 90d")
	cmd.Flags().BoolVar(&yes, "yes", false, yesUsage)
	return cmd
}

func (e *env) purge(ctx context.Context, c *client, age view.Duration) (total view.Purged, err error) {
	for total.More = true; total.More; {
		var step view.Purged
		if err := c.do(ctx, request{method: http.MethodPut, path: "/v1/purge", body: view.Purge{OlderThan: age}, takes: purgeTime}, &step); err != nil {
			return total, err
		}
		step.Cards += total.Cards
		if total = step; total.More && isTerminal(e.stderr) {
			fmt.Fprintf(e.stderr, "%d cards so far\n", total.Cards)
		}
	}
	return total, nil
}

// compaction is what compact prints as JSON.
type compaction struct {
	Node   string `json:"node"`
	Before int64  `json:"bytes_before"`
	After  int64  `json:"bytes_after"`
}

func newCompactCommand(e *env) *cobra.Command {
	var via string
	cmd := &cobra.Command{
		Use:   "compact --config FILE",
		Short: "Give a stopped node's unused room back to the file system",
		Long: `Rewrite a stopped node's store without the room that purged cards have left in
it. Do one node at a time, and wait for 'dibs status --wait-healthy' in between.
If it is interrupted, the node still has its store.

It needs room for a copy of what is in use. If the data folder's disk has none,
name a folder on another disk with --via.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			cfg, err := e.loadConfig()
			if err != nil {
				return err
			}
			done, err := cluster.Compact(node.DataFolder(cfg), via)
			switch {
			case errors.Is(err, cluster.ErrNoRoomToCompact):
				return fmt.Errorf("%w\nNothing was changed. Name a folder on another disk with --via", err)
			case errors.Is(err, fs.ErrNotExist) && via == "":
				return fmt.Errorf("%w\n%s compact", err, ownUnitAdvice)
			case err != nil:
				return explainStop(err, cfg)
			}
			return e.print(compaction{cfg.Name, done.Before, done.After}, func(w io.Writer) {
				fmt.Fprintf(w, "The store of %s took %d MiB, and now takes %d MiB. Start the node again.\n", cfg.Name, done.Before>>20, done.After>>20)
			})
		},
	}
	cmd.Flags().StringVar(&via, "via", "", "a folder on another disk, for the copy")
	return cmd
}
