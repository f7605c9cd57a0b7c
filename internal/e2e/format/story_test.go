package format_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

const firingAlert = `{"version": "4", "status": "firing", "groupKey": "{}:{alertname=\"DiskFull\"}", "commonLabels": {"alertname": "DiskFull"},
 "alerts": [{"status": "firing", "labels": {"alertname": "DiskFull", "instance": "db1"}, "startsAt": "2026-01-02T05:00:00Z", "fingerprint": "a1"}]}`

// story uses a node so that it comes to hold every kind of record.
type story struct {
	t *testing.T
	*rig.Company
	cluster *rig.Cluster
	contents
}

func newStory(t *testing.T) *story {
	s := &story{t: t}
	s.Company = rig.StartCompany(t, wecomsim.Config{Transport: s}, 5)
	s.AppConfig = adoption
	s.Bot = s.Sim.AddBot(wecomsim.BotConfig{EncryptedIDs: true})
	s.Bot.AddChat(rig.ChatID, s.Users...)
	s.Bot.Activate(rig.ChatID)
	erp := rig.StartBackend(t, func(w http.ResponseWriter, _ *http.Request, call rig.Call) {
		if call.Data.Card.Ref == "broken" {
			w.WriteHeader(http.StatusInternalServerError)
		}
		_, _ = io.WriteString(w, `{"text": "已下单", "fields": [{"name": "订单号", "value": "PO-1001"}], "link": "https://erp.example.com/1001"}`)
	})
	config := settings + erp.Section("backends.erp") + "attempts = 1\n" + rig.StartBackend(t, nil).Section("feeds.audit")
	s.cluster = rig.Start(t, rig.Options{Nodes: 1, Company: s.Company, Config: config})
	return s
}

// RoundTrip records the callbacks, which the story makes one at a time.
func (s *story) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	s.Callbacks = append(s.Callbacks, callback{Query: r.URL.RawQuery, Body: string(body)})
	r.Body = io.NopCloser(bytes.NewReader(body))
	return http.DefaultTransport.RoundTrip(r)
}

func (s *story) liveThroughEveryState() {
	const people = `"app": "ops", "to": {"users": ["u0001", "u0002", "u0003", "gone"]}, `
	ticket := s.send(people + `"rule": "claim", "title": "工单 4711", "text": "三楼打印机故障 <b>&", "fields": [{"name": "客户", "value": "华东分部"}],
		"link": "https://help.example.com/4711", "ref": "T-4711", "metadata": {"site": 3}, "labels": {"claim": "我来"}, "backend": "erp", "order_key": "4711"`)
	late := rig.Must(s.App.Prepare(ticket, "u0002", "claim"))(s.t)
	s.press(&s.App.Board, ticket, "u0001", "claim")
	rig.Check(s.t, late.Deliver(s.t.Context()).Err)
	s.await(ticket, card.Completed)

	s.Held = s.send(people + `"rule": "claim", "hold": true, "title": "值班", "select": {"title": "到场时间", "options": ["10 分钟", "1 小时"]}`)
	s.press(&s.App.Board, s.Held, "u0002", "claim", wecomsim.Selection{Question: "select", Options: []string{"1 小时"}})

	purchase := s.send(people + `"rule": "approve", "need": 2, "requester": "u0004", "title": "采购"`)
	s.press(&s.App.Board, purchase, "u0001", "approve")
	s.press(&s.App.Board, purchase, "u0002", "reject")

	vote := s.send(people + `"rule": "poll", "multiple": true, "options": ["周一", "周二"], "title": "投票"`)
	s.press(&s.App.Board, vote, "u0003", "answer", wecomsim.Selection{Question: "vote", Options: []string{"周一", "周二"}})

	broken := s.send(people + `"rule": "approve", "title": "报销", "backend": "erp", "ref": "broken"`)
	s.press(&s.App.Board, broken, "u0001", "approve")
	s.await(broken, card.Failed)

	s.await(s.send(people+`"rule": "claim", "title": "过期", "expires_in": "2s"`), card.Expired)
	s.post("/v1/cards/"+s.send(`"app": "ops", "to": {"everyone": true}, "rule": "claim", "seats": 2, "title": "撤回"`)+"/cancel", `{"actor": "u0005", "reason": "发错了"}`)
	s.send(people + `"rule": "notice", "template_card": {"card_type": "text_notice", "main_title": {"title": "停电通知"}, "card_action": {"type": 1, "url": "https://example.com/"}}`)
	s.press(&s.Bot.Board, s.send(`"bot": "oncall", "to": {"chat": "wr-oncall"}, "rule": "claim", "title": "群里的单"`), "u0003", "claim")

	rig.Must(s.App.SendForeign(wecomsim.Card{
		Type: wecomsim.ButtonInteraction, TaskID: "legacy_1", MainTitle: &wecomsim.Heading{Title: "旧系统的工单"},
		Buttons: []wecomsim.Button{{Text: "抢单", Key: "claim"}},
	}, s.Users...))(s.t)
	s.press(&s.App.Board, "legacy_1", "u0005", "claim")

	s.Alert = json.RawMessage(firingAlert)
	s.AlertCard = rig.Must(rig.Post[view.AlertReceipt](s.t.Context(), s.cluster.API(), "/v1/alerts/prod", s.Alert))(s.t).CardID
}

