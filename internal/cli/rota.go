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

const rotaExamples = `  dibs rota                       # who is on call now, and in the coming weeks
  dibs rota preview ops ops.json  # what a file would give
  dibs rota set ops ops.json
  dibs rota override ops bob --start "2027-01-06 09:00" --end 1d
  dibs rota cover ops ann --start 2027-01-09 --end 2027-01-11
  dibs rota export ops --user ann --out ann.ics`

func newRotaCommand(e *env) *cobra.Command {
	show := e.withClient(e.showRotas)
	cmd := &cobra.Command{
		Use:     "rota [NAME]",
		Short:   "Show and change who is on call",
		Long:    "Show who is on call now and in the next four weeks, on one rota or on all.\nTimes are read and shown in the rota's time_zone.",
		Example: rotaExamples,
		Args:    cobra.MaximumNArgs(1),
		RunE:    show,
	}
	cmd.AddCommand(
		&cobra.Command{Use: "show [NAME]", Aliases: []string{"get"}, Short: "Show a rota's coming shifts and overrides", Args: cobra.MaximumNArgs(1), RunE: show},
		&cobra.Command{Use: "list", Short: "List the rotas, with who is on call now and next", Args: cobra.NoArgs, RunE: e.withClient(e.listRotas)},
		newRotaShiftsCommand(e), newRotaExportCommand(e),
		newRotaSetCommand(e, "set", "Make or change a rota, from now on", false),
		newRotaSetCommand(e, "preview", "Show the shifts that a file would give, and change nothing", true),
		newOverrideCommand(e), newDropOverrideCommand(e), newCoverCommand(e),
		&cobra.Command{Use: "delete NAME", Short: "Delete a rota, with its past", Args: cobra.ExactArgs(1), RunE: e.withClient(e.deleteRota)},
	)
	return cmd
}

func rotaPath(name string) string { return "/v1/rotas/" + url.PathEscape(name) }

// rota reads a rota, and from then on reads and shows times in its zone.
func (c *client) rota(ctx context.Context, name string) (r view.Rota, err error) {
	if err = c.get(ctx, rotaPath(name), &r); err == nil {
		c.useZone(r.TimeZone)
	}
	return r, err
}

// useZone keeps the zone that it has if this machine does not know the name.
func (c *client) useZone(name string) {
	if zone, err := time.LoadLocation(name); err == nil && name != "" {
		c.zone = zone
	}
}

func (c *client) dayAndTime(t time.Time) string { return t.In(c.zone).Format("Mon 2006-01-02 15:04") }

func (e *env) warn(warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintf(e.stderr, "Warning: %s\n", plain(warning))
	}
}

func (e *env) showRotas(ctx context.Context, c *client, args []string) (err error) {
	if len(args) == 1 {
		r, err := c.rota(ctx, args[0])
		if err != nil {
			return err
		}
		return e.printRota(c, r)
	}
	var all view.Rotas
	err = c.get(ctx, "/v1/rotas", &all)
	for i := 0; i < len(all.Items) && err == nil; i++ {
		all.Items[i], err = c.rota(ctx, all.Items[i].Name)
	}
	switch {
	case err != nil:
		return err
	case e.json || len(all.Items) == 0:
		return e.print(all, func(w io.Writer) { fmt.Fprintln(w, "There are no rotas; 'dibs rota set NAME FILE' makes one.") })
	}
	for i := 0; i < len(all.Items) && err == nil; i++ {
		if i > 0 {
			fmt.Fprintln(e.stdout)
		}
		err = e.printRota(c, all.Items[i])
	}
	return err
}

