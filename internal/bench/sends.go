package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"dibs/internal/bench/fixture"
	"dibs/internal/card"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
	"dibs/store"
)

func newClaim(to view.Audience, priority card.Priority) view.NewCard {
	ticket := fixture.Ticket()
	return view.NewCard{App: fixture.App, To: to, Rule: card.RuleClaim, Title: ticket.Title, Text: ticket.Text, Priority: priority}
}

// urgent times high cards from their request to their arrival, while a backlog
// keeps every worker that it may use waiting for a slow WeCom.
func (b *bench) urgent(ctx context.Context) error {
	const (
		delay, trials = 200 * time.Millisecond, 5
		goal          = 2 // seconds
		// least is a backlog that outlasts the trials.
		least = 1000
	)
	notices, redraws := max(b.sized(10_000), least), max(b.sized(5000), least)
	b.standIn.behave(usualCompany(), delay)
	backlog := func(f *filler) {
		f.claim(toStaff(), newCards(redraws), 1)
		for i, id := range newCards(notices) {
			notice := card.Spec{Channel: appQueue, Rule: card.RuleNotice, Title: "通知：周五下午停电检修"}
			f.create(notice, card.Audience{Users: people(i%staff, 1)}, id)
		}
	}
	var waits []float64
	err := b.withDibs(ctx, dibsSetup{}, backlog, func(c *dibsCluster) error {
		sent, redrawn := b.standIn.sends.Load(), b.standIn.redraws.Load()
		if err := c.control(ctx, appQueue, store.Resume); err != nil {
			return err
		}
		draining := func() error {
			if s, r := int(b.standIn.sends.Load()-sent), int(b.standIn.redraws.Load()-redrawn); s == 0 || r == 0 || s >= notices || r >= redraws {
				return fmt.Errorf("the backlog should be draining, but %d notices and %d redraws have left", s, r)
			}
			return nil
		}
		if err := rig.Poll(ctx, rig.Patience, draining); err != nil {
			return err
		}
		for i := range trials {
			began := time.Now()
			made, err := c.Nodes[i%len(c.Nodes)].Create(ctx, newClaim(view.Audience{Users: people(i, 1)}, card.High))
			if err != nil {
				return err
			}
			got, err := b.standIn.await(ctx, made.ID)
			if err != nil || got.Users != person(i) {
				return errors.Join(err, fmt.Errorf("the card for %s went to %q", person(i), got.Users))
			}
			waits = append(waits, got.at.Sub(began).Seconds())
		}
		return errors.Join(draining(), c.checkQueue(ctx))
	})
	if err == nil {
		title := fmt.Sprintf("A high card behind %s notices and %s redraws", thousands(notices), thousands(redraws))
		b.report.print(title, table{{"Median wait, s", "Worst, s"}, {hundredths(quantile(waits, 0.5)), hundredths(slices.Max(waits))}})
		b.report.atMost(title+", worst", slices.Max(waits), goal, "s")
	}
	return err
}

// departments sends each department too few cards to use up anybody's allowance.
func (b *bench) departments(ctx context.Context) error {
	const (
		cardsEach, senders = 5, 16
		// goal is in seconds. A card that waited for an allowance would take longer.
		goal = 60
	)
	firm := newCompany(b.sized(200), departmentSize)
	b.standIn.behave(firm, 0)
	ids, departmentOf := make([]string, cardsEach*len(firm)), func(i int) int64 { return departmentAt(i % len(firm)) }
	var took time.Duration
	err := b.withDibs(ctx, dibsSetup{draining: true}, func(*filler) {}, func(c *dibsCluster) error {
		var asking errgroup.Group
		asking.SetLimit(senders)
		began := time.Now()
		for i := range ids {
			asking.Go(func() error {
				made, err := c.Nodes[i%len(c.Nodes)].Create(ctx, newClaim(view.Audience{Departments: []int64{departmentOf(i)}}, ""))
				ids[i] = made.ID
				return err
			})
		}
		if err := asking.Wait(); err != nil {
			return err
		}
		for i, id := range ids {
			got, err := b.standIn.await(ctx, id)
			if err != nil || got.Departments != strconv.FormatInt(departmentOf(i), 10) {
				return errors.Join(err, fmt.Errorf("the card for department %d went to %+v", departmentOf(i), got))
			}
			took = max(took, got.at.Sub(began))
		}
		return c.checkQueue(ctx)
	})
	if err == nil {
		title := fmt.Sprintf("%s cards to %s departments", thousands(len(ids)), thousands(len(firm)))
		b.report.print(title, table{{"All sent, s", "Cards a second"}, {hundredths(took.Seconds()), whole(float64(len(ids)) / took.Seconds())}})
		b.report.atMost(title+", all sent", took.Seconds(), goal, "s")
	}
	return err
}
