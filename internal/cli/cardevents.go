package cli

import (
	"cmp"
	"context"
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"dibs/internal/view"
)

// followPause is how often --follow asks for what is new. Pages, unlike a
// stream, fail over as every other request does.
const followPause = 500 * time.Millisecond

func newCardEventsCommand(e *env) *cobra.Command {
	var follow bool
	var since string
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "events [ID]",
		Short: "List who did what to a card, or to all cards, oldest first",
		Example: `  dibs card events "$ID" --follow
  dibs card events --since 30d --out audit.csv`,
		Args: cobra.MaximumNArgs(1),
		RunE: e.withClient(func(ctx context.Context, c *client, args []string) error {
			path := "/v1/events"
			if len(args) > 0 {
				path = cardPath(args[0]) + "/events"
			}
			if follow && len(args) == 0 {
				since = cmp.Or(since, "0s") // not the whole history first
			}
			from, err := moment("since", since, c.zone)
			if err != nil {
				return err
			}
			query := filters(map[string]string{"since": from})
			events := pages[view.Event](ctx, e, c, path, query, 0)
			if follow {
				events = e.followEvents(ctx, c, path, query)
			}
			return writeListing(e, &output, eventLayout(c, len(args) == 0), events)
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on with new events, until interrupted; with no ID and no --since, only those")
	cmd.Flags().StringVar(&since, "since", "", "only events at or after a `TIME`: "+momentForms)
	output.declare(cmd, asTable)
	return cmd
}

func (e *env) followEvents(ctx context.Context, c *client, path string, query url.Values) source[view.Event] {
	return func(take func([]view.Event) error) error {
		outages := outageNotice{stderr: e.stderr}
		query.Set("limit", strconv.Itoa(pageSize))
		for {
			var page view.Page[view.Event]
			err := c.get(ctx, path+"?"+query.Encode(), &page)
			if err == nil {
				query.Set("cursor", page.NextCursor)
				err = take(page.Items)
			}
			if err != nil && !isOutage(err) {
				return err
			}
			if !page.More && !sleep(ctx, followPause) {
				return nil
			}
			outages.note(err)
		}
	}
}

func eventLayout(c *client, allCards bool) layout[view.Event] {
	type col = column[view.Event]
	var (
		timestamp = func(v view.Event) string { return c.clock(v.Timestamp) }
		cardID    = col{"card_id", func(v view.Event) string { return v.CardID }}
		kind      = col{"type", func(v view.Event) string { return v.Type }}
		actor     = col{"actor", func(v view.Event) string { return v.Actor }}
		client    = col{"client", func(v view.Event) string { return v.Client }}
	)
	table := []col{{"time", timestamp}, kind, actor, client, {"detail", func(v view.Event) string {
		return phrases(v.Key, string(v.Verdict), cmp.Or(joined(v.Chosen), selectionsText(v.Selections)), v.Reason)
	}}}
	if allCards {
		table = append([]col{cardID}, table...)
	}
	return layout[view.Event]{table: table, csv: []col{
		{"id", func(v view.Event) string { return v.ID }},
		{"timestamp", timestamp}, cardID,
		{"ref", func(v view.Event) string { return v.Ref }},
		kind, actor, client,
		{"key", func(v view.Event) string { return v.Key }},
		{"verdict", func(v view.Event) string { return string(v.Verdict) }},
		{"selections", func(v view.Event) string { return selectionsText(v.Selections) }},
		{"reason", func(v view.Event) string { return v.Reason }},
	}}
}
