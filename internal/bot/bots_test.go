package bot_test

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"dibs/internal/bot"
	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/press/presstest"
	"dibs/internal/wecom"
	"dibs/internal/wecomsim"
	"dibs/store"
)

func claim() card.Spec {
	return card.Spec{Channel: presstest.Bot, Rule: card.RuleClaim, Title: "工单"}
}

// leading runs test on a rig whose bot is connected.
func leading(t *testing.T, config presstest.Config, test func(*testing.T, *presstest.Rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := presstest.New(t, config)
		r.Lead()
		synctest.Wait()
		test(t, r)
	})
}

func mustPress(t *testing.T, r *presstest.Rig, id card.ID, user, key string) wecomsim.Reply {
	t.Helper()
	reply, err := r.SimBot.Press(t.Context(), id.String(), user, key)
	if err != nil {
		t.Fatalf("%s pressed %s: %v", user, key, err)
	}
	time.Sleep(time.Second)
	return reply
}

func checkCopies(t *testing.T, r *presstest.Rig, id card.ID, words string) {
	t.Helper()
	copies := r.SimBot.Copies(id.String())
	if len(copies) != len(r.People) {
		t.Fatalf("%d copies for %d people", len(copies), len(r.People))
	}
	for user, c := range copies {
		if !strings.Contains(c.Text(), words) || !c.Pressable() {
			t.Fatalf("%s does not read %q, or has no button:\n%s", user, words, c.Text())
		}
	}
}

func send(t *testing.T, r *presstest.Rig, chat, task string) error {
	return r.Bots.Send(t.Context(), presstest.Bot.Name(), chat, task, face.Painter{}.Gone())
}

func TestBots_RaceHasOneWinnerThatAllSee(t *testing.T) {
	leading(t, presstest.Config{Crowd: 197}, func(t *testing.T, r *presstest.Rig) {
		if err := r.Bots.Reload(r.BotSettings(func(b *bot.Bot) { b.App = "" })); err != nil {
			t.Fatal(err)
		}
		id := r.Post(claim())
		// Acknowledgements as slow as have been reported, and the first update lost.
		r.Sim.FailNext(wecomsim.BotUpdate, wecomsim.Fault{LoseRequest: true})
		r.Sim.SetFaultHook(func(wecomsim.Call) wecomsim.Fault { return wecomsim.Fault{DelayAfter: 400 * time.Millisecond} })
		presses, _ := r.SimBot.PrepareAll(id.String(), r.People[:150], "claim")
		var everybody, lost, late int
		for _, reply := range wecomsim.Race(t.Context(), presses) {
			switch {
			case reply.Err != nil:
				lost++
			case reply.Everybody:
				everybody++
			case strings.Contains(reply.Text(), "手慢了"):
				late++
			}
		}
		d := r.Detail(id)
		if lost != 1 || everybody != 1 || late < 147 || len(d.Card.Winners) != 1 || d.Delivery.Stale {
			t.Errorf("%d lost, %d to everybody, %d too late; %+v", lost, everybody, late, d)
		}
		checkCopies(t, r, id, "已由 "+d.Card.Winners[0]+" 接单")
	})
}

func TestBots_UndecidedCardIsAnsweredPrivately(t *testing.T) {
	leading(t, presstest.Config{}, func(t *testing.T, r *presstest.Rig) {
		spec := claim()
		spec.Seats = 2
		if reply := mustPress(t, r, r.Post(spec), "lisi", "claim"); reply.Everybody {
			t.Errorf("everybody reads %q", reply.Text())
		}
	})
}

