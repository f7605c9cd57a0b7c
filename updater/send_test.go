package updater

import (
	"strings"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/internal/press/presstest"
	"dibs/internal/wecomsim"
	"dibs/store"
	"dibs/store/queue"
)

func mostInAMinute(times []time.Time) (n int) {
	first := 0
	for last, at := range times {
		for at.Sub(times[first]) > time.Minute {
			first++
		}
		n = max(n, last-first+1)
	}
	return n
}

func TestSend_IsPacedForEachPersonAcrossLeaders(t *testing.T) {
	run(t, func(f *fixture) {
		var last card.ID
		for range 70 {
			last = f.create(card.Spec{}, "zhangsan", "LISI")
		}
		f.lead()
		if state := f.Detail(last).Delivery.State; state != card.Queued {
			f.t.Errorf("a card with no room is %s", state)
		}
		held := f.create(card.Spec{}, "lisi")
		if f.Detail(held).Delivery.State != card.Queued {
			f.t.Error("the new leader did not count the sends of the old")
		}
		pass(5 * time.Minute)
		sent := f.accepted(wecomsim.Send)
		if len(sent) != 71 || mostInAMinute(sent) != int(normalShare) {
			f.t.Errorf("sent %d, with up to %d in a minute", len(sent), mostInAMinute(sent))
		}
	})
}

func TestSend_OnePersonsLimitHoldsUpNobodyElse(t *testing.T) {
	run(t, func(f *fixture) {
		for range 100 {
			f.create(card.Spec{}, "zhangsan")
		}
		if state := f.Detail(f.create(card.Spec{}, "lisi")).Delivery.State; state != card.Accepted {
			f.t.Errorf("somebody else's card is %s", state)
		}
	})
}

func TestSend_AStormOfAlertsIsSummedUp(t *testing.T) {
	for _, channel := range []card.Destination{ops, presstest.Bot} {
		run(t, func(f *fixture) {
			f.Lead()
			pass(time.Second)
			var ids []card.ID
			for range 150 {
				ids = append(ids, f.create(card.Spec{Channel: channel, Hold: true, Alert: &card.Alert{}}))
				pass(500 * time.Millisecond)
			}
			pass(2 * time.Minute)

			told, summaries := 0, map[card.ID]bool{}
			for _, id := range ids {
				switch d := f.Detail(id).Delivery; {
				case d.State == card.Accepted:
					told++
				case d.State == card.Merged && !summaries[d.MergedInto]:
					if summaries[d.MergedInto] = true; f.Detail(d.MergedInto).Delivery.State == card.Accepted {
						told += f.Detail(d.MergedInto).Card.Digest.Count
					}
				}
			}
			sent := append(f.accepted(wecomsim.Send), f.accepted(wecomsim.BotSend)...)
			if told != len(ids) || len(summaries) == 0 || mostInAMinute(sent) > 30 {
				f.t.Errorf("%s: %d alerts told, with %d summaries and up to %d messages a minute", channel, told, len(summaries), mostInAMinute(sent))
			}
		})
	}
}

func TestSend_ASwampedPersonDoesNotKeepAnAlertFromOthers(t *testing.T) {
	run(t, func(f *fixture) {
		for range 30 {
			f.create(card.Spec{Priority: card.High}, "zhangsan")
		}
		pass(time.Second)
		id := f.create(card.Spec{Hold: true, Alert: &card.Alert{}}, "zhangsan", "lisi")
		if pass(time.Second); len(f.SimApp.Inbox("lisi")) != 1 || f.Detail(id).Delivery.State != card.Accepted {
			f.t.Fatalf("the one with room got no card: %+v", f.Detail(id).Delivery)
		}
		pass(2 * time.Minute)
		if swamped, other := len(f.SimApp.Inbox("zhangsan")), len(f.SimApp.Inbox("lisi")); swamped != 31 || other != 1 {
			f.t.Errorf("inboxes of %d and %d, want a summary in the first alone", swamped, other)
		}
	})
}

func TestSend_WaitsOutAnUntrustedAddress(t *testing.T) {
	run(t, func(f *fixture) {
		f.Sim.SetFaultHook(func(c wecomsim.Call) (fault wecomsim.Fault) {
			if c.Endpoint == wecomsim.Send {
				fault.Errcode = 60020
			}
			return fault
		})
		id := f.create(card.Spec{})
		pass(50 * time.Minute)
		if q := f.queue(ops); q.Waiting != 1 || !strings.Contains(q.Trouble.Error, "60020") {
			f.t.Fatalf("%+v", q)
		}
		f.Sim.SetFaultHook(nil)
		if pass(lastProbe); f.Detail(id).Delivery.State != card.Accepted || f.queue(ops) != (queue.State{}) {
			f.t.Errorf("after the fix: %+v", f.queue(ops))
		}
	})
}

