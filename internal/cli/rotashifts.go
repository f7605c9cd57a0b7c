package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"dibs/internal/view"
)

// spanFlags select shifts.
type spanFlags struct{ since, until, user string }

func (f *spanFlags) declare(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.since, "since", "", "the shifts from this `TIME`: "+momentForms+" (default now)")
	cmd.Flags().StringVar(&f.until, "until", "", "the shifts up to this `TIME`, or for a length such as 90d (default 28d)")
}

func (f *spanFlags) query(zone *time.Location) (url.Values, error) {
	since, err := moment("since", f.since, zone)
	if err != nil {
		return nil, err
	}
	until, err := laterMoment("until", f.until, since, zone)
	return filters(map[string]string{"since": since, "until": until, "user": f.user}), err
}

// laterMoment is moment, except that a duration counts on from a moment, or else from now.
func laterMoment(flag, text, from string, zone *time.Location) (string, error) {
	length, err := view.Duration(text).Parse()
	if err != nil || text == "" {
		if text, err = moment(flag, text, zone); err != nil {
			err = usageErrorf(`--%s must be 2027-01-02, "2027-01-02 15:04", RFC 3339, or a duration such as 8h or 7d`, flag)
		}
		return text, err
	}
	start, err := time.Parse(time.RFC3339, cmp.Or(from, time.Now().Format(time.RFC3339)))
	return start.Add(length).Format(time.RFC3339Nano), err
}

func (e *env) shifts(ctx context.Context, c *client, name string, span spanFlags) ([]view.Shift, error) {
	if _, err := c.rota(ctx, name); err != nil {
		return nil, err
	}
	query, err := span.query(c.zone)
	if err != nil {
		return nil, err
	}
	var list view.Shifts
	err = c.get(ctx, rotaPath(name)+"/shifts?"+query.Encode(), &list)
	e.warn(list.Warnings)
	return list.Items, err
}

func newShiftsCommand(e *env, use, short string, write func(c *client, rota string, shifts []view.Shift) error) *cobra.Command {
	var span spanFlags
	cmd := &cobra.Command{
		Use: use, Short: short, Args: cobra.ExactArgs(1),
		RunE: e.withClient(func(ctx context.Context, c *client, args []string) error {
			shifts, err := e.shifts(ctx, c, args[0], span)
			if err != nil {
				return err
			}
			return write(c, args[0], shifts)
		}),
	}
	span.declare(cmd)
	cmd.Flags().StringVar(&span.user, "user", "", "only the shifts of this `USER`")
	return cmd
}

func newRotaShiftsCommand(e *env) *cobra.Command {
	var output outputFlags
	cmd := newShiftsCommand(e, "shifts NAME", "List the shifts of any span, past or coming", func(c *client, _ string, shifts []view.Shift) error {
		type col = column[view.Shift]
		return writeListing(e, &output, layout[view.Shift]{
			table: []col{
				{"start", func(s view.Shift) string { return c.dayAndTime(s.Start) }},
				{"end", func(s view.Shift) string { return c.dayAndTime(s.End) }},
				{"on call", onCall},
			},
			csv: []col{
				{"start", func(s view.Shift) string { return c.clock(s.Start) }},
				{"end", func(s view.Shift) string { return c.clock(s.End) }},
				{"users", func(s view.Shift) string { return strings.Join(s.Users, ", ") }},
				{"names", func(s view.Shift) string { return strings.Join(s.Shown(), ", ") }},
			},
		}, func(take func([]view.Shift) error) error { return take(shifts) })
	})
	output.declare(cmd, asTable)
	return cmd
}

func newRotaExportCommand(e *env) *cobra.Command {
	var path string
	cmd := newShiftsCommand(e, "export NAME", "Write the shifts as iCalendar, for a calendar program", func(_ *client, rota string, shifts []view.Shift) error {
		write := func(w io.Writer) error { return view.WriteICalendar(w, rota, shifts, time.Now()) }
		switch {
		case e.json:
			return usageErrorf("export writes iCalendar; for JSON, use dibs rota shifts")
		case path == "" || path == stdinName:
			return write(e.stdout)
		}
		return replaceFile(path, write)
	})
	cmd.Flags().StringVarP(&path, "out", "o", "", "write to `FILE`, such as ops.ics")
	return cmd
}

// newStretchCommand makes a command that posts a view.Stretch to one of a rota's routes.
func newStretchCommand[Answer any](e *env, verb, route, short string, print func(*client, Answer) error) *cobra.Command {
	var start, end, user, key string
	cmd := &cobra.Command{
		Use: verb + " NAME USER --end TIME", Short: short, Args: cobra.RangeArgs(1, 2),
		RunE: e.withClient(func(ctx context.Context, c *client, args []string) (err error) {
			if (user == "") == (len(args) == 1) || end == "" {
				return usageErrorf("give the rota's NAME, the USER once, and --end")
			}
			if _, err := c.rota(ctx, args[0]); err != nil {
				return err
			}
			stretch := view.Stretch{User: cmp.Or(user, args[len(args)-1])}
			if stretch.Start, err = laterMoment("start", start, "", c.zone); err != nil {
				return err
			}
			if stretch.End, err = laterMoment("end", end, stretch.Start, c.zone); err != nil {
				return err
			}
			var answer Answer
			if err := c.do(ctx, request{method: http.MethodPost, path: rotaPath(args[0]) + route, body: stretch, key: key}, &answer); err != nil {
				return err
			}
			return print(c, answer)
		}),
	}
	cmd.Flags().StringVar(&start, "start", "", "from this `TIME`, such as \"2027-01-06 09:00\" (default now)")
	cmd.Flags().StringVar(&end, "end", "", "until this `TIME`, or for a length such as 8h; a date alone is that day's start")
	cmd.Flags().StringVar(&user, "user", "", "another way to give `USER`")
	declareKey(cmd, &key)
	return cmd
}

func newOverrideCommand(e *env) *cobra.Command {
	return newStretchCommand(e, "override", "/overrides", "Put somebody on call for a time", func(c *client, o view.Overridden) error {
		return e.print(o, func(w io.Writer) {
			fmt.Fprintf(w, "%s puts %s on call from %s to %s\n", o.ID, plain(o.User), c.dayAndTime(o.Start), c.dayAndTime(o.End))
			c.printShifts(w, o.Shifts)
		})
	})
}

func newCoverCommand(e *env) *cobra.Command {
	return newStretchCommand(e, "cover", "/cover", "Send the rota's other people a card, whose winner takes USER's shifts", func(_ *client, d view.Detail) error {
		return e.print(d, func(w io.Writer) { fmt.Fprintln(w, d.ID) })
	})
}

func newDropOverrideCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use: "drop-override NAME ID", Short: "Take back what is left of an override or a cover", Args: cobra.ExactArgs(2),
		RunE: e.withClient(func(ctx context.Context, c *client, args []string) error {
			var r view.Rota
			if err := c.do(ctx, request{method: http.MethodDelete, path: rotaPath(args[0]) + "/overrides/" + url.PathEscape(args[1])}, &r); err != nil {
				return err
			}
			return e.printRota(c, r)
		}),
	}
}
