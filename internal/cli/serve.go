package cli

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"dibs/cluster"
	"dibs/internal/config"
	"dibs/internal/node"
)

func newServeCommand(e *env) *cobra.Command {
	var check bool
	cmd := &cobra.Command{
		Use:   "serve --config FILE",
		Short: "Run a node",
		Long: `Run a node. SIGHUP reloads its file and certificates; a bad file leaves the old
settings running. SIGTERM hands over the lead, answers the presses in flight
and exits.

The exit code is 78 for a bad config, and 65 for data that the node cannot go on
from: a damaged file, an old copy or a twin, or a command that panics. The
message names the cure.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// Asked for first: a SIGHUP that nobody wants kills the process.
			hangUps := make(chan os.Signal, 1)
			signal.Notify(hangUps, syscall.SIGHUP)
			defer signal.Stop(hangUps)

			cfg, err := e.loadConfig()
			if err != nil {
				return err
			}
			if err := node.CheckCertificates(cfg); err != nil {
				// Just after a boot the clock may be wrong, so systemd should try again.
				if _, outOfDate := errors.AsType[x509.CertificateInvalidError](err); outOfDate {
					return err
				}
				return &exitError{code: exitConfig, err: err}
			}
			if check {
				for _, warning := range cfg.Warnings {
					fmt.Fprintln(e.stderr, "Warning:", warning)
				}
				fmt.Fprintf(e.stderr, "%s is valid.\n", cfg.Path)
				return nil
			}
			n, err := node.Open(cfg, node.Options{Version: buildVersion(), Log: e.stderr})
			if err != nil {
				return explainStop(err, cfg)
			}
			return explainStop(serve(cmd.Context(), n, hangUps), cfg)
		},
	}
	cmd.Flags().BoolVar(&check, "check", false, "only check the file and the certificates, and exit")
	return cmd
}

// heapFloor is allocated and never touched. A node's data lies in a mapped file, so
// its live heap is tiny, and a burst would set off the collector every few milliseconds.
const heapFloor = 24 << 20

func serve(ctx context.Context, n *node.Node, hangUps <-chan os.Signal) error {
	defer runtime.KeepAlive(make([]byte, heapFloor))
	stopped := make(chan error, 1)
	go func() { stopped <- n.Run(ctx) }()
	for {
		select {
		case err := <-stopped:
			return err
		case <-hangUps:
			if ctx.Err() == nil {
				_ = n.Reload() // the node logs and reports a refusal
			}
		}
	}
}

// loadConfig reads the whole file, for a command that acts as the node.
func (e *env) loadConfig() (*config.Config, error) {
	path := e.configFile()
	if path == "" {
		return nil, usageErrorf("give the node's file with --config; 'dibs init' writes one")
	}
	cfg, err := node.LoadConfig(path)
	if err != nil {
		return nil, &exitError{code: exitConfig, err: err}
	}
	return cfg, nil
}

// explainStop adds an exit code and the cure, where starting again cannot help.
func explainStop(err error, cfg *config.Config) error {
	if _, ok := errors.AsType[*config.Error](err); ok {
		return &exitError{code: exitConfig, err: err}
	}
	if p, ok := errors.AsType[*cluster.PanicError](err); ok {
		return exitErrorf(exitData, `%w
This is a fault in dibs, and the data is sound. If it came with an upgrade, go back
to the release before. If other nodes still decide cards, only this one is affected:
see "A command panics" in the runbook. Otherwise give up that one command. On every
node, even one that still runs, stop dibs, run this, and start it again:
  %s`, err, skipCommand(cfg, p))
	}
	if errors.Is(err, cluster.ErrSkipMismatch) {
		return exitErrorf(exitData, "%w\nIf the others ran 'dibs skip', run the same command here, and start this node again.\nIf that is refused, or they did not:\n%s", err, rejoinAdvice(cfg))
	}
	damaged, isDamaged := errors.AsType[*cluster.DamagedError](err)
	dismissed, isDismissed := errors.AsType[*cluster.DismissedError](err)
	switch {
	case isDismissed && dismissed.Fault == cluster.Copy:
		return exitErrorf(exitData, "%w\nIf another machine runs as %s, leave this one off. Otherwise:\n%s", err, cfg.Name, rejoinAdvice(cfg))
	case isDamaged && damaged.Alone:
		return exitErrorf(exitData, `%w
%s
If it is the only one, keep these files, which hold the only copy of whatever came after
the newest backup. Set them aside, start this node again, and restore that backup:
  %s
  dibs restore --config %s BACKUP`, err, unlistedAdvice, setAsideCommand(cfg), shellQuote(cfg.Path))
	case isDamaged || isDismissed:
		return exitErrorf(exitData, "%w\n%s", err, rejoinAdvice(cfg))
	}
	return err
}

const unlistedAdvice = `This node's file lists no other. If its cluster has others, first add their peers lines:
started empty without them, it could found a second cluster.`

// rejoinAdvice is safe to follow to the letter: a node that lists others founds nothing without them.
func rejoinAdvice(cfg *config.Config) string {
	advice := `First see that 'dibs status' on another node shows a leader; if none can lead, keep this data,
and see 'dibs recover --help'. Set the data aside and start this node again. It rejoins, and
copies everything from the others:
  ` + setAsideCommand(cfg)
	if len(cfg.Peers) == 1 {
		return unlistedAdvice + "\n" + advice
	}
	return advice
}

// setAsideCommand leaves the folder itself: it may be a mount point, or belong to systemd.
func setAsideCommand(cfg *config.Config) string {
	return fmt.Sprintf(`mv %s/*.db "$(mktemp -d %[1]s/damaged.XXXX)"`, shellQuote(cfg.DataDir))
}

// shellQuote makes a path safe to paste into a shell.
func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
