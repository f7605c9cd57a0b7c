package store_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/store"
)

// list pages through all that a filter selects.
func (f *fixture) list(filter store.Filter, pageSize int) (ids []card.ID) {
	for next, first := (card.ID{}), true; first || !next.IsZero(); first = false {
		ids = append(ids, read(f, func(tx *store.Tx) (page []card.ID) {
			page, next = tx.Cards(filter, next, pageSize)
			return page
		})...)
	}
	return ids
}

func TestCards_FiltersAndPages(t *testing.T) {
	f := open(t)
	var ids []card.ID
	for i, user := range []string{"a", "b", "A", "a", "ab"} {
		ids = append(ids, f.post(card.Spec{Ref: []string{"even", "odd"}[i%2]}, user))
		f.pass(time.Second)
	}
	f.order(ids[3], card.Cancel)
	for _, tc := range []struct {
		filter store.Filter
		want   []int
	}{
		{store.Filter{}, []int{4, 3, 2, 1, 0}},
		{store.Filter{User: "A"}, []int{3, 2, 0}},
		{store.Filter{User: "a", Ref: "odd"}, []int{3}},
		{store.Filter{User: "a", State: card.Open}, []int{2, 0}},
		{store.Filter{Since: ids[1].CreatedAt(), Until: ids[3].CreatedAt()}, []int{2, 1}},
		{store.Filter{Ref: "od"}, nil},
	} {
		var got []int
		for _, id := range f.list(tc.filter, 2) {
			got = append(got, slices.Index(ids, id))
		}
		if !slices.Equal(got, tc.want) {
			t.Errorf("%+v lists %v, want %v", tc.filter, got, tc.want)
		}
	}
}

func TestCards_ListsAUsersCardsInOrderThoughTheyArrivedOutOfIt(t *testing.T) {
	f := open(t)
	random := rand.New(rand.NewPCG(1, 2))
	var commands [][]byte
	var want []card.ID
	for range 3500 { // several shelves
		user := []string{"a", "b", "c"}[random.IntN(3)]
		create := f.request(card.Spec{}, user)
		if commands = append(commands, store.Encode(create)); user == "a" {
			want = append(want, create.ID)
		}
		f.pass(time.Millisecond)
	}
	for range 300 {
		i := random.IntN(len(commands) - 200)
		j := i + random.IntN(200)
		commands[i], commands[j] = commands[j], commands[i]
	}
	_, err := f.Apply([]store.Entry{{Index: 1, Term: 1, Data: store.EncodeEntry(f.now, commands)}})
	f.must(err)

	slices.Reverse(want)
	if got := f.list(store.Filter{User: "a"}, 7); !slices.Equal(got, want) {
		t.Errorf("listed %d cards, want the user's %d, newest first", len(got), len(want))
	}
	between := store.Filter{User: "a", Since: want[900].CreatedAt(), Until: want[99].CreatedAt()}
	if got := f.list(between, 50); !slices.Equal(got, want[100:901]) {
		t.Errorf("listed %d cards between two times, want 801", len(got))
	}
}

func TestTimeline_HoldsACardsOwnEventsFromAnyPlace(t *testing.T) {
	f := open(t)
	ids := []card.ID{f.post(card.Spec{}), f.post(card.Spec{}), f.post(card.Spec{})}
	random := rand.New(rand.NewPCG(3, 4))
	for range 40 {
		f.pass(time.Second)
		do(f, f.press(ids[random.IntN(len(ids))], "a", "claim"))
	}
	f.must(f.View(func(tx *store.Tx) error {
		for _, id := range ids {
			for after := range tx.LastEvent() + 1 {
				want := slices.DeleteFunc(slices.Collect(tx.Events(after)), func(e store.Event) bool { return e.Card != id })
				got := slices.Collect(tx.Timeline(id, after))
				if !slices.EqualFunc(got, want, func(a, b store.Event) bool { return a.Seq == b.Seq }) {
					t.Errorf("after %d: %v, want %v", after, got, want)
				}
			}
		}
		return nil
	}))
}
