//go:build system

package console

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"dibs/internal/card"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

// A sample is a page, and something that it must show.
type sample struct {
	name, route    string
	selector, text string
}

// sendSamples gives the site a working day's cards, of every kind and in every state.
func (s *site) sendSamples() []sample {
	s.t.Helper()
	s.readDirectory()
	s.setRota()
	return []sample{
		{"steps", "cards/" + s.sendSteps(), ".steps", "赵六"},
		{"stuck", "cards/" + s.sendStuck(), ".notice.bad", ""},
		{"claim", "cards/" + s.sendRace(), ".burst", "×"},
		{"held", "cards/" + s.sendHeld(), ".face", "王五"},
		{"approval", "cards/" + s.sendApproval(), ".face", "PO-1001"},
		{"rejected", "cards/" + s.sendRejected(), ".people .badge.bad", ""},
		{"vote", "cards/" + s.sendVote(), ".tally", "火锅2050%"},
		{"form", "cards/" + s.sendForm(), ".people li", longOption},
		{"receipt", "cards/" + s.sendReceipt(), ".people li", "left.company"},
		{"notice", "cards/" + s.sendNotice(), ".face", "发布说明"},
		{"group", "cards/" + s.sendToGroup(), ".chat-name", rig.ChatID},
		{"alert", "cards/" + s.sendAlert(), ".face", "磁盘"},
		{"adopted", "cards/" + s.adopt(), ".facts", "oa-20117"},
		{"cancelled", "cards/" + s.sendCancelled(), ".timeline q", "重复工单"},
		{"failed", "cards/" + s.killJob("工单 4713：仓库扫码枪离线"), ".notice.bad", "500"},
	}
}

const longOption = "夜班（晚八点到次日早八点，含交接、机房巡检和备份核对）"

func (s *site) setRota() {
	start := time.Now().AddDate(0, 0, -20).Format(time.DateOnly) + "T09:00"
	s.put("/v1/rotas/ops", view.Rota{App: rig.AppName, Fallback: []string{"u0001"}, Layers: []view.Layer{
		{Users: []string{"zhangsan", "lisi", "wangwu"}, Start: start, Turn: "1w"},
		{Users: []string{"u0002", "u0003"}, Start: start, Turn: "1d", Days: view.Days{"workdays"}, Hours: "09:00-18:00"},
	}})
	s.post("/v1/rotas/ops/overrides", view.Stretch{User: "zhaoliu", End: time.Now().Add(30 * time.Hour).Format(time.RFC3339)})
	today := time.Now()
	s.put(fmt.Sprint("/v1/calendar/", today.Year()), view.Year{Days: []view.Day{
		{Date: today.Format("2006-01") + "-10", IsOffDay: true}, {Date: today.Format("2006-01") + "-12"},
	}})
}

func (s *site) sendSteps() string {
	c := newCard(card.RuleApprove, "采购 12,800 元")
	c.Requester, c.Reasons = "zhangsan", []string{"预算不足", "信息不全"}
	c.Steps = []view.NewStep{
		{Name: "主管", To: view.Audience{Manager: 1}},
		{Name: "财务", To: view.Audience{Departments: []int64{2}}, Need: "2"},
		{Name: "总经理", To: view.Audience{Users: []string{"u0001"}}},
	}
	id := s.send(c)
	s.press(id, "lisi")
	s.post("/v1/cards/"+id+"/cosign", view.Cosigning{User: "u0002", CardOrder: view.CardOrder{Order: view.Order{Actor: "王五", Reason: "涉及合同"}}})
	return id
}

func (s *site) sendStuck() string {
	c := newCard(card.RuleApprove, "用章申请", "lisi", "left.company")
	c.Need = "2"
	return s.send(c)
}

func options(texts ...string) []view.Option {
	return view.Map(texts, func(text string) view.Option { return view.Option{Text: text} })
}

func (s *site) sendRace() string {
	users := s.Company.Users[:40]
	c := newCard(card.RuleClaim, "工单 4711：三楼打印机故障", users...)
	c.Text, c.Ref, c.Link = "卡纸后无法复位，影响财务月结。", "T-4711", "https://helpdesk.example.com/tickets/4711"
	c.Fields = []view.Field{{Name: "客户", Value: "华东分部"}, {Name: "优先级", Value: "高"}}
	c.Metadata, c.ExpiresIn = json.RawMessage(`{"site": 3}`), "30m"
	id := s.send(c)
	s.race(s.prepare(id, users...)...)
	return id
}

func (s *site) sendHeld() string {
	c := newCard(card.RuleClaim, "机房巡检", "zhangsan", "lisi", "wangwu")
	c.Hold = true
	id := s.send(c)
	s.press(id, "wangwu")
	return id
}

