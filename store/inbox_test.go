package store_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/store"
)

// storeWithInbox fills a store with cards of a staff of 1,000, of which one in
// openEvery is never answered. Among them, evenly spread, ann has 10 of each list.
func storeWithInbox(b *testing.B, cards, openEvery int) *store.Store {
	s, err := store.Open(filepath.Join(b.TempDir(), "dibs.db"))
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { s.Close() })
	now, batch := time.Now().Add(-time.Duration(cards)*time.Second), [][]byte{store.Encode(store.RaiseFormat{To: store.Format})}
	for i := range cards {
		now = now.Add(time.Second)
		id, user, answered := card.NewID(now), fmt.Sprint("u", i%1000), openEvery == 0 || i%openEvery != 0
		spec := card.Spec{Channel: "app:ops", Rule: card.RuleClaim, Title: "工单"}
		switch i % (cards / 10) {
		case 1:
			user, answered = "ann", false
		case 2:
			user, answered, spec.Hold = "ann", true, true
		case 3:
			spec.Rule, spec.Requester, answered = card.RuleApprove, "ann", false
		}
		batch = append(batch, store.Encode(store.Create{ID: id, Spec: spec, To: card.Audience{Users: []string{user}}}))
		if answered {
			batch = append(batch, store.Encode(store.Press{Channel: spec.Channel, Task: id.String(), User: user, Key: "claim"}))
		}
		if len(batch) >= 5000 || i == cards-1 {
			if _, err := s.Apply([]store.Entry{{Index: s.Position().Index + 1, Term: 1, Data: store.EncodeEntry(now, batch)}}); err != nil {
				b.Fatal(err)
			}
			batch = nil
		}
	}
	return s
}

func TestInbox_FindsWhatAScanWould(t *testing.T) {
	f := open(t)
	do(f, store.RaiseFormat{To: store.Format})
	random := rand.New(rand.NewPCG(5, 6))
	var commands [][]byte
	var want []card.ID
	for i := range 4500 { // Segments with few open cards, with none, and with many.
		user := []string{"a", "b", "c"}[random.IntN(3)]
		create := f.request(card.Spec{}, user)
		commands = append(commands, store.Encode(create))
		if i < 1000 && random.IntN(50) > 0 || i >= 1000 && i < 3000 || random.IntN(4) > 0 && i >= 3000 {
			commands = append(commands, store.Encode(f.press(create.ID, user, "claim")))
		} else if user == "a" {
			want = slices.Insert(want, 0, create.ID)
		}
		f.pass(time.Millisecond)
	}
	_, err := f.Apply([]store.Entry{{Index: f.Position().Index + 1, Term: 1, Data: store.EncodeEntry(f.now, commands)}})
	f.must(err)

	head := read(f, func(tx *store.Tx) store.Listing { return tx.Inbox("app:ops", "A", 30).Waiting })
	if got := f.list(store.Filter{Pending: "a"}, 7); !slices.Equal(got, want) || len(head.Cards) != 30 || head.Next != want[29] {
		t.Errorf("listed %d cards, want %d; the inbox has %d", len(got), len(want), len(head.Cards))
	}
}

// Compare the sizes within each kind of store.
func BenchmarkInbox(b *testing.B) {
	for _, kind := range []struct {
		name      string
		openEvery int
	}{{"history", 0}, {"1 in 100 open", 100}, {"all open", 1}} {
		for _, cards := range []int{1000, 300_000} {
			b.Run(fmt.Sprint(kind.name, "/", cards), func(b *testing.B) {
				s := storeWithInbox(b, cards, kind.openEvery)
				for b.Loop() {
					var inbox store.Inbox
					err := s.View(func(tx *store.Tx) error {
						inbox = tx.Inbox("app:ops", "ann", 30)
						return nil
					})
					if n := len(inbox.Waiting.Cards) + len(inbox.Held.Cards) + len(inbox.Asked.Cards); err != nil || n != 30 {
						b.Fatal(n, err)
					}
				}
			})
		}
	}
}
