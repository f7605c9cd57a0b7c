package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"dibs/cluster"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
)

// choreWait bounds a backup or a comparison.
const choreWait = 15 * time.Minute

// repeatedly runs work again and again for at least a round's length, with presses
// going on. It also returns the mean time of a run.
func (b *bench) repeatedly(ctx context.Context, row string, a *agedCluster, pressing time.Duration, work func() error) (m sample, each time.Duration, err error) {
	m, err = b.measureDuring(ctx, fmt.Sprint(a.count, "-", row), a, a.cards.presses(b.pressesIn(pressing)), func() error {
		for began, n := time.Now(), 1; time.Since(began) < b.duration; n++ {
			if err := work(); err != nil {
				return err
			}
			each = time.Since(began) / time.Duration(n)
		}
		return nil
	})
	return m, each, err
}

func (b *bench) backups(ctx context.Context, a *agedCluster) error {
	leader, err := a.Leader(ctx)
	if err != nil {
		return err
	}
	m, each, err := b.repeatedly(ctx, backupRow, a, max(chorePressing, b.duration), func() error { return download(ctx, leader.Client, "/v1/backup") })
	if err == nil {
		a.backingUp, a.backupTime = m, each
	}
	return err
}

// download reads an answer to its end, and keeps none of it.
func download(ctx context.Context, api rig.Client, path string) error {
	ctx, cancel := context.WithTimeout(ctx, choreWait)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, api.URL+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+api.Token)
	response, err := api.HTTP.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", path, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// printChore judges the presses during a chore by those on the same store without it.
func (b *bench) printChore(a *agedCluster, what string, m sample, each time.Duration) {
	steady := a.steady.median(sample.p99)
	b.report.print(a.title()+": "+what, table{{"Takes, s", "p99 meanwhile, ms", "p99 before, ms"}, {hundredths(each.Seconds()), tenths(m.p99()), tenths(steady)}})
	b.report.atMost(a.title()+": p99 during "+what, m.p99()/steady, growthGoal, "×")
}

// monthsReport asks the leader for one report after another.
func (b *bench) monthsReport(ctx context.Context, a *agedCluster) error {
	const month, goal = 30 * 24 * time.Hour, 2 // seconds
	leader, err := a.Leader(ctx)
	if err != nil {
		return err
	}
	// A history that is being reused ends earlier than now.
	until, want := time.Now().UTC().Add(-historyKeeps), a.count/int(historySpan/month)
	path := fmt.Sprintf("/v1/report?since=%s&until=%s", until.Add(-month).Format(time.RFC3339), until.Format(time.RFC3339))
	m, each, err := b.repeatedly(ctx, reportRow, a, 2*b.duration, func() error {
		report, err := rig.Get[view.CardReport](ctx, leader.Client, path)
		won := 0
		for _, winner := range report.Items {
			won += winner.Cards
		}
		if total := report.Total; err == nil && (won < want-1 || won > want+1 || total.Cards != won || total.Outcomes.Claimed != won) {
			err = fmt.Errorf("expected %d claimed cards, but the winners have %d, and the total is %+v", want, won, total)
		}
		return err
	})
	if err == nil {
		b.printChore(a, "a month's report", m, each)
		b.report.atMost(a.title()+": a month's report", each.Seconds(), goal, "s")
	}
	return err
}

// comparison has the nodes compare their contents once. Even if that stopped all
// presses, it could cost no more of a rate than its share of the time.
func (b *bench) comparison(ctx context.Context, a *agedCluster) error {
	const goal = 5 // percent
	doctor := func() (view.Doctor, error) { return rig.Get[view.Doctor](ctx, a.API(), "/v1/doctor") }
	presses := a.cards.presses(b.pressesIn(chorePressing))
	var took time.Duration
	m, err := b.measureDuring(ctx, fmt.Sprint(a.count, "-", compareRow), a, presses, func() error {
		began := time.Now()
		if _, err := doctor(); err != nil { // which begins one
			return err
		}
		for {
			ended, err := metric(ctx, a.Nodes[0].APIAddress, "dibs_data_compared_timestamp_seconds")
			if took = time.UnixMicro(int64(ended * 1e6)).Sub(began); err != nil || took > 0 {
				return err
			}
			if !rig.Pause(ctx, time.Second) || time.Since(began) > choreWait {
				return errors.New("the comparison did not end")
			}
		}
	})
	if err != nil {
		return err
	}
	found, err := doctor()
	if err != nil || !slices.ContainsFunc(found.Findings, func(f view.Finding) bool { return f.Check == "contents" && f.Level == view.OK }) {
		return errors.Join(err, fmt.Errorf("the nodes were not all found alike: %+v", found.Findings))
	}
	b.printChore(a, "a comparison", m, took)
	b.report.atMost(a.title()+": share of the time in comparisons", 100*took.Seconds()/cluster.DefaultCompareEvery.Seconds(), goal, "%")
	return nil
}
