package demo

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"dibs/internal/wecomsim"
	"dibs/internal/wecomsim/playground"
)

const (
	// wecomPatience is how long WeCom waits for the answer to a press.
	wecomPatience = 5 * time.Second
	// deliveryWait covers a send or a redraw, with an election in between.
	deliveryWait = 30 * time.Second
	wonText      = "抢单成功"
)

// races runs the three races, and leaves every node running.
func (d *demo) races(ctx context.Context) error {
	d.out.Printf("\n1. %d people press one card at the same moment. %s leads.", len(d.crowd), d.nodes.leader())
	if err := d.race(ctx, playground.Claim, nil); err != nil {
		return err
	}

	d.out.Printf("\n2. The leader is killed, and at once they press another card.")
	var killed string
	err := d.race(ctx, playground.Claim, func() (err error) {
		killed, err = d.nodes.killLeader(ctx)
		return err
	})
	if err != nil {
		return err
	}
	d.out.Printf("   leader   %s was killed, %s took over", killed, d.nodes.leader())
	if err := d.nodes.start(ctx); err != nil {
		return err
	}

	d.out.Printf("\n3. %s is back. They press one card in a group chat.", killed)
	if err := d.race(ctx, playground.GroupClaim, nil); err != nil {
		return err
	}
	if violations := d.sim.Violations(); len(violations) > 0 {
		return fmt.Errorf("the simulator saw %d breaches of WeCom's rules, the first: %v", len(violations), violations[0])
	}
	return nil
}

// race sends the crowd a claim, calls before, if set, and has them all press.
func (d *demo) race(ctx context.Context, kind playground.Kind, before func() error) error {
	board := &d.app.Board
	if kind == playground.GroupClaim {
		board = &d.bot.Board
	}
	id, err := d.sendSample(ctx, playground.Request{Kind: kind, Users: d.crowd})
	if err != nil {
		return err
	}
	arrival, cancel := context.WithTimeout(ctx, deliveryWait)
	defer cancel()
	if !board.Await(arrival, id, d.crowd[0]) {
		return errors.New("no card to press reached the phones")
	}
	presses, err := board.PrepareCrowd(id, d.crowd)
	if err != nil {
		return err
	}
	if before != nil {
		if err := before(); err != nil {
			return err
		}
	}
	replies := wecomsim.Race(ctx, presses)

	winner, err := d.winner(ctx, id)
	if err != nil {
		return err
	}
	name := d.name(winner)
	if err := judge(replies, winner, name, kind == playground.GroupClaim); err != nil {
		return fmt.Errorf("a promise was broken: %w", err)
	}
	slices.SortFunc(replies, func(a, b wecomsim.Reply) int { return int(a.Took - b.Took) })
	d.out.Printf("   winner   %s (%s), and nobody else", name, winner)
	d.out.Printf("   replies  all %d in time: median %d ms, slowest %d ms (WeCom allows %d)", len(replies),
		replies[len(replies)/2].Took.Milliseconds(), replies[len(replies)-1].Took.Milliseconds(), wecomPatience.Milliseconds())

	var right int
	if !playground.Poll(ctx, deliveryWait, func() bool { right = board.Showing(id, winner); return right == len(d.crowd) }) {
		return fmt.Errorf("a promise was broken: only %d of %d copies name the winner", right, len(d.crowd))
	}
	d.out.Printf("   phones   all %d copies name %s", right, name)
	return nil
}

// judge checks each answer against the stored winner. An answer in a group may
// go to everybody, so there it need not congratulate the presser.
func judge(replies []wecomsim.Reply, winner, name string, group bool) error {
	for _, r := range replies {
		text := r.Text()
		switch {
		case r.Err != nil:
			return fmt.Errorf("%s got no answer: %w", r.User, r.Err)
		case r.Status > http.StatusOK || r.Took > wecomPatience:
			return fmt.Errorf("%s got status %d after %v", r.User, r.Status, r.Took)
		case !group && strings.Contains(text, wonText) != (r.User == winner):
			return fmt.Errorf("%s won, but %s was told %q", winner, r.User, text)
		case r.User != winner && !strings.Contains(text, name) && !strings.Contains(text, winner):
			return fmt.Errorf("%s won, but the answer to %s does not say so: %q", winner, r.User, text)
		}
	}
	return nil
}
