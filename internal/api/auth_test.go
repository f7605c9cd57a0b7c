package api_test

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"testing"

	"dibs/internal/api/apitest"
	"dibs/internal/view"
)

// Each client's token is "token-of-" and its name.
const clients = `
[alerts.prod]
app = "ops"
to = { users = ["zhangsan"] }
[alerts.group]
bot = "oncall"
to = { chat = "wrGROUP" }

[clients.ci]
token = "token-of-ci"
role = "send"
apps = ["ops"]
[clients.shop]
token = "token-of-shop"
role = "send"
[clients.monitor]
token = "token-of-monitor"
role = "send"
alerts = ["prod"]
[clients.auditor]
token = "token-of-auditor"
role = "read"
[clients.hr-reader]
token = "token-of-hr-reader"
role = "read"
apps = ["hr"]
[clients.hr-admin]
token = "token-of-hr-admin"
role = "admin"
apps = ["hr"]
`

func withClients(t *testing.T) (s *apitest.Site, as func(name string) apitest.Client) {
	t.Parallel()
	s = apitest.Start(t, apitest.Config{Sections: clients})
	return s, func(name string) apitest.Client { return s.As("token-of-" + name) }
}

// routes lists every operation that the API describes, such as "GET /v1/cards".
func routes(s *apitest.Site) (all []string) {
	description := apitest.Read[struct {
		Paths map[string]map[string]struct{}
	}](s.Get("/openapi.json"), http.StatusOK)
	for path, methods := range description.Paths {
		for method := range methods {
			all = append(all, strings.ToUpper(method)+" "+path)
		}
	}
	slices.Sort(all)
	return all
}

func TestAuth_EveryRouteHasItsRoles(t *testing.T) {
	s, as := withClients(t)
	const send, read, scopedAdmin = "shop", "auditor", "hr-admin"
	allowed := map[string][]string{
		"GET /v1/whoami": {send, read, scopedAdmin}, "GET /v1/cards": {send, read, scopedAdmin}, "GET /v1/events": {send, read, scopedAdmin},
		"GET /v1/queue": {read, scopedAdmin}, "GET /v1/status": {read, scopedAdmin}, "GET /v1/doctor": {read, scopedAdmin},
		"GET /v1/members": {read, scopedAdmin}, "GET /v1/directory": {read, scopedAdmin}, "POST /v1/directory": {scopedAdmin},
		"GET /v1/rotas": {send, read, scopedAdmin}, "GET /v1/calendar": {send, read, scopedAdmin},
		"PUT /v1/rotas": {scopedAdmin}, "POST /v1/rotas": {scopedAdmin}, "DELETE /v1/rotas": {scopedAdmin},
		"PATCH /v1/cards": {send, scopedAdmin}, "GET /v1/report": {send, read, scopedAdmin},
		"POST /v1/cards": {send, scopedAdmin}, "POST /v1/alerts": {send, scopedAdmin}, "POST /v1/queue": {scopedAdmin},
	}
	all := routes(s)
	if len(all) < 30 {
		t.Fatalf("only %d routes are described", len(all))
	}
	for _, route := range all {
		for _, token := range []string{"", "token-of-nobody", apitest.AdminToken + "x"} {
			if s.As(token).Do(route, "").Want(http.StatusUnauthorized).Header.Get("WWW-Authenticate") == "" {
				t.Errorf("%s: no WWW-Authenticate", route)
			}
		}
		family := strings.Join(strings.Split(route, "/")[:3], "/")
		for _, name := range []string{send, read, scopedAdmin} {
			answer := as(name).Do(route, "")
			if want := !slices.Contains(allowed[family], name); (answer.Status == http.StatusForbidden) != want || answer.Status == http.StatusUnauthorized {
				t.Errorf("%s as %s: %d %.200s", route, name, answer.Status, answer.Body)
			}
		}
	}
}

