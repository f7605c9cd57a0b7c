package upgrade

import (
	"net/http"
	"strings"
	"testing"

	"dibs/internal/e2e/rig"
	"dibs/internal/view"
)

func TestRota_WaitsForTheRaise(t *testing.T) {
	t.Parallel()
	s := prepare(t, 1)
	n := s.Nodes[0]
	s.startAll()
	rig.Check(t, n.AppendConfig("[alerts.oncall]\napp = \"ops\"\nto = { rota = \"ops\" }\n"))
	s.install(n, s.current)

	const rota = `{"app": "ops", "fallback": ["u0001"], "layers": []}`
	const alert = `{"version": "4", "status": "firing", "groupKey": "g", "alerts": [{"status": "firing", "labels": {"alertname": "Down"}, "startsAt": "2026-01-02T05:00:00Z"}]}`
	const stretch = `{"user": "u0002", "end": "2099-01-01T00:00:00Z"}`
	refused := func(route, body string, status int) {
		method, path, _ := strings.Cut(route, " ")
		if err := n.Call(t.Context(), method, path, body, nil); rig.StatusOf(err) != status || !strings.Contains(err.Error(), "raise-format") {
			t.Errorf("%s: %v", route, err)
		}
	}
	for route, body := range map[string]string{
		"PUT /v1/rotas/ops": rota, "GET /v1/rotas/ops/shifts": "", "DELETE /v1/rotas/ops": "", "PUT /v1/calendar/2027": `{"days": []}`,
		"POST /v1/rotas/ops/overrides": stretch, "POST /v1/rotas/ops/cover": stretch,
		"POST /v1/cards": `{"app": "ops", "rule": "claim", "title": "T", "to": {"rota": "ops"}}`,
	} {
		refused(route, body, http.StatusConflict)
	}
	refused("POST /v1/alerts/oncall", alert, http.StatusServiceUnavailable)
	findings := n.Run(t.Context(), "doctor").Stdout
	s.wantText(findings, "alerts.oncall.to.rota")
	s.wantText(findings, "refuses every alert")

	s.on(n, 0, "member", "raise-format")
	rig.Check(t, n.Call(t.Context(), http.MethodPut, "/v1/rotas/ops", rota, nil))
	receipt := rig.Must(rig.Post[view.AlertReceipt](t.Context(), n.Client, "/v1/alerts/oncall", alert))(t)
	rig.Must(rig.Await(t.Context(), &s.Company.App.Board, receipt.CardID, "u0001"))(t)
}