func TestBots_NextPressRedrawsAStaleCard(t *testing.T) {
	leading(t, presstest.Config{}, func(t *testing.T, r *presstest.Rig) {
		id := r.Post(claim())
		presstest.Do(r, store.GiveOrder{Card: id, Order: card.Order{Verb: card.Cancel}})
		r.Sim.FailNext(wecomsim.BotUpdate, wecomsim.Fault{Errcode: 846604})
		if _, err := r.SimBot.Press(t.Context(), id.String(), "lisi", "claim"); err == nil || !r.Detail(id).Delivery.Stale {
			t.Fatalf("a refused update (%v) counted as drawn", err)
		}
		mustPress(t, r, id, "wangwu", "claim")
		checkCopies(t, r, id, "已取消")
		if again := mustPress(t, r, id, "lisi", "refresh"); again.Everybody || r.Detail(id).Delivery.Stale {
			t.Errorf("to everybody again: %v; %+v", again.Everybody, r.Detail(id).Delivery)
		}
	})
}

func TestBots_LatecomerIsToldThoughTheAnswerGoesToEverybody(t *testing.T) {
	vote := []card.Question{{Key: "q", Widget: card.Radio, Options: []card.Option{{ID: "a", Text: "面条"}}}}
	for key, tc := range map[string]struct {
		spec card.Spec
		end  card.Verb
	}{
		"answer":  {card.Spec{Rule: card.RulePoll, Questions: vote}, card.Close},
		"approve": {card.Spec{Rule: card.RuleApprove}, card.Cancel},
		"claim":   {card.Spec{Rule: card.RuleClaim}, card.Cancel},
	} {
		leading(t, presstest.Config{}, func(t *testing.T, r *presstest.Rig) {
			tc.spec.Channel, tc.spec.Title = presstest.Bot, "T"
			id := r.Post(tc.spec)
			presstest.Do(r, store.GiveOrder{Card: id, Order: card.Order{Verb: tc.end}})
			if reply := mustPress(t, r, id, "lisi", key); !reply.Everybody || !strings.Contains(reply.Text(), "结束后的点击未计入") {
				t.Errorf("%s: to everybody: %v\n%s", key, reply.Everybody, reply.Text())
			}
		})
	}
}

func TestBots_OlderUpdateNeverLandsAfterANewerOne(t *testing.T) {
	for _, delay := range []time.Duration{2 * time.Second, 4500 * time.Millisecond} {
		leading(t, presstest.Config{}, func(t *testing.T, r *presstest.Rig) {
			spec := claim()
			spec.Seats = 2
			id := r.Post(spec)
			r.Sim.FailNext(wecomsim.BotUpdate, wecomsim.Fault{DelayBefore: delay})
			presses, _ := r.SimBot.PrepareAll(id.String(), r.People, "claim")
			var wg sync.WaitGroup
			wg.Go(func() { presses[0].Deliver(t.Context()) })
			time.Sleep(100 * time.Millisecond)
			if reply := presses[1].Deliver(t.Context()); reply.Err != nil || reply.Took > 4*time.Second {
				t.Errorf("the deciding press got %+v", reply)
			}
			wg.Wait()
			time.Sleep(time.Second)

			// One that is too slow to wait for leaves the card stale, until a press.
			if stale := r.Detail(id).Delivery.Stale; stale != (delay > 4*time.Second) {
				t.Errorf("after %v, stale is %v", delay, stale)
			} else if stale {
				mustPress(t, r, id, "wangwu", "refresh")
			}
			checkCopies(t, r, id, "已由")
		})
	}
}

func TestBots_EncryptedWinnerIsNamedAtTheNextPress(t *testing.T) {
	leading(t, presstest.Config{EncryptedIDs: true}, func(t *testing.T, r *presstest.Rig) {
		id := r.Post(claim())
		r.Sim.FailNext(wecomsim.ConvertIDs, wecomsim.Fault{DelayBefore: 500 * time.Millisecond})
		first := mustPress(t, r, id, "lisi", "claim")
		if first.Took != 0 || !first.Everybody || strings.Contains(first.Text(), wecomsim.OpenID("lisi")) {
			t.Errorf("after %v: %s", first.Took, first.Text())
		}
		mustPress(t, r, id, "wangwu", "refresh")
		checkCopies(t, r, id, "李四")
		if third := mustPress(t, r, id, "zhangsan", "refresh"); third.Everybody {
			t.Error("went to everybody with nothing new to say")
		}
		_ = r.Store.View(func(tx *store.Tx) error {
			for job := range tx.Queue.Jobs(presstest.App, 0) {
				if job, ok := job.(*store.IdentifyJob); ok && slices.Contains(job.Unidentified, wecomsim.OpenID("lisi")) {
					return nil
				}
			}
			t.Error("no job will find the winner's real id")
			return nil
		})
	})
}