func TestAuth_OnlyAlertsTakeAPassword(t *testing.T) {
	s, _ := withClients(t)
	basic := s.With("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("grafana:token-of-monitor")))
	basic.Post("/v1/alerts/prod", firing("Down", "05:00:00Z")).Want(http.StatusOK, `"created":true`)
	basic.Get("/v1/cards").Want(http.StatusUnauthorized)
	s.With("Authorization", "bearer  token-of-ci").Get("/v1/whoami").Want(http.StatusOK, `"name":"ci"`)
}

func TestAuth_ScopeLimitsWhatIsSent(t *testing.T) {
	_, as := withClients(t)
	inChat := apitest.Card(`"app": null, "bot": "oncall", "to": {"chat": "wrGROUP"}`)
	as("ci").Post("/v1/cards", apitest.Card(`"app": "hr"`)).Want(http.StatusForbidden, "add it to apps in [clients.ci]")
	as("ci").Post("/v1/cards", inChat).Want(http.StatusForbidden, "add it to bots")
	as("ci").Post("/v1/cards", apitest.Card(`"backend": "erp"`)).Want(http.StatusForbidden, "add it to backends")
	as("ci").Post("/v1/cards", apitest.Card(`"app": "opz"`)).Want(http.StatusUnprocessableEntity, `this client may use: ops"`)
	as("shop").Post("/v1/cards", inChat).Want(http.StatusCreated, `"client":"shop"`)

	alert := firing("Down", "05:00:00Z")
	as("monitor").Post("/v1/cards", apitest.Card("")).Want(http.StatusForbidden)
	as("monitor").Post("/v1/alerts/group", alert).Want(http.StatusForbidden, "add it to alerts")
	as("ci").Post("/v1/alerts/group", alert).Want(http.StatusForbidden)
	as("ci").Post("/v1/alerts/prod", alert).Want(http.StatusOK)

	same(t, "whoami", apitest.Read[view.Caller](as("ci").Get("/v1/whoami"), http.StatusOK), view.Caller{
		Name: "ci", Role: "send", Apps: []string{"ops"}, Bots: []string{}, Backends: []string{}, Alerts: []string{"prod"},
		Language: "zh", TimeZone: "Asia/Shanghai", Format: 2,
	})
}

func TestAuth_ClientsSeeOnlyTheirCards(t *testing.T) {
	s, as := withClients(t)
	readers := []string{"ci", "shop", "monitor", "auditor", "hr-reader", "hr-admin", "admin"}
	streams := map[string]*stream{}
	for _, name := range readers {
		streams[name] = follow(t, as(name), "/v1/events")
	}
	const shared = `"ref": "R", `
	shopOps, ciOps := as("shop").Create(shared+`"app": "ops"`), as("ci").Create(shared+`"app": "ops"`)
	shopHR := as("shop").Create(shared + `"app": "hr"`)
	all := []string{shopOps, ciOps, shopHR}
	visible := map[string][]string{
		"ci": {ciOps}, "shop": {shopOps, shopHR}, "monitor": {}, "auditor": all, "hr-reader": {shopHR}, "hr-admin": {shopHR}, "admin": all,
	}
	sorted := func(ids []string) []string { return view.List(slices.Compact(slices.Sorted(slices.Values(ids)))) }

	for _, name := range readers {
		c, want := as(name), sorted(visible[name])
		for _, query := range []string{"", "ref=R", "user=lisi", "state=open", "q=工单"} {
			same(t, name+" lists "+query, sorted(cardIDs(c, query+"&limit=1")), want)
		}
		events := everyPage[view.Event](c, "/v1/events?limit=1")
		same(t, name+" has events of", sorted(view.Map(events, func(e view.Event) string { return e.CardID })), want)
		for _, id := range all {
			status := http.StatusNotFound
			if slices.Contains(want, id) {
				status = http.StatusOK
			}
			for _, part := range []string{"", "?wait=1ms", "/people", "/events", "/face"} {
				c.Get("/v1/cards/" + id + part).Want(status)
			}
		}
	}
	as("ci").With("Accept", "text/event-stream").Get("/v1/cards/" + shopOps + "/events").Want(http.StatusNotFound)
	for _, verb := range []string{"cancel", "close", "complete", "release", "retry", "send"} {
		as("ci").Post("/v1/cards/"+shopOps+"/"+verb, "").Want(http.StatusNotFound)
		as("hr-admin").Post("/v1/cards/"+shopOps+"/"+verb, "").Want(http.StatusNotFound)
	}

	// Each stream reports its place once it is past the three cards.
	end := apitest.Read[view.Page[view.Event]](s.Get("/v1/events"), http.StatusOK).NextCursor
	for _, name := range readers {
		var seen []string
		for _, e := range streams[name].through(end) {
			seen = append(seen, e.CardID)
		}
		same(t, name+" has a stream of", sorted(seen), sorted(visible[name]))
	}
}

func TestAuth_ScopeLimitsTheQueue(t *testing.T) {
	s, as := withClients(t)
	names := func(all []view.Destination) []string {
		return view.Map(all, func(d view.Destination) string { return string(d.Name) })
	}
	same(t, "queue", names(apitest.Read[view.Queue](as("hr-reader").Get("/v1/queue"), http.StatusOK).Destinations), []string{"app:hr"})
	same(t, "status", names(apitest.Read[view.Status](as("hr-reader").Get("/v1/status"), http.StatusOK).Queue), []string{"app:hr"})
	as("hr-reader").Get("/v1/queue/app:ops/jobs").Want(http.StatusNotFound)
	as("hr-admin").Post("/v1/queue/app:ops/clear", "").Want(http.StatusNotFound)
	as("hr-admin").Post("/v1/queue/app:hr/pause", "").Want(http.StatusOK)

	s.Post("/v1/queue/app:ops/pause", "").Want(http.StatusOK)
	as("hr-admin").Post("/v1/queue/resume", "").Want(http.StatusOK)
	same(t, "paused", paused(s.Client), []string{"app:ops"})
}

func TestAuth_AWithdrawnTokenLosesItsStream(t *testing.T) {
	s, as := withClients(t)
	events := follow(t, as("auditor"), "/v1/events")
	s.Nodes[0].Replace("token-of-auditor", "token-of-the-next-auditor")
	s.Create("")
	if e, ok := events.next(); ok {
		t.Errorf("the stream went on with %+v", e)
	}
	as("auditor").Get("/v1/cards").Want(http.StatusUnauthorized)
	as("the-next-auditor").Get("/v1/cards").Want(http.StatusOK)
}
