package webhook_test

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"dibs/internal/card"
	"dibs/internal/press/presstest"
	"dibs/internal/wecom"
	"dibs/internal/wecomsim"
	"dibs/store"
	"dibs/webhook"
)

const otherKey = "jWmYm7qr5nMoAUwZRjGtBxmz3KA1tkAj3ykkR6q2B2C"

func claim() card.Spec {
	return card.Spec{Channel: presstest.App, Rule: card.RuleClaim, Title: "工单"}
}

func inBubble(t *testing.T, test func(*testing.T, *presstest.Rig)) {
	synctest.Test(t, func(t *testing.T) { test(t, presstest.New(t, presstest.Config{})) })
}

func configure(t testing.TB, r *presstest.Rig, change func(*webhook.App)) {
	t.Helper()
	if err := r.Webhook.Reload(r.WebhookSettings(change)); err != nil {
		t.Fatal(err)
	}
}

func prepare(t *testing.T, r *presstest.Rig, task, user, key string) wecomsim.Press {
	t.Helper()
	p, err := r.SimApp.Prepare(task, user, key)
	if err != nil {
		t.Fatal(err)
	}
	return p.Once()
}

func serve(r *presstest.Rig, method, target string, body io.Reader) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	r.Webhook.ServeHTTP(w, httptest.NewRequest(method, target, body))
	return w
}

// seal returns the URL and the body of a callback that carries message.
func seal(t testing.TB, r *presstest.Rig, message string) (target string, body []byte) {
	cipher, err := wecom.NewCipher(r.SimApp.Token, r.SimApp.AESKey, r.Sim.CorpID())
	if err != nil {
		t.Fatal(err)
	}
	body = cipher.Seal([]byte(message), time.Now())
	var e struct{ MsgSignature, TimeStamp, Nonce string }
	if err := xml.Unmarshal(body, &e); err != nil {
		t.Fatal(err)
	}
	return presstest.CallbackURL + "?" + url.Values{"msg_signature": {e.MsgSignature}, "timestamp": {e.TimeStamp}, "nonce": {e.Nonce}}.Encode(), body
}

func pressXML(task string) string {
	return fmt.Sprintf(`<xml><FromUserName>lisi</FromUserName><CreateTime>1</CreateTime><MsgType>event</MsgType>`+
		`<Event>template_card_event</Event><EventKey>claim</EventKey><TaskId>%s</TaskId><ResponseCode>c</ResponseCode></xml>`, task)
}

func TestHandler_URLCheckNeedsNeitherLeaderNorAPI(t *testing.T) {
	inBubble(t, func(t *testing.T, r *presstest.Rig) {
		r.Log.NoMajority.Store(true)
		// Tencent's own sample.
		configure(t, r, func(a *webhook.App) {
			a.CorpID, a.Keys = "wx5823bf96d3bd56c7", []webhook.Key{{Token: "QDG6eK", AESKey: otherKey}}
		})
		if !r.Webhook.LastCallback("ops").IsZero() {
			t.Error("heard from WeCom before it called")
		}
		const query = "?msg_signature=5c45ff5e21c57e6ad56bac8758b79b1d9ac89fd3&timestamp=1409659589&nonce=263014780" +
			"&echostr=P9nAzCzyDtyTWESHep1vC5X9xho%2FqYX3Zpb4yKa9SKld1DsH3Iyt3tP3zNdtp%2B4RPcs8TgAE7OaBO%2BFZXvnaqQ%3D%3D"
		for _, suffix := range []string{query, "/" + query, strings.ReplaceAll(query, "%2B", "+")} {
			if w := serve(r, http.MethodGet, presstest.CallbackURL+suffix, nil); w.Code != http.StatusOK || w.Body.String() != "1616140317555161061" {
				t.Errorf("%s: got %d %q", suffix, w.Code, w.Body)
			}
		}
		configure(t, r, func(*webhook.App) {})
		if at := r.Webhook.LastCallback("ops"); !at.Equal(time.Now()) || len(r.Sim.Calls()) > 0 {
			t.Errorf("last heard at %v, after the calls %v", at, r.Sim.Calls())
		}
	})
}