func TestSend_APausedQuestionThatEndedIsNeverAsked(t *testing.T) {
	run(t, func(f *fixture) {
		f.control(ops, store.Pause)
		f.create(card.Spec{ExpiresIn: time.Minute})
		wanted := f.create(card.Spec{})
		f.lead()
		if pass(time.Hour); f.SimApp.Sent() != 0 {
			f.t.Fatal("a paused destination was called")
		}
		f.control(ops, store.Resume)
		if tasks := f.SimApp.TaskIDs(); len(tasks) != 1 || tasks[0] != wanted.String() {
			f.t.Errorf("sent %v", tasks)
		}
	})
}

func TestRedraw_ChangesInAWindowCostOneCall(t *testing.T) {
	run(t, func(f *fixture) {
		id := f.won(card.Spec{Hold: true})
		f.press(id, "zhangsan", "release")
		f.press(id, "lisi", "claim")
		f.press(id, "lisi", "done_2")
		if pass(time.Second); f.Sim.Count(wecomsim.Update) != 1 || !strings.Contains(f.copyOf(id), "李四") {
			f.t.Errorf("%d redraws, showing\n%s", f.Sim.Count(wecomsim.Update), f.copyOf(id))
		}
		// Replies with the older faces may still have been on their way.
		if pass(time.Hour); f.Sim.Count(wecomsim.Update) != 2 || f.Detail(id).Delivery.Stale {
			f.t.Errorf("%d redraws in all, leaving %+v", f.Sim.Count(wecomsim.Update), f.Detail(id).Delivery)
		}
	})
}

func TestRedraw_PutsTheNameOnALateReplyThatLackedIt(t *testing.T) {
	lag := wecomsim.Switches{MinReplyLag: time.Second, MaxReplyLag: time.Second}
	simulate(t, presstest.Config{Switches: lag}, func(f *fixture) {
		f.lead()
		f.Sim.FailNext(wecomsim.GetUser, wecomsim.Fault{DelayAfter: 100 * time.Millisecond})
		id := f.won(card.Spec{})
		f.press(id, "wangwu", "claim")
		if pass(time.Second); !strings.Contains(f.copyOf(id), "zhangsan") {
			f.t.Fatalf("the reply did not land last, or had the name:\n%s", f.copyOf(id))
		}
		if pass(time.Hour); !strings.Contains(f.copyOf(id), "张三") || f.Sim.Count(wecomsim.Update) != 2 {
			f.t.Errorf("after %d redraws:\n%s", f.Sim.Count(wecomsim.Update), f.copyOf(id))
		}
	})
}

func TestRedraw_WithNoCodeLeftIsStaleUntilAPress(t *testing.T) {
	run(t, func(f *fixture) {
		id := f.create(card.Spec{ExpiresIn: 100 * time.Hour})
		if pass(101 * time.Hour); f.state(id) != card.Expired || !f.Detail(id).Delivery.Stale {
			f.t.Fatalf("%s, with %+v", f.state(id), f.Detail(id).Delivery)
		}
		f.press(id, "lisi", "claim")
		if pass(time.Second); f.Detail(id).Delivery.Stale || !strings.Contains(f.copyOf(id), "过期") {
			f.t.Errorf("after a press: %+v, showing\n%s", f.Detail(id).Delivery, f.copyOf(id))
		}
	})
}

func TestChores_EscalateExpireAndPurgeOnTime(t *testing.T) {
	simulate(t, presstest.Config{}, func(f *fixture) {
		f.settings.Retention = 24 * time.Hour
		f.lead()
		escalation := card.Escalation{After: 10 * time.Minute, To: card.Audience{Users: []string{"lisi"}}}
		id := f.create(card.Spec{ExpiresIn: time.Hour, Escalate: []card.Escalation{escalation}}, "zhangsan")
		for _, step := range []struct {
			after time.Duration
			done  func() bool
		}{
			{10 * time.Minute, func() bool { return len(f.SimApp.Inbox("lisi")) == 1 }},
			{50 * time.Minute, func() bool { return f.state(id) == card.Expired }},
			{24 * time.Hour, func() bool { return f.Detail(id) == nil }},
		} {
			pass(step.after - time.Second)
			early := step.done()
			if pass(time.Second); early || !step.done() {
				f.t.Fatalf("the step after %s came early (%v) or late", step.after, early)
			}
		}
	})
}
