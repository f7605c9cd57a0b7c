package face

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"dibs/internal/card"
	"dibs/internal/card/cardtest"
)

// noon is 13:00 in China on 26 December.
var noon = card.At(time.Date(2026, 12, 26, 5, 0, 0, 0, time.UTC))

func newCard(spec card.Spec, inputs ...card.Input) card.Card {
	if spec.Channel == "" {
		spec.Channel = "app:ops"
	}
	spec.Title = "工单"
	c := card.New(card.ID{1}, &spec, noon)
	c.Public = true
	return after(c, inputs...)
}

func after(c card.Card, inputs ...card.Input) card.Card {
	world := cardtest.New(c, noon.Add(5*time.Minute))
	for _, in := range inputs {
		world.Decide(in)
	}
	return world.Card
}

func pressBy(user, key string, selections ...card.Selection) card.Press {
	return card.Press{User: user, RealUser: user, Key: key, Selections: selections}
}

func dish(options ...string) card.Selection {
	return card.Selection{Question: "dish", Options: options}
}

func lunch(widget card.Widget) []card.Question {
	return []card.Question{{Key: "dish", Widget: widget, Options: []card.Option{{ID: "a", Text: "面条"}, {ID: "b", Text: "米饭"}, {ID: "c", Text: "粥"}}}}
}

func withBackend(spec card.Spec) card.Spec {
	spec.Backend, spec.Hears = "erp", []card.EventType{card.EventClaimed, card.EventApproved, card.EventClosed}
	return spec
}

// reads is what a person sees, from top to bottom.
func reads(f Face) string {
	parts := []string{f.Source.Text, f.Heading.Title, f.Heading.Text, f.Quote.Title, f.Quote.Text, f.Text}
	for _, r := range f.Rows {
		parts = append(parts, r.Name+"="+r.Value)
	}
	if f.ReplaceText != "" {
		return join(" | ", append(parts, "("+f.ReplaceText+")")...)
	}
	for _, b := range f.Buttons {
		parts = append(parts, "["+b.Text+"]")
	}
	if f.Submit.Text != "" {
		parts = append(parts, "["+f.Submit.Text+"]")
	}
	return join(" | ", parts...)
}