func TestBots_NobodyIsToldAnythingWithoutAMajority(t *testing.T) {
	leading(t, presstest.Config{}, func(t *testing.T, r *presstest.Rig) {
		id := r.Post(claim())
		r.Log.NoMajority.Store(true)
		if reply, err := r.SimBot.Press(t.Context(), id.String(), "lisi", "claim"); err == nil {
			t.Errorf("answered %q", reply.Text())
		}
	})
}

func TestBots_MentionGetsTheChatIDSparingly(t *testing.T) {
	leading(t, presstest.Config{}, func(t *testing.T, r *presstest.Rig) {
		for _, answered := range []bool{true, false} {
			text, _ := r.SimBot.Mention(t.Context(), presstest.Chat, "lisi", "id?")
			if strings.Contains(text, presstest.Chat) != answered {
				t.Errorf("got %q; want an answer: %v", text, answered)
			}
		}
		time.Sleep(time.Minute)
		if text, err := r.SimBot.Mention(t.Context(), presstest.Chat, "lisi", "id?"); !strings.Contains(text, presstest.Chat) {
			t.Errorf("a minute later: %q, %v", text, err)
		}
	})
}

func TestBots_SendErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := presstest.New(t, presstest.Config{})
		check := func(when string, err error, want wecom.Class) {
			if wecom.ClassOf(err) != want {
				t.Errorf("%s: got %v (%v); want %v", when, wecom.ClassOf(err), err, want)
			}
		}
		check("not leading", send(t, r, presstest.Chat, "t1"), wecom.Unreachable)
		r.Lead()
		r.Sim.FailNext(wecomsim.BotSend, wecomsim.Fault{LoseResponse: true})
		check("acknowledgement lost", send(t, r, presstest.Chat, "t1"), wecom.Retry)
		check("its retry", send(t, r, presstest.Chat, "t1"), wecom.DuplicateTask)
		check("unknown chat", send(t, r, "wrNOWHERE", "t2"), wecom.Undeliverable)
		check("unknown bot", r.Bots.Send(t.Context(), "other", presstest.Chat, "t3", face.Face{}), wecom.Misconfigured)
		r.SimBot.Unsubscribe()
		check("subscription lost", send(t, r, presstest.Chat, "t4"), wecom.Unreachable)
		synctest.Wait()
		check("its retry", send(t, r, presstest.Chat, "t4"), 0)
	})
}

func TestBots_SocketIsHeldOnlyWhileLeading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := presstest.New(t, presstest.Config{})
		check := func(when string, connected bool, subscriptions int) {
			synctest.Wait()
			if s := r.Bots.Status()[0]; r.SimBot.Connected() != connected || s.Connected != connected || r.SimBot.Subscriptions() != subscriptions {
				t.Errorf("%s: %+v after %d subscriptions", when, s, r.SimBot.Subscriptions())
			}
		}
		stepDown := r.Lead()
		time.Sleep(time.Hour)
		check("after an idle hour", true, 1)
		_ = r.Bots.Reload(r.BotSettings(func(*bot.Bot) {}))
		check("after a reload that changed nothing", true, 1)
		r.SimBot.Disconnect()
		time.Sleep(time.Second)
		check("after a drop", true, 2)
		r.Sim.FailNext(wecomsim.BotPing, wecomsim.Fault{LoseRequest: true}, wecomsim.Fault{LoseRequest: true})
		time.Sleep(45 * time.Second)
		check("after two unanswered pings", true, 3)
		stepDown()
		time.Sleep(time.Hour)
		check("as a follower", false, 3)
		r.Lead()
		check("in a later term", true, 4)
	})
}

