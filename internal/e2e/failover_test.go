package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"dibs/internal/card"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

func TestFailover_WinsAndRedrawsSurviveKillingEveryNode(t *testing.T) {
	t.Parallel()
	o := openOffice(t, staff(t, 20), "")
	o.Sim.SetFaultHook(func(call wecomsim.Call) wecomsim.Fault {
		return wecomsim.Fault{LoseRequest: call.Endpoint == wecomsim.Update}
	})
	winners := map[string]string{}
	for _, user := range o.Users[:5] {
		id := o.send(view.NewCard{})
		o.press(id, user, "claim", "抢单成功")
		winners[id] = user
	}
	for _, n := range o.cluster.Nodes {
		n.Kill()
	}
	for id := range winners {
		o.expect(o.copyOf(id, "u0020").Text(), "待接单")
	}

	o.Sim.SetFaultHook(nil)
	rig.Check(t, o.cluster.Start(t.Context()))
	for id, winner := range winners {
		wantSame(t, "winners", o.card(id).Winners, winner)
		o.awaitCopies(id, len(o.Users), rig.Name(winner))
	}
}

func TestFailover_WinnerWhoseAnswerDiedWithTheLeaderStillWins(t *testing.T) {
	t.Parallel()
	o := openOffice(t, staff(t, 3), "")
	id, leader := o.send(view.NewCard{}), o.leader()
	first, second := o.prepare(id, "u0001", "claim"), o.prepare(id, "u0002", "claim")
	o.deliver(first.To(leader.CallbackURL()).LosingReply())
	leader.Kill()

	o.expect(o.deliver(second), "手慢了", "0001")
	o.expect(o.deliver(first), "抢单成功")
	o.expect(o.deliver(first.WithFreshCode()), "抢单成功")
	wantSame(t, "winners", o.card(id).Winners, "u0001")
}

func TestFailover_CancelUsesTheCodeThatTheOldLeaderStored(t *testing.T) {
	t.Parallel()
	o := openOffice(t, staff(t, 20), "")
	id := o.send(view.NewCard{})
	o.leader().Kill()
	o.order(id, "cancel")

	// Nobody has pressed, so the send's code is the only one there is.
	o.awaitCopies(id, len(o.Users), "已取消")
	o.awaitDrawn(id)
	if o.copyOf(id, "u0001").Pressable() {
		t.Error("a cancelled card can be pressed")
	}
}

func TestFailover_SendInFlightArrivesOnce(t *testing.T) {
	t.Parallel()
	o := openOffice(t, staff(t, 3), "")
	leader := o.leader()
	o.Sim.FailNext(wecomsim.Send, wecomsim.Fault{DelayAfter: rig.Patience})
	id := o.post(view.NewCard{})
	o.copyOf(id, "u0001")
	leader.Kill()

	o.await(id, "unconfirmed", func(d view.Detail) bool { return d.Delivery.State == card.Unconfirmed })
	wantSame(t, "cards sent", o.App.TaskIDs(), id)
	o.press(id, "u0002", "claim", "抢单成功")
	o.awaitCopies(id, len(o.Users), rig.Name("u0002"))
}

func TestFailover_KeepsAPause(t *testing.T) {
	t.Parallel()
	erp := rig.StartBackend(t, nil)
	o := openOffice(t, staff(t, 3), erp.Section("backends.erp"))
	rig.Check(t, o.cluster.Run(t.Context(), "queue", "pause", "backend:erp").Err)
	held := o.send(view.NewCard{Backend: "erp"})
	o.press(held, "u0001", "claim", "处理中")
	o.leader().Kill()

	// A card that goes all the way shows that the new leader has been at work.
	other := o.send(view.NewCard{})
	o.press(other, "u0002", "claim")
	o.awaitCopies(other, len(o.Users), rig.Name("u0002"))
	o.awaitQueue("backend:erp", "paused", func(d view.Destination) bool { return d.Paused && d.Waiting == 1 })
	if calls := erp.Calls(); len(calls) != 0 {
		t.Fatalf("a paused backend was called: %s", calls[0].Body)
	}

	rig.Check(t, o.cluster.Run(t.Context(), "queue", "resume", "backend:erp").Err)
	o.awaitState(held, card.Completed)
	wantSame(t, "the backend heard", o.heard(erp, held, 1), "card.claimed u0001")
}

