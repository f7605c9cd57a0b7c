package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/store"
)

// queueOrderTime is how long a node may work on one order, which can take many commits.
const queueOrderTime = 30 * time.Second

func newQueueCommand(e *env) *cobra.Command {
	overview := e.withClient(func(ctx context.Context, c *client, _ []string) error {
		return e.showQueue(ctx, c, request{method: http.MethodGet, path: "/v1/queue"})
	})
	cmd := &cobra.Command{
		Use:   "queue",
		Short: "Show, pause and retry the queue of sends, redraws and backend calls",
		Long: `Show each destination of queued work, or change one. A destination is app:NAME,
bot:NAME, backend:NAME, feed:NAME, alerts:NAME or adopt. A job that has used up
its attempts is set aside as dead, until it is retried or dropped.`,
		Example: `  dibs queue
  dibs queue pause backend:erp --reason "ERP upgrade"
  dibs queue jobs backend:erp --state dead
  dibs queue retry backend:erp`,
		Args: cobra.NoArgs,
		RunE: overview,
	}
	cmd.AddCommand(
		&cobra.Command{Use: "list", Short: "List the destinations", Args: cobra.NoArgs, RunE: overview},
		newJobsCommand(e), newResumeCommand(e),
		queueOrder(e, store.Pause, "", new(orderFlags), &cobra.Command{
			Use: "pause DESTINATION", Short: "Pause a destination; its jobs wait", Args: cobra.ExactArgs(1),
		}),
		queueOrder(e, store.RetryDead, "Retried", new(orderFlags), &cobra.Command{
			Use: "retry DESTINATION [JOB]", Short: "Retry one dead job, or all of a destination's", Args: cobra.RangeArgs(1, 2),
		}),
		queueOrder(e, store.DropDead, "Dropped", new(orderFlags), &cobra.Command{
			Use: "drop DESTINATION [JOB]", Short: "Drop one dead job, or all of a destination's, for good", Args: cobra.RangeArgs(1, 2),
		}),
		queueOrder(e, store.Clear, "Dropped", new(orderFlags), &cobra.Command{
			Use: "clear DESTINATION", Short: "Drop every job of a destination, waiting or dead, for good", Args: cobra.ExactArgs(1),
		}),
	)
	return cmd
}

func (e *env) showQueue(ctx context.Context, c *client, r request) error {
	var queue view.Queue
	if err := c.do(ctx, r, &queue); err != nil {
		return err
	}
	return e.print(queue, func(w io.Writer) { printDestinations(w, c, queue.Destinations...) })
}

func printDestinations(w io.Writer, c *client, all ...view.Destination) {
	fmt.Fprintln(w, "DESTINATION\tSTATE\tWAITING\tDEAD\tOLDEST\tPROBLEM")
	for _, d := range all {
		state, problem := "running", ""
		if f := d.Failing; f != nil {
			problem = fmt.Sprintf("%s failed since %s: %s", counted(f.Runs, "run"), c.clock(f.Since), f.Error)
		}
		if t := d.Trouble; t != nil {
			state, problem = "blocked", fmt.Sprintf("since %s, from node %s: %s", c.clock(t.Since), t.Node, t.Error)
		}
		if !d.Configured {
			state, problem = "blocked", "it is no longer in the config; put it back, or clear it"
		}
		if d.Paused {
			state = "paused"
		}
		fmt.Fprintf(w, "%s\t%s\t%d\t%d\t%s\t%s\n", d.Name, state, d.Waiting, d.Dead, c.clock(d.OldestAt), plain(problem))
	}
	for _, d := range all {
		for _, wait := range d.Waits {
			fmt.Fprintf(w, "%s: %s %s\n", d.Name, counted(wait.Jobs, "send"), plain(c.waitText(&wait)))
		}
	}
}

func (c *client) waitText(w *view.Wait) string {
	if w == nil {
		return ""
	}
	text := "waiting for " + cmp.Or(map[view.Cause]string{
		view.ForResume: "the destination to be resumed", view.ForOutage: "the destination to come back",
		view.ForOrderKey: "an earlier job", view.ForRetry: "another attempt", view.ForTime: "its time", view.ForTurn: "its turn",
		view.ForAllowance: "the allowance of " + cmp.Or(w.Who, "a group"), view.ForDailyLimit: "the app's daily limit",
	}[w.For], string(w.For))
	if !w.Until.IsZero() {
		text += ", until " + c.clock(w.Until)
	}
	return text
}

func queuePath(d card.Destination) string { return "/v1/queue/" + url.PathEscape(string(d)) }

