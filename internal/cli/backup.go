package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"dibs/cluster"
	"dibs/internal/api"
	"dibs/internal/node"
	"dibs/internal/view"
)

func newBackupCommand(e *env) *cobra.Command {
	var out string
	var force bool
	cmd := &cobra.Command{
		Use:   "backup --out FILE",
		Short: "Save a live cluster's contents in one file",
		Long: `Save a consistent copy of the cluster's contents, taken from any one node while
it goes on serving. The file is compressed and checksummed, and holds no secret
from the config. It is verified before it gets its name, for which the folder
needs room to unpack it.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if out == "" {
				return usageErrorf("--out needs a file")
			}
			if old, err := os.Stat(out); err == nil && !old.Mode().IsRegular() {
				return usageErrorf("--out needs a file, and %s is not one", out)
			} else if err == nil && !force {
				return fmt.Errorf("%s already exists; choose another name, or replace it with --force", out)
			}
			var info view.BackupInfo
			err := node.SaveFile(out, func(f *os.File) (err error) {
				if err := e.download(cmd.Context(), f); err != nil {
					return err
				}
				info, err = e.verify(cmd.Context(), f, filepath.Dir(out))
				return err
			})
			if err != nil {
				return fmt.Errorf("no backup was saved: %w", err)
			}
			return e.printBackup("Saved "+out+".", info)
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "the file to write")
	cmd.Flags().BoolVar(&force, "force", false, "replace the file if it exists")
	cmd.AddCommand(&cobra.Command{
		Use:   "verify FILE",
		Short: "Check a backup offline, and say what it holds",
		Long:  "Check a backup offline, and say what it holds. It is unpacked into $TMPDIR meanwhile.",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			f, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer f.Close()
			info, err := e.verify(cmd.Context(), f, os.TempDir())
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			return e.printBackup(args[0]+" is whole.", info)
		},
	})
	return cmd
}

func (e *env) download(ctx context.Context, to io.Writer) error {
	c, err := e.client()
	if err != nil {
		return err
	}
	// The first byte comes only once the node has copied its store.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(stallTime, func() { cancel(errStalled) })
	defer silence.Stop()
	response, err := c.stream(ctx, http.MethodGet, "/v1/backup", nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body := e.progress(ctx, "downloading", response.Body, -1)
	defer body.finish()
	body.onRead = func() { silence.Reset(stallTime) }
	_, err = io.Copy(to, body)
	return err
}

// stallTime is how long a node may be silent in a backup or a restore. It is
// enough to copy several gigabytes on a slow disk.
const stallTime = 15 * time.Minute

var errStalled = errors.New("the node has been silent for too long")

func (e *env) verify(ctx context.Context, f *os.File, scratchDir string) (view.BackupInfo, error) {
	file, err := e.fileProgress(ctx, "verifying", f)
	if err != nil {
		return view.BackupInfo{}, err
	}
	defer file.finish()
	info, err := cluster.VerifyBackup(file, scratchDir)
	if ctx.Err() != nil {
		return view.BackupInfo{}, context.Cause(ctx) // err would blame the file
	}
	return api.BackupInfoOf(info), err
}

func (e *env) printBackup(headline string, info view.BackupInfo) error {
	return e.print(info, func(w io.Writer) {
		fmt.Fprintln(w, headline)
		describeBackup(w, info)
	})
}

func describeBackup(w io.Writer, info view.BackupInfo) {
	fmt.Fprintf(w, "Taken\t%s, from %s (dibs %s, format %d)\n", info.TakenAt.Local().Format(time.RFC3339), plain(info.Node), plain(info.Version), info.Format)
	fmt.Fprintf(w, "Cards\t%d, of which %d unfinished\n", info.Cards.Stored, info.Cards.Unfinished)
	fmt.Fprintf(w, "Jobs\t%d waiting, %d dead\n", info.WaitingJobs, info.DeadJobs)
	fmt.Fprintf(w, "Contents\tlog entry %d, hash %s\n", info.Index, info.Hash)
	if info.Unconfirmed {
		fmt.Fprintln(w, "Warning\tthat node could reach no leader, so the cluster may have held newer data")
	}
}