func TestFailover_ShutdownCancelsACallAndLosesNone(t *testing.T) {
	t.Parallel()
	var answering atomic.Bool
	erp := rig.StartBackend(t, func(_ http.ResponseWriter, r *http.Request, _ rig.Call) {
		if !answering.Load() {
			<-r.Context().Done()
		}
	})
	// With one attempt, a cancelled call that counted as a failure would be dead.
	o := openOffice(t, staff(t, 3), erp.Section("backends.erp")+"attempts = 1\ntimeout = \"1h\"")
	id := o.send(view.NewCard{Backend: "erp"})
	o.press(id, "u0001", "claim", "处理中")
	o.heard(erp, id, 1)
	for _, n := range o.cluster.Nodes {
		rig.Check(t, n.Stop())
	}

	answering.Store(true)
	rig.Check(t, o.cluster.Start(t.Context()))
	o.awaitState(id, card.Completed)
	wantOneWebhook(t, erp.CallsAbout(id))
}

// wantOneWebhook expects the calls to be one call, made more than once.
func wantOneWebhook(t *testing.T, calls []rig.Call) {
	t.Helper()
	if len(calls) < 2 {
		t.Fatalf("the call was made %d times", len(calls))
	}
	for _, c := range calls {
		if c.WebhookID != calls[0].WebhookID || c.Body != calls[0].Body {
			t.Errorf("first came %s %s\nand then %s %s", calls[0].WebhookID, calls[0].Body, c.WebhookID, c.Body)
		}
	}
}

func TestFailover_FeedGetsEveryEventInOrder(t *testing.T) {
	t.Parallel()
	var stalled atomic.Bool
	inFlight := make(chan struct{})
	audit := rig.StartBackend(t, func(_ http.ResponseWriter, r *http.Request, _ rig.Call) {
		if stalled.CompareAndSwap(true, false) {
			close(inFlight)
			<-r.Context().Done()
		}
	})
	o := openOffice(t, staff(t, 30), audit.Section("feeds.audit"))
	first, leader := o.send(view.NewCard{}), o.leader()
	stalled.Store(true)
	wecomsim.Race(t.Context(), o.lineUp(first))
	rig.Eventually(t, func() error {
		select {
		case <-inFlight:
			return nil
		default:
			return errors.New("the feed has not been called")
		}
	})
	leader.Kill()
	second := o.send(view.NewCard{})
	o.order(second, "cancel")
	o.awaitIdle() // each redraw is an event too

	var stored view.Page[view.Event]
	o.call(http.MethodGet, "/v1/events?limit=1000", nil, &stored)
	describe := func(e view.Event) string { return strings.Join([]string{e.ID, e.Type, e.CardID, e.Actor}, " ") }
	var batches []rig.Call
	rig.Eventually(t, func() error {
		batches = slices.CompactFunc(audit.Calls(), func(a, b rig.Call) bool { return a.WebhookID == b.WebhookID && a.Body == b.Body })
		var fed []string
		for _, batch := range batches {
			fed = append(fed, view.Map(batch.Data.Events, describe)...)
		}
		if want := view.Map(stored.Items, describe); !slices.Equal(fed, want) {
			return fmt.Errorf("the feed got\n%s\nof\n%s", strings.Join(fed, "\n"), strings.Join(want, "\n"))
		}
		return nil
	})
	if len(batches) == len(audit.Calls()) {
		t.Error("the request that died with the leader was not made again")
	}
	if len(stored.Items) < len(o.Users) || len(batches) > len(stored.Items)/2 {
		t.Errorf("%d events came in %d requests", len(stored.Items), len(batches))
	}
}