func (s *site) sendApproval() string {
	c := newCard(card.RuleApprove, "采购申请：显示器 4 台", "zhangsan", "lisi", "wangwu")
	c.Need, c.Backend, c.Requester, c.Ref = "2", "erp", "u0007", "PR-2031"
	c.Fields = []view.Field{{Name: "金额", Value: "¥6,400"}}
	id := s.send(c)
	s.press(id, "zhangsan")
	s.press(id, "lisi")
	s.awaitState(id, card.Completed)
	return id
}

func (s *site) sendRejected() string {
	id := s.send(newCard(card.RuleApprove, "周五晚间发布订单服务", "zhangsan", "lisi"))
	s.pressOn(&s.Company.App.Board, id, "lisi", 1)
	return id
}

func (s *site) sendVote() string {
	c := newCard(card.RulePoll, "周五聚餐吃什么？", s.Company.Users[:60]...)
	c.Options = options("火锅", "烤鸭", "粤菜")
	id := s.send(c)
	theirs := rig.Must(rig.Await(s.t.Context(), &s.Company.App.Board, id, c.To.Users[0]))(s.t)
	var presses []wecomsim.Press
	for i, user := range c.To.Users[:40] {
		choice := wecomsim.Select(theirs.Checkbox.Key, []string{"火锅", "烤鸭", "火锅", "粤菜"}[i%4])
		presses = append(presses, rig.Must(s.Company.App.Prepare(id, user, theirs.Keys()[0], choice))(s.t))
	}
	s.race(presses...)
	return id
}

func (s *site) sendForm() string {
	c := newCard(card.RulePoll, "值班登记", "zhangsan", "lisi", "wangwu")
	c.Questions = []view.Question{{Title: "日期", Options: options("周六", "周日")}, {Title: "班次", Options: options("白班", longOption)}}
	id := s.send(c)
	s.press(id, "zhangsan", wecomsim.Select("q1", "周日"), wecomsim.Select("q2", longOption))
	return id
}

func (s *site) sendReceipt() string {
	id := s.send(newCard(card.RulePoll, "周四下午三点消防演练", "zhangsan", "lisi", "left.company"))
	s.press(id, "lisi")
	return id
}

func (s *site) sendNotice() string {
	c := newCard(card.RuleNotice, "", "zhangsan", "lisi")
	c.TemplateCard = json.RawMessage(`{"card_type": "text_notice", "source": {"desc": "发布平台", "desc_color": 3},
		"main_title": {"title": "订单服务 2.4 已上线", "desc": "华东、华南两个机房"},
		"emphasis_content": {"title": "100%", "desc": "灰度比例"},
		"quote_area": {"title": "变更摘要", "quote_text": "支持部分退款"},
		"jump_list": [{"type": 1, "title": "发布说明", "url": "https://release.example.com/2.4"}],
		"card_action": {"type": 1, "url": "https://release.example.com/"}}`)
	return s.send(c)
}

func (s *site) sendToGroup() string {
	id := s.send(view.NewCard{Bot: rig.BotName, To: view.Audience{Chat: rig.ChatID}, Rule: card.RuleClaim, Seats: 3, Title: "周末扩容，需要三人值守"})
	s.pressOn(&s.Company.Bot.Board, id, "u0003", 0)
	return id
}

func (s *site) sendAlert() string {
	const about = `{"alertname": "DiskFull", "severity": "critical", "instance": "db-1:9100"}`
	report := fmt.Sprintf(`{"version": "4", "status": "firing", "groupKey": "disk", "commonLabels": %[1]s, "commonAnnotations": %[2]s,
		"alerts": [{"status": "firing", "fingerprint": "a1", "labels": %[1]s, "annotations": %[2]s, "startsAt": %[3]q}]}`,
		about, `{"summary": "数据库磁盘已用 95%"}`, time.Now().Format(time.RFC3339))
	return rig.Must(rig.Post[view.AlertReceipt](s.t.Context(), s.API(), "/v1/alerts/prod", report))(s.t).CardID
}

func (s *site) adopt() string {
	const task = "oa-20117"
	rig.Must(s.Company.App.SendForeign(wecomsim.Card{
		Type: wecomsim.ButtonInteraction, TaskID: task,
		MainTitle: &wecomsim.Heading{Title: "旧系统的工单"}, Buttons: []wecomsim.Button{{Text: "抢单", Key: "claim"}},
	}, "zhangsan"))(s.t)
	s.press(task, "zhangsan")
	return rig.Must(rig.Get[view.Page[view.Detail]](s.t.Context(), s.API(), "/v1/cards?limit=1"))(s.t).Items[0].ID
}

// sendCancelled has a title and a ref with nowhere to break a line.
func (s *site) sendCancelled() string {
	c := newCard(card.RuleClaim, strings.Repeat("PaymentGateway", 5), "zhangsan")
	c.Ref = strings.Repeat("0123456789abcdef", 6)
	id := s.send(c)
	s.post("/v1/cards/"+id+"/cancel", view.Order{Actor: "wangwu", Reason: "重复工单"})
	return id
}
