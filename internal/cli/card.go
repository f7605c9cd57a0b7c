package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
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
		return e.printCard(c, d)
	})
	cmd := &cobra.Command{
		Use:   "card [ID]",
		Short: "Show, list, export and steer cards",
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
		newCardListCommand(e), newCardExportCommand(e), newCardPeopleCommand(e), newCardEventsCommand(e), newCardWaitCommand(e),
		newOrderCommand(e, card.Cancel, "Cancel a card", nil),
		newOrderCommand(e, card.Close, "Close a poll, or a claim with some seats taken", nil),
		newOrderCommand(e, card.Release, "Take a held card from its holder, and open it again", nil),
		newOrderCommand(e, card.Retry, "Call the backend of a failed card again", nil),
		newCardCompleteCommand(e), newCardSendCommand(e),
	)
	return cmd
}

// orderBody adds to an order what its verb needs.
type orderBody func(view.Order) (any, error)

func newOrderCommand(e *env, verb card.Verb, short string, body orderBody) *cobra.Command {
	var flags orderFlags
	cmd := &cobra.Command{
		Use: string(verb) + " ID", Short: short, Args: cobra.ExactArgs(1),
		RunE: e.withClient(func(ctx context.Context, c *client, args []string) (err error) {
			r := request{method: http.MethodPost, path: cardPath(args[0]) + "/" + string(verb), body: flags.Order, key: flags.key}
			if body != nil {
				if r.body, err = body(flags.Order); err != nil {
					return err
				}
			}
			var d view.Detail
			if err := c.do(ctx, r, &d); err != nil {
				return err
			}
			return e.printCard(c, d)
		}),
	}
	flags.declare(cmd)
	return cmd
}

func newCardCompleteCommand(e *env) *cobra.Command {
	var result view.Result
	var fields []string
	cmd := newOrderCommand(e, card.Complete, "Complete a card that is processing, held or failed", func(o view.Order) (_ any, err error) {
		result.Fields, err = parseFields(fields)
		return view.Completion{Order: o, Result: result}, err
	})
	cmd.Example = `  dibs card complete "$ID" --text 已下单 --field 订单号=PO-1042`
	cmd.Flags().StringVar(&result.Text, "text", "", "a result's `TEXT`, to draw on the card")
	cmd.Flags().StringArrayVar(&fields, "field", nil, "a result's row, as `NAME=VALUE` (up to 6 times)")
	cmd.Flags().StringVar(&result.Link, "link", "", "a result's `URL`")
	return cmd
}

func newCardSendCommand(e *env) *cobra.Command {
	var flags audienceFlags
	cmd := newOrderCommand(e, card.Resend, "Send a card to more people, or again to those pending", func(o view.Order) (any, error) {
		to, err := flags.audience(e)
		return view.Resend{Order: o, To: to}, err
	})
	cmd.Example = `  dibs card send "$ID"              # remind those who have not answered
  dibs card send "$ID" --to wangwu`
	flags.declare(cmd)
	return cmd
}

func cardPath(id string) string { return "/v1/cards/" + url.PathEscape(id) }

func (c *client) card(ctx context.Context, id string) (d view.Detail, err error) {
	err = c.get(ctx, cardPath(id), &d)
	return d, err
}

func (e *env) printCard(c *client, d view.Detail) error {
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
		row("Winners", joined(d.Winners))
		row("Selected", selectionsText(d.Selections))
		row("Reason", d.Reason)
		row("Result", resultText(d.Result))
		row("Answers", fmt.Sprintf("%d (%d asked by name)", d.Answers, d.Named))
		for _, t := range d.Tally {
			row("Tally", tallyText(t))
		}
		row("App", d.App)
		row("Bot", d.Bot)
		row("Chat", d.Chat)
		row("Delivery", deliveryText(d.Delivery))
		row("Unreachable", joined(d.Delivery.Unreachable))
		row("Requester", d.Requester)
		row("Backend", d.Backend)
		row("Ref", d.Ref)
		row("Metadata", string(d.Metadata))
		row("Created", c.clock(d.CreatedAt))
		row("Decided", c.clock(d.DecidedAt))
		row("Expires", c.clock(d.ExpiresAt))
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
	if c.Outcome == "" {
		return string(c.State)
	}
	return fmt.Sprintf("%s (%s)", c.State, c.Outcome)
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
