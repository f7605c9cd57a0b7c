package cli

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"dibs/internal/card"
	"dibs/internal/view"
)

// reportTime allows for a large store that has to be read from the disk.
const reportTime = 2 * time.Minute

// periodFlags say what time a report covers.
type periodFlags struct{ since, until string }

func (f *periodFlags) declare(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.since, "since", "30d", "from this `TIME` on: "+momentForms)
	cmd.Flags().StringVar(&f.until, "until", "", "up to this `TIME`, which is left out")
}

// fetch reads a report for the period, with the other parameters that are not empty.
func (f *periodFlags) fetch(ctx context.Context, c *client, path string, query map[string]string, report any) (err error) {
	if query["since"], err = moment("since", f.since, c.zone); err != nil {
		return err
	}
	if query["until"], err = moment("until", f.until, c.zone); err != nil {
		return err
	}
	return c.do(ctx, request{method: http.MethodGet, path: path + "?" + filters(query).Encode(), takes: reportTime}, report)
}

func newReportCommand(e *env) *cobra.Command {
	var period periodFlags
	var output outputFlags
	var alerts bool
	given := map[string]*string{}
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Count cards by outcome, and say how long they took",
		Long: `Count the cards that were made in some time, with the median and the 90th
percentile of the time to decide and to end. A table ends with the total, in
which each card counts once.`,
		Example: `  dibs report --by winner --since 7d
  dibs report --by day --alerts
  dibs report --by app --since 2026-01-01 --until 2026-02-01 --out january.csv`,
		Args: cobra.NoArgs,
		RunE: e.withClient(func(ctx context.Context, c *client, _ []string) error {
			as, err := output.choose(e.json)
			if err != nil {
				return err
			}
			query := map[string]string{"alerts": strconv.FormatBool(alerts)}
			for parameter, value := range given {
				query[parameter] = *value
			}
			var report view.CardReport
			if err := period.fetch(ctx, c, "/v1/report", query, &report); err != nil {
				return err
			}
			if as == asTable {
				report.Items = append(report.Items, view.ReportRow{Key: "(total)", Figures: report.Total})
			}
			return writeListing(e, &output, reportLayout(report), func(take func([]view.ReportRow) error) error { return take(report.Items) })
		}),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	given["by"] = flags.String("by", string(card.ByWinner), "a row for each `WHAT`: winner, app, rule, client, pool or day")
	period.declare(cmd)
	given["app"] = flags.String("app", "", "only cards of the app `NAME`")
	given["bot"] = flags.String("bot", "", "only cards of the bot `NAME`")
	given["rule"] = flags.String("rule", "", "only this `RULE`: claim, approve, poll or notice")
	given["client"] = flags.String("client", "", "only cards that the client `NAME` asked for")
	given["pool"] = flags.String("pool", "", "only cards of this `POOL`")
	flags.BoolVar(&alerts, "alerts", false, "only the cards of alerts")
	output.declare(cmd, asTable)
	cmd.AddCommand(newHoursCommand(e))
	return cmd
}

func newHoursCommand(e *env) *cobra.Command {
	var period periodFlags
	var output outputFlags
	var app, rota string
	cmd := &cobra.Command{
		Use:     "hours",
		Short:   "Sum up each person's hours on call, by workdays and rest days",
		Example: `  dibs report hours --since 2026-01-01 --until 2026-02-01 --out january.csv`,
		Args:    cobra.NoArgs,
		RunE: e.withClient(func(ctx context.Context, c *client, _ []string) error {
			var report view.HoursReport
			if err := period.fetch(ctx, c, "/v1/report/hours", map[string]string{"app": app, "rota": rota}, &report); err != nil {
				return err
			}
			for _, warning := range report.Warnings {
				fmt.Fprintln(e.stderr, "dibs: warning:", plain(warning))
			}
			return writeListing(e, &output, layout[view.HoursRow]{table: []column[view.HoursRow]{
				{"user", func(r view.HoursRow) string { return r.User }},
				{"name", func(r view.HoursRow) string { return r.Name }},
				{"rota", func(r view.HoursRow) string { return r.Rota }},
				{"workday_hours", func(r view.HoursRow) string { return decimal(r.Workdays) }},
				{"restday_hours", func(r view.HoursRow) string { return decimal(r.Restdays) }},
			}}, func(take func([]view.HoursRow) error) error { return take(report.Items) })
		}),
	}
	period.declare(cmd)
	cmd.Flags().StringVar(&app, "app", "", "only the rotas of the app `NAME`")
	cmd.Flags().StringVar(&rota, "rota", "", "only the rota `NAME`")
	output.declare(cmd, asTable)
	return cmd
}

// reportLayout leaves out of a table the outcomes that no card has.
func reportLayout(report view.CardReport) (l layout[view.ReportRow]) {
	type col = column[view.ReportRow]
	l.table = []col{{string(report.By), func(r view.ReportRow) string { return r.Key }}}
	if report.By == card.ByWinner {
		l.table = append(l.table, col{"name", func(r view.ReportRow) string { return r.Name }})
	}
	l.table = append(l.table, col{"cards", func(r view.ReportRow) string { return strconv.Itoa(r.Cards) }})
	l.csv = append(l.csv, l.table...)

	counts := func(o view.Outcomes) []int {
		return []int{o.Claimed, o.Approved, o.Rejected, o.Closed, o.Open, o.Completed, o.Expired, o.Cancelled, o.Failed}
	}
	for i, name := range []string{"claimed", "approved", "rejected", "closed", "open", "completed", "expired", "cancelled", "failed"} {
		count := col{name, func(r view.ReportRow) string { return strconv.Itoa(counts(r.Outcomes)[i]) }}
		if l.csv = append(l.csv, count); counts(report.Total.Outcomes)[i] > 0 {
			l.table = append(l.table, count)
		}
	}

	timed := func(name string, timing func(view.ReportRow) *view.Timing, seconds func(*view.Timing) float64) {
		written := func(write func(float64) string) func(view.ReportRow) string {
			return func(r view.ReportRow) string {
				if timing(r) == nil {
					return ""
				}
				return write(seconds(timing(r)))
			}
		}
		l.table, l.csv = append(l.table, col{name, written(spanText)}), append(l.csv, col{name + "_seconds", written(decimal)})
	}
	toDecide, toEnd := func(r view.ReportRow) *view.Timing { return r.ToDecide }, func(r view.ReportRow) *view.Timing { return r.ToEnd }
	median, p90 := func(t *view.Timing) float64 { return t.Median }, func(t *view.Timing) float64 { return t.P90 }
	timed("decide_median", toDecide, median)
	timed("decide_p90", toDecide, p90)
	timed("end_median", toEnd, median)
	timed("end_p90", toEnd, p90)
	return l
}

func decimal(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

// spanText keeps the two largest units.
func spanText(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	switch {
	case d >= 24*time.Hour:
		d = d.Round(time.Hour)
	case d >= time.Hour:
		d = d.Round(time.Minute)
	case d >= time.Minute:
		d = d.Round(time.Second)
	default:
		return strconv.FormatFloat(seconds, 'f', 1, 64) + "s"
	}
	return string(view.DurationOf(d))
}
