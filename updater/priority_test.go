package updater

import (
	"slices"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/internal/press/presstest"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
	"dibs/store"
)

// critical is the spec of a critical alert.
func critical() card.Spec { return card.Spec{Hold: true, Alert: &card.Alert{Severity: "critical"}} }

func notice() card.Spec { return card.Spec{Rule: card.RuleNotice} }

func (f *fixture) delivery(id card.ID) card.Delivery { return f.Detail(id).Delivery.State }

func (f *fixture) wantSent(ids ...card.ID) {
	f.t.Helper()
	for i, id := range ids {
		if state := f.delivery(id); state != card.Accepted {
			f.t.Fatalf("card %d of %d is %s", i+1, len(ids), state)
		}
	}
}

func TestPriority_TheUrgentDoNotWaitBehindNotices(t *testing.T) {
	run(t, func(f *fixture) {
		for range 150 {
			f.create(notice(), "zhangsan")
		}
		f.wantSent(f.create(card.Spec{}, "zhangsan"), f.create(critical(), "zhangsan"))
	})
}

func TestPriority_EachHasItsShareOfTheMinute(t *testing.T) {
	for channel, want := range map[card.Destination][]int{ops: {20, 24, 27, 30}, presstest.Bot: {18, 22, 25, 28}} {
		run(t, func(f *fixture) {
			f.Lead()
			pass(time.Second)
			for i, spec := range []card.Spec{notice(), {}, critical(), {Priority: card.High}} {
				for spec.Channel = channel; f.delivery(f.create(spec)) == card.Accepted; {
				}
				if sent := f.Phones(channel).Sent(); sent != want[i] {
					f.t.Errorf("%s: %d were sent before one of kind %d waited, want %d", channel, sent, i, want[i])
				}
			}
		})
	}
}

func TestPriority_WhatWaitsLeavesByPriorityThenAgeUnlessItHasAnOrderKey(t *testing.T) {
	run(t, func(f *fixture) {
		f.Lead()
		pass(time.Second)
		f.control(presstest.Bot, store.Pause)
		post := func(priority card.Priority, orderKey string) card.ID {
			return f.create(card.Spec{Channel: presstest.Bot, Priority: priority, OrderKey: orderKey})
		}
		low, keyedLow, normal, keyedHigh, raised, high := post(card.Low, ""), post(card.Low, "k"), post("", ""), post(card.High, "k"), post("", ""), post(card.High, "")
		presstest.Do(f.Rig, store.GiveOrder{Card: raised, Order: card.Order{Verb: card.Edit, Changes: &card.Changes{Priority: card.High}}})
		f.control(presstest.Bot, store.Resume)
		want := view.Map([]card.ID{raised, high, normal, low, keyedLow, keyedHigh}, card.ID.String)
		if got := view.Map(f.Sim.Calls(wecomsim.BotSend), func(c wecomsim.Call) string { return c.TaskID }); !slices.Equal(got, want) {
			f.t.Errorf("sent\n%v, want\n%v", got, want)
		}
	})
}

func TestPriority_AHighCardFindsAWorkerBehindSendsAndRedraws(t *testing.T) {
	simulate(t, presstest.Config{Crowd: 100}, func(f *fixture) {
		for _, user := range f.People {
			f.create(notice(), user)
		}
		f.Sim.SetLatency(3*time.Second, wecomsim.Send)
		f.lead()
		pass(time.Second)
		f.Sim.SetLatency(0, wecomsim.Send)
		f.wantSent(f.create(card.Spec{Priority: card.High}, "zhangsan"))
	})
}

func TestPacing_AClearedQueueLeavesOnlyTheRealAllowance(t *testing.T) {
	run(t, func(f *fixture) {
		for range 300 {
			f.create(card.Spec{}, "zhangsan")
		}
		f.control(ops, store.Clear)
		id := f.create(card.Spec{}, "zhangsan")
		pass(time.Minute + slack)
		f.wantSent(id)
	})
}

func TestPacing_SaysWhatASendWaitsForAndUntilWhen(t *testing.T) {
	run(t, func(f *fixture) {
		var last card.ID
		for range 50 {
			last = f.create(notice(), "zhangsan")
		}
		job := f.Detail(last).Delivery.Job
		wait, all := f.updater.WaitsOf(ops, []uint64{job})[job], f.updater.Waits(ops)
		if wait.For != view.ForAllowance || wait.Who != "zhangsan" || len(all) != 1 || all[0].Jobs != 30 || !all[0].Until.Equal(wait.Until) {
			f.t.Fatalf("%+v of %+v", wait, all)
		}
		if pass(time.Until(wait.Until) - time.Second); f.delivery(last) != card.Queued {
			f.t.Error("it left before the time that was given")
		}
		pass(3 * time.Second)
		f.wantSent(last)
	})
}

