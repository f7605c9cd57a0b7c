package demo

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/internal/wecomsim/playground"
)

// sendSample asks the API for a card of one kind, and returns its id.
func (d *demo) sendSample(ctx context.Context, r playground.Request) (string, error) {
	say := func(chinese, english string) string {
		if r.English {
			return english
		}
		return chinese
	}
	var created view.Card
	if r.Kind == playground.Alert {
		return "", d.call(ctx, http.MethodPost, "/v1/alerts/prod", sampleAlert(say), &struct{}{})
	}
	body, err := json.Marshal(sampleCard(r, say))
	if err != nil {
		return "", err
	}
	err = d.call(ctx, http.MethodPost, "/v1/cards", body, &created)
	return created.ID, err
}

func sampleCard(r playground.Request, say func(chinese, english string) string) view.NewCard {
	c := view.NewCard{App: "ops", To: view.Audience{Users: r.Users}}
	options := func(texts ...string) []view.Option {
		return view.Map(texts, func(text string) view.Option { return view.Option{Text: text} })
	}
	switch r.Kind {
	case playground.Hold:
		c.Rule, c.Hold = card.RuleClaim, true
		c.Title, c.Text = say("机房巡检", "Server room round"), say("接单后可以完成，也可以放回。", "Claim it, then finish it or put it back.")
	case playground.Approval:
		c.Rule, c.Need, c.Backend = card.RuleApprove, "2", "erp"
		c.Title, c.Text = say("采购申请：显示器 4 台", "Purchase: four monitors"), say("两人同意后，ERP 自动下单。", "Once two approve, the ERP places the order.")
		c.Fields = []view.Field{{Name: say("金额", "Amount"), Value: "¥6,400"}}
	case playground.Vote:
		c.Rule, c.Title = card.RulePoll, say("周五聚餐吃什么？", "Where shall we eat on Friday?")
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
		c.Rule = card.RuleNotice
		c.Title, c.Text = say("发布完成", "Release finished"), say("订单服务 2.4 已全部上线。", "Orders 2.4 is live everywhere.")
	default:
		c.Rule = card.RuleClaim
		c.Title, c.Text = say("工单 4711", "Ticket 4711"), say("三楼打印机故障", "The third-floor printer is jammed")
		c.Fields = []view.Field{{Name: say("客户", "Customer"), Value: say("华东分部", "East China branch")}}
	}
	if r.Kind == playground.GroupClaim {
		c.App, c.Bot, c.To = "", "oncall", view.Audience{Chat: chatID}
	}
	return c
}

// sampleAlert is what Alertmanager would post. Each is of a group of its own,
// so that it makes a new card.
func sampleAlert(say func(chinese, english string) string) []byte {
	const labels = `{"alertname": "DiskFull", "severity": "critical", "instance": "db-1:9100"}`
	return fmt.Appendf(nil, `{"version": "4", "status": "firing", "receiver": "oncall", "groupKey": %[1]q,
		"groupLabels": {"alertname": "DiskFull"}, "commonLabels": %[2]s, "commonAnnotations": {"summary": %[3]q},
		"alerts": [{"status": "firing", "fingerprint": %[1]q, "labels": %[2]s, "annotations": {"summary": %[3]q}, "startsAt": %[4]q}]}`,
		rand.Text(), labels, say("数据库磁盘已用 95%", "The database's disk is 95% full"), time.Now().Format(time.RFC3339))
}

// winner is the one winner that the cluster has stored for a card.
func (d *demo) winner(ctx context.Context, id string) (string, error) {
	var c view.Card
	if err := d.call(ctx, http.MethodGet, "/v1/cards/"+id, nil, &c); err != nil {
		return "", err
	}
	if len(c.Winners) != 1 {
		return "", fmt.Errorf("a promise was broken: the card has %d winners", len(c.Winners))
	}
	return c.Winners[0], nil
}

func (d *demo) call(ctx context.Context, method, path string, body []byte, out any) error {
	base, err := d.nodes.apiURL()
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, base+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+Token)
	response, err := d.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer := json.NewDecoder(io.LimitReader(response.Body, 1<<20))
	if response.StatusCode/100 == 2 {
		return answer.Decode(out)
	}
	var problem struct{ Detail string }
	_ = answer.Decode(&problem) // the status alone says enough
	return fmt.Errorf("%s: %s", response.Status, problem.Detail)
}
