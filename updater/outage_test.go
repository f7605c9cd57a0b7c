package updater

import (
	"net/http"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/internal/press/presstest"
	"dibs/internal/wecomsim"
	"dibs/store"
	"dibs/store/queue"
)

func TestOutage_OfWeComCostsNoAttemptsAndDrainsSoonAfterItsEnd(t *testing.T) {
	simulate(t, presstest.Config{Crowd: 30}, func(f *fixture) {
		f.lead()
		won := f.create(card.Spec{})
		f.Sim.SetFaultHook(func(wecomsim.Call) wecomsim.Fault { return wecomsim.Fault{Status: http.StatusBadGateway} })
		f.press(won, "zhangsan", "claim")
		var ids []card.ID
		for _, user := range f.People {
			ids = append(ids, f.create(card.Spec{}, user))
		}
		pass(5 * time.Minute)
		if q := f.queue(ops); q.Trouble.Since == 0 || !q.Failing.Outage() || q.Dead > 0 || f.Sim.Count(wecomsim.Send) > 60 {
			f.t.Fatalf("after %d calls: %+v", f.Sim.Count(wecomsim.Send), q)
		}
		f.Sim.SetFaultHook(nil)
		pass(20 * time.Second)
		if f.wantSent(ids...); f.queue(ops) != (queue.State{}) {
			f.t.Errorf("left %+v", f.queue(ops))
		}
	})
}

func TestOutage_IsNotOneCardThatAGatewayAlwaysRefuses(t *testing.T) {
	run(t, func(f *fixture) {
		f.control(ops, store.Pause)
		cursed := f.create(card.Spec{}, "lisi")
		f.Sim.SetFaultHook(func(c wecomsim.Call) (fault wecomsim.Fault) {
			if c.TaskID == cursed.String() {
				fault.Status = http.StatusBadGateway
			}
			return fault
		})
		f.control(ops, store.Resume)
		for range 60 {
			other := f.create(card.Spec{}, "zhangsan")
			pass(lastProbe)
			f.wantSent(other)
		}
		if q := f.queue(ops); q.Dead != 1 {
			f.t.Errorf("%+v", q)
		}
	})
}

func TestOutage_OfABackendIsFlaggedProbedAndDrained(t *testing.T) {
	simulate(t, presstest.Config{}, func(f *fixture) {
		erpSettings := f.settings.Backends["erp"]
		erpSettings.Attempts = 10
		f.settings.Backends["erp"] = erpSettings
		f.lead()
		f.answer(says(http.StatusServiceUnavailable, ""))
		ids := []card.ID{f.won(card.Spec{Backend: "erp"}), f.won(card.Spec{Backend: "erp"})}
		if pass(5 * time.Minute); !f.queue(erp).Failing.Outage() || f.queue(erp).Trouble.Since == 0 {
			f.t.Fatalf("%+v", f.queue(erp))
		}
		f.answer(says(http.StatusOK, ""))
		if pass(20 * time.Second); f.state(ids[0]) != card.Completed || f.state(ids[1]) != card.Completed {
			f.t.Errorf("left %+v", f.queue(erp))
		}
	})
}

func TestOutage_OfABackendStillUsesUpAttempts(t *testing.T) {
	run(t, func(f *fixture) {
		f.answer(says(http.StatusServiceUnavailable, ""))
		id := f.won(card.Spec{Backend: "erp"})
		if pass(20 * time.Second); f.state(id) != card.Failed || len(f.heard("card.claimed")) != 4 {
			f.t.Errorf("%s after %d calls", f.state(id), len(f.heard("card.claimed")))
		}
	})
}

func TestControl_ResumeAndRetryStartWaitingJobsAtOnce(t *testing.T) {
	for _, action := range []store.Action{store.Resume, store.RetryDead} {
		run(t, func(f *fixture) {
			f.answer(says(http.StatusInternalServerError, ""))
			id := f.won(card.Spec{Backend: "erp"})
			if pass(6 * time.Second); f.queue(erp).Failing.Runs != 3 || f.queue(erp).Trouble.Since != 0 {
				f.t.Fatalf("%+v", f.queue(erp))
			}
			f.answer(says(http.StatusOK, ""))
			if f.control(erp, action); f.state(id) != card.Completed {
				f.t.Errorf("after %s the card is %s", action, f.state(id))
			}
		})
	}
}

