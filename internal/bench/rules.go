package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"dibs/internal/bench/fixture"
	"dibs/internal/card"
)

// heldTicket stays with its winner.
func heldTicket() card.Spec {
	spec := fixture.Ticket()
	spec.Hold, spec.Backend, spec.Hears = true, "", nil
	return spec
}

// capped compares presses on plain cards, with none held, and on capped ones in a full pool.
func (b *bench) capped(ctx context.Context) error {
	const heldEach = 10
	work, held := b.newBurst(b.presses/4, 1, card.MoveClaim), b.sized(10_000)*heldEach
	// The first person reaches the cap with their last press, and is then refused one more.
	limit, oneMore := heldEach+cardsFor(len(work.cards), staff), newCards(1)
	add := func(f *filler, held int) {
		spec, ids := heldTicket(), newCards(held)
		if held > 0 {
			spec.Pool, spec.MaxHeld = "desk", limit
		}
		f.send(spec, toStaff(), ids...)
		for i, id := range ids {
			f.press(id.String(), person(i%(held/heldEach)), card.MoveClaim)
		}
		f.redraw()
		f.send(spec, toStaff(), append(oneMore, work.cards...)...)
	}
	var costs smallAndBig
	err := b.compare(ctx, [2]int{0, held}, add, func(c *dibsCluster, i int) error {
		m, err := b.measureBurst(ctx, []string{"plain", "capped"}[i], c, work)
		costs[i] = append(costs[i], m)
		loop := newClosedLoop(c.targets(), 1)
		defer loop.close()
		return errors.Join(err, checkAllSay(loop.drive(ctx, pressesOn(oneMore, 1, card.MoveClaim)), []string{saysWon, saysAtLimit}[i]))
	})
	if err == nil {
		b.printGrowth("Cost of a claim", [2]string{"no cap", "a cap, and " + thousands(held) + " held in the pool"}, costs, growthGoal)
	}
	return err
}

// approvals is a cluster whose cards are all at one step.
type approvals struct {
	*dibsCluster
	step int
}

func (a approvals) check(ctx context.Context, replies []reply) error {
	if err := errors.Join(ctx.Err(), checkAllSay(replies, saysApproved)); err != nil {
		return err
	}
	for _, r := range replies[:min(len(replies), winnersRead)] {
		stored, err := a.API().Card(ctx, r.card.String())
		if err != nil {
			return err
		}
		if passed := stored.Steps[a.step-1]; passed.State != card.StepApproved || (stored.Outcome == card.Approved) != (a.step == lastStep) {
			return r.blame(fmt.Errorf("step %d is %s, and the outcome %q", a.step, passed.State, stored.Outcome))
		}
	}
	return nil
}

const lastStep = 10

// steps presses cards of ten steps at the first, which opens the next, and at the last, which decides.
func (b *bench) steps(ctx context.Context) error {
	work, steps := b.newBurst(b.presses/4, 1, card.MoveApprove), [2]int{1, lastStep}
	approver := func(place, step int) string { return person((place + step) % staff) }
	add := func(f *filler, step int) {
		for place, id := range work.cards {
			spec := fixture.Ticket()
			spec.Rule, spec.Hears = card.RuleApprove, []card.EventType{card.EventApproved, card.EventRejected}
			for s := 1; s <= lastStep; s++ {
				spec.Steps = append(spec.Steps, card.Step{To: card.Audience{Users: []string{approver(place, s)}}})
			}
			f.create(spec, card.Audience{}, id)
		}
		f.deliver()
		for s := 1; s < step; s++ {
			for place, id := range work.cards {
				f.press(id.TaskID(s-1), approver(place, s), card.MoveApprove)
			}
			f.deliver()
		}
		f.redraw()
	}
	var costs smallAndBig
	err := b.compare(ctx, steps, add, func(c *dibsCluster, i int) error {
		cipher, presses := fixture.Cipher(), make([]press, len(work.cards))
		for place, id := range work.cards {
			p := press{card: id, send: steps[i] - 1, user: approver(place, steps[i])}
			p.request = callback(cipher, p, card.MoveApprove, time.Now())
			presses[place] = p
		}
		spare := len(work.warmUp)
		m, err := b.measureBurst(ctx, fmt.Sprint(steps[i]), approvals{c, steps[i]}, burst{warmUp: presses[:spare], timed: presses[spare:]})
		costs[i] = append(costs[i], m)
		return err
	})
	if err == nil {
		b.printGrowth("Cost of an approval", [2]string{"step 1", fmt.Sprint("step ", lastStep)}, costs, growthGoal)
	}
	return err
}
