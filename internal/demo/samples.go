package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/internal/wecomsim/playground"
)

// sendSample asks the API for a card of one kind, and returns its id.
func (d *demo) sendSample(ctx context.Context, r playground.Request) (id string, err error) {
	if !d.nodes.majorityRuns() {
		return "", errors.New(d.nodes.say("运行中的节点未过半数，请先启动其他节点", "too few nodes are running; start the others first"))
	}
	switch r.Kind {
	case playground.Alert, playground.Resolved:
		id, err = d.sendAlert(ctx, r.Kind == playground.Alert)
	case playground.Cover:
		id, err = d.askForCover(ctx)
	case playground.Edit:
		id, err = d.sendAndEdit(ctx, r)
	case playground.Priority:
		id, err = d.floodAndOvertake(ctx, r)
	case playground.Desk: // It takes two to meet the limit.
		if _, err = d.createSample(ctx, r); err == nil {
			id, err = d.createSample(ctx, r)
		}
	default:
		id, err = d.createSample(ctx, r)
	}
	d.noteLanguage(id)
	return id, err
}

func (d *demo) createSample(ctx context.Context, r playground.Request) (string, error) {
	return d.create(ctx, sampleCard(r, d.serial(r.Kind), d.nodes.say))
}

func (d *demo) create(ctx context.Context, c view.NewCard) (string, error) {
	var created view.Card
	err := d.call(ctx, http.MethodPost, "/v1/cards", c, &created)
	d.noteLanguage(created.ID)
	return created.ID, err
}

func (d *demo) noteLanguage(id string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.inEnglish[id] = d.nodes.english.Load()
}

// hidden keeps the samples of one language from a visitor who reads the other. What
// the demo sent as it started is in Chinese.
func (d *demo) hidden(taskID string, english bool) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	id, _, ours := card.ParseTaskID(taskID)
	inEnglish, sample := d.inEnglish[id.String()]
	return (sample || ours && id.CreatedAt() < d.readyAt) && inEnglish != english
}

// serial counts the cards of a kind, from 0.
func (d *demo) serial(kind playground.Kind) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sent[kind]++
	return d.sent[kind] - 1
}

// sampleCard varies claims by their serial, since two that looked alike would
// seem to be one card with two winners.
func sampleCard(r playground.Request, serial int, say func(chinese, english string) string) view.NewCard {
	c := view.NewCard{App: "ops", To: view.Audience{Users: r.Users}}
	options := func(texts ...string) []view.Option {
		return view.Map(texts, func(text string) view.Option { return view.Option{Text: text} })
	}
	switch r.Kind {
	case playground.Hold:
		c.Rule, c.Hold = card.RuleClaim, true
		c.Title, c.Text = say("机房巡检", "Server room round"), say("检查 B2 机房的温度和 UPS。", "Check the cooling and the UPS in B2.")
		c.Select = &view.Question{Title: say("到场时间", "ETA"), Options: options(say("15 分钟内", "15 minutes"), say("1 小时内", "1 hour"), say("今天", "Today"))}
	case playground.Approval:
		c.Rule, c.Need, c.Backend = card.RuleApprove, "2", "erp"
		c.Title, c.Text = say("采购申请：显示器 4 台", "Purchase: four monitors"), say("两人同意后，ERP 自动下单。", "Two approvals place the order.")
		c.Fields = []view.Field{{Name: say("金额", "Total"), Value: "¥6,400"}}
	case playground.Vote:
		c.Rule, c.Title = card.RulePoll, say("周五聚餐吃什么？", "Friday's dinner")
		c.Options = options(say("火锅", "Hotpot"), say("烤鸭", "Roast duck"), say("粤菜", "Cantonese"))
	case playground.Form:
		c.Rule, c.Title = card.RulePoll, say("值班登记", "On-call sign-up")
		c.Questions = []view.Question{
			{Title: say("日期", "Day"), Options: options(say("周六", "Saturday"), say("周日", "Sunday"))},
			{Title: say("班次", "Shift"), Options: options(say("白班", "Day"), say("夜班", "Night"))},
		}
	case playground.Received:
		c.Rule = card.RulePoll
		c.Title, c.Text = say("周四消防演练", "Fire drill on Thursday"), say("下午三点在一楼广场集合。", "Meet in the square at 3 pm.")
	case playground.Notice:
		c.Rule, c.TemplateCard = card.RuleNotice, json.RawMessage(say(noticeChinese, noticeEnglish))
	case playground.News:
		c.Rule, c.TemplateCard = card.RuleNotice, json.RawMessage(say(newsChinese, newsEnglish))
	case playground.GroupClaim:
		c.App, c.Bot, c.To, c.Rule = "", "oncall", view.Audience{Chat: chatID}, card.RuleClaim
		day := time.Now().AddDate(0, 0, 1+serial)
		c.Title = day.Format(say("1 月 2 日的夜班谁来替？", "Who can cover Jan 2?"))
		c.Text = say("20:00 至次日 08:00，调休一天。", "8 pm to 8 am, for a day off.")
		c.Fields = []view.Field{{Name: say("地点", "Site"), Value: say("B2 机房", "Server room B2")}}
	case playground.Steps, playground.HandOver:
		return sampleRequest(r, say)
	case playground.Department:
		c.Rule, c.Need, c.To = card.RulePoll, "all", view.Audience{Departments: []int64{operations}}
		c.Title, c.Options = say("运维部例会改到哪天？", "Ops meeting day"), options(say("周二", "Tuesday"), say("周四", "Thursday"))
	case playground.Edit:
		c.Rule, c.Seats, c.Labels = card.RuleClaim, 3, &view.Labels{Claim: say("报名", "Join")}
		c.Title, c.Text = say("周六机房搬迁", "Server move on Saturday"), say("上午九点集合。", "Meet at 9 am.")
	case playground.Priority:
		c.Rule, c.Priority = card.RuleClaim, card.High
		c.Title, c.Text = say("紧急：支付接口超时", "Urgent: payments time out"), say("这张卡片不用排在日报后面。", "This card did not wait behind the reports.")
	case playground.Desk:
		c.Hold, c.Pool, c.MaxHeld, c.HoldFor = true, "desk", 1, "1m"
		serial += 1000
		fallthrough
	default:
		c.Rule = card.RuleClaim
		faults := []string{
			say("三楼打印机故障", "The third-floor printer is jammed"),
			say("会议室投影没有信号", "The projector has no signal"),
			say("仓库扫码枪连不上网", "A warehouse scanner is offline"),
		}
		c.Title, c.Text = fmt.Sprint(say("工单 ", "Ticket "), 1001+serial), faults[serial%len(faults)]
		c.Fields = []view.Field{{Name: say("客户", "Site"), Value: say("华东分部", "East China branch")}}
	}
	return c
}

