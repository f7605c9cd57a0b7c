package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"dibs/internal/bench/fixture"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
)

// shifts asks for the coming year of a usual rota, and of the one with the most shifts.
func (b *bench) shifts(ctx context.Context) error {
	const goal, trials, year, start = 100, 10, 365 * 24 * time.Hour, "2020-01-06T09:00" // the goal is in milliseconds
	rotas := []struct {
		name   string
		layers []view.Layer
		least  int // shifts
	}{
		{"days and nights", []view.Layer{
			{Users: people(0, 3), Start: start, Turn: "1w"},
			{Users: people(3, 2), Start: start, Turn: "1d", Days: view.Days{"workdays"}, Hours: "09:00-18:00"},
		}, 2 * 5 * 52},
		{"hourly turns", []view.Layer{{Users: people(0, 5), Start: start, Turn: "1h"}}, 365 * 24},
	}
	since := time.Now().UTC().Truncate(time.Second)
	path := fmt.Sprintf("/v1/rotas/ops/shifts?since=%s&until=%s", since.Format(time.RFC3339), since.Add(year).Format(time.RFC3339))
	return b.withDibs(ctx, dibsSetup{}, func(*filler) {}, func(c *dibsCluster) error {
		t := table{{"Rota", "Shifts", "Median, ms", "Slowest, ms"}}
		for _, r := range rotas {
			definition := view.Rota{App: fixture.App, Fallback: []string{visitor}, Layers: r.layers}
			if err := c.API().Call(ctx, http.MethodPut, "/v1/rotas/ops", definition, nil); err != nil {
				return err
			}
			var unread string // decoding is the driver's work
			times, err := timeEach(trials, func() error { return c.API().Call(ctx, http.MethodGet, path, nil, &unread) })
			if err != nil {
				return err
			}
			got, err := rig.Get[view.Shifts](ctx, c.API(), path)
			if err == nil {
				err = checkShifts(got.Items, r.least, since, since.Add(year))
			}
			if err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
			t.add(r.name, thousands(len(got.Items)), tenths(quantile(times, 0.5)), tenths(slices.Max(times)))
			b.report.atMost("A year of shifts: "+r.name, quantile(times, 0.5), goal, "ms")
		}
		b.report.print("A year of shifts", t)
		return nil
	})
}

// checkShifts wants one person of the layers on call at every moment of a span.
func checkShifts(shifts []view.Shift, least int, since, until time.Time) error {
	if len(shifts) < least || shifts[0].Start.After(since) || shifts[len(shifts)-1].End.Before(until) {
		return fmt.Errorf("expected at least %d shifts that cover the year, and got %d", least, len(shifts))
	}
	for i, s := range shifts {
		if len(s.Users) != 1 || s.Users[0] == visitor || i > 0 && !s.Start.Equal(shifts[i-1].End) {
			return fmt.Errorf("shift %d, %+v, is not one person's, or does not follow the last", i, s)
		}
	}
	return nil
}
