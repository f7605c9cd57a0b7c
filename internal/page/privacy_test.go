package page_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/internal/press/presstest"
	"dibs/store"
)

const secret = "机密"

func vote(widget card.Widget) []card.Question {
	return []card.Question{{Key: "token", Widget: widget, Options: []card.Option{{ID: "a", Text: "面条"}, {ID: "b", Text: "米饭"}}}}
}

func TestPrivacy_AnothersCardLooksLikeNone(t *testing.T) {
	run(t, func(f *fixture) {
		approval, claim := card.Spec{Rule: card.RuleApprove, Title: secret}, card.Spec{Rule: card.RuleClaim, Title: secret}
		change := func(spec card.Spec, edit func(*card.Spec)) card.Spec {
			edit(&spec)
			return spec
		}
		finance := card.Audience{Departments: []int64{2}}
		theirs := map[string]card.ID{
			"named others":       f.create(claim, to("wangwu")),
			"another department": f.create(claim, finance),
			"an unknown group":   f.create(claim, card.Audience{Tags: []int64{9}}),
			"another app":        f.create(change(claim, func(s *card.Spec) { s.Channel = "app:hr" }), to("lisi")),
			"a chat":             f.create(change(approval, func(s *card.Spec) { s.Channel, s.Requester = "bot:ops", "lisi" }), card.Audience{Chat: "wr"}),
			"cc, before the end": f.create(change(approval, func(s *card.Spec) { s.CC = to("lisi") }), to("wangwu")),
			"an escalation to come": f.create(change(claim, func(s *card.Spec) {
				s.Escalate = []card.Escalation{{After: time.Hour, To: to("lisi")}}
			}), to("wangwu")),
			"a step to come, or its fallback": f.create(change(approval, func(s *card.Spec) {
				s.Steps = []card.Step{{To: to("wangwu"), Fallback: to("lisi")}, {To: to("lisi")}}
			}), card.Audience{}),
			"others' cc": f.create(change(approval, func(s *card.Spec) { s.CC = finance }), to("wangwu")),
		}
		presstest.Do(f.Rig, store.GiveOrder{Card: theirs["others' cc"], Order: card.Order{Verb: card.Cancel}})
		presstest.Do(f.Rig, store.Press{Channel: presstest.App, Task: theirs["named others"].String(), User: "lisi", Key: "claim"})

		p := f.phone("lisi")
		own := p.open(f.create(card.Spec{Rule: card.RuleApprove}, to("lisi")))
		none := p.open(card.NewID(time.Now())).shows(http.StatusNotFound)
		for name, id := range theirs {
			address, before := home+"cards/"+id.String(), len(f.events(id, card.EventPressed))
			for _, s := range []screen{p.get(address), p.get(address + "?q=王"), p.get(strings.ToLower(address)), p.get(address + "-1")} {
				if s.status != none.status || s.html != none.html {
					t.Errorf("%s: %s gives %d: %s", name, s.url, s.status, s.text())
				}
			}
			for _, moved := range []filled{own.form("同意"), own.search("王").form("转交")} {
				moved.action = address
				moved.send().shows(http.StatusForbidden).lacks(secret)
			}
			if len(f.events(id, card.EventPressed)) != before {
				t.Errorf("%s was pressed", name)
			}
		}
		for _, list := range []string{"", "lists/waiting", "lists/held", "lists/asked", "?user=wangwu", "lists/waiting?user=wangwu&before=" + card.NewID(time.Now()).String()} {
			p.get(home + list).reads().lacks(secret)
		}
		f.phone("zhaoliu").open(theirs["another department"]).reads(secret)
		f.phone("zhaoliu").open(theirs["others' cc"]).reads(secret).offers("")
	})
}

func TestPrivacy_MetadataAndOperatorsWordsAreNeverShown(t *testing.T) {
	run(t, func(f *fixture) {
		id := f.create(card.Spec{
			Rule: card.RuleApprove, Requester: "zhangsan", Metadata: []byte(`{"k":"` + secret + `"}`), Ref: secret, OrderKey: secret, Client: secret,
		}, to("lisi"))
		presstest.Do(f.Rig, store.GiveOrder{Card: id, Order: card.Order{Verb: card.Resend, By: card.By{Client: secret, Reason: secret}}})
		for _, user := range []string{"zhangsan", "lisi"} {
			f.phone(user).open(id).reads("工单").lacks(secret).get(home).reads("工单").lacks(secret)
		}
		f.phone("lisi").open(id).tap("同意").reads("已通过").lacks(secret)
	})
}

