package e2e

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"dibs/internal/card"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

// attempts lists WeCom's answer to each call that tried to send a card.
func (o office) attempts(endpoint wecomsim.Endpoint) []string {
	return view.Map(o.Sim.Calls(endpoint), func(c wecomsim.Call) string { return fmt.Sprint(c.TaskID, " ", c.Errcode) })
}

func (o office) people(id, status string) []string {
	o.t.Helper()
	var page view.Page[view.Person]
	o.call(http.MethodGet, "/v1/cards/"+id+"/people?status="+status, nil, &page)
	return view.Map(page.Items, func(p view.Person) string { return p.User })
}

func TestWeCom_OnePressAtEachNodeCountsOnce(t *testing.T) {
	t.Parallel()
	finish := make(chan struct{})
	erp := rig.StartBackend(t, func(_ http.ResponseWriter, r *http.Request, _ rig.Call) {
		select {
		case <-finish:
		case <-r.Context().Done():
		}
	})
	o := openOffice(t, staff(t, 3), erp.Section("backends.erp"))
	id := o.send(view.NewCard{Backend: "erp"})
	press := o.prepare(id, "u0001", "claim")
	presses := view.Map(o.cluster.Nodes, func(n *rig.Node) wecomsim.Press { return press.WithFreshCode().To(n.CallbackURL()) })
	faces := view.Map(wecomsim.Race(t.Context(), presses), func(r wecomsim.Reply) string {
		return strings.ReplaceAll(r.Text(), rig.Name("u0001"), "u0001")
	})
	o.expect(faces[0], "抢单成功", "处理中")
	wantSame(t, "faces", faces, faces[0], faces[0], faces[0])

	close(finish)
	if d := o.awaitState(id, card.Completed); d.Answers != 1 {
		t.Errorf("%d presses counted", d.Answers)
	}
	o.awaitQueue("backend:erp", "empty", func(d view.Destination) bool { return d.Waiting == 0 })
	wantSame(t, "the backend heard", o.heard(erp, id, 1), "card.claimed u0001")
}

func TestWeCom_SendWhoseAnswerWasLostIsNotPostedTwice(t *testing.T) {
	t.Parallel()
	shared := openOffice(t, staff(t, 3), "")
	for endpoint, o := range map[wecomsim.Endpoint]office{wecomsim.Send: shared, wecomsim.BotSend: shared.inGroup()} {
		t.Run(string(o.channel), func(t *testing.T) {
			t.Parallel()
			o := o.within(t)
			o.Sim.FailNext(endpoint, wecomsim.Fault{LoseResponse: true})
			id := o.post(view.NewCard{})
			o.await(id, "unconfirmed", func(d view.Detail) bool { return d.Delivery.State == card.Unconfirmed })
			wantSame(t, "attempts", o.attempts(endpoint), id+" 0", id+" 42014")
			wantSame(t, "cards sent", o.board().TaskIDs(), id)

			o.press(id, "u0002", "claim", "0002")
			o.awaitCopies(id, len(o.Users), "0002 接单")
			if state := o.card(id).Delivery.State; state != card.Accepted {
				t.Errorf("after a press, delivery is %s", state)
			}
		})
	}
}

func TestWeCom_UserIDsIgnoreCase(t *testing.T) {
	t.Parallel()
	company := rig.StartCompany(t, wecomsim.Config{Switches: wecomsim.Switches{UserCase: wecomsim.LowerCase}}, 1)
	company.Sim.AddUsers(wecomsim.User{ID: "ZhangSan", Name: "张三"})
	o := openOffice(t, company, "")
	id := o.send(view.NewCard{Seats: 2, To: view.Audience{Users: []string{"ZhangSan", "LiSi", "u0001"}}})
	wantSame(t, "unreachable", o.card(id).Delivery.Unreachable, "LiSi")
	wantSame(t, "unreachable people", o.people(id, "unreachable"), "LiSi")

	o.press(id, "ZhangSan", "claim", "抢单成功")
	o.Sim.SetSwitches(wecomsim.Switches{UserCase: wecomsim.UpperCase})
	o.press(id, "ZhangSan", "claim", "抢单成功")
	if d := o.card(id); d.State != card.Open || d.Named != 3 || !slices.Equal(d.Winners, []string{"ZhangSan"}) {
		t.Errorf("one person took two seats, or is spelt anew: %+v", d)
	}
	wantSame(t, "answered", o.people(id, "answered"), "ZhangSan")
}

