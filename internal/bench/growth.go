package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"dibs/internal/bench/fixture"
	"dibs/internal/card"
	"dibs/internal/e2e/rig"
	"dibs/store"
)

// drainWait bounds the running of a round's jobs.
const drainWait = 5 * time.Minute

// smallAndBig is one case of each size, the small one first.
type smallAndBig [2]rounds

// compare starts a paused cluster from each of two stores in turn, in each round.
// add makes the store of a size, and measure gets the size's place in sizes.
func (b *bench) compare(ctx context.Context, sizes [2]int, add func(f *filler, size int), measure func(c *dibsCluster, i int) error) (err error) {
	var stocks [2]string
	for i, size := range sizes {
		if stocks[i], err = b.stock(ctx, store.Format, "", func(f *filler) { add(f, size) }); err != nil {
			return err
		}
	}
	for range b.rounds {
		for i, stock := range stocks {
			c, err := b.startDibs(ctx, stock, dibsSetup{})
			if err != nil {
				return err
			}
			err = measure(c, i)
			if c.close(); err != nil {
				return err
			}
		}
	}
	return nil
}

// printGrowth judges by whichever has grown more, the elapsed time or the CPU's.
func (b *bench) printGrowth(title string, titles [2]string, costs smallAndBig, goal float64) {
	t := table{{"Case", "Elapsed, µs", "CPU of the nodes, µs"}}
	var results []result
	for i, r := range costs {
		t.add(titles[i], r.spread(sample.wallEach, tenths), r.spread(sample.cpuEach, tenths))
		results = append(results, result{titles[i], r})
	}
	growth := func(cost func(sample) float64) float64 { return costs[1].median(cost) / costs[0].median(cost) }
	t.add("Ratio", hundredths(growth(sample.wallEach)), hundredths(growth(sample.cpuEach)))
	b.report.print(title, t)
	b.report.printCPU(results)
	b.report.atMost(title+": "+titles[1], max(growth(sample.wallEach), growth(sample.cpuEach)), goal, "×")
}

// polls is a cluster whose cards each hold some earlier answers.
type polls struct {
	*dibsCluster
	earlier int
}

func (p polls) check(ctx context.Context, replies []reply) error {
	if err := errors.Join(ctx.Err(), checkAllSay(replies, saysRecorded)); err != nil {
		return err
	}
	stored, err := p.API().Card(ctx, replies[0].card.String())
	if want := p.earlier + raceSize; err == nil && stored.Answers != want {
		err = fmt.Errorf("%s holds %d answers, not %d", stored.ID, stored.Answers, want)
	}
	return err
}

func (b *bench) answers(ctx context.Context) error {
	work, sizes := b.newBurst(b.presses/4, raceSize, card.MoveAnswer), [2]int{0, b.crowd}
	add := func(f *filler, earlier int) {
		notice := fixture.Ticket()
		notice.Rule = card.RulePoll
		f.send(notice, toStaff(), work.cards...)
		for _, id := range work.cards {
			for n := range earlier {
				f.press(id.String(), person(staff+n), card.MoveAnswer)
			}
		}
	}
	var costs smallAndBig
	err := b.compare(ctx, sizes, add, func(c *dibsCluster, i int) error {
		m, err := b.measureBurst(ctx, fmt.Sprint(sizes[i]), polls{c, sizes[i]}, work)
		costs[i] = append(costs[i], m)
		return err
	})
	if err == nil {
		b.printGrowth("Cost of an answer", [2]string{"a new card", thousands(b.crowd) + " answers on the card"}, costs, growthGoal)
	}
	return err
}

// jobs presses while the queue is paused, and then lets as many backend calls run
// as those presses queued.
func (b *bench) jobs(ctx context.Context) error {
	work, sizes := b.newBurst(b.presses/4, 1, card.MoveClaim), [2]int{0, b.backlog}
	add := func(f *filler, backlog int) {
		f.claim(toStaff(), newCards(backlog), 1)
		f.redraw()
		tickets(work.cards)(f)
	}
	var presses, calls smallAndBig
	err := b.compare(ctx, sizes, add, func(c *dibsCluster, i int) error {
		pressed, err := b.measureBurst(ctx, fmt.Sprintf("%d-press", sizes[i]), c, work)
		if err != nil {
			return err
		}
		called, err := b.measure(ctx, fmt.Sprintf("%d-job", sizes[i]), c, func() (int, error) { return b.drain(ctx, c, len(work.timed)) })
		presses[i], calls[i] = append(presses[i], pressed), append(calls[i], called)
		return errors.Join(err, c.checkQueue(ctx))
	})
	if err == nil {
		titles := [2]string{"no older jobs", thousands(b.backlog) + " older jobs waiting"}
		b.printGrowth("Cost of a press", titles, presses, growthGoal)
		b.printGrowth("Cost of a backend call", titles, calls, growthGoal)
	}
	return err
}

// drain resumes the backend's queue, and returns once at least so many calls have come.
func (b *bench) drain(ctx context.Context, c *dibsCluster, count int) (calls int, err error) {
	ctx, cancel := context.WithTimeout(ctx, drainWait)
	defer cancel()
	before := b.standIn.backendCalls.Load()
	if err := c.control(ctx, backendQueue, store.Resume); err != nil {
		return 0, err
	}
	for calls < count {
		if !rig.Pause(ctx, 5*time.Millisecond) {
			return calls, fmt.Errorf("only %d of %d backend calls came: %w", calls, count, ctx.Err())
		}
		calls = int(b.standIn.backendCalls.Load() - before)
	}
	return calls, nil
}
