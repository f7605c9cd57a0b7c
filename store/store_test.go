package store_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/store"
	"dibs/store/kv"
)

var seeds = flag.Uint64("seeds", 8, "how many seeds the test of batching runs")

// audit holds the counters and indexes to the records.
func audit(f *fixture) {
	f.must(f.View(func(tx *store.Tx) error {
		ids, _ := tx.Cards(store.Filter{}, card.ID{}, 10_000)
		want := tx.Summary()
		want.Cards, want.Unfinished, want.Stale, want.WaitingJobs, want.DeadJobs = len(ids), 0, 0, 0, 0
		for _, id := range ids {
			d := tx.Detail(id)
			if !d.Card.State.Ended() {
				want.Unfinished++
			}
			if d.Delivery.Stale {
				want.Stale++
			}
			if listed, _ := tx.Cards(store.Filter{State: d.Card.State}, card.ID{}, 10_000); !slices.Contains(listed, id) {
				return fmt.Errorf("%s is not listed as %s", id, d.Card.State)
			}
			if listed, _ := tx.Cards(store.Filter{Stuck: true}, card.ID{}, 10_000); slices.Contains(listed, id) != d.Card.Stuck {
				return fmt.Errorf("%s is stuck: %v, and listed otherwise", id, d.Card.Stuck)
			}
			for _, p := range tx.People(id, "") {
				listed, _ := tx.Cards(store.Filter{Pending: p.User}, card.ID{}, 10_000)
				if slices.Contains(listed, id) != (d.Card.State == card.Open && d.Card.Awaits(p)) {
					return fmt.Errorf("%s and its list disagree on whether it waits for %+v", id, p)
				}
			}
			for n := 0; ; n++ {
				s, ok := tx.Send(id, n)
				if !ok {
					break
				}
				// A send in flight is looked at when its verdict comes.
				if s.Behind(s.Shows(d.Card)) && s.Delivery != card.Queued && !d.Delivery.Stale && !d.Delivery.Redrawing {
					return fmt.Errorf("%s is behind, and neither stale nor being redrawn: %+v", id, s)
				}
			}
		}
		for _, destination := range destinations {
			var heads, ready []uint64
			lanes := map[string]bool{}
			for job := range tx.Queue.Jobs(destination, 0) {
				job := job.Head()
				if want.WaitingJobs++; job.Lane == "" || !lanes[job.Lane] {
					heads, lanes[job.Lane] = append(heads, job.ID), true
				}
				if !job.Card.IsZero() && tx.Detail(job.Card) == nil {
					return fmt.Errorf("job %d has lost its card", job.ID)
				}
			}
			for id := range tx.Queue.Ready(destination) {
				ready = append(ready, id)
			}
			if slices.Sort(ready); !slices.Equal(ready, heads) {
				return fmt.Errorf("%s: jobs %v are ready, and %v lead their lanes", destination, ready, heads)
			}
			want.DeadJobs += len(slices.Collect(tx.Queue.DeadJobs(destination, 0)))
		}
		if got := tx.Summary(); got != want {
			return fmt.Errorf("the totals say %+v, and the records %+v", got, want)
		}
		return nil
	}))
}

// Each node cuts the log into batches in its own way.
func TestStore_ContentsDoNotDependOnBatching(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random, leader, follower := rand.New(rand.NewPCG(seed, 0)), open(t), open(t)
			traffic := newTraffic(leader, random)
			for stretch := range 6 {
				if stretch == 2 {
					do(leader, store.RaiseFormat{To: store.Format})
				}
				traffic.play(80)
				audit(leader)
			}
			for rest := leader.entries; len(rest) > 0; {
				n := min(1+random.IntN(120), len(rest))
				_, err := follower.Apply(rest[:n])
				follower.must(err)
				if random.IntN(3) == 0 { // Nodes save at different moments.
					follower.must(follower.Save())
				}
				rest = rest[n:]
			}
			if leader.hash() != follower.hash() {
				t.Errorf("after %d entries the leader holds %+v, and the follower %+v", len(leader.entries), leader.summary(), follower.summary())
			}
		})
	}
}

