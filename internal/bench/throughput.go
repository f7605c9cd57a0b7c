package main

import (
	"context"
	"fmt"

	"dibs/internal/card"
)

func (b *bench) race(ctx context.Context) error {
	title := fmt.Sprintf("%d connections, %d presses a card", b.connections, raceSize)
	return b.throughput(ctx, title, raceSize, b.among(null, plainRedis, durableRedis, stockEtcd, dibsPaused, dibsDraining), []goal{
		{dibsPaused, plainRedis, 1}, {dibsPaused, durableRedis, 0.8}, {dibsPaused, stockEtcd, 2.5}, {dibsPaused, previous(dibsPaused), 1},
	})
}

func (b *bench) single(ctx context.Context) error {
	title := fmt.Sprintf("%d connections, one press a card", b.connections)
	return b.throughput(ctx, title, 1, b.among(null, plainRedis, durableRedis, stockEtcd, dibsPaused, dibsUnraised, dibsDraining), []goal{
		{dibsPaused, durableRedis, 1}, {dibsPaused, stockEtcd, 1.4}, {dibsPaused, dibsUnraised, 0.95},
		{dibsPaused, previous(dibsPaused), 1.15}, {dibsDraining, previous(dibsDraining), 1.25},
	})
}

// burst is the presses of a closed loop. The first few open the connections and
// warm the system up, on cards of their own.
type burst struct {
	cards         []card.ID
	warmUp, timed []press
}

func (b *bench) newBurst(presses, perCard int, move card.Move) burst {
	spare := cardsFor(max(presses/10, 2*b.connections), perCard)
	cards := newCards(spare + cardsFor(presses, perCard))
	all := pressesOn(cards, perCard, move)
	return burst{cards: cards, warmUp: all[:spare*perCard], timed: all[spare*perCard:]}
}

func (b *bench) measureBurst(ctx context.Context, label string, s system, work burst) (sample, error) {
	loop := newClosedLoop(s.targets(), b.connections)
	defer loop.close()
	if err := s.check(ctx, loop.drive(ctx, work.warmUp)); err != nil {
		return sample{}, fmt.Errorf("warm up: %w", err)
	}
	return b.measurePresses(ctx, label, s, func() []reply { return loop.drive(ctx, work.timed) })
}

// inTurn measures each contender once in each round, so that all of them share
// the machine's good and bad minutes.
func (b *bench) inTurn(ctx context.Context, field []contender, cards []card.ID, measure func(label string, s system) (sample, error)) ([]result, error) {
	stocks, err := b.stocksFor(ctx, field, cards)
	if err != nil {
		return nil, err
	}
	results := make([]result, len(field))
	for range b.rounds {
		for i, c := range field {
			err := b.using(ctx, c, stocks[c.dibs.format()], func(s system) error {
				m, err := measure(c.name, s)
				results[i] = result{c.title, append(results[i].rounds, m)}
				return err
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return results, nil
}

func (b *bench) throughput(ctx context.Context, title string, perCard int, field []contender, goals []goal) error {
	work := b.newBurst(b.presses, perCard, card.MoveClaim)
	results, err := b.inTurn(ctx, field, work.cards, func(label string, s system) (sample, error) {
		return b.measureBurst(ctx, label, s, work)
	})
	if err != nil {
		return err
	}
	t := table{{"System", "Presses a second", "p50, ms", "p99, ms", "Jobs run meanwhile"}}
	for _, r := range results {
		t.add(r.title, r.spread(sample.perSecond, whole), tenths(r.median(sample.p50)), tenths(r.median(sample.p99)), whole(r.median(jobsRun)))
	}
	judge(title, field, goals, func(i int) float64 { return results[i].median(sample.perSecond) }, b.report.atLeast)
	b.report.print(title, t)
	b.report.printCPU(results)
	return nil
}

func jobsRun(s sample) float64 { return float64(s.jobs) }
