package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"dibs/internal/card"
)

const (
	p99Goal = 50 // milliseconds
	// warmUpTime is the untimed start of an open loop.
	warmUpTime = time.Second
)

// latency gives each press a card of its own, which is the most work that a press
// can cause: a decision, a backend call and redraws.
func (b *bench) latency(ctx context.Context) error {
	cards := newCards(b.pressesIn(warmUpTime) + b.pressesIn(b.duration))
	presses := pressesOn(cards, 1, card.MoveClaim)
	field := b.among(dibsDraining, dibsSlowDisk)
	results, err := b.inTurn(ctx, field, cards, func(label string, s system) (sample, error) {
		return b.measureSteady(ctx, label, s, presses)
	})
	if err != nil {
		return err
	}
	title := fmt.Sprintf("%d presses a second, open loop", b.rate)
	t := table{{"System", "p50, ms", "p99, ms", "Slowest, ms", "Jobs run meanwhile"}}
	for i, r := range results {
		t.add(r.title, tenths(r.median(sample.p50)), r.spread(sample.p99, tenths), r.spread(sample.slowest, tenths), whole(r.median(jobsRun)))
		if !field[i].dibs.previous {
			b.report.atMost(title+", p99: "+field[i].name, r.median(sample.p99), p99Goal, "ms")
		}
	}
	goals := []goal{{dibsSlowDisk, previous(dibsSlowDisk), 0.8}}
	judge(title+", p50", field, goals, func(i int) float64 { return results[i].median(sample.p50) }, b.report.atMost)
	judge(title+", p99", field, goals, func(i int) float64 { return results[i].median(sample.p99) }, b.report.atMost)
	b.report.print(title, t)
	b.report.printCPU(results)
	return nil
}

// measureSteady spends the first of the presses on warming up.
func (b *bench) measureSteady(ctx context.Context, label string, s system, presses []press) (sample, error) {
	loop, spare := openLoop{targets: s.targets(), rate: b.rate}, b.pressesIn(warmUpTime)
	if err := s.check(ctx, loop.drive(ctx, presses[:spare])); err != nil {
		return sample{}, fmt.Errorf("warm up: %w", err)
	}
	return b.measurePresses(ctx, label, s, func() []reply { return loop.drive(ctx, presses[spare:]) })
}

// measureDuring presses until work ends, or the presses run out.
func (b *bench) measureDuring(ctx context.Context, label string, s system, presses []press, work func() error) (sample, error) {
	var workErr error
	m, err := b.measurePresses(ctx, label, s, func() []reply {
		var working errgroup.Group
		pressing, stop := context.WithCancel(ctx)
		working.Go(func() error {
			defer stop()
			return work()
		})
		replies := openLoop{targets: s.targets(), rate: b.rate}.drive(pressing, presses)
		workErr = working.Wait()
		return replies
	})
	return m, errors.Join(workErr, err)
}
