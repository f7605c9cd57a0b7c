package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"dibs/internal/api"
	"dibs/internal/view"
)

const progressInterval = 500 * time.Millisecond

func newDirectoryCommand(e *env) *cobra.Command {
	cmd := &cobra.Command{Use: "directory", Short: "Read and search an app's people, departments and tags"}
	cmd.AddCommand(newDirectorySyncCommand(e), newDirectorySearchCommand(e))
	return cmd
}

func directoryPath(app, rest string) string {
	return "/v1/directory/" + url.PathEscape(app) + "/" + rest
}

// chooseApp takes the app from the first argument or --app, or else the only one.
func (c *client) chooseApp(ctx context.Context, flag string, args []string) (string, error) {
	switch {
	case flag != "" && len(args) > 0:
		return "", usageErrorf("name the app once, as an argument or with --app")
	case flag != "":
		return flag, nil
	case len(args) > 0:
		return args[0], nil
	}
	var caller view.Caller
	if err := c.get(ctx, "/v1/whoami", &caller); err != nil {
		return "", err
	}
	if len(caller.Apps) != 1 {
		return "", usageErrorf("name the app with --app; this client may use: %q", caller.Apps)
	}
	return caller.Apps[0], nil
}

func (c *client) hasApp(ctx context.Context, name string) bool {
	var caller view.Caller
	_ = c.get(ctx, "/v1/whoami", &caller) // The next request meets any error again.
	return slices.Contains(caller.Apps, name)
}

func newDirectorySyncCommand(e *env) *cobra.Command {
	var app string
	cmd := &cobra.Command{
		Use:   "sync [APP]",
		Short: "Read the directory from WeCom now",
		Long: `Have the leader read an app's directory from WeCom now, and wait until that is
stored. A reading that fails changes nothing. With one app, it need not be named.`,
		Args: cobra.MaximumNArgs(1),
		RunE: e.withClient(func(ctx context.Context, c *client, args []string) (err error) {
			if app, err = c.chooseApp(ctx, app, args); err != nil {
				return err
			}
			stop := func() {}
			if isTerminal(e.stderr) {
				stop = showReading(ctx, *c, app, e.stderr)
			}
			var d view.Directory
			// With a key of its own, a failure does not advise --key, which a reading has no need of.
			err = c.do(ctx, request{method: http.MethodPost, path: directoryPath(app, "sync"), key: rand.Text(), takes: api.MaxSync}, &d)
			if stop(); err != nil {
				return err
			}
			return e.print(d, func(w io.Writer) {
				fmt.Fprintf(w, "Read the directory of %s. Active people: %d. Departments: %d. Tags: %d.\n", app, d.People, d.Departments, d.Tags)
			})
		}),
	}
	cmd.Flags().StringVar(&app, "app", "", "the `APP`, in place of the argument")
	return cmd
}

// showReading draws the progress of an app's reading until it is stopped. It
// takes a copy of the client, which is not for two requests at once.
func showReading(ctx context.Context, c client, app string, terminal io.Writer) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	bar := progressbar.NewOptions(1,
		progressbar.OptionSetWriter(terminal),
		progressbar.OptionSetDescription("Reading the directory"),
		progressbar.OptionShowCount(),
		progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionClearOnFinish(),
	)
	var wg sync.WaitGroup
	wg.Go(func() {
		for sleep(ctx, progressInterval) {
			status, _ := c.status(ctx) // The request itself reports an outage.
			for _, a := range status.Apps {
				if reading := a.Directory.Reading; a.Name == app && reading != nil {
					// Storing it is one step more, and a full bar would not be drawn again.
					bar.ChangeMax(reading.Total + 1)
					_ = bar.Set(reading.Done)
				}
			}
		}
	})
	return func() {
		cancel()
		wg.Wait()
		_ = bar.Finish()
	}
}