func TestWeCom_CardThatCanReachNobodyFailsAtOnce(t *testing.T) {
	t.Parallel()
	erp := rig.StartBackend(t, nil)
	o := openOffice(t, staff(t, 1), erp.Section("backends.erp"))
	id := o.post(view.NewCard{Backend: "erp", To: view.Audience{Users: []string{"nobody"}}})
	d := o.awaitState(id, card.Failed)
	if d.Delivery.State != card.NotSent || !strings.Contains(d.Delivery.Error, "81013") {
		t.Errorf("delivery is %+v", d.Delivery)
	}
	o.awaitIdle()
	if attempts := o.Sim.Calls(wecomsim.Send); len(attempts) != 1 {
		t.Errorf("WeCom's final refusal was tried %d times", len(attempts))
	}
	wantSame(t, "the backend heard", o.heard(erp, id, 1), "card.failed")
}

func TestWeCom_URLCheckPassesWhileTheAPIRefusesUs(t *testing.T) {
	t.Parallel()
	company := staff(t, 1)
	company.Sim.DistrustIPs("127.0.0.1")
	o := openOffice(t, company, "")
	id := o.post(view.NewCard{})
	o.awaitQueue("app:ops", "in trouble", func(d view.Destination) bool {
		return d.Trouble != nil && strings.Contains(d.Trouble.Error, "60020")
	})
	for _, n := range o.cluster.Nodes {
		rig.Check(t, o.App.CheckURL(t.Context(), n.CallbackURL()+"/"))
	}
	o.Sim.DistrustIPs()
	o.copyOf(id, "u0001")
}

func TestWeCom_ClosedPortLeaksNoSecret(t *testing.T) {
	t.Parallel()
	company := staff(t, 3)
	var tokens sync.Map
	gate := &httptest.Server{
		Listener: rig.Must(net.Listen("tcp", rig.FreeAddress(t)))(t),
		Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if token := r.URL.Query().Get("access_token"); token != "" {
				tokens.Store(token, true)
			}
			company.Sim.ServeHTTP(w, r)
		})},
	}
	gate.Start()
	defer gate.Close()
	company.APIURL, company.AppConfig = gate.URL, "retry_for = \"1s\"\nattempts = 1"
	o := openOffice(t, company, `log.level = "debug"`)

	// The leader has a token by now, and the others have yet to ask for one.
	pressed := o.send(view.NewCard{})
	gate.Close()
	press := o.prepare(pressed, "u0001", "claim")
	for _, n := range o.cluster.Nodes {
		o.deliver(press.To(n.CallbackURL()))
	}
	unsent := o.post(view.NewCard{})
	o.awaitQueue("app:ops", "with a dead redraw and send", func(d view.Destination) bool { return d.Dead == 2 })

	secrets := []string{o.App.Secret, o.App.Token, o.App.AESKey, o.Bot.Secret, o.cluster.Token, press.Code}
	for token := range tokens.Range {
		secrets = append(secrets, token.(string))
	}
	shown := map[string]string{}
	for _, path := range []string{"/v1/status", "/v1/queue/app:ops/jobs?state=dead", "/v1/doctor", "/v1/events", "/metrics", "/v1/cards/" + pressed, "/v1/cards/" + unsent} {
		var text string
		o.call(http.MethodGet, path, nil, &text)
		shown[path] = text
	}
	for _, n := range o.cluster.Nodes {
		shown["the log of "+n.Name] = n.Log()
	}
	o.expect(shown["/v1/queue/app:ops/jobs?state=dead"], "connection refused")
	for where, text := range shown {
		for _, secret := range secrets {
			if strings.Contains(text, secret) {
				t.Errorf("%q is in %s:\n%s", secret, where, text)
			}
		}
	}
}

func TestWeCom_OtherCallbacksReachTheOldHandler(t *testing.T) {
	t.Parallel()
	old := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "signed: ", r.URL.Query().Has("msg_signature"))
	}))
	defer old.Close()
	company := staff(t, 1)
	company.AppConfig = fmt.Sprintf("forward_url = %q", old.URL)
	o := openOffice(t, company, "")
	for _, reply := range []wecomsim.Reply{o.App.Say(t.Context(), "u0001", "你好"), o.App.Event(t.Context(), "u0001", "enter_agent", "")} {
		if string(reply.Body) != "signed: true" {
			t.Error(errors.Join(reply.Err, fmt.Errorf("got %d %q", reply.Status, reply.Body)))
		}
	}
}
