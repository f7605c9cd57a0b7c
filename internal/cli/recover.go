package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"dibs/cluster"
	"dibs/internal/config"
	"dibs/internal/node"
	"dibs/internal/view"
	"dibs/store"
)

const keepOpenUsage = "leave unfinished cards open, although they may have been decided since"

// recovery is what recover prints as JSON.
type recovery struct {
	Node        string    `json:"node"`
	Dropped     []string  `json:"dropped"`
	Index       uint64    `json:"index"`
	LostAfter   time.Time `json:"lost_after,omitzero"`
	Unconfirmed int       `json:"unconfirmed_entries"`
	Cards       int       `json:"cards"`
	Cancelled   int       `json:"cancelled"`
}

func newRecoverCommand(e *env) *cobra.Command {
	var keepOpen, force, yes bool
	cmd := &cobra.Command{
		Use:   "recover --config FILE",
		Short: "Make a working cluster from the one node that is left",
		Long: `Make a stopped node the only member of a new cluster, with the data it has.

This is for when most nodes are gone for good. If one of them can be started
again, do that instead: it loses nothing. Run recover on the survivor's machine,
with every node stopped. The others will have to give up their data.

The survivor may have missed the last decisions, so unfinished cards are
cancelled and every destination is paused until it is resumed. On a terminal
it first says what would be lost, and asks.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := e.loadConfig()
			if err != nil {
				return err
			}
			if !force {
				if err := wantOthersDown(cmd.Context(), cfg); err != nil {
					return err
				}
			}
			options := cluster.RecoverOptions{
				DataFolder: node.DataFolder(cfg), Address: cfg.Advertise.Peer,
				Rewind: store.Rewind{Now: time.Now(), KeepOpen: keepOpen, Destinations: node.Destinations(cfg)},
			}
			if !yes && e.attended() {
				options.Confirm = func(s cluster.Survivor) error { return e.confirm(cmd.Context(), lossOfRecovery(cfg.Name, s, keepOpen)) }
			}
			done, err := cluster.Recover(options)
			if errors.Is(err, cluster.ErrNothingToRecover) {
				return fmt.Errorf("%w\n%s recover", err, ownUnitAdvice)
			} else if p, ok := errors.AsType[*cluster.PanicError](err); ok {
				return exitErrorf(exitData, "%w\nNothing was recovered. Give up that command, and then run recover again:\n  %s", err, skipCommand(cfg, p))
			} else if err != nil {
				return err
			}
			r := recovery{cfg.Name, view.List(done.Dropped), done.Index, done.LastEntry.UTC(), done.Unconfirmed, done.Summary.Cards, done.Cancelled}
			return e.print(r, r.describe)
		},
	}
	cmd.Flags().BoolVar(&keepOpen, "keep-open", false, keepOpenUsage)
	cmd.Flags().BoolVar(&force, "force", false, "go ahead although something answers at another node's address")
	cmd.Flags().BoolVar(&yes, "yes", false, yesUsage)
	return cmd
}

func lossOfRecovery(name string, s cluster.Survivor, keepOpen bool) string {
	last := s.LastEntry
	if last.IsZero() {
		last = s.Summary.LastCommit.Time()
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s holds %d cards. The last that it heard was at %s, %s ago.\n", name, s.Summary.Cards, last.Local().Format(time.RFC3339), time.Since(last).Round(time.Second))
	if s.Dismissed != nil {
		fmt.Fprintf(&text, "Any other node's data is likely to be better: %v.\n", s.Dismissed)
	}
	if len(s.Others) > 0 {
		fmt.Fprintf(&text, "Whatever %s decided after that will be lost. If they are only out of reach, they may\n", strings.Join(s.Others, " and "))
		text.WriteString("still be deciding cards, and this would make a second cluster.\n")
	}
	return text.String() + lossOfRewind(s.Summary.Unfinished, keepOpen)
}

// lossOfRewind takes a count of -1 if it is not known.
func lossOfRewind(unfinished int, keepOpen bool) string {
	cards := "Unfinished cards"
	if unfinished >= 0 {
		cards = fmt.Sprintf("%d unfinished cards", unfinished)
	}
	if keepOpen {
		return cards + " will stay open, and may get a second winner. Every destination will be paused."
	}
	return cards + " will be cancelled, and every destination paused."
}

// wantOthersDown guards against a recovery on the one node that is out of
// order, which would make the healthy ones give up their newer data.
func wantOthersDown(ctx context.Context, cfg *config.Config) error {
	dialer := net.Dialer{Timeout: 2 * time.Second}
	for _, name := range slices.Sorted(maps.Keys(cfg.Peers)) {
		if name == cfg.Name {
			continue
		}
		if conn, err := dialer.DialContext(ctx, "tcp", cfg.Peers[name]); err == nil {
			conn.Close()
			return fmt.Errorf(`%s is running at %s, so nothing was changed.
If 'dibs status' there shows a leader, no recovery is needed: start %s, and if it will not start, its log names the cure.
Otherwise stop %[1]s and run this again`, name, cfg.Peers[name], cfg.Name)
		}
	}
	return ctx.Err()
}

func (r recovery) describe(w io.Writer) {
	fmt.Fprintf(w, "%s is now the only member. It holds %d cards; %d unfinished ones were cancelled.\n", r.Node, r.Cards, r.Cancelled)
	after := fmt.Sprintf("log entry %d", r.Index)
	if !r.LostAfter.IsZero() {
		after = r.LostAfter.Local().Format(time.RFC3339) + " (" + after + ")"
	}
	fmt.Fprintf(w, "May be lost: whatever the other nodes decided after %s.\n", after)
	if r.Unconfirmed > 0 {
		fmt.Fprintf(w, "Kept: %d log entries that may never have been committed, so their callers may have seen an error.\n", r.Unconfirmed)
	}
	fmt.Fprintf(w, "\nNext:\n  1. Start %s.\n  2. %s\n", r.Node, resumeAdvice)
	if len(r.Dropped) > 0 {
		fmt.Fprintf(w, "  3. Start %s, each with an EMPTY data folder and a file that lists %s. They join by themselves.\n", strings.Join(r.Dropped, " and "), r.Node)
		fmt.Fprintln(w, "     Set their old data aside rather than delete it: it may hold what was lost.")
	}
}

const resumeAdvice = "Every destination is paused. See what waits with 'dibs queue', then run 'dibs queue resume --all'."

const ownUnitAdvice = "If a unit of your own runs this node, name its data as systemd does: STATE_DIRECTORY=/var/lib/NAME dibs"