func TestPacing_SharesTheDayAndRemembersItAcrossLeaders(t *testing.T) {
	simulate(t, presstest.Config{}, func(f *fixture) {
		f.settings.Apps[ops.Name()] = App{Retry: Retry{Attempts: 4, RetryFor: time.Hour}, DailyLimit: 15}
		f.lead()
		f.wantSent(f.create(notice()), f.create(notice()), f.create(notice()))
		pass(2 * time.Hour)
		f.lead()
		low := f.create(notice())
		f.wantSent(f.create(card.Spec{}), f.create(card.Spec{Priority: card.High}))
		high := f.create(card.Spec{Priority: card.High})
		midnight := store.DayStart(now()).Add(24 * time.Hour).Time()
		if pass(time.Until(midnight) - time.Second); f.delivery(low) != card.Queued || f.delivery(high) != card.Queued {
			f.t.Fatalf("with the day used up, they are %s and %s", f.delivery(low), f.delivery(high))
		}
		pass(time.Second)
		f.wantSent(low, high)
	})
}

func TestSend_ACardThatEndsWhileItWaitsIsNeverSentAndSaysSo(t *testing.T) {
	run(t, func(f *fixture) {
		for range 24 {
			f.create(card.Spec{}, "zhangsan")
		}
		id := f.create(card.Spec{ExpiresIn: 10 * time.Second}, "zhangsan")
		if pass(10 * time.Second); f.delivery(id) != card.NotSent || f.Detail(id).Delivery.Error != card.EndedUnsent {
			f.t.Errorf("%+v", f.Detail(id).Delivery)
		}
		if pass(time.Hour); f.SimApp.Sent() != 24 {
			f.t.Errorf("%d were sent", f.SimApp.Sent())
		}
	})
}

func TestSend_AChatGoesOnPastACardThatIsRefused(t *testing.T) {
	run(t, func(f *fixture) {
		f.Lead()
		pass(time.Second)
		f.control(presstest.Bot, store.Pause)
		refused := f.create(card.Spec{Channel: presstest.Bot})
		f.Sim.SetFaultHook(func(c wecomsim.Call) (fault wecomsim.Fault) {
			if c.TaskID == refused.String() {
				fault.Errcode = 846625
			}
			return fault
		})
		next := f.create(card.Spec{Channel: presstest.Bot})
		f.control(presstest.Bot, store.Resume)
		f.wantSent(next)
		if pass(time.Hour); f.Sim.Count(wecomsim.BotSend) != 1+4 || f.queue(presstest.Bot).Dead != 1 {
			f.t.Errorf("%d calls left %+v", f.Sim.Count(wecomsim.BotSend), f.queue(presstest.Bot))
		}
	})
}

func TestPriority_ANewLeaderFindsTheUrgentFirstAndKeepsTheOrderOfTheRest(t *testing.T) {
	simulate(t, presstest.Config{}, func(f *fixture) {
		var commands [][]byte
		post := func(priority card.Priority) card.ID {
			id, spec := card.NewID(time.Now()), card.Spec{Channel: ops, Rule: card.RuleNotice, Title: "通知", Priority: priority}
			commands = append(commands, store.Encode(store.Create{ID: id, Spec: spec, To: named("lisi")}))
			return id
		}
		for range 2 * jobsPerDispatch {
			post(card.Low)
		}
		normal, high := post(card.Normal), post(card.High)
		_, err := f.Store.Apply([]store.Entry{{Index: f.Store.Position().Index + 1, Term: 1, Data: store.EncodeEntry(time.Now(), commands)}})
		f.must(err)
		f.lead()
		pass(time.Second)
		if f.wantSent(normal, high); f.SimApp.Sent() != int(lowShare) {
			f.t.Errorf("%d were sent", f.SimApp.Sent())
		}
	})
}

func TestPriority_AHighCardDoesNotWaitForAName(t *testing.T) {
	run(t, func(f *fixture) {
		f.Sim.SetLatency(5*time.Second, wecomsim.GetUser)
		id := f.create(card.Spec{Rule: card.RuleApprove, Requester: "lisi", Priority: card.High}, "zhangsan")
		pass(time.Second)
		f.wantSent(id)
	})
}

func TestPacing_SumsUpTheAlertsThatHaveHadTheirShareOfTheDay(t *testing.T) {
	simulate(t, presstest.Config{}, func(f *fixture) {
		f.settings.Apps[ops.Name()] = App{Retry: Retry{Attempts: 4, RetryFor: time.Hour}, DailyLimit: 10}
		f.lead()
		for range 9 {
			f.wantSent(f.create(critical(), "lisi"))
		}
		id := f.create(critical(), "lisi")
		if pass(summaryWindow); f.delivery(id) != card.Merged || f.SimApp.Sent() != 10 {
			f.t.Errorf("the alert is %s, after %d messages", f.delivery(id), f.SimApp.Sent())
		}
	})
}
