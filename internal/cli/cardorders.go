package cli

import (
	"context"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"dibs/internal/card"
	"dibs/internal/view"
)

// orderBody adds to an order what its verb needs.
type orderBody func(view.CardOrder) (any, error)

func newOrderCommand(e *env, verb card.Verb, short string, body orderBody) *cobra.Command {
	var flags orderFlags
	var ifState string
	cmd := &cobra.Command{
		Use: string(verb) + " ID", Short: short, Args: cobra.ExactArgs(1),
		RunE: e.withClient(func(ctx context.Context, c *client, args []string) (err error) {
			order := view.CardOrder{Order: flags.Order, IfState: card.State(ifState)}
			r := request{method: http.MethodPost, path: cardPath(args[0]) + "/" + string(verb), body: order, key: flags.key}
			if verb == card.Edit {
				r.method, r.path = http.MethodPatch, cardPath(args[0])
			}
			if body != nil {
				if r.body, err = body(order); err != nil {
					return err
				}
			}
			r.takes = lookupTime(r.body)
			var d view.Detail
			if err := c.do(ctx, r, &d); err != nil {
				return err
			}
			return e.printCard(ctx, c, d)
		}),
	}
	flags.declare(cmd)
	cmd.Flags().StringVar(&ifState, "if-state", "", "do nothing, and fail, unless the card is in this `STATE`")
	return cmd
}

func newCardCompleteCommand(e *env) *cobra.Command {
	var result view.Result
	var fields []string
	cmd := newOrderCommand(e, card.Complete, "Complete a card that is processing, held or failed", func(o view.CardOrder) (_ any, err error) {
		result.Fields, err = parseFields(fields)
		return view.Completion{CardOrder: o, Result: result}, err
	})
	cmd.Example = `  dibs card complete "$ID" --text 已下单 --field 订单号=PO-1042`
	cmd.Flags().StringVar(&result.Text, "text", "", "a result's `TEXT`, to draw on the card")
	cmd.Flags().StringArrayVar(&fields, "field", nil, "a result's row, as `NAME=VALUE` (up to 6 times)")
	cmd.Flags().StringVar(&result.Link, "link", "", "a result's `URL`")
	return cmd
}

func newCardSendCommand(e *env) *cobra.Command {
	var flags audienceFlags
	cmd := newOrderCommand(e, card.Resend, "Send a card to more people, or again to those pending", func(o view.CardOrder) (any, error) {
		to, err := flags.audience(e)
		return view.Resend{CardOrder: o, To: to}, err
	})
	cmd.Example = `  dibs card send "$ID"              # remind those who have not answered
  dibs card send "$ID" --to wangwu`
	flags.declare(cmd)
	return cmd
}

func newCardAssignCommand(e *env) *cobra.Command {
	var a view.Assignment
	cmd := newOrderCommand(e, card.Assign, "Give a claim, or somebody's place in an approval, to a person", func(o view.CardOrder) (any, error) {
		a.CardOrder = o
		return a, needUser(a.User)
	})
	cmd.Example = `  dibs card assign "$TICKET" --user wangwu
  dibs card assign "$APPROVAL" --from lisi --user wangwu`
	cmd.Flags().StringVar(&a.User, "user", "", "the `USER` who gets it")
	cmd.Flags().StringVar(&a.From, "from", "", "approve: the `USER` whose place they take")
	return cmd
}

func newCardCosignCommand(e *env) *cobra.Command {
	var c view.Cosigning
	cmd := newOrderCommand(e, card.Cosign, "Make an approval, or its present step, need one more person", func(o view.CardOrder) (any, error) {
		c.CardOrder = o
		return c, needUser(c.User)
	})
	cmd.Flags().StringVar(&c.User, "user", "", "the `USER` who must approve too")
	return cmd
}

func needUser(user string) error {
	if user == "" {
		return usageErrorf("say who with --user")
	}
	return nil
}

func newCardEditCommand(e *env) *cobra.Command {
	var edit view.Edit
	var title, text, link, metadata string
	var fields []string
	var cmd *cobra.Command
	cmd = newOrderCommand(e, card.Edit, "Change a card that has not ended", func(o view.CardOrder) (any, error) {
		given := func(flag string, value *string) *string {
			if cmd.Flags().Changed(flag) {
				return value
			}
			return nil
		}
		edit.CardOrder, edit.Title, edit.Text, edit.Link = o, given("title", &title), given("text", &text), given("link", &link)
		rows, err := parseFields(slices.DeleteFunc(slices.Clone(fields), func(field string) bool { return field == "" }))
		if fields != nil {
			edit.Fields = new(view.List(rows))
		}
		if err == nil {
			edit.Metadata, err = parseMetadata(metadata)
		}
		return edit, err
	})
	cmd.Example = `  dibs card edit "$ID" --title "工单 4711（加急）" --priority high
  dibs card edit "$ID" --expires-in 2h`
	flags := cmd.Flags()
	flags.StringVar(&title, "title", "", "the new title `TEXT`")
	flags.StringVar(&text, "text", "", `the new `+"`TEXT`"+`, or "" for none`)
	flags.StringArrayVar(&fields, "field", nil, "a row, as `NAME=VALUE`; the rows given replace all, and \"\" removes them")
	flags.StringVar(&link, "link", "", `the new `+"`URL`"+`, or "" for none`)
	flags.StringVar(&metadata, "metadata", "", "the new `JSON` object")
	flags.StringVar((*string)(&edit.Priority), "priority", "", "the new `PRIORITY`: high, normal or low")
	flags.StringVar((*string)(&edit.ExpiresIn), "expires-in", "", "end the card a `DURATION` from now")
	return cmd
}
