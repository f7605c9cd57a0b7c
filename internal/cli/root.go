// Package cli is the dibs command line, one file a command.
//
// Results go to standard output, as JSON with --json; progress, warnings and
// errors go to standard error. Commands never exit: they return an error, and
// Run turns it into the exit code.
package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"
)

// env is what a command sees of the world, with the flags that all share.
type env struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string

	configPath string // --config
	json       bool   // --json
}

// Run executes one command line and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	e := &env{stdin: stdin, stdout: stdout, stderr: stderr, getenv: os.Getenv}
	return e.run(ctx, args)
}

func (e *env) run(ctx context.Context, args []string) int {
	root := newRootCommand(e)
	root.SetArgs(args)
	// Cobra does not type its errors, but all that it raises before a
	// command's body starts are mistakes on the command line.
	started := false
	onStart(root, func() { started = true })
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	code := exitUsage
	if started {
		code = exitCode(err)
	}
	fmt.Fprintf(e.stderr, "dibs: %v\n", err)
	if code == exitUsage {
		fmt.Fprintf(e.stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	}
	return code
}

// onStart calls started just before the body of cmd or of any command below
// it. A command that only groups others gets a body that refuses a mistyped
// subcommand, which cobra would answer with help and success.
func onStart(cmd *cobra.Command, started func()) {
	body := cmd.RunE
	if body == nil {
		body = func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usageErrorf("unknown command %q for %q", args[0], cmd.CommandPath())
			}
			return cmd.Help()
		}
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		started()
		return body(cmd, args)
	}
	for _, sub := range cmd.Commands() {
		onStart(sub, started)
	}
}

func newRootCommand(e *env) *cobra.Command {
	root := &cobra.Command{
		Use:   "dibs",
		Short: "Buttons in WeCom whose result can be trusted",
		Long: `dibs puts buttons in WeCom (企业微信) and makes the result trustworthy.

Start with 'dibs demo'. Commands that talk to a cluster find it through
--config FILE, or through DIBS_URL (one or more, separated by commas) and
DIBS_TOKEN. DIBS_CA_FILE names the CA of an API that uses private TLS.`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(e.stdin)
	root.SetOut(e.stdout)
	root.SetErr(e.stderr)
	root.PersistentFlags().StringVarP(&e.configPath, "config", "c", e.getenv("DIBS_CONFIG"), "a node's dibs.toml (or set DIBS_CONFIG)")
	root.PersistentFlags().BoolVar(&e.json, "json", false, "print the result as JSON")
	root.AddCommand(
		newDemoCommand(e), newInitCommand(e), newServeCommand(e),
		newSendCommand(e), newCardCommand(e), newQueueCommand(e), newDirectoryCommand(e),
		newRotaCommand(e), newCalendarCommand(e), newReportCommand(e), newStatusCommand(e),
		newDoctorCommand(e), newMemberCommand(e), newBackupCommand(e), newRestoreCommand(e), newRecoverCommand(e),
		newSkipCommand(e), newPurgeCommand(e), newCompactCommand(e), newVersionCommand(e),
	)
	return root
}

// print writes a result: v under --json, and otherwise whatever text writes,
// with its tab-separated columns aligned.
func (e *env) print(v any, text func(w io.Writer)) error {
	if e.json {
		enc := json.NewEncoder(e.stdout)
		enc.SetEscapeHTML(false)
		enc.SetIndent("", "  ")
		return enc.Encode(v)
	}
	w := tabwriter.NewWriter(e.stdout, 0, 0, 2, ' ', 0)
	text(w)
	return w.Flush()
}