// sampleRequest is an approval that somebody asked for.
func sampleRequest(r playground.Request, say func(chinese, english string) string) view.NewCard {
	c := view.NewCard{App: "ops", Rule: card.RuleApprove}
	if r.Kind == playground.HandOver {
		c.Requester, c.To = "zhaoliu", view.Audience{Users: r.Users[:1]}
		c.Title, c.Text = say("申请数据库只读权限", "Read access to the database"), say("用于月末对账，期限一周。", "For a week, to close the month's books.")
		return c
	}
	c.Requester, c.Backend, c.CC = r.Users[0], "erp", view.Audience{Users: r.Users[2:], Tags: []int64{treasurers}}
	c.Title, c.Text = say("采购申请：交换机 2 台", "Purchase: two switches"), say("替换 B2 机房的旧设备。", "They replace the old ones in B2.")
	c.Fields = []view.Field{{Name: say("金额", "Total"), Value: "¥12,800"}}
	c.Reasons = []string{say("预算不足", "No budget"), say("信息不全", "Details missing")}
	c.Steps = []view.NewStep{
		{Name: say("主管", "Manager"), To: view.Audience{Manager: 1}},
		{Name: say("采购", "Buyer"), To: view.Audience{Users: r.Users[1:2]}},
	}
	return c
}

// Cards in WeCom's own JSON, for the parts that the simple fields do not reach.
const (
	noticeChinese = `{"card_type": "text_notice", "source": {"desc": "发布平台", "desc_color": 3},
		"action_menu": {"desc": "这条通知有用吗？", "action_list": [{"text": "有用", "key": "useful"}, {"text": "不再关注", "key": "unfollow"}]},
		"main_title": {"title": "订单服务 2.4 已上线"}, "emphasis_content": {"title": "12 / 12", "desc": "实例健康"},
		"horizontal_content_list": [{"keyname": "耗时", "value": "6 分钟"}],
		"jump_list": [{"type": 1, "title": "发布说明", "url": "https://ci.example.com/2.4/notes"}],
		"card_action": {"type": 1, "url": "https://ci.example.com/2.4"}}`
	noticeEnglish = `{"card_type": "text_notice", "source": {"desc": "Releases", "desc_color": 3},
		"action_menu": {"desc": "Was this useful?", "action_list": [{"text": "Useful", "key": "useful"}, {"text": "Unfollow", "key": "unfollow"}]},
		"main_title": {"title": "Orders 2.4 is live"}, "emphasis_content": {"title": "12 / 12", "desc": "instances healthy"},
		"horizontal_content_list": [{"keyname": "Took", "value": "6 minutes"}],
		"jump_list": [{"type": 1, "title": "Release notes", "url": "https://ci.example.com/2.4/notes"}],
		"card_action": {"type": 1, "url": "https://ci.example.com/2.4"}}`
	newsChinese = `{"card_type": "news_notice", "source": {"desc": "行政部"}, "main_title": {"title": "新办公区下周一启用"},
		"card_image": {"url": "https://intranet.example.com/office.png", "aspect_ratio": 2.2},
		"vertical_content_list": [{"title": "搬迁安排", "desc": "周五下班前把物品装箱，贴好工位号。"}],
		"card_action": {"type": 1, "url": "https://intranet.example.com/move"}}`
	newsEnglish = `{"card_type": "news_notice", "source": {"desc": "Facilities"}, "main_title": {"title": "The new office opens on Monday"},
		"card_image": {"url": "https://intranet.example.com/office.png", "aspect_ratio": 2.2},
		"vertical_content_list": [{"title": "The move", "desc": "Box your things by Friday, and label them with your desk."}],
		"card_action": {"type": 1, "url": "https://intranet.example.com/move"}}`
)