func TestHandler_WrongSettingIsNamedInTheLog(t *testing.T) {
	for setting, change := range map[string]func(*webhook.App){
		"check that token":   func(a *webhook.App) { a.Keys[0].Token = "other" },
		"check that aes_key": func(a *webhook.App) { a.Keys[0].AESKey = otherKey },
		"check corp_id":      func(a *webhook.App) { a.CorpID = "ww9" },
		"check agent_id":     func(a *webhook.App) { a.AgentID++ },
	} {
		inBubble(t, func(t *testing.T, r *presstest.Rig) {
			id := r.Post(claim())
			configure(t, r, change)
			p := prepare(t, r, id.String(), "lisi", "claim")
			for range 100 {
				if reply := p.Deliver(t.Context()); reply.Status/100 != 4 {
					t.Fatalf("%s: got %d", setting, reply.Status)
				}
			}
			if n := strings.Count(r.Logs(), setting); n != 10 || strings.Contains(r.Logs(), p.Code) || r.Detail(id).Card.State != card.Open {
				t.Errorf("%s: the card is %s, and the log:\n%s", setting, r.Detail(id).Card.State, r.Logs())
			}
		})
	}
}

func TestHandler_BadRequestsChangeNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, r *presstest.Rig) {
		target, _ := seal(t, r, "")
		brokenTarget, broken := seal(t, r, "<xml><MsgType>")
		huge := strings.Repeat(" ", webhook.MaxBody+1)
		for name, tc := range map[string]struct {
			method, target string
			body           io.Reader
			want           int
		}{
			"unknown app":          {"POST", "/callback/hr", nil, 404},
			"wrong method":         {"PUT", target, nil, 405},
			"a browser's visit":    {"GET", presstest.CallbackURL, nil, 400},
			"no body":              {"POST", target, nil, 400},
			"JSON":                 {"POST", target, strings.NewReader(`{"encrypt":"AAAA"}`), 400},
			"no signature":         {"POST", presstest.CallbackURL, bytes.NewReader(broken), 403},
			"signed, but broken":   {"POST", brokenTarget, bytes.NewReader(broken), 400},
			"too large":            {"POST", target, strings.NewReader(huge), 413},
			"too large, in chunks": {"POST", target, io.MultiReader(strings.NewReader(huge)), 413},
		} {
			if w := serve(r, tc.method, tc.target, tc.body); w.Code != tc.want {
				t.Errorf("%s: got %d; want %d", name, w.Code, tc.want)
			}
		}
		if index := r.Store.Position().Index; index != 0 {
			t.Errorf("%d commands were committed", index)
		}
	})
}

func TestHandler_WhatIsNotOursGetsAnEmpty200(t *testing.T) {
	inBubble(t, func(t *testing.T, r *presstest.Rig) {
		foreign := sendForeign(t, r, "erp-1")
		for _, reply := range []wecomsim.Reply{
			r.SimApp.Say(t.Context(), "lisi", "你好"),
			r.SimApp.Event(t.Context(), "lisi", "enter_agent", ""),
			prepare(t, r, foreign, "lisi", "take").Deliver(t.Context()),
		} {
			if reply.Status != http.StatusOK || len(reply.Body) != 0 || r.Store.Position().Index != 0 {
				t.Errorf("got %d %q", reply.Status, reply.Body)
			}
		}
	})
}

func TestHandler_OnePersonWinsTwoCardsInOneSecond(t *testing.T) {
	inBubble(t, func(t *testing.T, r *presstest.Rig) {
		for _, id := range []card.ID{r.Post(claim()), r.Post(claim())} {
			reply := prepare(t, r, id.String(), "lisi", "claim").To(presstest.CallbackURL + "/").Deliver(t.Context())
			if !strings.Contains(reply.Text(), "抢单成功") || !r.Detail(id).Card.HasWinner("lisi") {
				t.Errorf("got %+v", reply)
			}
		}
	})
}

func TestHandler_WinnerWhoseAnswerWasLostStillWins(t *testing.T) {
	inBubble(t, func(t *testing.T, r *presstest.Rig) {
		id := r.Post(claim())
		winner := prepare(t, r, id.String(), "lisi", "claim")
		r.Log.LoseResults.Store(true)
		if reply := winner.Deliver(t.Context()); reply.Status != http.StatusServiceUnavailable {
			t.Fatalf("got %d", reply.Status)
		}
		r.Log.LoseResults.Store(false)
		if text := prepare(t, r, id.String(), "wangwu", "claim").Deliver(t.Context()).Text(); !strings.Contains(text, "手慢了") {
			t.Errorf("the loser reads %q", text)
		}
		if text := winner.WithFreshCode().Deliver(t.Context()).Text(); !strings.Contains(text, "抢单成功") {
			t.Errorf("the winner reads %q", text)
		}
	})
}

