package upgrade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"dibs/internal/card"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
)

// load takes cards through their whole life in the background, on all nodes. Any
// failure, even of one press, fails the test.
type load struct {
	*site
	stop    func()
	paused  sync.RWMutex
	serial  atomic.Int64
	mu      sync.Mutex
	winners map[string]string // who was told that they won, by card
	failure error
}

func (s *site) startLoad() *load {
	l := &load{site: s, winners: map[string]string{}}
	running, cancel := context.WithCancel(s.t.Context())
	var workers sync.WaitGroup
	for range 2 {
		workers.Go(func() {
			for running.Err() == nil {
				l.paused.RLock()
				id, winner, err := l.oneCard(s.t.Context(), l.serial.Add(1))
				l.paused.RUnlock()
				l.mu.Lock()
				l.winners[id], l.failure = winner, cmp.Or(l.failure, err)
				l.mu.Unlock()
				if err != nil {
					return
				}
			}
		})
	}
	l.stop = func() { cancel(); workers.Wait() }
	s.t.Cleanup(l.stop)
	return l
}

// oneCard makes a claim, has its team race for it, and completes it by an order.
func (l *load) oneCard(ctx context.Context, i int64) (id, winner string, err error) {
	request := claimFor(l.team(i))
	request.Backend = "erp"
	if id, err = l.postTwice(ctx, i, "/v1/cards", request); err != nil {
		return "", "", err
	}
	if winner, err = l.Company.RaceFor(ctx, id, request.To.Users); err != nil {
		return "", "", err
	}
	_, err = l.postTwice(ctx, i+1, "/v1/cards/"+id+"/complete", view.Order{Actor: winner, Reason: "修好了"})
	return id, winner, err
}

// postTwice repeats a request on the next node, which may run the other release.
func (l *load) postTwice(ctx context.Context, node int64, path string, body any) (id string, err error) {
	key := fmt.Sprint(path, node)
	first, err := l.post(ctx, node, key, path, body)
	if err != nil {
		return "", err
	}
	again, err := l.post(ctx, node+1, key, path, body)
	if err != nil || again.ID != first.ID || again.Version != first.Version {
		return "", fmt.Errorf("a repeated request did not get its first result, %+v, but %+v: %w", first, again, err)
	}
	return first.ID, nil
}

// goesOn waits for more cards to be decided.
func (l *load) goesOn() {
	l.t.Helper()
	want := l.serial.Load() + 10
	var failure error
	rig.Eventually(l.t, func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		if failure = l.failure; failure == nil && int64(len(l.winners)) < want {
			return fmt.Errorf("%d cards were decided, want %d", len(l.winners), want)
		}
		return nil
	})
	if failure != nil {
		l.t.Fatalf("under load: %v", failure)
	}
}

// wantSameContents pauses the load, since hashes can be compared only at one index.
func (l *load) wantSameContents() {
	l.t.Helper()
	l.paused.Lock()
	defer l.paused.Unlock()
	rig.Check(l.t, l.SameContents(l.t.Context()))
}

// finish stops the load, and wants each card completed, with the one winner who was told
// so, and whom its backend heard of.
func (l *load) finish() {
	l.t.Helper()
	l.goesOn()
	l.stop()
	rig.Check(l.t, l.failure)
	rig.Eventually(l.t, func() error {
		stored, err := l.API().CardsByID(l.t.Context())
		heard := map[string][]string{}
		for _, call := range l.erp.Calls() {
			if call.Type == "card.claimed" {
				heard[call.Data.Card.ID] = slices.Compact(append(heard[call.Data.Card.ID], call.Data.Actor))
			}
		}
		for id, winner := range l.winners {
			if c, want := stored[id], []string{winner}; c.State != card.Completed || !slices.Equal(c.Winners, want) || !slices.Equal(heard[id], want) {
				return errors.Join(err, fmt.Errorf("%s won %s, which is %s with the winners %v; its backend heard of %v", winner, id, c.State, c.Winners, heard[id]))
			}
		}
		return err
	})
	l.wantOneBodyEach(l.erp)
	l.wantSameContents()
	l.t.Logf("%d cards were decided", len(l.winners))
}
