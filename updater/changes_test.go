package updater

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"dibs/internal/card"
	"dibs/internal/press/presstest"
	"dibs/internal/wecomsim"
	"dibs/store"
)

func (f *fixture) give(id card.ID, order card.Order) {
	f.t.Helper()
	if refusal := presstest.Do(f.Rig, store.GiveOrder{Card: id, Order: order}).Refusal; refusal != nil {
		f.t.Fatalf("%s: %+v", order.Verb, refusal.Cause)
	}
	synctest.Wait()
}

func (f *fixture) latest(user string) wecomsim.Card { return f.SimApp.Latest(user, 1)[0] }

// pressLatest presses a button of a person's newest message, and returns what they then see.
func (f *fixture) pressLatest(user, key string, selections ...wecomsim.Selection) string {
	f.t.Helper()
	pass(time.Second) // or a like press would be a repeat
	reply, err := f.SimApp.Press(f.t.Context(), f.latest(user).TaskID, user, key, selections...)
	f.must(err)
	synctest.Wait()
	return reply.Text()
}

func (f *fixture) wantText(text string, parts ...string) {
	f.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			f.t.Errorf("no %q in\n%s", part, text)
		}
	}
}

func named(users ...string) card.Audience { return card.Audience{Users: users} }

func TestRelease_OfACardWhoseCodesAreSpentSendsAFreshOne(t *testing.T) {
	for _, channel := range []card.Destination{ops, presstest.Bot} {
		run(t, func(f *fixture) {
			f.Lead()
			pass(time.Second)
			board, id := f.Phones(channel), f.create(card.Spec{Channel: channel, Hold: true})
			_, err := board.Press(f.t.Context(), id.String(), "zhangsan", "claim")
			f.must(err)
			pass(time.Minute)
			f.order(id, card.Release)
			pass(time.Minute)
			_, err = board.Press(f.t.Context(), board.Latest("lisi", 1)[0].TaskID, "lisi", "claim_2")
			if f.must(err); !f.Detail(id).Card.HasWinner("lisi") || board.Sent() != 2 {
				f.t.Errorf("%s: after %d messages, %+v", channel, board.Sent(), f.Detail(id).Card.Status)
			}
		})
	}
}

func TestRelease_ByAPressRedrawsAndSendsNothing(t *testing.T) {
	run(t, func(f *fixture) {
		id := f.won(card.Spec{Hold: true})
		pass(time.Minute)
		f.press(id, "zhangsan", "release")
		if pass(time.Hour); f.SimApp.Sent() != 1 || !slices.Contains(f.latest("lisi").Keys(), "claim_2") {
			f.t.Errorf("%d messages, showing\n%s", f.SimApp.Sent(), f.copyOf(id))
		}
	})
}

func TestRelease_OpensAClaimThatItsBackendRefused(t *testing.T) {
	run(t, func(f *fixture) {
		f.answer(says(http.StatusUnprocessableEntity, `{"detail": "no"}`))
		id := f.won(card.Spec{Hold: true, Backend: "erp"})
		f.answer(says(http.StatusOK, ""))
		pass(time.Minute)
		f.give(id, card.Order{Verb: card.Release})
		pass(time.Minute)
		if f.pressLatest("lisi", "claim_2"); f.state(id) != card.Held || f.Detail(id).Card.Reason != "" {
			f.t.Errorf("%+v", f.Detail(id).Card.Status)
		}
	})
}

func TestHoldFor_RemindsTheHolderWhoMayRenewAndOtherwiseReleases(t *testing.T) {
	run(t, func(f *fixture) {
		id := f.won(card.Spec{Hold: true, HoldFor: 30 * time.Minute})
		if pass(25 * time.Minute); len(f.SimApp.Inbox("zhangsan")) != 2 || len(f.SimApp.Inbox("lisi")) != 1 {
			f.t.Fatal("the holder alone was not reminded")
		}
		f.wantText(f.pressLatest("zhangsan", "renew"), "已续期", "保留至")
		if pass(30*time.Minute - time.Second); f.state(id) != card.Held {
			f.t.Fatalf("a renewed card is %s", f.state(id))
		}
		pass(time.Minute)
		f.wantText(f.pressLatest("lisi", "claim_2"), "抢单成功")
	})
}

func TestCancel_KeepsWhatTheBackendThenAnswers(t *testing.T) {
	run(t, func(f *fixture) {
		f.answer(func(c call, w http.ResponseWriter, r *http.Request) {
			think(r, 2*time.Second)
			says(http.StatusOK, `{"text": "PO-1042"}`)(c, w, r)
		})
		id := f.won(card.Spec{Backend: "erp"})
		f.give(id, card.Order{Verb: card.Cancel, By: card.By{Reason: "重复"}})
		pass(time.Minute)
		f.wantText(f.copyOf(id), "已取消", "PO-1042", "重复")
		f.must(f.Store.View(func(tx *store.Tx) error {
			if !slices.ContainsFunc(slices.Collect(tx.Timeline(id, 0)), func(e store.Event) bool { return e.Result != nil && e.Result.Text == "PO-1042" }) {
				return errors.New("no event has the result")
			}
			return nil
		}))
	})
}

