package api_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"dibs/internal/api"
	"dibs/internal/api/apitest"
	"dibs/internal/card"
	"dibs/internal/view"
)

const source = `
[alerts.prod]
app = "ops"
to = { users = ["zhangsan", "lisi"] }
`

func withAlerts(t *testing.T, keys string) *apitest.Site {
	t.Parallel()
	return apitest.Start(t, apitest.Config{Sections: source + keys})
}

// firing is Alertmanager's report of one alert that began at a time of 2026-01-02.
func firing(name, startsAt string) string {
	return fmt.Sprintf(`{"version": "4", "receiver": "wecom", "status": "firing", "groupKey": "{}:{alertname=%[1]s}",
		"groupLabels": {"alertname": %[1]q}, "commonAnnotations": {"summary": "不通"}, "externalURL": "http://am1:9093",
		"alerts": [{"status": "firing", "labels": {"alertname": %[1]q, "severity": "critical", "instance": "db1"},
			"startsAt": "2026-01-02T%[2]s", "endsAt": "0001-01-01T00:00:00Z", "fingerprint": "3407d122c7e8c961"}]}`, name, startsAt)
}

func resolved(report string) string { return strings.ReplaceAll(report, `"firing"`, `"resolved"`) }

func report(c apitest.Client, body string) view.AlertReceipt {
	return apitest.Read[view.AlertReceipt](c.Post("/v1/alerts/prod", body), http.StatusOK)
}

func TestAlert_IsAcknowledgedAndResolved(t *testing.T) {
	s := withAlerts(t, "")
	down := firing("Down", "05:00:00Z")
	id := report(s.Client, down).CardID
	shown := s.Copy(id, "lisi")
	for _, part := range []string{"Down", "不通", "db1", "2026-01-02 13:00"} {
		if !strings.Contains(shown.Text(), part) {
			t.Errorf("no %s in:\n%s", part, shown.Text())
		}
	}
	same(t, "buttons with no alertmanager_url", shown.Keys(), []string{"claim"})

	s.Press(id, "lisi", "claim")
	for _, repeat := range []string{down, firing("Down", "13:00:00+08:00")} {
		same(t, "a repeat", report(s.Client, repeat), view.AlertReceipt{CardID: id, State: card.Held})
	}
	same(t, "resolved", report(s.Client, resolved(down)), view.AlertReceipt{CardID: id, State: card.Completed})
	d := s.Detail(id)
	same(t, "alert", d.Alert, &view.Alert{Severity: "critical", Resolution: card.Resolved})
	same(t, "acknowledged by", d.Winners, []string{"lisi"})

	same(t, "a late copy", report(s.Client, down), view.AlertReceipt{})
	same(t, "an unknown group's end", report(s.Client, resolved(firing("Other", "05:00:00Z"))), view.AlertReceipt{})
	same(t, "cards", cardIDs(s.Client, ""), []string{id})
}

func TestAlert_FromTwoPeersAtTwoNodesMakesOneCard(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, apitest.Config{Nodes: 3, Sections: source})
	answers := make([]apitest.Answer, 6)
	var peers sync.WaitGroup
	for i := range answers {
		body := strings.Replace(firing("Down", "05:00:00Z"), "am1", fmt.Sprint("am", i), 1)
		peers.Go(func() { answers[i] = insist(t, s.At(s.Nodes[i%3]), "POST /v1/alerts/prod", body) })
	}
	peers.Wait()
	id := apitest.Read[view.AlertReceipt](answers[0], http.StatusOK).CardID
	for _, a := range answers {
		a.Want(http.StatusOK, id)
	}
	s.Copy(id, "lisi")
	s.Await("/v1/status", `"stored":1,`)
	same(t, "sent", s.App.Sent(), 1)
}

