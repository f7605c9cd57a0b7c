package updater

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/internal/press/presstest"
	"dibs/internal/wecomsim"
	"dibs/store"
)

// organise gives the company, and the store, departments of so many people each,
// numbered from 2.
func (f *fixture) organise(departments, size int) {
	update := store.UpdateDirectory{App: ops, Last: true}
	for id := 2; id < 2+departments; id++ {
		update.Departments = append(update.Departments, store.Department{ID: int64(id), Parent: 1})
		for i := range size {
			f.Sim.AddUsers(wecomsim.User{ID: member(id, i), Departments: []int{id}})
			update.Members = append(update.Members, store.Member{ID: member(id, i), Active: true, Departments: []int64{int64(id)}})
		}
	}
	presstest.Do(f.Rig, update)
}

func member(department, i int) string { return fmt.Sprintf("D%dm%d", department, i) }

func departments(ids ...int64) card.Audience { return card.Audience{Departments: ids} }

func TestGroups_ThatShareNobodyDoNotWaitForEachOther(t *testing.T) {
	run(t, func(f *fixture) {
		f.organise(12, 3)
		for i := range int64(60) {
			f.wantSent(f.createFor(card.Spec{}, departments(2+i%12)))
		}
		if last := f.Sim.Calls(wecomsim.Send)[59]; !strings.Contains(last.Body, `"toparty":"13"`) {
			f.t.Errorf("sent as %s", last.Body)
		}
	})
}

func TestGroups_CountAgainstEverybodyWithoutADirectory(t *testing.T) {
	run(t, func(f *fixture) {
		for range 24 {
			f.createFor(card.Spec{}, departments(1))
		}
		if state := f.delivery(f.create(card.Spec{}, "lisi")); state != card.Queued {
			f.t.Errorf("the card is %s", state)
		}
	})
}

func TestGroups_AMemberWithNoRoomHoldsBackNobodyElse(t *testing.T) {
	run(t, func(f *fixture) {
		f.organise(1, 1200)
		busy, other := member(2, 7), member(2, 1199)
		for range 24 {
			f.create(card.Spec{}, busy)
		}
		first, second := f.createFor(card.Spec{OrderKey: "k"}, departments(2)), f.create(card.Spec{OrderKey: "k"}, other)
		if len(f.SimApp.Inbox(other)) != 1 || len(f.SimApp.Inbox(busy)) != 24 || f.delivery(second) != card.Queued {
			f.t.Fatalf("inboxes of %d and %d, and the key's next card is %s", len(f.SimApp.Inbox(other)), len(f.SimApp.Inbox(busy)), f.delivery(second))
		}
		pass(time.Minute + slack)
		f.wantSent(first, second)
		if f.pressLatest(busy, "claim"); !f.Detail(first).Card.HasWinner(busy) || len(f.SimApp.Inbox(busy)) != 25 {
			f.t.Errorf("the late copy left %+v", f.Detail(first).Card.Status)
		}
	})
}

func TestGroups_ARepeatIsNotHeldBackByABusyMember(t *testing.T) {
	run(t, func(f *fixture) {
		f.organise(1, 3)
		f.Sim.FailNext(wecomsim.Send, wecomsim.Fault{LoseRequest: true})
		id := f.createFor(card.Spec{Priority: card.Low}, departments(2))
		for range 100 {
			f.create(card.Spec{}, member(2, 0))
		}
		pass(2 * time.Second)
		f.wantSent(id)
	})
}

func TestGroups_RemindersGoOnlyToThoseWhoHaveNotAnswered(t *testing.T) {
	run(t, func(f *fixture) {
		f.organise(1, 3)
		id := f.createFor(card.Spec{Rule: card.RulePoll, Escalate: []card.Escalation{{After: time.Hour}}}, departments(2))
		f.press(id, member(2, 0), "answer")
		presstest.Do(f.Rig, store.UpdateDirectory{App: ops, Revision: 1, Members: []store.Member{{ID: member(2, 1)}}, Last: true})
		pass(time.Hour)
		for i, want := range []int{1, 1, 2} {
			if got := len(f.SimApp.Inbox(member(2, i))); got != want {
				f.t.Errorf("member %d has %d cards, want %d", i, got, want)
			}
		}
	})
}

// The simulator enforces WeCom's limits here, and counts what it drops.
func TestPacing_DropsNothingAndStarvesNothingUnderAnyMix(t *testing.T) {
	for seed := range *seeds / 6 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			simulate(t, presstest.Config{RateLimits: true}, func(f *fixture) { mixTraffic(f, rand.New(rand.NewPCG(seed, 1))) })
		})
	}
}

func mixTraffic(f *fixture, random *rand.Rand) {
	f.organise(3, 3)
	f.lead()
	faults := &dice{random: rand.New(rand.NewPCG(random.Uint64(), 2))}
	tried := map[string]bool{}
	f.Sim.SetFaultHook(func(c wecomsim.Call) (fault wecomsim.Fault) {
		if c.Endpoint == wecomsim.Send && !tried[c.TaskID] && faults.roll(8) == 0 {
			fault = oneOf(faults, wecomsim.Fault{LoseRequest: true}, wecomsim.Fault{LoseResponse: true}, wecomsim.Fault{Errcode: -1})
		}
		tried[c.TaskID] = true
		return fault
	})
	anyone := func() string { return member(2+random.IntN(3), random.IntN(3)) }
	owed := map[string][]card.ID{}
	for range 160 {
		to := []card.Audience{
			departments(2), departments(3, 4), {Users: []string{anyone()}}, {Users: []string{anyone(), anyone()}},
			{Users: []string{member(2, 0)}}, {Users: []string{anyone()}, Departments: []int64{2}},
		}[random.IntN(6)]
		id := f.createFor(card.Spec{Priority: []card.Priority{card.High, card.Normal, card.Low, card.Low}[random.IntN(4)]}, to)
		people := slices.Clone(to.Users)
		for _, department := range to.Departments {
			people = append(people, member(int(department), 0), member(int(department), 1), member(int(department), 2))
		}
		for _, user := range slices.Compact(slices.Sorted(slices.Values(people))) {
			owed[user] = append(owed[user], id)
		}
		if pass(time.Duration(random.IntN(700)) * time.Millisecond); random.IntN(40) == 0 {
			f.lead()
		}
	}
	// Nobody may go a whole minute below the lowest share while a card waits for them.
	for behind := true; behind; {
		had := map[string]int{}
		for user := range owed {
			had[user] = len(f.SimApp.Inbox(user))
		}
		pass(time.Minute + slack + flightTime + togetherWithin)
		behind = false
		for user, cards := range owed {
			got := len(f.SimApp.Inbox(user))
			if got > len(cards) || got < len(cards) && got-had[user] < int(lowShare) {
				f.t.Fatalf("%s went from %d to %d cards of %d", user, had[user], got, len(cards))
			}
			behind = behind || got < len(cards)
		}
	}
	if dropped := f.Sim.Dropped(); dropped != 0 {
		f.t.Errorf("WeCom dropped %d messages", dropped)
	}
}
