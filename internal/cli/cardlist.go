package cli

import (
	"context"
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"dibs/internal/view"
)

func newCardListCommand(e *env) *cobra.Command {
	return listCards(e, asTable, 50, &cobra.Command{
		Use:   "list",
		Short: "List cards, newest first",
		Example: `  dibs card list --state open
  dibs card list --user zhangsan --since 7d`,
	})
}

func newCardExportCommand(e *env) *cobra.Command {
	return listCards(e, asLines, 0, &cobra.Command{
		Use:   "export",
		Short: "Write all cards as JSON Lines, or as CSV for Excel",
		Example: `  dibs card export > cards.jsonl
  dibs card export --since 2026-01-01 --until 2026-02-01 --out january.csv`,
	})
}

func listCards(e *env, usual format, limit int, cmd *cobra.Command) *cobra.Command {
	var since, until string
	var stuck bool
	given := map[string]*string{}
	var output outputFlags
	cmd.Args = cobra.NoArgs
	cmd.RunE = e.withClient(func(ctx context.Context, c *client, _ []string) error {
		from, err := moment("since", since, c.zone)
		if err != nil {
			return err
		}
		to, err := moment("until", until, c.zone)
		if err != nil {
			return err
		}
		all := map[string]string{"since": from, "until": to}
		for parameter, value := range given {
			all[parameter] = *value
		}
		if stuck {
			all["stuck"] = "true"
		}
		query := filters(all)
		return writeListing(e, &output, cardLayout(c), pages[view.Detail](ctx, e, c, "/v1/cards", query, limit))
	})
	flags := cmd.Flags()
	flags.SortFlags = false
	for _, filter := range [][2]string{
		{"ref", "only cards with this `REF`"},
		{"user", "only cards that asked this `USER`, or that they pressed; a name will do, here and below"},
		{"pending", "only open cards that wait for this `USER`"},
		{"winner", "only cards that this `USER` won, approved or rejected"},
		{"requester", "only approvals that this `USER` asked for"},
		{"app", "only cards of the app `NAME`"},
		{"bot", "only cards of the bot `NAME`"},
		{"rule", "only this `RULE`: claim, approve, poll or notice"},
		{"state", "only this `STATE`: open, processing, held, completed, expired, cancelled or failed"},
		{"outcome", "only this `OUTCOME`: claimed, approved, rejected or closed"},
		{"pool", "only cards of this `POOL`"},
	} {
		given[filter[0]] = flags.String(filter[0], "", filter[1])
	}
	flags.BoolVar(&stuck, "stuck", false, "only open cards that those they reached can no longer decide")
	given["q"] = flags.String("search", "", "only cards whose title, text or ref holds this `TEXT`")
	flags.StringVar(&since, "since", "", "only cards made at or after a `TIME`: "+momentForms)
	flags.StringVar(&until, "until", "", "only cards made before a `TIME`")
	flags.IntVar(&limit, "limit", limit, "stop after `N` cards; 0 means all")
	output.declare(cmd, usual)
	return cmd
}

// filters makes a query of those that were given.
func filters(all map[string]string) url.Values {
	query := url.Values{}
	for name, value := range all {
		if value != "" {
			query.Set(name, value)
		}
	}
	return query
}

const momentForms = `2026-01-02, "2026-01-02 15:04", RFC 3339, or an age such as 7d`

// moment reads a flag's time, in the cluster's zone unless it names another.
func moment(flag, text string, zone *time.Location) (string, error) {
	if text == "" {
		return "", nil
	}
	for _, form := range []string{time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04"} {
		if t, err := time.ParseInLocation(form, text, zone); err == nil {
			return t.Format(time.RFC3339Nano), nil
		}
	}
	age, err := view.Duration(text).Parse()
	if err != nil {
		return "", usageErrorf("--%s must be %s", flag, momentForms)
	}
	return time.Now().Add(-age).Format(time.RFC3339Nano), nil
}

func cardLayout(c *client) layout[view.Detail] {
	type col = column[view.Detail]
	var (
		id      = col{"id", func(d view.Detail) string { return d.ID }}
		rule    = col{"rule", func(d view.Detail) string { return string(d.Rule) }}
		winners = col{"winners", func(d view.Detail) string { return joined(d.Winners) }}
		title   = col{"title", func(d view.Detail) string { return d.Title }}
		created = func(d view.Detail) string { return c.clock(d.CreatedAt) }
	)
	return layout[view.Detail]{
		table: []col{
			id, {"created", created}, rule,
			{"state", func(d view.Detail) string { return stateText(d.Card) }},
			{"winners", func(d view.Detail) string { return firstFew(d.Winners) }},
			title,
		},
		csv: []col{
			id, {"ref", func(d view.Detail) string { return d.Ref }}, title, rule,
			{"state", func(d view.Detail) string { return string(d.State) }},
			{"outcome", func(d view.Detail) string { return string(d.Outcome) }},
			winners,
			{"selections", func(d view.Detail) string { return selectionsText(d.Selections) }},
			{"tally", func(d view.Detail) string { return phrases(view.Map(d.Tally, tallyText)...) }},
			{"result", func(d view.Detail) string { return resultText(d.Result) }},
			{"reason", func(d view.Detail) string { return d.Reason }},
			{"created_at", created},
			{"decided_at", func(d view.Detail) string { return c.clock(d.DecidedAt) }},
			{"expires_at", func(d view.Detail) string { return c.clock(d.ExpiresAt) }},
			{"named", func(d view.Detail) string { return strconv.Itoa(d.Named) }},
			{"answers", func(d view.Detail) string { return strconv.Itoa(d.Answers) }},
			{"requester", func(d view.Detail) string { return d.Requester }},
			{"app", func(d view.Detail) string { return d.App }},
			{"bot", func(d view.Detail) string { return d.Bot }},
			{"chat", func(d view.Detail) string { return d.Chat }},
			{"client", func(d view.Detail) string { return d.Client }},
			{"backend", func(d view.Detail) string { return d.Backend }},
			{"delivery", func(d view.Detail) string { return string(d.Delivery.State) }},
			{"stale", func(d view.Detail) string { return yesNo(d.Delivery.Stale) }},
			{"text", func(d view.Detail) string { return d.Text }},
			{"fields", func(d view.Detail) string { return fieldsText(d.Fields) }},
			{"link", func(d view.Detail) string { return d.Link }},
			{"metadata", func(d view.Detail) string { return string(d.Metadata) }},
			{"priority", func(d view.Detail) string { return string(d.Priority) }},
			{"pool", func(d view.Detail) string { return d.Pool }},
			{"rejection_reason", func(d view.Detail) string { return d.RejectionReason }},
			{"ended_at", func(d view.Detail) string { return c.clock(d.EndedAt) }},
		},
	}
}

// firstFew keeps a card with many seats from widening a table.
func firstFew(users []string) string {
	const shown = 3
	if len(users) <= shown {
		return joined(users)
	}
	return joined(users[:shown]) + " +" + strconv.Itoa(len(users)-shown)
}
