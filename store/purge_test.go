package store_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/store"
	"dibs/store/kv"
)

// applyAll commits commands in one entry.
func applyAll[R any](f *fixture, commands ...store.Command[R]) ([][]store.Result, error) {
	var encoded [][]byte
	for _, command := range commands {
		encoded = append(encoded, store.Encode(command))
	}
	return f.Apply([]store.Entry{{Index: f.Position().Index + 1, Term: 1, Data: store.EncodeEntry(f.now, encoded)}})
}

// records counts what the file holds in some buckets.
func (f *fixture) records(buckets ...kv.Bucket) (count int) {
	path := filepath.Join(f.t.TempDir(), "copy.db")
	f.must(f.CompactTo(path))
	file, err := kv.Open(path, func(tx *kv.Tx) error {
		for _, b := range buckets {
			for range tx.Scan(b, nil, nil) {
				count++
			}
		}
		return nil
	})
	f.must(err)
	f.must(file.Close())
	return count
}

func (f *fixture) dropJobs() {
	for f.summary().WaitingJobs+f.summary().DeadJobs > 0 {
		for _, d := range destinations {
			do(f, store.Control{Destination: d, Action: store.Clear})
		}
	}
}

func TestSweep_TakesALargeCardInSmallSteps(t *testing.T) {
	t.Parallel()
	const crowd = 5000
	f := open(t)
	do(f, store.RaiseFormat{To: store.Format})
	users := make([]string, crowd)
	for i := range users {
		users[i] = fmt.Sprintf("u%05d", i)
	}
	large, kept := f.post(card.Spec{Rule: card.RulePoll}, users...), f.post(card.Spec{Rule: card.RulePoll}, users[:100]...)
	var presses []store.Command[store.Pressed]
	for i, user := range users {
		presses = append(presses, f.press(large, user, string(card.MoveAnswer)))
		if i < 100 && i%2 == 0 { // These break the large card's events into runs.
			presses = append(presses, f.press(kept, user, string(card.MoveAnswer)))
		}
	}
	_, err := applyAll(f, presses...)
	f.must(err)
	f.order(large, card.Cancel)
	f.dropJobs()
	timeline := func(id card.ID) []store.Event {
		return read(f, func(tx *store.Tx) []store.Event { return slices.Collect(tx.Timeline(id, 0)) })
	}
	keptEvents, largeEvents := timeline(kept), timeline(large)
	if len(largeEvents) < crowd {
		t.Fatalf("the card has only %d events", len(largeEvents))
	}

	f.pass(time.Hour)
	perCard := []kv.Bucket{kv.People, kv.Events, kv.Presses, kv.Sends}
	retention := time.Minute
	for left, more := f.records(perCard...), true; more; retention = 24 * time.Hour { // What is begun is finished.
		more = do(f, store.Sweep{Retention: retention})
		before := left
		if left = f.records(perCard...); before-left > 2000 {
			t.Fatalf("one sweep removed %d records", before-left)
		}
		audit(f)
		for _, user := range []string{users[0], users[crowd-1]} {
			for _, id := range f.list(store.Filter{User: user}, 10) {
				if f.detail(id) == nil {
					t.Fatalf("%s is listed under a card that has gone", user)
				}
			}
		}
		if rest := timeline(large); len(rest) > 0 && rest[0].Seq != largeEvents[len(largeEvents)-len(rest)].Seq {
			t.Fatalf("the timeline has gaps: %d events are left, from %d on", len(rest), rest[0].Seq)
		}
		if due := read(f, func(tx *store.Tx) card.Time { return tx.NextSweep(retention) }); more && due > card.At(f.now) {
			t.Fatalf("the next step is not due until %s", due.Time())
		}
	}
	if f.detail(large) != nil || len(timeline(kept)) != len(keptEvents) || f.records(perCard...) != 100+len(keptEvents)+50+1 || f.records(kv.ByUser) != 100 {
		t.Errorf("%d records are left, and %d in the index by user", f.records(perCard...), f.records(kv.ByUser))
	}
}

func TestSweep_DropsAnAliasWithTheLastCardThatNeedsIt(t *testing.T) {
	t.Parallel()
	f := open(t)
	win := func(user string) card.ID {
		id := f.create(card.Spec{Channel: oncall, Hold: true})
		do(f, store.Press{Channel: oncall, Task: id.String(), User: user, Key: "claim", Directory: ops})
		for _, job := range f.jobs(ops) {
			do(f, store.Identify{Job: job.Head().Ref(), Real: []string{"real-" + user}})
		}
		return id
	}
	purge := func(id card.ID) {
		f.order(id, card.Cancel)
		f.dropJobs()
		for f.pass(time.Hour); do(f, store.Sweep{Retention: time.Minute}); {
		}
	}
	wantWinner := func(id card.ID, want string, aliases int) {
		t.Helper()
		if got := f.detail(id).Card.Winners; !slices.Equal(got, []string{want}) || f.records(kv.Aliases) != aliases {
			t.Fatalf("the winners are %v, with %d aliases stored; want %s and %d", got, f.records(kv.Aliases), want, aliases)
		}
	}
	early := win("old")
	do(f, store.RaiseFormat{To: store.Format})
	first, second := win("new"), win("new")
	purge(win("old"))
	purge(second)
	wantWinner(first, "real-new", 2)
	purge(first)
	wantWinner(early, "real-old", 1)
}

func TestLingering_CountsOnlyUnfinishedCardsFromBefore(t *testing.T) {
	t.Parallel()
	f := open(t)
	held := f.post(card.Spec{Hold: true})
	do(f, f.press(held, "a", "claim"))
	f.pass(time.Minute)
	f.post(card.Spec{})
	f.order(f.post(card.Spec{}), card.Cancel)
	f.pass(time.Minute)
	f.post(card.Spec{})
	f.must(f.View(func(tx *store.Tx) error {
		if count, oldest := tx.Lingering(card.At(f.now)); count != 2 || oldest != held {
			t.Errorf("got %d, the oldest being %s", count, oldest)
		}
		return nil
	}))
}