func newDirectorySearchCommand(e *env) *cobra.Command {
	var app string
	var departments, tags bool
	var limit int
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "search [APP] [TEXT]",
		Short: "Find people, departments or tags by id or name",
		Long: `Find those in an app's directory whose id or name holds TEXT, in any case.
Without TEXT it lists all. With one app, it need not be named. A lone argument
is taken for APP if an app has that name.`,
		Example: `  dibs directory search ops 张
  dibs directory search ops --departments --limit 0 --out departments.csv`,
		Args: cobra.MaximumNArgs(2),
		RunE: e.withClient(func(ctx context.Context, c *client, args []string) (err error) {
			query := url.Values{}
			if last := len(args) - 1; last > 0 || last == 0 && (app != "" || !c.hasApp(ctx, args[0])) {
				query.Set("q", args[last])
				args = args[:last]
			}
			if app, err = c.chooseApp(ctx, app, args); err != nil {
				return err
			}
			switch {
			case departments:
				return writeListing(e, &output, departmentLayout(), pages[view.Department](ctx, e, c, directoryPath(app, "departments"), query, limit))
			case tags:
				return writeListing(e, &output, tagLayout(), pages[view.Tag](ctx, e, c, directoryPath(app, "tags"), query, limit))
			}
			return writeListing(e, &output, directoryPersonLayout(), pages[view.DirectoryPerson](ctx, e, c, directoryPath(app, "people"), query, limit))
		}),
	}
	cmd.Flags().StringVar(&app, "app", "", "the `APP`, in place of the argument")
	cmd.Flags().BoolVar(&departments, "departments", false, "find departments")
	cmd.Flags().BoolVar(&tags, "tags", false, "find tags")
	cmd.MarkFlagsMutuallyExclusive("departments", "tags")
	cmd.Flags().IntVar(&limit, "limit", 100, "stop after `N`; 0 lists all")
	output.declare(cmd, asTable)
	return cmd
}

func directoryPersonLayout() layout[view.DirectoryPerson] {
	return layout[view.DirectoryPerson]{table: []column[view.DirectoryPerson]{
		{"user", func(p view.DirectoryPerson) string { return p.User }},
		{"name", func(p view.DirectoryPerson) string { return p.Name }},
		{"active", func(p view.DirectoryPerson) string { return strconv.FormatBool(p.Active) }},
		{"leader", func(p view.DirectoryPerson) string { return p.Leader }},
		{"departments", func(p view.DirectoryPerson) string { return departmentRefsText(p.Departments) }},
	}}
}

func departmentLayout() layout[view.Department] {
	return layout[view.Department]{table: []column[view.Department]{
		{"id", func(d view.Department) string { return fmt.Sprint(d.ID) }},
		{"name", func(d view.Department) string { return d.Name }},
		{"parent", func(d view.Department) string { return fmt.Sprint(d.Parent) }},
		{"leaders", func(d view.Department) string { return joined(d.Leaders) }},
	}}
}

func tagLayout() layout[view.Tag] {
	return layout[view.Tag]{table: []column[view.Tag]{
		{"id", func(t view.Tag) string { return fmt.Sprint(t.ID) }},
		{"name", func(t view.Tag) string { return t.Name }},
		{"people", func(t view.Tag) string { return fmt.Sprint(t.People) }},
		{"departments", func(t view.Tag) string { return departmentRefsText(t.Departments) }},
	}}
}

func departmentRefsText(departments []view.DepartmentRef) string {
	return joined(view.Map(departments, func(d view.DepartmentRef) string { return strings.TrimSpace(fmt.Sprintf("%s (%d)", d.Name, d.ID)) }))
}

// printApps is the part of dibs status about apps and their directories.
func printApps(w io.Writer, c *client, apps []view.App) {
	if len(apps) > 0 {
		fmt.Fprintln(w, "\nAPP\tDIRECTORY\tPEOPLE\tDEPARTMENTS\tPROBLEM")
	}
	for _, a := range apps {
		d, state, news := a.Directory, string(a.Directory.State), ""
		if d.State == view.DirectoryRead {
			state = fmt.Sprintf("read %s ago", max(time.Since(d.ReadAt), 0).Round(time.Second))
		}
		if d.Reading != nil {
			state += fmt.Sprintf(", reading %d/%d", d.Reading.Done, d.Reading.Total)
		}
		switch {
		case a.Disabled:
			news = "WeCom has disabled the app"
		case a.Warned && a.DisableAt.IsZero():
			news = "WeCom will disable the app soon, as unused"
		case a.Warned:
			news = "WeCom will disable the app at " + c.clock(a.DisableAt) + ", as unused"
		}
		fmt.Fprintf(w, "%s\t%s\t%d\t%d\t%s\n", a.Name, state, d.People, d.Departments, plain(phrases(news, d.Problem)))
	}
}
