package cli

import (
	"context"
	"fmt"
	"io"
	"net/url"

	"github.com/spf13/cobra"

	"dibs/internal/view"
)

func newCardWhyCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "why ID USER",
		Short: "Say how things stand for one person on a card, and why",
		Long: `Answer "I pressed and nothing happened" and "I never got it". USER is a user id,
or a name in full.`,
		Example: `  dibs card why "$ID" zhangsan`,
		Args:    cobra.ExactArgs(2),
		RunE: e.withClient(func(ctx context.Context, c *client, args []string) error {
			var all view.Explanations
			if err := c.get(ctx, cardPath(args[0])+"/why?"+url.Values{"user": {args[1]}}.Encode(), &all); err != nil {
				return err
			}
			return e.print(all, func(w io.Writer) {
				for i, x := range all.Items {
					if i > 0 {
						fmt.Fprintln(w)
					}
					printExplanation(w, c, x)
				}
			})
		}),
	}
}

func printExplanation(w io.Writer, c *client, x view.Explanation) {
	for _, row := range [][2]string{
		{"Person", phrases(x.User, x.Name)},
		{"Cause", string(x.Cause)},
		{"Meaning", x.Message},
		{"When", c.clock(x.At)},
		{"Other", phrases(x.Other, x.OtherName)},
		{"Reason", x.Reason},
		{"Queue", c.waitText(x.Waiting)},
		{"Summary", x.MergedInto},
		{"Last press", phrases(c.clock(x.PressedAt), string(x.Verdict))},
	} {
		if row[1] != "" {
			fmt.Fprintf(w, "%s\t%s\n", row[0], plain(row[1]))
		}
	}
}
