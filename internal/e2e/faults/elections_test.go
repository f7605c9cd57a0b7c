//go:build system && long

package faults

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
)

// A leader that a majority can hear must stay, however soon a dead one is replaced.
func TestElections_AreNotCalledNeedlessly(t *testing.T) {
	const lasts = 20 * time.Second
	// Each trouble is repeated for that long.
	for name, trouble := range map[string]func(ctx context.Context, n network, leader *rig.Node, followers []*rig.Node){
		"load alone": func(ctx context.Context, _ network, _ *rig.Node, _ []*rig.Node) { <-ctx.Done() },
		"a flapping link": func(ctx context.Context, n network, leader *rig.Node, followers []*rig.Node) {
			for _, down := range []time.Duration{50 * time.Millisecond, 300 * time.Millisecond, time.Second} {
				hangUp(ctx, down, n[pair{leader, followers[0]}], n[pair{followers[0], leader}])
				rig.Pause(ctx, 400*time.Millisecond)
			}
		},
		"one follower cannot hear the leader": func(ctx context.Context, n network, leader *rig.Node, followers []*rig.Node) {
			n.mute(leader, followers[0])
			<-ctx.Done()
		},
		"no follower can dial the leader": func(ctx context.Context, n network, leader *rig.Node, followers []*rig.Node) {
			hangUp(ctx, lasts, n[pair{followers[0], leader}], n[pair{followers[1], leader}])
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRun(t, 1, rig.Built(t))
			leader := rig.Must(r.Leader(t.Context()))(t)
			before := rig.Must(leader.Status(t.Context()))(t).Term
			ctx, cancel := context.WithTimeout(t.Context(), lasts)
			defer cancel()
			var writing sync.WaitGroup
			var written atomic.Int64
			for i := range 32 {
				writing.Go(func() {
					request := view.NewCard{App: rig.AppName, Rule: card.RuleClaim, Title: fmt.Sprint(i), To: view.Audience{Users: r.Company.Users[i : i+2]}}
					for rig.Pause(ctx, 100*time.Millisecond) {
						if _, err := leader.Create(ctx, request); err == nil {
							written.Add(1)
						}
					}
				})
			}
			for ctx.Err() == nil {
				trouble(ctx, r.network, leader, r.Others(leader))
			}
			writing.Wait()
			r.network.heal()
			rig.Check(t, r.Start(t.Context())) // It waits until all are ready.
			elections := rig.Must(leader.Status(t.Context()))(t).Term - before
			t.Logf("%d elections in %s, while %d cards were made", elections, lasts, written.Load())
			if elections > 0 || written.Load() == 0 {
				t.Fail()
			}
		})
	}
}

// hangUp breaks the connections of some relays for a while, new ones too, as if they were refused.
func hangUp(ctx context.Context, while time.Duration, relays ...*relay) {
	for _, r := range relays {
		r.there.shut()
		defer r.there.open()
	}
	for end := time.Now().Add(while); time.Now().Before(end) && rig.Pause(ctx, 2*time.Millisecond); {
		for _, r := range relays {
			r.reset()
		}
	}
}