func TestStore_ReplayAfterARestartChangesNothing(t *testing.T) {
	f := open(t)
	do(f, f.press(f.post(card.Spec{Backend: "erp"}), "a", "claim"))
	want := f.hash()

	f.must(f.Close())
	var err error
	f.Store, err = store.Open(f.path)
	f.must(err)
	_, err = f.Apply(append(f.entries, store.Entry{Index: uint64(len(f.entries)) + 1, Term: 2}))
	f.must(err)
	if f.hash() != want || f.Position().Term != 2 {
		t.Errorf("holds %+v at %+v", f.summary(), f.Position())
	}
}

func TestStore_RefusesWhatItCannotApply(t *testing.T) {
	f := open(t)
	if err := store.Validate(store.Encode(store.Press{User: "\xff"}), store.Format); err == nil {
		t.Error("invalid UTF-8 would reach the log")
	}
	_, err := store.Do(t.Context(), f, store.RaiseFormat{To: store.Format + 1})
	if err == nil || !strings.Contains(err.Error(), "install a newer dibs") || f.Position().Index != 0 {
		t.Errorf("a later format gave %v, at %+v", err, f.Position())
	}
}

func TestStore_RewindCancelsPausesAndStartsAnEpoch(t *testing.T) {
	f := open(t)
	unfinished, won := f.post(card.Spec{}), f.post(card.Spec{})
	do(f, f.press(won, "a", "claim"))
	before := f.summary()

	cancelled, err := f.Rewind(store.Rewind{Now: f.now, Destinations: []card.Destination{erp}})
	f.must(err)
	if cancelled != 1 || f.summary().Epoch <= before.Epoch {
		t.Errorf("cancelled %d, with %+v", cancelled, f.summary())
	}
	if got := do(f, f.press(unfinished, "b", "claim")); got.Verdict != card.VerdictTooLate || f.detail(won).Card.State != card.Completed {
		t.Errorf("a press on the card that was open: %s", got.Verdict)
	}
	for _, d := range []card.Destination{ops, erp, card.Adoption} {
		if !read(f, func(tx *store.Tx) bool { return tx.Queue.State(d).Paused }) {
			t.Errorf("%s is not paused", d)
		}
	}
}

func TestStore_RewindReusesNoJobOfTheLostHistory(t *testing.T) {
	lost, restored := open(t), open(t)
	lost.create(card.Spec{})
	_, err := restored.Rewind(store.Rewind{Now: restored.now})
	restored.must(err)
	restored.create(card.Spec{})
	if do(restored, store.Finish{Job: lost.jobs(ops)[0].Head().Ref()}); len(restored.jobs(ops)) != 1 {
		t.Error("the end of a lost job ended a new one")
	}
}

// Whatever a card leaves behind when it is purged stays for ever.
func TestSweep_LeavesNothingOfAnyKindOfCard(t *testing.T) {
	t.Parallel()
	f := open(t)
	do(f, store.RaiseFormat{To: store.Format})
	newTraffic(f, rand.New(rand.NewPCG(1, 0))).play(500)
	for _, id := range f.list(store.Filter{}, 100) {
		f.order(id, card.Cancel)
	}
	for f.summary().WaitingJobs+f.summary().DeadJobs > 0 {
		for _, d := range destinations {
			do(f, store.Control{Destination: d, Action: store.Clear})
		}
	}
	for _, name := range rotas {
		do(f, store.DeleteRota{Rota: name})
	}
	for f.pass(48 * time.Hour); do(f, store.Sweep{Retention: time.Hour}); {
	}
	f.must(f.Close())
	file, err := kv.Open(f.path, func(tx *kv.Tx) error {
		for _, b := range []kv.Bucket{
			kv.Specs, kv.Cards, kv.Sends, kv.People, kv.Unreachable, kv.Presses, kv.Series, kv.Events, kv.Timelines, kv.ByState, kv.ByRef, kv.ByUser,
			kv.ByClient, kv.Timers, kv.Purgeable, kv.Lanes, kv.Ready, kv.Receipts, kv.Rosters, kv.Audiences, kv.Revisions, kv.Holdings, kv.Alerts,
			kv.Aliases, kv.AliasUses,
		} {
			if k, left := tx.First(b, nil); left {
				t.Errorf("bucket %d still has %q", b, k)
			}
		}
		for k := range tx.Scan(kv.Rotas, nil, nil) {
			if calendarOrCounts := k[0] == 'y' || k[0] == 'v'; !calendarOrCounts {
				t.Errorf("a deleted rota has left %q", k)
			}
		}
		return nil
	})
	f.must(err)
	f.must(file.Close())
}
