package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"dibs/internal/card"
	"dibs/internal/e2e/rig"
)

const (
	worstOutageGoal = 2.5 // seconds
	// calm is the least time under load before a kill. As much again is added at
	// random, so that kills fall anywhere between two heartbeats.
	calm = 300 * time.Millisecond
	// failoverRate is in presses a second. It times an outage to about 10 ms, and
	// leaves room for several systems on a small machine.
	failoverRate = 100
	// pressesPerKill sizes the supply of presses, of which one kill may take more.
	pressesPerKill = 5 * failoverRate
)

// outages is what a system's kills came to.
type outages struct {
	seconds    []float64
	slowest    time.Duration // of the presses that were answered
	unanswered int
}

func (o outages) median() float64 { return quantile(o.seconds, 0.5) }

func (b *bench) failover(ctx context.Context) error {
	return b.outages(ctx, "killed", (*rig.Process).Kill, []goal{
		{dibsDraining, stockEtcd, 1}, {dibsDraining, tunedEtcd, 1}, {dibsDraining, previous(dibsDraining), 0.3},
	})
}

// frozen stands for a machine that hangs or is unplugged: no connection closes.
func (b *bench) frozen(ctx context.Context) error {
	freeze := func(p *rig.Process) { p.Signal(syscall.SIGSTOP) }
	return b.outages(ctx, "frozen", freeze, []goal{{dibsDraining, previous(dibsDraining), 1}})
}

func (b *bench) outages(ctx context.Context, fate string, strike func(*rig.Process), goals []goal) error {
	const perCard = 2 // so that there is a wrong answer to give
	cards := newCards(cardsFor((b.kills+2)*pressesPerKill, perCard))
	presses := pressesOn(cards, perCard, card.MoveClaim)
	field := b.among(stockEtcd, tunedEtcd, dibsDraining)
	stocks, err := b.stocksFor(ctx, field, cards)
	if err != nil {
		return err
	}
	// The time goes on waiting for elections, so the systems spend it together.
	results := make([]outages, len(field))
	trials, trying := errgroup.WithContext(ctx)
	for i, c := range field {
		trials.Go(func() error {
			return b.using(trying, c, stocks[c.dibs.format()], func(s system) (err error) {
				results[i], err = b.killLeaders(trying, c.name, s.(replicated), strike, presses)
				return err
			})
		})
	}
	if err := trials.Wait(); err != nil {
		return err
	}
	t := table{{"System", "Median outage, s", "Best, s", "Worst, s", "Slowest answer, s", "Presses unanswered"}}
	for i, c := range field {
		o := results[i]
		t.add(c.title, hundredths(o.median()), hundredths(slices.Min(o.seconds)), hundredths(slices.Max(o.seconds)),
			hundredths(o.slowest.Seconds()), thousands(o.unanswered))
	}
	title := fmt.Sprintf("Leader %s %d times", fate, b.kills)
	b.report.print(title, t)
	judge(title+", median", field, goals, func(i int) float64 { return results[i].median() }, b.report.atMost)
	if last := len(field) - 1; last >= 0 && field[last].name == dibsDraining {
		b.report.atMost(title+", worst", slices.Max(results[last].seconds), worstOutageGoal, "s")
	}
	return nil
}

func (b *bench) killLeaders(ctx context.Context, label string, s replicated, strike func(*rig.Process), presses []press) (o outages, err error) {
	var all []reply
	for range b.kills {
		outage, replies, err := killLeader(ctx, s, strike, presses[len(all):])
		if err == nil {
			err = s.revive(ctx)
		}
		if err != nil {
			return o, err
		}
		log.Printf("%s %s: %.2f s", b.row, label, outage.Seconds())
		o.seconds, all = append(o.seconds, outage.Seconds()), append(all, replies...)
	}
	// An unanswered press may have won, so nothing can be said of its card.
	doubtful := map[card.ID]bool{}
	for _, r := range all {
		if r.err != nil {
			doubtful[r.card] = true
			o.unanswered++
		} else {
			o.slowest = max(o.slowest, r.took())
		}
	}
	return o, s.check(ctx, slices.DeleteFunc(all, func(r reply) bool { return doubtful[r.card] }))
}

// killLeader returns the time from the strike to the first answer to a press that
// was made after it. The leader is dead when it returns.
func killLeader(ctx context.Context, s replicated, strike func(*rig.Process), presses []press) (time.Duration, []reply, error) {
	leader, targets, err := s.leader(ctx)
	if err != nil {
		return 0, nil, err
	}
	pressing, stop := context.WithCancel(ctx)
	defer stop()
	var goneAt, backAt atomic.Pointer[time.Time]
	loop := openLoop{targets: targets, rate: failoverRate, watch: func(r reply) {
		if gone := goneAt.Load(); gone != nil && r.err == nil && r.began.After(*gone) && backAt.CompareAndSwap(nil, &r.ended) {
			stop()
		}
	}}
	driven := make(chan []reply)
	go func() { driven <- loop.drive(pressing, presses) }()

	rig.Pause(ctx, calm+rand.N(calm))
	killedAt := time.Now()
	strike(leader)
	goneAt.Store(new(time.Now()))
	rig.Pause(pressing, rig.Patience)
	leader.Kill() // or presses that are stuck on a frozen one would hold up the next trial
	replies := <-driven
	if backAt.Load() == nil {
		return 0, nil, errors.Join(errors.New("the presses ran out before one was answered"), ctx.Err())
	}
	return backAt.Load().Sub(killedAt), replies, nil
}