func TestHandler_ReplyNeverWaitsForAName(t *testing.T) {
	inBubble(t, func(t *testing.T, r *presstest.Rig) {
		id := r.Post(claim())
		r.Sim.FailNext(wecomsim.GetUser, wecomsim.Fault{DelayBefore: 8 * time.Second})
		p := prepare(t, r, id.String(), "lisi", "claim")
		if reply := p.Deliver(t.Context()); reply.Took != 0 || !strings.Contains(reply.Text(), "lisi") {
			t.Errorf("after %v: %q", reply.Took, reply.Text())
		}
		time.Sleep(9 * time.Second)
		if text := p.Deliver(t.Context()).Text(); !strings.Contains(text, "李四") {
			t.Errorf("later: %q", text)
		}
	})
}

func TestHandler_503WithoutAMajorityAndAtOnceWhenFull(t *testing.T) {
	inBubble(t, func(t *testing.T, r *presstest.Rig) {
		target, body := seal(t, r, pressXML(r.Post(claim()).String()))
		r.Log.NoMajority.Store(true)
		post := func(least, most time.Duration) {
			start := time.Now()
			w := serve(r, http.MethodPost, target, bytes.NewReader(body))
			if took := time.Since(start); w.Code != http.StatusServiceUnavailable || took < least || took > most {
				t.Errorf("got %d after %v", w.Code, took)
			}
		}
		var wg sync.WaitGroup
		for range webhook.MaxInFlight {
			wg.Go(func() { post(3*time.Second, 3900*time.Millisecond) })
		}
		synctest.Wait()
		post(0, 0)
		wg.Wait()
		r.Log.NoMajority.Store(false)
		if w := serve(r, http.MethodPost, target, bytes.NewReader(body)); w.Code != http.StatusOK {
			t.Errorf("afterwards: %d", w.Code)
		}
	})
}

func TestHandler_BothKeysWorkDuringARotation(t *testing.T) {
	for _, next := range []func(webhook.Key) webhook.Key{
		func(webhook.Key) webhook.Key { return webhook.Key{Token: "next", AESKey: otherKey} },
		func(old webhook.Key) webhook.Key { return webhook.Key{Token: old.Token, AESKey: otherKey} },
	} {
		inBubble(t, func(t *testing.T, r *presstest.Rig) {
			for at := range 2 {
				configure(t, r, func(a *webhook.App) { a.Keys = slices.Insert(a.Keys, at, next(a.Keys[0])) })
				if reply := prepare(t, r, r.Post(claim()).String(), "lisi", "claim").Deliver(t.Context()); !strings.Contains(reply.Text(), "抢单成功") {
					t.Errorf("with the other key at %d: %+v", at, reply)
				}
			}
		})
	}
}

func TestHandler_BadReloadKeepsTheOldSettings(t *testing.T) {
	inBubble(t, func(t *testing.T, r *presstest.Rig) {
		err := r.Webhook.Reload(r.WebhookSettings(func(a *webhook.App) { a.Keys[0].AESKey = "short" }))
		if err == nil || !strings.Contains(err.Error(), "apps.ops: aes_key") {
			t.Errorf("got %v", err)
		}
		if err := r.SimApp.CheckURL(t.Context(), presstest.CallbackURL); err != nil {
			t.Error(err)
		}
	})
}

func sendForeign(t *testing.T, r *presstest.Rig, task string) string {
	t.Helper()
	_, err := r.SimApp.SendForeign(wecomsim.Card{
		Type: wecomsim.ButtonInteraction, TaskID: task, MainTitle: &wecomsim.Heading{Title: "别家的工单"},
		Buttons: []wecomsim.Button{{Text: "接", Key: "take"}, {Text: "略过", Key: "skip"}},
	}, r.People...)
	if err != nil {
		t.Fatal(err)
	}
	return task
}