func TestDrain_KeepsTheCodeOfASendInFlightAndStartsNoOther(t *testing.T) {
	run(t, func(f *fixture) {
		f.Sim.FailNext(wecomsim.Send, wecomsim.Fault{DelayAfter: 4 * time.Second})
		id := f.create(card.Spec{})
		f.updater.Drain(f.t.Context())
		later := f.create(card.Spec{})
		f.stop(true)
		if f.wantSent(id); f.delivery(later) != card.Queued {
			f.t.Errorf("a card made after the drain is %s", f.delivery(later))
		}
	})
}

func TestRun_HearsOutASendAfterTheLeadHasPassed(t *testing.T) {
	run(t, func(f *fixture) {
		f.Sim.FailNext(wecomsim.Send, wecomsim.Fault{DelayAfter: time.Second})
		id := f.create(card.Spec{})
		f.stop(false)
		f.wantSent(id)
	})
}

func TestSend_IsTriedABoundedNumberOfTimesIfWeComsAnswerMakesNoSense(t *testing.T) {
	for name, fault := range map[string]wecomsim.Fault{"200 {}": {Status: http.StatusOK}, "an unknown errcode": {Errcode: 999_999}} {
		run(t, func(f *fixture) {
			f.Sim.SetFaultHook(onlyFor(wecomsim.Send, fault))
			id := f.create(card.Spec{})
			if f.delivery(id) != card.Queued {
				f.t.Errorf("after %s the card is %s", name, f.delivery(id))
			}
			if pass(time.Hour); f.Sim.Count(wecomsim.Send) != 4 || f.queue(ops).Dead != 1 || f.delivery(id) != card.NotSent {
				f.t.Errorf("%s: %d calls left %+v", name, f.Sim.Count(wecomsim.Send), f.queue(ops))
			}
		})
	}
}

func onlyFor(endpoint wecomsim.Endpoint, fault wecomsim.Fault) func(wecomsim.Call) wecomsim.Fault {
	return func(c wecomsim.Call) wecomsim.Fault {
		if c.Endpoint != endpoint {
			return wecomsim.Fault{}
		}
		return fault
	}
}

func TestOutage_UsesUpNeitherTheMinuteNorTheDay(t *testing.T) {
	simulate(t, presstest.Config{RateLimits: true}, func(f *fixture) {
		f.settings.Apps[ops.Name()] = App{Retry: Retry{Attempts: 4, RetryFor: time.Hour}, DailyLimit: 30}
		f.lead()
		f.Sim.SetFaultHook(onlyFor(wecomsim.Send, wecomsim.Fault{Status: http.StatusBadGateway}))
		var ids []card.ID
		for range lowShare {
			ids = append(ids, f.create(notice(), "lisi"))
		}
		pass(3 * time.Minute)
		f.lead()
		pass(2 * time.Minute)
		f.Sim.SetFaultHook(nil)
		pass(20 * time.Second)
		f.wantSent(ids...)
	})
}

func TestRedraw_ThatMeetsWeComsRateLimitHoldsUpNoSend(t *testing.T) {
	run(t, func(f *fixture) {
		f.Sim.SetFaultHook(onlyFor(wecomsim.Update, wecomsim.Fault{Errcode: 45009}))
		first := f.won(card.Spec{})
		pass(time.Second)
		second := f.won(card.Spec{})
		if pass(30 * time.Second); f.Sim.Count(wecomsim.Update) != 1 {
			f.t.Errorf("%d redraws were tried during the block", f.Sim.Count(wecomsim.Update))
		}
		f.Sim.SetFaultHook(nil)
		pass(time.Minute)
		f.wantText(f.copyOf(first), "张三")
		f.wantText(f.copyOf(second), "张三")
	})
}

// The job can go between the scheduler's hearing of changes and its reading of the store.
func TestProbe_PassesOverAJobThatHasJustGone(t *testing.T) {
	simulate(t, presstest.Config{}, func(f *fixture) {
		d := &destination{term: &term{now: now()}, name: erp, backlog: newBacklog()}
		d.backlog.add(&ticket{id: 7, due: d.now.Add(time.Minute), failed: true, key: lineKey{pool: endpointPool}}, d.now)
		f.must(f.Store.View(func(tx *store.Tx) error {
			d.probe(tx)
			return nil
		}))
		if len(d.backlog.tickets) != 0 {
			f.t.Error("the job is still in the backlog")
		}
	})
}