func TestPainter_Wording(t *testing.T) {
	claim := card.Spec{Rule: card.RuleClaim}
	alert := card.Spec{Rule: card.RuleClaim, Hold: true, Alert: &card.Alert{Severity: "critical"}, Action: &card.Action{Lasts: 2 * time.Hour}}
	result := card.Order{Verb: card.Complete, Result: &card.Result{Text: "已建单", Fields: []card.Field{{Name: "单号", Value: "PO-9"}}}}
	summary := newCard(card.Spec{Rule: card.RuleNotice})
	summary.Digest = &card.Digest{Count: 7, Titles: []string{"磁盘", "内存"}}
	won := newCard(claim, pressBy("a", "claim"))
	for _, tc := range []struct {
		card    card.Card
		verdict card.Verdict
		want    string
	}{
		{newCard(card.Spec{Rule: card.RuleClaim, Seats: 3, ExpiresIn: time.Hour, Labels: &card.Labels{Claim: "报名"}}), "", "待接单 | 工单 | 共 3 个名额 · 12-26 14:00 截止 | [报名]"},
		{won, "", "已接单 · 12-26 13:05 | 工单 | 已由 A 接单 | (已接单)"},
		{won, card.VerdictWon, "已接单 · 12-26 13:05 | 工单 | 已由 A 接单 | (抢单成功)"},
		{won, card.VerdictTooLate, "已接单 · 12-26 13:05 | 工单 | 已由 A 接单 | (手慢了 · 已由 A 接单)"},
		{newCard(card.Spec{Rule: card.RuleClaim, Channel: "bot:b"}, pressBy("a", "claim")), card.VerdictTooLate, "已接单 · 13:05 | 工单 | 手慢了 · 已由 A 接单 | [已接单]"},
		{
			newCard(card.Spec{Rule: card.RuleClaim, Seats: 4}, pressBy("a", "claim"), pressBy("b", "claim"), pressBy("c", "claim"), pressBy("d", "claim")), "",
			"已接单 · 12-26 13:05 | 工单 | 已由 A、B、C 等 4 人接单 | (已接单)",
		},
		{newCard(withBackend(claim), pressBy("a", "claim")), card.VerdictWon, "处理中 · 12-26 13:05 | 工单 | 抢单成功 · 已由 A 接单 | [处理中 · 刷新]"},
		{newCard(withBackend(claim), pressBy("a", "claim"), result), "", "已接单 · 12-26 13:05 | 工单 | 已由 A 接单 | 处理结果 | 已建单 | 单号=PO-9 | (已接单)"},
		{newCard(withBackend(claim), pressBy("a", "claim"), card.Fail{Reason: "预算不足"}), card.VerdictWon, "处理失败 · 12-26 13:05 | 工单 | 抢单成功 · 已由 A 接单 | 原因 | 预算不足 | [处理失败 · 刷新]"},
		{
			newCard(withBackend(claim), pressBy("a", "claim"), card.Fail{Reason: "dial tcp", Unanswered: true}), "",
			"处理失败 · 12-26 13:05 | 工单 | 已由 A 接单 | 原因 | 业务系统没有响应，请联系管理员 | [处理失败 · 刷新]",
		},
		{newCard(card.Spec{Rule: card.RuleClaim, ExpiresIn: time.Minute}, card.Tick{}), card.VerdictTooLate, "已过期 · 12-26 13:05 | 工单 | 本次未计入 · 截止前无人接单 | (已过期)"},
		{newCard(card.Spec{Rule: card.RuleApprove, Need: 3, Requester: "r"}, pressBy("a", "approve"), pressBy("b", "approve")), card.VerdictApproved, "待审批 | 工单 | 你已同意 2/3 · R 发起 · 需 3 人同意 | [已同意 · 刷新]"},
		{
			newCard(card.Spec{Rule: card.RulePoll, Questions: lunch(card.Checkboxes)}, pressBy("a", "answer", dish("a", "b")), pressBy("b", "answer", dish("b")), card.Order{Verb: card.Close}), "",
			"已结束 · 12-26 13:05 | 工单 | 共 2 人参与 | 米饭 2 票 · 面条 1 票 | (已结束)",
		},
		{newCard(card.Spec{Rule: card.RulePoll, Questions: lunch(card.Radio), Text: "周五", Fields: []card.Field{{Name: "地点", Value: "三楼"}}}), "", "投票 | 工单 | 周五\n地点：三楼 | [提交]"},
		{newCard(card.Spec{Rule: card.RulePoll}), card.VerdictAnswered, "请确认收到 | 工单 | 已记录，谢谢 | [已确认 · 刷新]"},
		{newCard(card.Spec{Rule: card.RulePoll}, card.Order{Verb: card.Close}), card.VerdictTooLate, "已结束 · 12-26 13:05 | 工单 | 无人答复 | (本次未计入)"},
		{newCard(alert), "", "严重告警 | 工单 | [我来处理] | [静默 2 小时]"},
		{newCard(alert, pressBy("a", "claim"), pressBy("b", "act"), card.Resolve{As: card.Resolved}), "", "已恢复 · 12-26 13:05 | 工单 | 告警已恢复 · 已由 A 认领 | 已静默=B · 2 小时 | (已恢复)"},
		{summary, "", "告警汇总 | 另有 7 条告警 | 告警过多，已合并为一条 | • 磁盘\n• 内存\n还有 5 条 | (知道了)"},
		{newCard(withBackend(card.Spec{Rule: card.RuleClaim, ForeignTask: "t"}), pressBy("a", "claim"), card.Fail{}), "", "(已由 A 接单)"},
	} {
		if got := reads(Painter{}.Reply(tc.card, tc.verdict, strings.ToUpper)); got != tc.want {
			t.Errorf("got  %s\nwant %s", got, tc.want)
		}
	}

	english := Painter{Language: English, Zone: time.UTC}
	if got, want := reads(english.Reply(won, card.VerdictTooLate, strings.ToUpper)), "Claimed · 05:05 | 工单 | Claimed by A | (Too late · Claimed by A)"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	approved := newCard(withBackend(card.Spec{Rule: card.RuleApprove, Text: "left out", Link: "https://x.example"}), pressBy("a", "approve"), result)
	if note := (Painter{}).Note(approved, strings.ToUpper); note.Type != TextNotice || reads(note) != "已通过 · 12-26 13:05 | 工单 | 已由 A 同意 | 处理结果 | 已建单 | 单号=PO-9" {
		t.Errorf("the note is a %s: %s", note.Type, reads(note))
	}
}