func TestPrivacy_NobodySeesAnothersAnswer(t *testing.T) {
	run(t, func(f *fixture) {
		id := f.create(card.Spec{Rule: card.RulePoll, Questions: vote(card.Radio)}, to("zhangsan", "lisi", "wangwu"))
		voted := f.phone("lisi").open(id).form("提交").with("q1", "b").with("comment", secret).send().reads("已记录", "你的选择：米饭").offers("")
		f.phone("wangwu").get(voted.url).reads().lacks("已记录", "你的选择", "李四", "lisi", secret, "1 票").
			form("提交").with("q1", "a").send().reads("你的选择：面条").lacks("米饭", "李四", secret)
		presstest.Do(f.Rig, store.GiveOrder{Card: id, Order: card.Order{Verb: card.Close}})
		f.phone("zhangsan").open(id).reads("面条 1 票 · 米饭 1 票").lacks("你的选择", "李四", "王五", secret)
	})
}

func TestForms_ResistForgery(t *testing.T) {
	run(t, func(f *fixture) {
		id := f.create(card.Spec{Rule: card.RuleApprove, Requester: "zhangsan"}, to("lisi", "wangwu"))
		lisi, wangwu, requester := f.phone("lisi").open(id), f.phone("wangwu").open(id), f.phone("zhangsan").open(id)
		approve, handOver := lisi.form("同意"), lisi.search("赵").form("转交")
		signedOut, elsewhere := approve, approve
		signedOut.phone, elsewhere.action = f.phone("lisi"), strings.Replace(approve.action, "/ops/", "/hr/", 1)
		lisi.get(site + "/me/hr/")
		for name, tc := range map[string]struct {
			got  screen
			want int
		}{
			"no token":                {approve.with("token").send(), http.StatusForbidden},
			"another's token":         {approve.with("token", wangwu.form("同意").values.Get("token")).send(), http.StatusForbidden},
			"a session as the token":  {approve.with("token", lisi.session()).send(), http.StatusForbidden},
			"no session":              {signedOut.send(), http.StatusForbidden},
			"another app":             {elsewhere.send(), http.StatusForbidden},
			"another site":            {approve.send("Sec-Fetch-Site", "cross-site", "Origin", "https://evil.example"), http.StatusForbidden},
			"another site, long ago":  {approve.send("Origin", "https://evil.example"), http.StatusForbidden},
			"a key never offered":     {requester.form("催办").with("key", "reject").send(), http.StatusBadRequest},
			"an order never offered":  {requester.form("催办").with("key").with("assign", "zhaoliu").send(), http.StatusBadRequest},
			"a person never offered":  {handOver.with("assign", "SunQi").send(), http.StatusBadRequest},
			"two buttons":             {approve.with("key", "approve", "reject").send(), http.StatusBadRequest},
			"a GET":                   {lisi.get(approve.action + "?" + approve.values.Encode()), http.StatusOK},
			"the fields in the query": {lisi.do(http.MethodPost, approve.action+"?"+approve.values.Encode(), http.NoBody), http.StatusForbidden},
			"a PUT":                   {lisi.do(http.MethodPut, approve.action, strings.NewReader(approve.values.Encode())), http.StatusMethodNotAllowed},
		} {
			if tc.got.status != tc.want {
				t.Errorf("%s: got %d: %s", name, tc.got.status, tc.got.text())
			}
		}
		if n := len(f.events(id, card.EventPressed)) + len(f.events(id, card.EventAssigned)); n != 0 {
			t.Fatalf("%d were taken", n)
		}
		// Only their own place, whatever else the form says.
		handOver.with("from", "wangwu").with("user", "wangwu").send("Origin", site).reads("已转交给 赵六")
		if e := f.events(id, card.EventAssigned)[0]; e.From != "lisi" || e.Actor != "lisi" {
			t.Errorf("got %+v", e)
		}
		lisi.get(approve.action + "?done=" + strings.Repeat("e", 40) + ".x").reads().lacks(`role="status"`)
	})
}

func TestPage_TextStaysText(t *testing.T) {
	run(t, func(f *fixture) {
		const hostile = `"><script>x</script>{{.}}%s`
		options := []card.Option{{ID: hostile, Text: hostile}}
		id := f.create(card.Spec{
			Rule: card.RuleApprove, Title: hostile, Text: hostile, Fields: []card.Field{{Name: hostile, Value: hostile}}, Link: "https://x.example/?" + hostile,
			Labels: &card.Labels{Approve: hostile}, Questions: []card.Question{{Key: hostile, Title: hostile, Widget: card.Dropdown, Options: options}},
			Steps: []card.Step{{Name: hostile, To: to("lisi")}, {To: to("lisi")}},
		}, card.Audience{})
		p := f.phone("lisi")
		for _, s := range []screen{p.get(home), p.open(id).search(hostile), p.open(id).form(hostile).with("q1", hostile).with("comment", hostile).send()} {
			if s.reads(hostile).lacks("<script", "%!"); !strings.HasPrefix(s.header.Get("Content-Security-Policy"), "default-src 'none'") || s.header.Get("Cache-Control") != "no-store" {
				t.Errorf("the headers are %v", s.header)
			}
		}
	})
}