func TestBots_EvictionIsShownAndNotFoughtInALoop(t *testing.T) {
	leading(t, presstest.Config{Switches: wecomsim.Switches{BotEvictionLinger: 5 * time.Minute}}, func(t *testing.T, r *presstest.Rig) {
		for range 3600 {
			if r.SimBot.Connected() {
				r.SimBot.Evict()
			}
			synctest.Wait()
			if s := r.Bots.Status()[0]; !s.Connected && (!s.Evicted || !strings.Contains(s.LastError, "bot_id")) {
				t.Fatalf("status is %+v", s)
			}
			time.Sleep(time.Second)
		}
		if n := r.SimBot.Subscriptions(); n > 20 {
			t.Errorf("subscribed %d times in an hour", n)
		}
		time.Sleep(6 * time.Minute)
		if s := r.Bots.Status()[0]; !s.Connected || s.Evicted || s.EvictedAt.IsZero() {
			t.Errorf("once the stranger has gone: %+v", s)
		}
	})
}

func TestBots_BadSecretBacksOffUntilItChanges(t *testing.T) {
	leading(t, presstest.Config{}, func(t *testing.T, r *presstest.Rig) {
		_ = r.Bots.Reload(r.BotSettings(func(b *bot.Bot) { b.Secret = "hunter2" }))
		time.Sleep(time.Hour)
		s, err := r.Bots.Status()[0], send(t, r, presstest.Chat, "t1")
		if !strings.Contains(s.LastError, "check bot_id and secret") || wecom.ClassOf(err) != wecom.Misconfigured {
			t.Errorf("status is %+v, and a send gets %v", s, err)
		}
		if n := r.Sim.Count(wecomsim.BotSubscribe); n > 20 || strings.Contains(r.Logs(), "hunter2") {
			t.Errorf("subscribed %d times, and logged:\n%s", n, r.Logs())
		}
		_ = r.Bots.Reload(r.BotSettings(func(*bot.Bot) {}))
		if err := send(t, r, presstest.Chat, "t1"); err != nil {
			t.Errorf("after the fix: %v", err)
		}
	})
}

func TestBots_StopFinishesWhatIsUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := presstest.New(t, presstest.Config{Crowd: 17})
		stop := r.Lead()
		id := r.Post(claim())
		r.Log.Delay.Store(int64(time.Second))
		r.Sim.SetLatency(400*time.Millisecond, wecomsim.BotUpdate)
		r.Sim.SetLatency(3*time.Second, wecomsim.BotSend)
		presses, _ := r.SimBot.PrepareAll(id.String(), r.People, "claim")
		var wg sync.WaitGroup
		wg.Go(func() {
			for _, reply := range wecomsim.Race(t.Context(), presses) {
				if reply.Err != nil {
					t.Errorf("a press was left unanswered: %v", reply.Err)
				}
			}
		})
		wg.Go(func() {
			if err := send(t, r, presstest.Chat, "t1"); err != nil {
				t.Errorf("a send was cut off: %v", err)
			}
		})
		time.Sleep(100 * time.Millisecond)
		began := time.Now()
		stop()
		if took := time.Since(began); took > 3*time.Second {
			t.Errorf("the stop took %v, which is longer than the work", took)
		}
		wg.Wait()
		synctest.Wait()
		if stale := r.Detail(id).Delivery.Stale; stale || r.SimBot.Connected() {
			t.Errorf("stale: %v; connected: %v", stale, r.SimBot.Connected())
		}
		checkCopies(t, r, id, "已由")
	})
}

func TestBots_StopWithoutAMajorityIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := presstest.New(t, presstest.Config{})
		stop := r.Lead()
		id := r.Post(claim())
		r.Log.NoMajority.Store(true)
		var wg sync.WaitGroup
		wg.Go(func() { _, _ = r.SimBot.Press(t.Context(), id.String(), "lisi", "claim") })
		synctest.Wait()
		began := time.Now()
		stop()
		if took := time.Since(began); took > 5*time.Second {
			t.Errorf("the stop took %v", took)
		}
		wg.Wait()
	})
}
