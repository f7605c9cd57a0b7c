package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/spf13/cobra"

	"dibs/cluster"
	"dibs/internal/config"
	"dibs/internal/node"
)

// skipped is what skip prints as JSON.
type skipped struct {
	Node     string `json:"node"`
	Entry    uint64 `json:"entry"`
	Commands []int  `json:"commands"`
}

func newSkipCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "skip --config FILE COMMAND",
		Short: "Give up a command whose panic has stopped the nodes",
		Long: `Have a stopped node pass over a command that panicked, and over any other in the
same log entry that panics. All else is kept. The node that met the command names
it in its last message, as in: dibs skip 4711-0-9f3ac1d2

Run the same on every node. The cluster goes on once a majority has skipped and
been started. A node that has skipped never works with one that has not, so they
cannot come to differ; and there is no way to take a skip back.`,
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			cfg, err := e.loadConfig()
			if err != nil {
				return err
			}
			done, err := cluster.Skip(node.DataFolder(cfg), args[0])
			switch {
			case errors.Is(err, cluster.ErrCannotSkip):
				return fmt.Errorf("%w\nNothing was changed. If the others have skipped it:\n%s", err, rejoinAdvice(cfg))
			case errors.Is(err, fs.ErrNotExist):
				return fmt.Errorf("%w\n%s skip", err, ownUnitAdvice)
			case err != nil:
				return explainStop(err, cfg)
			}
			s := skipped{cfg.Name, done.Index, done.Positions}
			return e.print(s, s.describe)
		},
	}
}

func (s skipped) describe(w io.Writer) {
	for _, position := range s.Commands {
		fmt.Fprintf(w, "%s has skipped command %d of entry %d.\n", s.Node, position, s.Entry)
	}
	fmt.Fprintf(w, "Start %s, and do the same on each other node. The cluster goes on once a majority has.\n", s.Node)
}

func skipCommand(cfg *config.Config, p *cluster.PanicError) string {
	return fmt.Sprintf("dibs skip --config %s %s", shellQuote(cfg.Path), p.Ref)
}
