package api

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"dibs/internal/card"
	"dibs/internal/oncall"
	"dibs/internal/rota"
	"dibs/internal/view"
	"dibs/store"
)

const maxReports = 16

func (s *Server) reportRoutes() {
	// A node makes one report at a time, which leaves its other cores to the presses.
	waiting, turn := newGate("reports", maxReports), semaphore.NewWeighted(1)
	report := on("GET /v1/report", "get-report", anyone(), "Count cards by outcome, and say how long they took")
	report.gate = func(*http.Request) *gate { return waiting }
	handle(s, report, func(ctx context.Context, in *reportInput) (*body[view.CardReport], error) {
		return answer(s.makeReport(ctx, in, turn))
	})
	handle(s, on("GET /v1/report/hours", "get-hours", anyone(), "Sum up each person's hours on call, by workdays and rest days"), s.reportHours)
}

// Period is the time that a report covers.
type Period struct {
	Since string `query:"since" example:"2026-01-01" doc:"An RFC 3339 time, or a date for the start of that day in the cluster's zone."`
	Until string `query:"until" doc:"The first moment that is left out, given like since."`
}

func (p Period) parse(zone *time.Location) (since, until card.Time, err error) {
	parse := func(location, text string) (card.Time, error) {
		if day, err := time.ParseInLocation(time.DateOnly, text, zone); err == nil {
			return max(card.At(day), 1), nil
		}
		t, err := parseTime(location, text)
		if err != nil {
			return 0, invalid(location, "must be a date such as 2026-01-02, or a time such as 2026-01-02T15:04:05+08:00")
		}
		return t, nil
	}
	if since, err = parse("query.since", p.Since); err != nil {
		return 0, 0, err
	}
	if until, err = parse("query.until", p.Until); until != 0 && until <= since {
		return 0, 0, invalid("query.until", "must be later than since; it is the first moment that is left out")
	}
	return since, until, err
}

type reportInput struct {
	By card.Grouping `query:"by" enum:"winner,app,rule,client,pool,day" default:"winner"`
	Period
	App    string    `query:"app" maxLength:"256"`
	Bot    string    `query:"bot" maxLength:"256"`
	Rule   card.Rule `query:"rule" enum:"claim,approve,poll,notice"`
	Client string    `query:"client" maxLength:"256"`
	Pool   string    `query:"pool" maxLength:"256"`
	Alerts bool      `query:"alerts" doc:"Only the cards of alerts."`
}

func (in *reportInput) selects(o *card.Outline, channel card.Destination) bool {
	return (channel == "" || channel == o.Channel) && (in.Rule == "" || in.Rule == o.Rule) &&
		(in.Client == "" || in.Client == o.Client) && (in.Pool == "" || in.Pool == o.Pool) && (o.Alert || !in.Alerts)
}

func (s *Server) makeReport(ctx context.Context, in *reportInput, turn *semaphore.Weighted) (v view.CardReport, err error) {
	c := callerOf(ctx)
	zone := c.setup.Painter.Zone
	since, until, err := in.parse(zone)
	if err != nil {
		return v, err
	}
	channel, err := channelOf(in.App, in.Bot)
	if err != nil {
		return v, err
	}
	if err := s.read(ctx, func(*store.Tx) error { return nil }); err != nil {
		return v, err
	}
	if err := turn.Acquire(ctx, 1); err != nil {
		return v, err
	}
	defer turn.Release(1)

	report, sees := card.NewReport(in.By, zone), c.seesOutline()
	err = s.cluster.Store().EachOutline(ctx, since, until, func(o *card.Outline) {
		if in.selects(o, channel) && sees(o) {
			report.Add(o)
		}
	})
	if err != nil {
		return v, err
	}
	v = view.CardReport{By: in.By, Since: view.TimeOf(since), Until: view.TimeOf(until), TimeZone: zone.String(), Total: view.FiguresOf(report.Total)}
	v.Items = view.Map(report.Rows(), func(row *card.Row) view.ReportRow {
		shown := view.ReportRow{Key: row.Key, Figures: view.FiguresOf(row.Figures)}
		if in.By == card.ByWinner {
			shown.Name = onlyName(row.Key, s.node.Namer(row.Channel).Name)
		}
		return shown
	})
	return v, nil
}

// seesOutline is sees for a long run of cards, most of which are like the one before.
func (c caller) seesOutline() func(*card.Outline) bool {
	var last card.Spec
	var seen bool
	return func(o *card.Outline) bool {
		if o.Channel != last.Channel || o.Client != last.Client {
			last.Channel, last.Client = o.Channel, o.Client
			seen = c.sees(&last)
		}
		return seen
	}
}

// usualHoursSpan is how far back hours are counted, unless a request says.
const usualHoursSpan = 30 * 24 * time.Hour

type hoursInput struct {
	Period
	App  string `query:"app" maxLength:"256" doc:"Only the rotas of this app."`
	Rota string `query:"rota" maxLength:"63"`
}

func (s *Server) reportHours(ctx context.Context, in *hoursInput) (*body[view.HoursReport], error) {
	c := callerOf(ctx)
	since, until, err := in.parse(c.setup.Painter.Zone)
	if err != nil {
		return nil, err
	}
	until = cmp.Or(until, max(now(), since))
	since = cmp.Or(since, until.Add(-usualHoursSpan))
	if problem := rota.SpanProblem(since, until); problem != "" {
		return nil, invalid("query.until", problem)
	}
	report := view.HoursReport{Since: since.Time(), Until: until.Time(), Items: []view.HoursRow{}}
	err = s.read(ctx, func(tx *store.Tx) error {
		rotas, err := in.rotas(ctx, tx)
		for _, r := range rotas {
			for _, hours := range r.Hours(since, until) {
				member, _ := tx.Directory(r.Channel()).Member(hours.User)
				report.Items = append(report.Items, view.HoursOf(r.Name, hours, member.Name))
			}
			// Which days are rest days depends on the calendar, even if the shifts do not.
			for year := since.Time().In(r.Zone).Year(); year <= (until - 1).Time().In(r.Zone).Year(); year++ {
				days, _ := tx.Rotas().Calendar().Year(year)
				if warning := oncall.MissingYear(year).String(); len(days.Days) == 0 && !slices.Contains(report.Warnings, warning) {
					report.Warnings = append(report.Warnings, warning)
				}
			}
		}
		return err
	})
	slices.SortStableFunc(report.Items, func(a, b view.HoursRow) int { return strings.Compare(card.UserKey(a.User), card.UserKey(b.User)) })
	return answer(report, err)
}

func (in *hoursInput) rotas(ctx context.Context, tx *store.Tx) ([]*oncall.Rota, error) {
	if in.Rota != "" {
		if _, err := (RotaPath{in.Rota}).find(ctx, tx); err != nil {
			return nil, err
		}
	}
	all, err := oncall.All(tx, now())
	return slices.DeleteFunc(all, func(r *oncall.Rota) bool {
		return !callerOf(ctx).mayUse(r.Channel()) || in.App != "" && in.App != r.App || in.Rota != "" && in.Rota != r.Name
	}), err
}
