package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"dibs/cluster"
	"dibs/internal/view"
)

// restoreTime outlasts the cluster's own limit for copying to its members.
const restoreTime = 3 * time.Hour

func newRestoreCommand(e *env) *cobra.Command {
	var force, keepOpen, yes bool
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Replace a running cluster's contents with a backup",
		Long: `Replace a running cluster's contents with a backup. The nodes may have other
names and addresses than those it came from; all must be running. The file is
verified first, so one that is cut or altered changes nothing.

A restore goes back in time: a card that is open in the backup may have been won
since. So unfinished cards are cancelled, and every destination is paused until
it is resumed. On a terminal it first says what would be lost, and asks.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !yes && e.attended() {
				if err := e.confirmRestore(cmd.Context(), args[0], force, keepOpen); err != nil {
					return err
				}
			}
			restored, err := e.restore(cmd.Context(), args[0], fmt.Sprintf("/v1/restore?force=%t&keep_open=%t", force, keepOpen))
			if err != nil {
				return err
			}
			return e.print(restored, func(w io.Writer) {
				fmt.Fprintf(w, "Restored %s. %d unfinished cards were cancelled.\n", args[0], restored.Cancelled)
				describeBackup(w, restored.Backup)
				if restored.OtherCluster {
					fmt.Fprintln(w, "Note\tthe backup is another cluster's; if that one still runs, both now hold its cards")
				}
				fmt.Fprintf(w, "\n%s\n", resumeAdvice)
			})
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "replace a cluster that holds cards")
	cmd.Flags().BoolVar(&keepOpen, "keep-open", false, keepOpenUsage)
	cmd.Flags().BoolVar(&yes, "yes", false, yesUsage)
	return cmd
}

func (e *env) confirmRestore(ctx context.Context, file string, force, keepOpen bool) error {
	c, err := e.client()
	if err != nil {
		return err
	}
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && !info.Mode().IsRegular() { // What is read from a pipe is gone.
		return e.confirm(ctx, "Whatever the cluster holds will be replaced.\n"+lossOfRewind(-1, keepOpen))
	}
	backup, err := cluster.PeekBackup(f)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	var status view.Status
	if err := c.get(ctx, "/v1/status", &status); err != nil {
		return err
	}
	var text strings.Builder
	fmt.Fprintf(&text, "The backup was taken from %s at %s, %s ago.\n", plain(backup.Node), backup.Taken.Local().Format(time.RFC3339), time.Since(backup.Taken).Round(time.Second))
	switch {
	case backup.Cluster == "" || status.Cluster == "":
		text.WriteString("Whether it is this cluster's is not known.\n")
	case backup.Cluster != status.Cluster:
		text.WriteString("It is ANOTHER CLUSTER'S.\n")
	}
	if status.Cards.Stored > 0 && !force {
		return fmt.Errorf("%sThe cluster holds %d cards, which a restore would replace; use --force to go ahead", text.String(), status.Cards.Stored)
	}
	fmt.Fprintf(&text, "The cluster's %d cards, %d of them unfinished, will be replaced by the backup's. Whatever it lacks will be lost.\n", status.Cards.Stored, status.Cards.Unfinished)
	return e.confirm(ctx, text.String()+lossOfRewind(-1, keepOpen))
}

func (e *env) restore(ctx context.Context, file, path string) (restored view.Restored, err error) {
	c, err := e.client()
	if err != nil {
		return restored, err
	}
	f, err := os.Open(file)
	if err != nil {
		return restored, err
	}
	defer f.Close()
	ctx, cancel := context.WithTimeout(ctx, restoreTime)
	defer cancel()
	body, err := e.fileProgress(ctx, "uploading", f)
	if err != nil {
		return restored, err
	}
	defer body.finish()
	response, err := c.stream(ctx, http.MethodPut, path, body)
	if err != nil {
		return restored, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&restored)
	return restored, err
}