// queueOrder completes a command that gives an order to one destination. did names
// what is done to jobs, if anything.
func queueOrder(e *env, action store.Action, did string, flags *orderFlags, cmd *cobra.Command) *cobra.Command {
	flags.declare(cmd)
	cmd.RunE = e.withClient(func(ctx context.Context, c *client, args []string) (err error) {
		order := view.JobOrder{Order: flags.Order}
		if len(args) > 1 {
			if order.Job, err = strconv.ParseUint(args[1], 10, 63); err != nil || order.Job == 0 {
				return usageErrorf("%q is not a job's number; 'dibs queue jobs' lists them", args[1])
			}
		}
		if action == store.RetryDead {
			if err := e.warnOfOutdated(ctx, c, card.Destination(args[0]), order.Job); err != nil {
				return err
			}
		}
		r := request{method: http.MethodPost, path: queuePath(card.Destination(args[0])) + "/" + string(action), body: order, key: flags.key, takes: queueOrderTime}
		total := view.Controlled{More: true}
		for round := 1; total.More; round++ {
			var answer view.Controlled
			if err := c.do(ctx, r, &answer); err != nil {
				return err
			}
			answer.Jobs += total.Jobs
			if total = answer; flags.key != "" {
				r.key = flags.key + "#" + strconv.Itoa(round)
			}
		}
		return e.print(total, func(w io.Writer) {
			if did != "" {
				fmt.Fprintf(w, "%s %s.\n", did, counted(total.Jobs, "job"))
			}
			printDestinations(w, c, total.Destination)
		})
	})
	return cmd
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

func newResumeCommand(e *env) *cobra.Command {
	var all bool
	var flags orderFlags
	cmd := queueOrder(e, store.Resume, "", &flags, &cobra.Command{
		Use: "resume DESTINATION | --all", Short: "Resume a destination, or all of them", Args: cobra.MaximumNArgs(1),
	})
	cmd.Flags().BoolVar(&all, "all", false, "resume every destination and adoption, as after a restore")
	resumeOne := cmd.RunE
	resumeAll := e.withClient(func(ctx context.Context, c *client, _ []string) error {
		return e.showQueue(ctx, c, request{method: http.MethodPost, path: "/v1/queue/resume", body: flags.Order, key: flags.key, takes: queueOrderTime})
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case all == (len(args) > 0):
			return usageErrorf("give either a destination or --all")
		case all:
			return resumeAll(cmd, args)
		}
		return resumeOne(cmd, args)
	}
	return cmd
}

func newJobsCommand(e *env) *cobra.Command {
	var only view.JobState
	var limit int
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "jobs [DESTINATION]",
		Short: "List jobs, with their attempts and last error",
		Args:  cobra.MaximumNArgs(1),
		RunE: e.withClient(func(ctx context.Context, c *client, args []string) error {
			states := []view.JobState{view.Dead, view.Waiting}
			if only != "" {
				states = []view.JobState{only}
			}
			var queue view.Queue
			if len(args) > 0 {
				queue.Destinations = []view.Destination{{Name: card.Destination(args[0])}}
			} else if err := c.get(ctx, "/v1/queue", &queue); err != nil {
				return err
			}
			return writeListing(e, &output, jobLayout(c), func(take func([]view.Job) error) error {
				var all []view.Job
				for _, d := range queue.Destinations {
					for _, state := range states {
						jobs := pages[view.Job](ctx, e, c, queuePath(d.Name)+"/jobs", url.Values{"state": {string(state)}}, limit)
						if err := jobs(func(page []view.Job) error { all = append(all, page...); return nil }); err != nil {
							return err
						}
					}
				}
				return take(all)
			})
		}),
	}
	cmd.Flags().StringVar((*string)(&only), "state", "", "only this `STATE`: waiting or dead")
	cmd.Flags().IntVar(&limit, "limit", 50, "stop after `N` jobs of each destination and state; 0 means all")
	output.declare(cmd, asTable)
	return cmd
}

func jobLayout(c *client) layout[view.Job] {
	return layout[view.Job]{table: []column[view.Job]{
		{"job", func(j view.Job) string { return strconv.FormatUint(j.ID, 10) }},
		{"destination", func(j view.Job) string { return string(j.Destination) }},
		{"state", func(j view.Job) string { return string(j.State) }},
		{"kind", func(j view.Job) string { return string(j.Kind) }},
		{"event", func(j view.Job) string { return j.Event }},
		{"card_id", func(j view.Job) string { return j.CardID }},
		{"attempts", func(j view.Job) string { return strconv.Itoa(j.Attempts) }},
		{"due_at", func(j view.Job) string { return c.clock(j.DueAt) }},
		{"last_error", func(j view.Job) string { return j.LastError }},
		{"priority", func(j view.Job) string { return string(j.Priority) }},
		{"waiting", func(j view.Job) string { return strings.TrimPrefix(c.waitText(j.Waiting), "waiting ") }},
		{"outdated", func(j view.Job) string { return outdatedText(j.Outdated) }},
	}}
}