func TestAlert_IsSilencedOnceAndSupersededWhenItFiresAgain(t *testing.T) {
	silences := make(chan string, 10)
	alertmanager := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPost {
			silences <- r.URL.Path + " " + string(body)
		}
		fmt.Fprint(w, "[]")
	}))
	t.Cleanup(alertmanager.Close)
	s := withAlerts(t, fmt.Sprintf("alertmanager_url = %q", alertmanager.URL))
	drained := func() {
		s.Await("/v1/queue", `"name":"alerts:prod","configured":true,"paused":false,"waiting":0,"dead":0`)
	}

	acknowledged := report(s.Client, firing("Slow", "05:00:00Z")).CardID
	s.Press(acknowledged, "lisi", "claim")
	drained()
	same(t, "silences after an acknowledgement", len(silences), 0)

	old := report(s.Client, firing("Down", "05:00:00Z")).CardID
	s.Copy(old, "zhangsan")
	presses, err := s.App.PrepareAll(old, []string{"lisi", "zhangsan"}, "act")
	if err != nil {
		t.Fatal(err)
	}
	for _, press := range append(presses, presses[0]) {
		same(t, "status of a press", press.Deliver(t.Context()).Status, http.StatusOK)
	}
	drained()
	if len(silences) != 1 {
		t.Fatalf("%d silences", len(silences))
	}
	silence := <-silences
	for _, part := range []string{"/api/v2/silences ", `[{"name":"alertname","value":"Down","isRegex":false,"isEqual":true},{"name":"instance","value":"db1"`, `"createdBy":"lisi"`, old} {
		if !strings.Contains(silence, part) {
			t.Errorf("no %s in %s", part, silence)
		}
	}

	// A silenced alert ends without a word.
	again := report(s.Client, firing("Down", "09:00:00Z"))
	if !again.Created || again.CardID == old {
		t.Fatalf("firing again gave %+v", again)
	}
	s.Copy(again.CardID, "lisi")
	d := s.Detail(old)
	same(t, "the old card", d.State, card.Completed)
	same(t, "its alert", d.Alert, &view.Alert{Severity: "critical", Resolution: card.Superseded, SilencedBy: "lisi"})
	same(t, "the old episode's late end", report(s.Client, resolved(firing("Down", "05:00:00Z"))), view.AlertReceipt{CardID: again.CardID, State: card.Open})
}

func TestAlert_EscalatesAndUsesItsTemplates(t *testing.T) {
	s := withAlerts(t, `title = "[生产] {{ .GroupLabels.alertname }}"
escalate = [{ after = "1s", to = { users = ["wangwu"] } }]`)
	report(s.Client, firing("Down", "05:00:00Z"))
	apitest.Eventually(t, "wangwu is asked", func() bool { return len(s.App.Inbox("wangwu")) == 1 })
	same(t, "title", s.App.Inbox("wangwu")[0].Title(), "[生产] Down")
}

func TestAlert_ReachesAGroupChat(t *testing.T) {
	s, _ := withClients(t)
	id := apitest.Read[view.AlertReceipt](s.Post("/v1/alerts/group", firing("Down", "05:00:00Z")), http.StatusOK).CardID
	s.Await("/v1/cards/"+id, `"state":"accepted"`)
	if _, err := s.Bot.Press(t.Context(), id, "u0007", "claim"); err != nil {
		t.Fatal(err)
	}
	s.Get("/v1/cards/"+id).Want(http.StatusOK, `"bot":"oncall","chat":"wrGROUP"`, `"state":"held"`, `"winners":["u0007"]`)
}

func TestAlert_InAStormNoneIsDropped(t *testing.T) {
	s := withAlerts(t, "")
	const storm = 50
	for i := range storm {
		report(s.Client, firing(fmt.Sprint("Down", i), "05:00:00Z"))
	}
	var sent, summed int
	merged, summaries := map[string]int{}, map[string]int{}
	apitest.Eventually(t, "each alert is sent or merged", func() bool {
		sent, summed = 0, 0
		clear(merged)
		for _, d := range everyPage[view.Detail](s.Client, "/v1/cards?limit=1000") {
			switch {
			case d.Summary != nil:
				summaries[d.ID] = d.Summary.Count
			case d.Delivery.State == card.Accepted:
				sent++
			case d.Delivery.State == card.Merged:
				merged[d.Delivery.MergedInto]++
				summed++
			}
		}
		return sent+summed == storm
	})
	if sent == 0 || summed == 0 {
		t.Errorf("%d were sent and %d merged", sent, summed)
	}
	same(t, "alerts in each summary", summaries, merged)
	// The simulator, like WeCom, drops what is past a person's limit.
	if arrived := len(s.App.Inbox("lisi")); arrived < sent {
		t.Errorf("%d were sent, and %d arrived", sent, arrived)
	}
}

func TestAlert_RefusesWhatIsNoWebhook(t *testing.T) {
	s := withAlerts(t, "")
	down := firing("Down", "05:00:00Z")
	s.Post("/v1/alerts/test", down).Want(http.StatusNotFound, "[alerts.NAME]")
	s.Post("/v1/alerts/prod", "").Want(http.StatusBadRequest)
	s.Post("/v1/alerts/prod", `{"msgtype": "text"}`).Want(http.StatusUnprocessableEntity, "body.alerts", "default webhook body")
	s.Post("/v1/alerts/prod", down+strings.Repeat(" ", api.MaxAlertBody+1-len(down))).Want(http.StatusRequestEntityTooLarge, "8 MiB")
	s.Post("/v1/alerts/prod", down+strings.Repeat(" ", api.MaxBody)).Want(http.StatusOK, `"created":true`)
}
