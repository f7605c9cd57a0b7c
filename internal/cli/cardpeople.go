package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"dibs/internal/card"
	"dibs/internal/view"
)

func newCardPeopleCommand(e *env) *cobra.Command {
	var status, question, option string
	var names bool
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "people ID",
		Short: "List who has and has not answered a card",
		Long: `List those whom a card asked, and those who answered it. Someone in a chat, or
in a group that the app's directory lacks, appears once they have answered.`,
		Example: `  dibs card people "$ID" --status pending --names --out pending.csv`,
		Args:    cobra.ExactArgs(1),
		RunE: e.withClient(func(ctx context.Context, c *client, args []string) error {
			d, err := c.card(ctx, args[0])
			if err != nil {
				return err
			}
			var first view.People
			if err := c.get(ctx, cardPath(d.ID)+"/people?limit=1", &first); err != nil {
				return err
			}
			if first.Warning != "" && status != string(card.HasAnswered) && option == "" {
				fmt.Fprintln(e.stderr, "dibs:", first.Warning)
			}
			query := filters(map[string]string{"status": status, "question": question, "option": option, "names": strconv.FormatBool(names)})
			people := pages[view.Person](ctx, e, c, cardPath(d.ID)+"/people", query, 0)
			return writeListing(e, &output, peopleLayout(c, d.Card, names), people)
		}),
	}
	cmd.Flags().StringVar(&status, "status", "", "only this `STATUS`: answered, pending, unreachable or excused")
	cmd.Flags().StringVar(&option, "option", "", "only those who chose this `OPTION`, by its id or its text")
	cmd.Flags().StringVar(&question, "question", "", "the `KEY` or the title of the option's question, on a form with several")
	cmd.Flags().BoolVar(&names, "names", false, "add their names and departments")
	output.declare(cmd, asTable)
	return cmd
}

// peopleLayout gives each question of a poll a column, with the options' texts.
func peopleLayout(c *client, of view.Card, names bool) layout[view.Person] {
	type col = column[view.Person]
	columns := []col{
		{"user", func(p view.Person) string { return p.User }},
		{"status", func(p view.Person) string { return string(p.Status) }},
		{"answer", func(p view.Person) string { return string(p.Answer) }},
		{"answered_at", func(p view.Person) string { return c.clock(p.AnsweredAt) }},
	}
	if names {
		columns = slices.Insert(columns, 1, col{"name", func(p view.Person) string { return p.Name }})
	}
	if of.Rule != card.RulePoll {
		columns = append(columns, col{"selections", func(p view.Person) string { return cmp.Or(joined(p.Chosen), selectionsText(p.Selections)) }})
	}
	for _, question := range of.Tally {
		columns = append(columns, col{cmp.Or(question.Title, question.Question), func(p view.Person) string { return chosen(question, p) }})
	}
	if names {
		columns = append(columns, col{"departments", func(p view.Person) string { return joined(p.Departments) }})
	}
	return layout[view.Person]{table: columns}
}

func chosen(question view.Tally, p view.Person) string {
	var texts []string
	for _, s := range p.Selections {
		for _, option := range question.Options {
			if s.Question == question.Question && slices.Contains(s.Options, option.ID) {
				texts = append(texts, option.Text)
			}
		}
	}
	return joined(texts)
}