func TestHandler_Adopt(t *testing.T) {
	inBubble(t, func(t *testing.T, r *presstest.Rig) {
		configure(t, r, func(a *webhook.App) { a.Adopt = &webhook.Adopt{Keys: []string{"take"}, TaskPrefix: "erp-"} })
		r.Client.Name(t.Context(), "lisi")
		task := sendForeign(t, r, "erp-1")
		winner := prepare(t, r, task, "lisi", "take")
		check := func(p wecomsim.Press, status int, grey string) {
			t.Helper()
			reply, got := p.Deliver(t.Context()), ""
			if reply.Card != nil && reply.Card.Title() == "别家的工单" {
				got = reply.Card.ReplaceText
			}
			if reply.Status != status || got != grey {
				t.Errorf("%s pressed %s on %s: got %d %q; want %d %q", p.User, p.Key, p.TaskID, reply.Status, got, status, grey)
			}
		}
		check(prepare(t, r, task, "zhangsan", "skip"), 200, "")
		check(prepare(t, r, sendForeign(t, r, "crm-1"), "zhangsan", "take"), 200, "")
		presstest.Do(r, store.Control{Destination: card.Adoption, Action: store.Pause})
		check(prepare(t, r, task, "zhangsan", "take"), 503, "")
		presstest.Do(r, store.Control{Destination: card.Adoption, Action: store.Resume})
		check(winner, 200, "抢单成功 · 已由 李四 接单")
		check(prepare(t, r, task, "wangwu", "take"), 200, "手慢了 · 已由 李四 接单")
		check(winner.WithFreshCode(), 200, "抢单成功 · 已由 李四 接单")
	})
}

func TestHandler_StoresEachOptionUnderItsQuestion(t *testing.T) {
	inBubble(t, func(t *testing.T, r *presstest.Rig) {
		configure(t, r, func(a *webhook.App) { a.Adopt = &webhook.Adopt{Keys: []string{"claim"}} })
		const item = `<SelectedItem><QuestionKey>%s</QuestionKey><OptionIds><OptionId>%s</OptionId><OptionId>%s</OptionId></OptionIds></SelectedItem>`
		items := fmt.Sprintf("<SelectedItems>"+item+item+"</SelectedItems></xml>", "day", "sat", "sun", "part", "am", "pm")
		target, body := seal(t, r, strings.Replace(pressXML("shift-7"), "</xml>", items, 1))
		serve(r, http.MethodPost, target, bytes.NewReader(body))

		stored := presstest.Do(r, store.Press{Channel: presstest.App, Task: "shift-7", User: "wangwu", Key: "claim", Adopt: &store.Adopt{ID: card.NewID(time.Now())}}).Card
		if stored == nil || fmt.Sprint(stored.Selections) != "[{day [sat sun]} {part [am pm]}]" {
			t.Errorf("stored %+v", stored)
		}
	})
}

func FuzzHandler(f *testing.F) {
	r := presstest.New(f, presstest.Config{})
	configure(f, r, func(a *webhook.App) { a.Adopt = &webhook.Adopt{Keys: []string{"claim"}} })
	for _, task := range []string{"erp-1", "dibs_", "dibs_01ARZ3NDEKTSV4RRFFQ69G5FAV-65535", "&#xFFFD;]]&gt;", strings.Repeat("x", 40_000)} {
		f.Add(pressXML(task))
	}
	f.Add(`<xml><Encrypt>AAAA</Encrypt></xml>`)
	f.Fuzz(func(t *testing.T, text string) {
		target, body := seal(t, r, text)
		if w := serve(r, http.MethodPost, target, bytes.NewReader(body)); w.Code >= 500 {
			t.Errorf("as a signed message: %d", w.Code)
		}
		if w := serve(r, http.MethodPost, target, strings.NewReader(text)); w.Code/100 != 4 {
			t.Errorf("as a body: %d", w.Code)
		}
	})
}

func TestHandler_IndentedXMLCounts(t *testing.T) {
	const indented = "$1\r\n\t  <![CDATA[$3]]>\n  </"
	value := regexp.MustCompile(`(<\w+>)(<!\[CDATA\[)?([\w+/=-]+)(\]\]>)?</`)
	for name, layout := range map[string]func(envelope string) string{
		"around the CDATA": func(s string) string { return value.ReplaceAllString(s, indented) },
		"without CDATA":    func(s string) string { return value.ReplaceAllString(s, "$1 $3 </") },
		"in folded lines":  func(s string) string { return regexp.MustCompile(`[\w+/]{64}`).ReplaceAllString(s, "$0\r\n ") },
		"with a prolog":    func(s string) string { return "\ufeff<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n" + s + "\n" },
	} {
		inBubble(t, func(t *testing.T, r *presstest.Rig) {
			id := r.Post(claim())
			target, body := seal(t, r, value.ReplaceAllString(pressXML(id.String()), indented))
			if w := serve(r, http.MethodPost, target, strings.NewReader(layout(string(body)))); w.Code != http.StatusOK || !r.Detail(id).Card.HasWinner("lisi") {
				t.Errorf("%s: got %d, and the card is %s", name, w.Code, r.Detail(id).Card.State)
			}
		})
	}
}
