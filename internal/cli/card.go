package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"dibs/internal/card"
	"dibs/internal/view"
)

func newCardCommand(e *env) *cobra.Command {
	show := e.withClient(func(ctx context.Context, c *client, args []string) error {
		d, err := c.card(ctx, args[0])
		if err != nil {
			return err
		}
		return e.printCard(ctx, c, d)
	})
	cmd := &cobra.Command{
		Use:   "card [ID]",
		Short: "Show, list, export and change cards",
		Example: `  dibs card "$ID"
  dibs card list --state open
  dibs card people "$ID" --status pending --out pending.csv
  dibs card cancel "$ID" --reason "sent by mistake"`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) == 0:
				return cmd.Help()
			case !strings.HasPrefix(args[0], card.Prefix):
				return usageErrorf("%q is neither a command of dibs card nor a card's id, which starts with %s", args[0], card.Prefix)
			}
			return show(cmd, args)
		},
	}
	cmd.AddCommand(
		&cobra.Command{Use: "show ID", Aliases: []string{"get"}, Short: "Show a card", Args: cobra.ExactArgs(1), RunE: show},
		newCardListCommand(e), newCardExportCommand(e), newCardPeopleCommand(e), newCardWhyCommand(e), newCardEventsCommand(e), newCardWaitCommand(e),
		newOrderCommand(e, card.Cancel, "Cancel a card", nil),
		newOrderCommand(e, card.Close, "Close a poll, or a claim with some seats taken", nil),
		newOrderCommand(e, card.Release, "Take a held card from its holder, and open it again", nil),
		newOrderCommand(e, card.Retry, "Call the backend of a failed card again", nil),
		newCardCompleteCommand(e), newCardSendCommand(e), newCardAssignCommand(e), newCardCosignCommand(e), newCardEditCommand(e),
	)
	return cmd
}

func cardPath(id string) string { return "/v1/cards/" + url.PathEscape(id) }

func (c *client) card(ctx context.Context, id string) (d view.Detail, err error) {
	err = c.get(ctx, cardPath(id), &d)
	return d, err
}

// countsText counts the people of a card that went to a group, if all of them are known.
func (c *client) countsText(ctx context.Context, d view.Detail) string {
	if d.To == nil || !d.To.Everyone && len(d.To.Departments)+len(d.To.Tags) == 0 {
		return ""
	}
	var first view.People
	if c.get(ctx, cardPath(d.ID)+"/people?limit=1", &first) != nil || first.Counts == nil || first.Warning != "" {
		return "" // 'dibs card people' says why.
	}
	return fmt.Sprintf("%d answered, %d pending, %d unreachable", first.Counts.Answered, first.Counts.Pending, first.Counts.Unreachable)
}

func (e *env) printCard(ctx context.Context, c *client, d view.Detail) error {
	return e.print(d, func(w io.Writer) {
		row := func(name, value string) {
			if value != "" {
				fmt.Fprintf(w, "%s\t%s\n", name, plain(value))
			}
		}
		row("Card", d.ID)
		row("Title", d.Title)
		row("Text", d.Text)
		row("Fields", fieldsText(d.Fields))
		row("Link", d.Link)
		row("Rule", ruleText(d.Card))
		row("State", stateText(d.Card))
		for i, step := range d.Steps {
			row(fmt.Sprint("Step ", i+1), phrases(step.Name, string(step.State), joined(step.Approvers)))
		}
		row("Cosigners", joined(d.Cosigners))
		row("Winners", joined(d.Winners))
		row("Selected", selectionsText(d.Selections))
		row("Reason", phrases(d.Reason, d.RejectionReason))
		row("Result", resultText(d.Result))
		row("Asked", askedText(d))
		row("Answers", strconv.Itoa(d.Answers))
		row("People", c.countsText(ctx, d))
		for _, t := range d.Tally {
			row("Tally", tallyText(t))
		}
		row("App", d.App)
		row("Bot", d.Bot)
		row("Chat", d.Chat)
		row("Priority", string(d.Priority))
		row("Delivery", phrases(deliveryText(d.Delivery), c.waitText(d.Delivery.Waiting)))
		row("Unreachable", joined(d.Delivery.Unreachable))
		row("Requester", d.Requester)
		row("Pool", d.Pool)
		row("Backend", d.Backend)
		row("Ref", d.Ref)
		row("Metadata", string(d.Metadata))
		row("Created", c.clock(d.CreatedAt))
		row("Decided", c.clock(d.DecidedAt))
		row("Expires", c.clock(d.ExpiresAt))
		row("Held until", c.clock(d.HeldUntil))
		row("Ended", c.clock(d.EndedAt))
	})
}

func joined(parts []string) string { return strings.Join(parts, ", ") }

// phrases joins the parts that are not empty.
func phrases(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}

func ruleText(c view.Card) string {
	switch {
	case c.Hold:
		return "claim, with hold"
	case c.Seats > 1:
		return fmt.Sprintf("claim, %d seats", c.Seats)
	case c.Need > 1:
		return fmt.Sprintf("approve, need %d", c.Need)
	}
	return string(c.Rule)
}

func stateText(c view.Card) string {
	switch {
	case c.Stuck:
		return "open (stuck)"
	case c.Outcome == "":
		return string(c.State)
	}
	return fmt.Sprintf("%s (%s)", c.State, c.Outcome)
}

func askedText(d view.Detail) string {
	var groups, named string
	switch {
	case d.Chat != "":
		groups = "everyone in the chat"
	case d.ToGroups:
		// To is missing from an order's answer, and lacks the groups that were asked later.
		groups = cmp.Or(groupsText(d.To), "a department, a tag or everyone")
	}
	if d.Named > 0 {
		named = fmt.Sprint(d.Named, " by name")
	}
	return phrases(groups, named)
}

func groupsText(to *view.Audience) string {
	switch {
	case to == nil:
		return ""
	case to.Everyone:
		return "everyone"
	}
	return joined(slices.Concat(
		view.Map(to.Departments, func(id int64) string { return fmt.Sprint("department ", id) }),
		view.Map(to.Tags, func(id int64) string { return fmt.Sprint("tag ", id) }),
	))
}

func deliveryText(d view.Delivery) string {
	state := string(d.State)
	switch {
	case d.State == card.Merged:
		state += " into " + d.MergedInto
	case d.Stale:
		state += ", stale until the next press"
	case d.Redrawing:
		state += ", redrawing"
	}
	return phrases(state, d.Error)
}

func fieldsText(fields []view.Field) string {
	return phrases(view.Map(fields, func(f view.Field) string { return f.Name + ": " + f.Value })...)
}

func resultText(r *view.Result) string {
	if r == nil {
		return ""
	}
	return phrases(r.Text, fieldsText(r.Fields), r.Link)
}

func selectionsText(selections []view.Selection) string {
	return phrases(view.Map(selections, func(s view.Selection) string { return joined(s.Options) })...)
}

func tallyText(t view.Tally) string {
	counts := joined(view.Map(t.Options, func(o view.Count) string { return fmt.Sprintf("%s %d", o.Text, o.Count) }))
	if t.Title == "" {
		return counts
	}
	return t.Title + ": " + counts
}
