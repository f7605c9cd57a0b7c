package people_test

import (
	"strings"
	"testing"
	"testing/synctest"

	"dibs/internal/card"
	"dibs/internal/press/presstest"
	"dibs/internal/wecomsim"
	"dibs/store"
)

// withStoredName runs a test on a directory that has only lisi, under a name
// that WeCom would not give.
func withStoredName(t *testing.T, test func(*testing.T, *presstest.Rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := presstest.New(t, presstest.Config{})
		presstest.Do(r, store.RaiseFormat{To: 2})
		presstest.Do(r, store.UpdateDirectory{App: presstest.App, Members: []store.Member{{ID: "LiSi", Name: "老李"}}, Last: true})
		test(t, r)
	})
}

func TestNames_DirectoryAnswersFirst(t *testing.T) {
	withStoredName(t, func(t *testing.T, r *presstest.Rig) {
		namer := r.Names.For(presstest.App, "")
		if got := namer.Name("LISI") + " " + namer.Name("WangWu"); got != "老李 WangWu" {
			t.Errorf("at once: %q", got)
		}
		namer.Await(t.Context(), []string{"lisi", "wangwu", "Ghost"})
		_ = r.Store.View(func(tx *store.Tx) error {
			if got := namer.NameIn(tx, "lisi") + " " + namer.NameIn(tx, "WangWu") + " " + namer.NameIn(tx, "Ghost"); got != "老李 王五 Ghost" {
				t.Errorf("after the wait: %q", got)
			}
			return nil
		})
		if calls := r.Sim.Count(wecomsim.GetUser); calls != 2 {
			t.Errorf("%d calls for the two that the directory lacks", calls)
		}
	})
}

func TestNames_EncryptedIDsLeadToTheDirectoryToo(t *testing.T) {
	withStoredName(t, func(t *testing.T, r *presstest.Rig) {
		lisi, wangwu := wecomsim.OpenID("lisi"), wecomsim.OpenID("wangwu")
		short := "…" + lisi[len(lisi)-6:]
		if got := r.Names.For(presstest.Bot, "").Name(lisi); got != short {
			t.Errorf("a bot with no app shows %q", got)
		}
		namer := r.Names.For(presstest.Bot, presstest.App.Name())
		namer.Name(wangwu)
		if got := namer.Name(lisi); got != short {
			t.Errorf("at once: %q", got)
		}
		synctest.Wait()
		namer.Await(t.Context(), []string{lisi})
		if got, calls := namer.Name(lisi)+" "+namer.Name(wangwu), r.Sim.Count(wecomsim.GetUser); got != "老李 王五" || calls != 1 {
			t.Errorf("next time: %q, after %d calls", got, calls)
		}
	})
}

func TestNames_FirstReplyHasTheStoredName(t *testing.T) {
	withStoredName(t, func(t *testing.T, r *presstest.Rig) {
		r.Lead()
		for _, channel := range []card.Destination{presstest.App, presstest.Bot} {
			task := r.Post(card.Spec{Channel: channel, Rule: card.RuleClaim, Title: "工单"}).String()
			late, _ := r.Phones(channel).Prepare(task, "wangwu", "claim")
			if _, err := r.Phones(channel).Press(t.Context(), task, "lisi", "claim"); err != nil {
				t.Fatal(err)
			}
			if text := late.Deliver(t.Context()).Text(); !strings.Contains(text, "老李") {
				t.Errorf("on %s the loser reads %q", channel, text)
			}
		}
		synctest.Wait()
		if calls := r.Sim.Count(wecomsim.GetUser); calls != 0 {
			t.Errorf("WeCom was asked for %d names", calls)
		}
	})
}