func TestEdit_NeverChangesTheBodyOfAQueuedCall(t *testing.T) {
	run(t, func(f *fixture) {
		f.answer(says(http.StatusInternalServerError, ""))
		id := f.won(card.Spec{Hold: true, Backend: "erp", Metadata: []byte(`{"v":1}`)})
		for _, title := range []string{"改一", "改二"} {
			f.give(id, card.Order{Verb: card.Edit, Changes: &card.Changes{Title: &title, Metadata: []byte(`{"v":2}`)}})
		}
		f.answer(says(http.StatusOK, ""))
		pass(time.Minute)
		if calls := f.heard("card.claimed"); len(calls) != 2 || calls[0].body != calls[1].body {
			f.t.Errorf("%+v", calls)
		}
		f.wantText(f.pressLatest("zhangsan", "refresh"), "改二")
	})
}

func TestSteps_EachHasItsOwnMessageWhichEndsShowingThatStep(t *testing.T) {
	simulate(t, presstest.Config{Crowd: 2}, func(f *fixture) {
		f.lead()
		requester, audit := f.People[3], f.People[4]
		id := f.createFor(card.Spec{
			Rule: card.RuleApprove, Requester: requester, CC: named(audit, requester), Backend: "erp", Reasons: []string{"预算不足"},
			Steps: []card.Step{{Name: "主管", To: named("zhangsan", "wangwu")}, {Name: "财务", To: named("lisi")}},
		}, card.Audience{})
		f.wantText(f.pressLatest("zhangsan", "approve", wecomsim.Select("reason", "预算不足")), "你已同意")
		pass(time.Minute)
		f.wantText(f.latest("lisi").Text(), "审批 2/2 · 财务", "主管：张三 已同意")
		f.wantText(f.pressLatest(requester, "nudge"), "已催办", "财务：待审批")
		f.wantText(f.pressLatest(requester, "nudge"), "每小时")
		f.pressLatest("lisi", "reject_2", wecomsim.Select("reason", "预算不足"))
		pass(time.Minute)

		if f.wantText(f.copyOf(id), "本步已通过", "张三"); f.Detail(id).Delivery.Stale || strings.Contains(f.copyOf(id), "预算") {
			f.t.Errorf("%+v, with step 1 showing\n%s", f.Detail(id).Delivery, f.copyOf(id))
		}
		for user, messages := range map[string]int{"lisi": 2, requester: 2, audit: 1} {
			if f.wantText(f.latest(user).Text(), "已驳回", "预算不足"); len(f.SimApp.Inbox(user)) != messages {
				f.t.Errorf("%s has %d messages, want %d", user, len(f.SimApp.Inbox(user)), messages)
			}
		}
		if calls := f.heard(""); len(calls) != 1 || calls[0].Data.Card.RejectionReason != "预算不足" || calls[0].Data.Card.Step != 2 {
			f.t.Errorf("the backend heard %+v", calls)
		}
	})
}

func TestStuck_ComesAndGoesWithTheDirectory(t *testing.T) {
	run(t, func(f *fixture) {
		f.organise(1, 3)
		requester, leaver := member(2, 0), member(2, 1)
		id := f.createFor(card.Spec{Rule: card.RuleApprove, NeedAll: true, Requester: requester}, departments(2))
		for revision, active := range []bool{false, true, false} {
			presstest.Do(f.Rig, store.UpdateDirectory{App: ops, Revision: uint64(revision + 1), Members: []store.Member{{ID: leaver, Active: active}}, Last: true})
			time.Sleep(choreGap) // on the simulated clock
			if synctest.Wait(); f.Detail(id).Card.Stuck == active || f.Detail(id).Card.Need() != 2 {
				f.t.Fatalf("with the approver active: %v, %+v", active, f.Detail(id).Card.Status)
			}
		}
		f.wantText(f.latest(requester).Text(), "审批人不足")
		if f.give(id, card.Order{Verb: card.Edit, Changes: &card.Changes{Priority: card.High}}); !f.Detail(id).Card.Stuck {
			f.t.Error("an edit freed it")
		}
	})
}

func TestAlert_WhosePeopleCannotBeReachedEscalatesAtOnce(t *testing.T) {
	run(t, func(f *fixture) {
		spec := critical()
		spec.Escalate = []card.Escalation{{After: 5 * time.Minute}, {After: time.Hour, To: named("lisi")}}
		if id := f.create(spec, "nobody"); len(f.SimApp.Inbox("lisi")) != 1 || f.state(id) != card.Open {
			f.t.Errorf("%+v", f.Detail(id))
		}
	})
}

func TestAssign_InAChatIsKnownToItsEncryptedPresser(t *testing.T) {
	simulate(t, presstest.Config{EncryptedIDs: true}, func(f *fixture) {
		f.lead()
		f.Lead()
		pass(time.Second)
		ticket := card.Spec{Channel: presstest.Bot, Hold: true, Pool: "desk", MaxHeld: 1}
		given, other := f.create(ticket), f.create(ticket)
		f.give(given, card.Order{Verb: card.Assign, User: "lisi"})
		press := func(task, key string) string {
			pass(time.Second)
			reply, err := f.SimBot.Press(f.t.Context(), task, "lisi", key)
			f.must(err)
			return reply.Text()
		}
		f.wantText(press(other.String(), "claim"), "正在确认身份")
		f.wantText(press(other.String(), "claim"), "你手上已有 1 单")
		press(given.TaskID(1), "done")
		if press(other.String(), "claim"); f.state(given) != card.Completed || f.state(other) != card.Held {
			f.t.Errorf("they are %s and %s", f.state(given), f.state(other))
		}
	})
}
