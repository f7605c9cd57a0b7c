package updater

import (
	"dibs/internal/card"
	"dibs/internal/press/presstest"
	"dibs/internal/wecomsim"
	"dibs/store"
	"dibs/store/queue"
	"net/http"
	"testing"
	"time"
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