func (e *env) printRota(c *client, r view.Rota) error {
	defer e.warn(r.Warnings)
	c.useZone(r.TimeZone)
	return e.print(r, func(w io.Writer) {
		fmt.Fprintf(w, "Rota %s, of app %s, in %s time\n", r.Name, r.App, c.zone)
		c.printShifts(w, r.Shifts)
		if len(r.Overrides) > 0 {
			fmt.Fprintln(w, "\nOVERRIDE\tSTART\tEND\tON CALL")
		}
		for _, o := range r.Overrides {
			who := o.User
			if o.For != "" {
				who += ", in the shifts of " + o.For
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", o.ID, c.dayAndTime(o.Start), c.dayAndTime(o.End), plain(who))
		}
	})
}

func (c *client) printShifts(w io.Writer, shifts []view.Shift) {
	fmt.Fprintln(w, "\tSTART\tEND\tON CALL")
	now := time.Now()
	for _, s := range shifts {
		mark := ""
		if !s.Start.After(now) && s.End.After(now) {
			mark = "now"
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", mark, c.dayAndTime(s.Start), c.dayAndTime(s.End), onCall(s))
	}
}

func onCall(s view.Shift) string {
	people := make([]string, len(s.Users))
	for i, name := range s.Shown() {
		if people[i] = s.Users[i]; name != s.Users[i] {
			people[i] += " (" + name + ")"
		}
	}
	return plain(strings.Join(people, ", "))
}

func (e *env) listRotas(ctx context.Context, c *client, _ []string) error {
	var all view.Rotas
	if err := c.get(ctx, "/v1/rotas", &all); err != nil {
		return err
	}
	return e.print(all, func(w io.Writer) {
		fmt.Fprintln(w, "ROTA\tAPP\tUNTIL\tON CALL")
		for _, r := range all.Items {
			c.useZone(r.TimeZone)
			until, who := "-", onCall(r.Shifts[0])
			if len(r.Shifts) > 1 {
				until, who = c.dayAndTime(r.Shifts[0].End)+r.Shifts[0].End.In(c.zone).Format(" -07:00"), who+", then "+onCall(r.Shifts[1])
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", r.Name, r.App, until, who)
		}
	})
}

func newRotaSetCommand(e *env, verb, short string, dryRun bool) *cobra.Command {
	var span spanFlags
	var file string
	cmd := &cobra.Command{
		Use:   verb + " NAME FILE",
		Short: short,
		Long: short + `. FILE, or standard input if -, holds JSON such as:

  {"app": "ops", "time_zone": "Asia/Shanghai", "fallback": ["boss"], "layers": [
    {"users": ["ann", "bob", "cy"], "start": "2027-01-04T09:00", "turn": "1w"},
    {"users": ["di", "ed"], "start": "2027-01-04T09:00", "turn": "1d", "days": "workdays", "hours": "09:00-18:00"}]}

What 'dibs rota NAME --json' prints will do too.`,
		Args: cobra.RangeArgs(1, 2),
		RunE: e.withClient(func(ctx context.Context, c *client, args []string) error {
			if (file == "") == (len(args) == 1) {
				return usageErrorf("give the rota's NAME, and its FILE once")
			}
			definition, err := e.readObject(cmp.Or(file, args[len(args)-1]), "PUT /v1/rotas/NAME")
			if err != nil {
				return err
			}
			c.useZone(strings.Trim(string(definition["time_zone"]), `"`))
			query, err := span.query(c.zone)
			if err != nil {
				return err
			}
			query.Set("dry_run", fmt.Sprint(dryRun))
			var r view.Rota
			if err := c.do(ctx, request{method: http.MethodPut, path: rotaPath(args[0]) + "?" + query.Encode(), body: definition}, &r); err != nil {
				return err
			}
			if dryRun {
				defer fmt.Fprintln(e.stderr, "This is a preview; nothing was changed.")
			}
			return e.printRota(c, r)
		}),
	}
	span.declare(cmd)
	cmd.Flags().StringVarP(&file, "file", "f", "", "another way to give `FILE`")
	if !dryRun {
		cmd.Flags().BoolVar(&dryRun, "dry-run", false, "change nothing, as with preview")
	}
	return cmd
}

func (e *env) deleteRota(ctx context.Context, c *client, args []string) error {
	var r view.Rota
	if err := c.do(ctx, request{method: http.MethodDelete, path: rotaPath(args[0])}, &r); err != nil {
		return err
	}
	return e.print(r, func(w io.Writer) { fmt.Fprintf(w, "Deleted rota %s.\n", r.Name) })
}
