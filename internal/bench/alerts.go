package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"dibs/internal/bench/fixture"
	"dibs/internal/card"
	"dibs/internal/view"
)

const (
	alertsInGroup = 10
	stormGoal     = 10 // seconds
	// alertSource sends to the few people who are on call, so most of a storm is merged.
	alertSource = "\n[alerts.prod]\napp = \"" + fixture.App + "\"\nto = { users = [%q, %q] }\n"
)

// alertReport is Alertmanager's webhook for a group in which so many alerts fire.
func alertReport(token string, group, alerts int, since time.Time) press {
	const (
		report = `{"version":"4","receiver":"dibs","status":"firing","groupKey":"{}:{cluster=\"c%d\"}","groupLabels":{"alertname":"DiskFull","cluster":"c%[1]d"},` +
			`"commonLabels":{"alertname":"DiskFull","cluster":"c%[1]d","severity":"critical"},"externalURL":"http://alertmanager.example.com","alerts":%s}`
		alert = `{"status":"firing","fingerprint":"%08x%08x","startsAt":%q,"endsAt":"0001-01-01T00:00:00Z","generatorURL":"http://prometheus.example.com/graph",` +
			`"labels":{"alertname":"DiskFull","cluster":"c%[1]d","instance":"db%[2]d:9100","job":"node","severity":"critical"},"annotations":{"summary":"磁盘快满了"}}`
	)
	n := 0
	body := fmt.Sprintf(report, group, jsonList(make([]struct{}, alerts), func(struct{}) string {
		n++
		return fmt.Sprintf(alert, group, n, since.Add(time.Duration(n)*time.Second).Format(time.RFC3339))
	}))
	const request = "POST /v1/alerts/prod HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
	return press{request: fmt.Appendf(nil, request, token, len(body), body)}
}

// storm is what a storm and its repeats came to.
type storm struct {
	taken rounds
	costs smallAndBig // of a press, and of a repeat
	heap  peakHeap
}

func (b *bench) alerts(ctx context.Context) error {
	groups, work := b.sized(1000), b.newBurst(b.presses/4, 1, card.MoveClaim)
	setup := dibsSetup{draining: true, config: fmt.Sprintf(alertSource, person(0), person(1))}
	var s storm
	for range b.rounds {
		err := b.withDibs(ctx, setup, tickets(work.cards), func(c *dibsCluster) error {
			if err := s.heap.watch(ctx, c, func() error { return b.measureStorm(ctx, c, groups, &s) }); err != nil {
				return err
			}
			m, err := b.measureBurst(ctx, "press", c, work)
			s.costs[0] = append(s.costs[0], m)
			return err
		})
		if err != nil {
			return err
		}
	}
	title := fmt.Sprintf("%s alerts in %s groups", thousands(groups*alertsInGroup), thousands(groups))
	b.report.print(title, table{
		{"Taken in, s", "Reports a second", "Peak heap, MiB"},
		{s.taken.spread(sample.seconds, tenths), whole(s.taken.median(sample.perSecond)), whole(float64(s.heap))},
	})
	b.report.atMost(title+": taken in", s.taken.median(sample.seconds), stormGoal, "s")
	b.report.atMost(title+": heap", float64(s.heap), heapGoal, "MiB")
	b.printGrowth("Cost against a press", [2]string{"a winning press", "an unchanged report"}, s.costs, 1)
	return nil
}

// measureStorm lets the alerts join their groups one at a time, each with a report of
// the whole group so far. It then pauses the queue, and repeats each group's last.
func (b *bench) measureStorm(ctx context.Context, c *dibsCluster, groups int, s *storm) error {
	since, waves := time.Now().Add(-time.Minute), make([][]press, alertsInGroup)
	for i := range waves {
		for group := range groups {
			waves[i] = append(waves[i], alertReport(c.Token, group, i+1, since))
		}
	}
	loop := newClosedLoop(c.apiAddresses(), b.connections)
	defer loop.close()
	var replies []reply
	post := func(label string, waves ...[]press) (sample, error) {
		return b.measure(ctx, label, c, func() (int, error) {
			before := len(replies)
			for _, wave := range waves {
				replies = append(replies, loop.drive(ctx, wave)...)
			}
			return len(replies) - before, nil
		})
	}
	taken, err := post("storm", waves...)
	if err := errors.Join(err, c.checkStorm(ctx, replies, groups), c.checkQueue(ctx), c.pause(ctx)); err != nil {
		return err
	}
	repeated, err := post("repeat", slices.Repeat(waves[alertsInGroup-1], cardsFor(b.presses/4, groups)))
	if err != nil {
		return err
	}
	s.taken, s.costs[1] = append(s.taken, taken), append(s.costs[1], repeated)
	return c.checkStorm(ctx, replies, groups)
}

// checkStorm wants each group to have one open card of its own, which counts all its alerts.
func (c *dibsCluster) checkStorm(ctx context.Context, replies []reply, groups int) error {
	ids := make([]string, groups)
	for i, r := range replies {
		var receipt view.AlertReceipt
		if r.err != nil || json.Unmarshal(r.body, &receipt) != nil {
			return errors.Join(r.err, fmt.Errorf("report %d has no receipt: %s", i, r.body))
		}
		if i < groups {
			ids[i] = receipt.CardID
		}
		if receipt.Created != (i < groups) || receipt.CardID != ids[i%groups] {
			return fmt.Errorf("report %d, of the group of %s, got %s", i, ids[i%groups], r.body)
		}
	}
	stored, err := c.API().CardsByID(ctx)
	if err != nil {
		return err
	}
	rest := view.Field{Name: "其余", Value: fmt.Sprintf("另有 %d 个", alertsInGroup-card.PlacesShown)}
	for _, id := range ids {
		if got := stored[id]; got.State != card.Open || !slices.Contains(got.Fields, rest) {
			return fmt.Errorf("%s should be open with %d alerts, but is %s with %v", id, alertsInGroup, got.State, got.Fields)
		}
	}
	return nil
}
