package updater

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/press/presstest"
	"dibs/internal/wecomsim"
	"dibs/store"
)

var seeds = flag.Uint64("seeds", 30, "how many seeds the convergence test runs")

// dice may be thrown from any goroutine.
type dice struct {
	mu     sync.Mutex
	random *rand.Rand
}

func (d *dice) roll(n int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.random.IntN(n)
}

func (d *dice) upTo(limit time.Duration) time.Duration {
	return time.Duration(d.roll(int(limit.Milliseconds()))) * time.Millisecond
}

func oneOf[T any](d *dice, choices ...T) T { return choices[d.roll(len(choices))] }

// Each seed sets the simulator's switches, and drives cards through lost
// requests and responses, late replies, repeated callbacks and crashed leaders.
func TestConvergence_NoCopyIsWrongUnlessReportedStale(t *testing.T) {
	var cards, stale int
	if testing.Short() {
		*seeds = min(*seeds, 8)
	}
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			simulate(t, presstest.Config{Switches: wecomsim.RandomSwitches(seed), Crowd: 1}, func(f *fixture) {
				for _, id := range misuse(f, &dice{random: rand.New(rand.NewPCG(seed, 2))}) {
					if cards++; f.Detail(id).Delivery.Stale {
						stale++
					} else {
						checkCopies(f, id)
					}
				}
			})
		})
	}
	t.Logf("%d of %d cards were reported stale", stale, cards)
	// To call every card stale would pass too.
	if cards >= 100 && stale > cards/2 {
		t.Error("too few cards converge")
	}
}

// misuse lives through a few bad minutes, then waits for the queue to drain.
func misuse(f *fixture, d *dice) (ids []card.ID) {
	f.lead()
	f.Sim.SetFaultHook(func(wecomsim.Call) wecomsim.Fault {
		if d.roll(4) > 0 {
			return wecomsim.Fault{}
		}
		return oneOf(d, wecomsim.Fault{LoseRequest: true}, wecomsim.Fault{LoseResponse: true}, wecomsim.Fault{Errcode: -1},
			wecomsim.Fault{ExpireTokens: true}, wecomsim.Fault{DelayBefore: d.upTo(20 * time.Second)}, wecomsim.Fault{DelayAfter: d.upTo(20 * time.Second)})
	})
	f.answer(func(c call, w http.ResponseWriter, r *http.Request) {
		think(r, d.upTo(12*time.Second))
		w.WriteHeader(oneOf(d, 200, 200, 200, 202, 422, 500))
		_, _ = io.WriteString(w, fmt.Sprintf(`{"text": "PO-%d"}`, c.Data.Card.Version))
	})

	var people sync.WaitGroup
	for range 8 {
		spec := oneOf(d, card.Spec{}, card.Spec{Hold: true}, card.Spec{Hold: true}, card.Spec{Seats: 2}, card.Spec{Rule: card.RuleApprove, Need: 2}, card.Spec{Rule: card.RulePoll})
		spec.Backend, spec.ExpiresIn = oneOf(d, "", "erp"), oneOf(d, 0, time.Minute)
		spec.Escalate = oneOf(d, nil, []card.Escalation{{After: 10 * time.Second}})
		ids = append(ids, f.create(spec))
	}
	for range 80 {
		time.Sleep(d.upTo(2 * time.Second))
		switch id := oneOf(d, ids...); d.roll(16) {
		case 0:
			f.lead()
		case 1, 2:
			verb := oneOf(d, card.Cancel, card.Close, card.Complete, card.Complete, card.Release, card.Retry, card.Retry, card.Resend)
			presstest.Do(f.Rig, store.GiveOrder{Card: id, Order: card.Order{Verb: verb}})
		default:
			task, user := id.TaskID(oneOf(d, 0, 0, 0, 1)), oneOf(d, f.People...)
			if c, _ := f.SimApp.Copy(task, user); c.Pressable() {
				if press, err := f.SimApp.Prepare(task, user, oneOf(d, c.Keys()...)); err == nil {
					people.Go(func() { deliverBadly(f, d, press) })
				}
			}
		}
	}
	people.Wait()
	f.Sim.SetFaultHook(nil)
	if pass(time.Hour); f.queue(ops).Waiting+f.queue(erp).Waiting > 0 {
		f.t.Errorf("the queue did not drain: %+v, %+v", f.queue(ops), f.queue(erp))
	}
	return ids
}

func deliverBadly(f *fixture, d *dice, press wecomsim.Press) {
	for range oneOf(d, 1, 1, 1, 2, 4) {
		time.Sleep(d.upTo(time.Second))
		oneOf(d, press, press, press.LosingReply()).Deliver(f.t.Context())
		time.Sleep(5 * time.Second)
		press = oneOf(d, press, press.WithFreshCode())
	}
}

// checkCopies allows for the presser's own line, which a copy may have besides.
func checkCopies(f *fixture, id card.ID) {
	c := f.Detail(id).Card
	want := face.Painter{}.Face(c, func(user string) string { return user })
	for _, task := range f.SimApp.TaskIDs() {
		if !strings.HasPrefix(task, id.String()) {
			continue
		}
		for user, shown := range f.SimApp.Copies(task) {
			// A message cannot be sent greyed out, so one that left after the end keeps a refresh button.
			sentLate := c.FinalFace() && slices.Equal(shown.Keys(), []string{string(card.MoveRefresh)})
			right := shown.Source.Desc == want.Source.Text && strings.Contains(shown.Text(), want.Quote.Text) &&
				(shown.Pressable() == !c.FinalFace() || sentLate)
			for _, key := range shown.Keys() {
				right = right && slices.ContainsFunc(want.Buttons, func(b face.Button) bool { return b.Key == key })
			}
			if c.Spec.Rule == card.RuleClaim && c.Outcome != "" && c.State != card.Cancelled {
				winner, _ := f.Sim.User(c.Winners[0])
				right = right && (strings.Contains(shown.Text(), winner.Name) || strings.Contains(strings.ToLower(shown.Text()), strings.ToLower(winner.ID)))
			}
			if !right {
				f.t.Errorf("%s of %s shows\n%s\n%q, but the card is %+v", task, user, shown.Text(), shown.Keys(), c.Status)
			}
		}
	}
}
