package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"dibs/internal/view"
)

// restoreTime outlasts the cluster's own limit for copying to its members.
const restoreTime = 3 * time.Hour

func newRestoreCommand(e *env) *cobra.Command {
	var force, keepOpen bool
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Replace a running cluster's contents with a backup",
		Long: `Replace a running cluster's contents with a backup. The nodes may have other
names and addresses than those it came from; all must be running. The file is
verified first, so one that is cut or altered changes nothing.

A restore goes back in time: a card that is open in the backup may have been won
since. So unfinished cards are cancelled, and every destination is paused until
it is resumed.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			restored, err := e.restore(cmd.Context(), args[0], fmt.Sprintf("/v1/restore?force=%t&keep_open=%t", force, keepOpen))
			if err != nil {
				return err
			}
			return e.print(restored, func(w io.Writer) {
				fmt.Fprintf(w, "Restored %s. %d unfinished cards were cancelled.\n", args[0], restored.Cancelled)
				describeBackup(w, restored.Backup)
				fmt.Fprintf(w, "\n%s\n", resumeAdvice)
			})
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "replace a cluster that holds cards")
	cmd.Flags().BoolVar(&keepOpen, "keep-open", false, keepOpenUsage)
	return cmd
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