func (s *story) awaitEmptyQueue() {
	rig.Eventually(s.t, func() error {
		status, err := s.cluster.API().Status(s.t.Context())
		if slices.ContainsFunc(status.Queue, func(d view.Destination) bool { return d.Waiting > 0 }) {
			return fmt.Errorf("jobs are waiting: %+v", status.Queue)
		}
		return err
	})
}

// involvePeople uses the directory, steps, pools and rotas. The rota's turns lie so far
// ahead that no shift will begin, and send its notice, while the fixture is in use.
func (s *story) involvePeople() {
	s.post("/v1/directory/ops/sync", "{}")
	receipt := s.send(`"app": "ops", "to": {"departments": [1]}, "rule": "poll", "priority": "low", "title": "消防演练"`)
	s.press(&s.App.Board, receipt, "u0003", "answer")

	ticket := s.send(`"app": "ops", "to": {"departments": [1]}, "rule": "claim", "hold": true, "pool": "desk", "max_held": 1, "title": "服务台"`)
	s.press(&s.App.Board, ticket, "u0001", "claim")
	s.post("/v1/cards/"+ticket+"/assign", `{"user": "u0003"}`)

	purchase := s.send(`"app": "ops", "rule": "approve", "requester": "u0005", "title": "采购 12,800 元", "cc": {"users": ["u0004"]}, "reasons": ["超出预算"],
		"steps": [{"name": "主管", "to": {"users": ["u0001"]}}, {"name": "财务", "to": {"users": ["u0002", "u0003"]}, "need": 2}]`)
	s.post("/v1/cards/"+purchase+"/cosign", `{"user": "u0004"}`)

	s.call(http.MethodPut, "/v1/calendar/2090", `{"year": 2090, "days": [{"name": "元旦", "date": "2090-01-02", "isOffDay": true}]}`)
	s.call(http.MethodPut, "/v1/rotas/ops", `{"app": "ops", "time_zone": "Asia/Shanghai", "fallback": ["u0005"],
		"layers": [{"users": ["u0002", "u0003"], "start": "2090-01-01T09:00", "turn": "1d", "days": "workdays"}]}`)
	s.send(`"app": "ops", "to": {"rota": "ops"}, "rule": "claim", "priority": "high", "title": "三楼断网"`)
}

// leaveWorkWaiting pauses the queue, so that opening the data changes nothing.
func (s *story) leaveWorkWaiting() {
	const people = `"app": "ops", "to": {"users": ["u0004", "u0005"]}, `
	order := s.send(people + `"rule": "claim", "title": "处理中", "backend": "erp"`)
	// It is in the chat, so that its expiry changes no listed queue.
	s.send(`"bot": "oncall", "to": {"chat": "wr-oncall"}, "rule": "claim", "title": "定时", "ref": "` + timedRef + `", "expires_in": "30d"`)
	s.awaitEmptyQueue()
	for _, destination := range []string{"app:ops", "bot:oncall", "backend:erp", "feed:audit"} {
		s.post("/v1/queue/"+destination+"/pause", "{}")
	}
	s.press(&s.App.Board, order, "u0004", "claim")
	s.call(http.MethodPatch, "/v1/cards/"+order, `{"text": "改过的说明"}`)
	s.post("/v1/cards", "{"+people+`"rule": "poll", "title": "问卷", "questions": [{"title": "楼层", "options": ["一楼", "二楼"]}]}`)
}

func (s *story) post(path, body string) (id string) {
	s.t.Helper()
	return s.call(http.MethodPost, path, body)
}

func (s *story) call(method, path, body string) (id string) {
	s.t.Helper()
	time.Sleep(2 * time.Millisecond) // listings tell cards apart by their times
	api := s.cluster.API().WithKey(fmt.Sprint(time.Now().UnixNano()))
	var answer struct{ ID string }
	rig.Check(s.t, api.Call(s.t.Context(), method, path, body, &answer))
	return answer.ID
}

func (s *story) send(members string) (id string) {
	s.t.Helper()
	id = s.post("/v1/cards", "{"+members+"}")
	s.awaitThat(id, func(d view.Detail) bool { return d.Delivery.State == card.Accepted })
	return id
}

func (s *story) press(board *wecomsim.Board, task, user, key string, selections ...wecomsim.Selection) {
	s.t.Helper()
	rig.Check(s.t, rig.Must(board.Press(s.t.Context(), task, user, key, selections...))(s.t).Err)
}

func (s *story) await(id string, state card.State) {
	s.t.Helper()
	s.awaitThat(id, func(d view.Detail) bool { return d.State == state })
}

func (s *story) awaitThat(id string, done func(view.Detail) bool) {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		d, err := s.cluster.API().Card(s.t.Context(), id)
		if err == nil && !done(d) {
			return fmt.Errorf("the card is still %+v", d)
		}
		return err
	})
}