func TestPainter_NamesAndDeadlinesAreNeverCut(t *testing.T) {
	inChat := func(spec card.Spec, inputs ...card.Input) card.Card {
		spec.Channel, spec.Text = "bot:b", "text"
		return newCard(spec, inputs...)
	}
	for want, c := range map[string]card.Card{
		"Claimed | 工单 | Too late | Claimed by Alice Wong\ntext | [Claimed]": inChat(card.Spec{Rule: card.RuleClaim}, pressBy("Alice Wong", "claim")),
		"Claimed | 工单 | Too late · Claimed by Al | text | [Claimed]":        inChat(card.Spec{Rule: card.RuleClaim}, pressBy("Al", "claim")),
		"Approval | 工单 | Not counted · From Bob | Needs 2 approvals · Until 12-26 14:00\ntext | [Approve] | [Reject]": inChat(
			card.Spec{Rule: card.RuleApprove, Need: 2, Requester: "Bob", ExpiresIn: time.Hour}),
	} {
		if got := reads(Painter{Language: English}.Reply(c, card.VerdictTooLate, strings.TrimSpace)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestPainter_ResultSurvivesFullRows(t *testing.T) {
	spec := withBackend(card.Spec{Rule: card.RuleClaim, Fields: slices.Repeat([]card.Field{{Name: "项"}}, maxRows)})
	c := newCard(spec, pressBy("a", "claim"), card.Order{Verb: card.Complete, Result: &card.Result{Fields: []card.Field{{Name: "单号", Value: "PO-9"}}}})
	if f := (Painter{}).Face(c, strings.ToUpper); len(f.Rows) != maxRows || f.Quote.Text != "单号：PO-9" {
		t.Errorf("got %s", reads(f))
	}
}

// TestPainter_Invariants walks every card through every short run of inputs.
func TestPainter_Invariants(t *testing.T) {
	for _, spec := range []card.Spec{
		{Rule: card.RuleClaim, Seats: 2, Questions: lunch(card.Dropdown)},
		withBackend(card.Spec{Rule: card.RuleClaim, Hold: true, Alert: &card.Alert{}, Action: &card.Action{Lasts: time.Hour}}),
		withBackend(card.Spec{Rule: card.RuleApprove, Need: 2, Requester: "r"}),
		withBackend(card.Spec{Rule: card.RulePoll, Questions: lunch(card.Radio)}),
		{Rule: card.RulePoll},
	} {
		for _, spec.Channel = range []card.Destination{"app:a", "bot:b"} {
			walk(t, newCard(spec), 3)
		}
	}
}

func walk(t *testing.T, c card.Card, depth int) {
	names := func(user string) string {
		if !slices.Contains(People(c), user) {
			t.Fatalf("People leaves out %s: %+v", user, c.Status)
		}
		return user
	}
	shared := Painter{}.Face(c, names)
	for _, f := range []Face{shared, Painter{}.Reply(c, card.VerdictWon, names), Painter{}.Reply(c, card.VerdictAlreadyAnswered, names)} {
		live := f.ReplaceText == "" && (len(f.Buttons) > 0 || f.Submit.Key != "")
		if live != (c.Spec.InChat() || !c.FinalFace() || c.FailedInBackend()) {
			t.Fatalf("live is %v: %s", live, reads(f))
		}
	}
	note := Painter{Language: English}.Note(c, names)
	check := checker{inChat: c.Spec.InChat(), keys: map[string]bool{}}
	if check.face(note); check.err != nil {
		t.Fatalf("%v: %s", check.err, reads(note))
	}
	if depth == 0 {
		return
	}
	inputs := []card.Input{card.Fail{Reason: "no"}, card.Resolve{As: card.Superseded}, card.Undelivered{}}
	for _, verb := range []card.Verb{card.Cancel, card.Close, card.Complete, card.Release, card.Retry} {
		inputs = append(inputs, card.Order{Verb: verb})
	}
	for _, key := range []string{"claim", "approve", "reject", "answer", "act"} {
		inputs = append(inputs, pressBy(fmt.Sprint("u", depth), key, dish("a")))
	}
	for _, in := range inputs {
		next := after(c, in)
		if next.Version == c.Version {
			if diff := cmp.Diff(shared, Painter{}.Face(next, names)); diff != "" {
				t.Fatalf("%+v changed the face but not the version:\n%s", in, diff)
			}
		}
		if next.Version != c.Version || next.Answers != c.Answers {
			walk(t, next, depth-1)
		}
	}
}
