package api_test

import (
	"net/http"
	"testing"
	"time"

	"dibs/internal/api/apitest"
	"dibs/internal/view"
)

func TestReport_GroupsAndNarrowsWithinTheScope(t *testing.T) {
	s, as := withClients(t)
	s.Post("/v1/directory/ops/sync", "").Want(http.StatusOK)
	s.Press(s.Create(`"hold": true, "pool": "desk", "max_held": 3`), "lisi", "claim")
	s.Press(as("ci").Create(`"rule": "approve"`), "lisi", "reject")
	alert := report(s.Client, firing("Down", "05:00:00Z")).CardID
	s.Press(alert, "zhangsan", "claim")
	report(s.Client, resolved(firing("Down", "05:00:00Z")))
	s.Post("/v1/cards/"+s.Create(`"app": "hr"`)+"/cancel", "").Want(http.StatusOK)

	read := func(c apitest.Client, query string) view.CardReport {
		return apitest.Read[view.CardReport](c.Get("/v1/report?"+query), http.StatusOK)
	}
	rows := func(c apitest.Client, query string) map[string]int {
		counts := map[string]int{}
		for _, row := range read(c, query).Items {
			counts[row.Key+row.Name] = row.Cards
		}
		return counts
	}
	for query, want := range map[string]map[string]int{
		"":                        {"lisi李四": 2, "zhangsan张三": 1},
		"by=app":                  {"ops": 3, "hr": 1},
		"by=rule&app=ops":         {"claim": 2, "approve": 1},
		"by=client":               {"admin": 3, "ci": 1},
		"by=pool":                 {"desk": 1},
		"by=winner&pool=desk":     {"lisi李四": 1},
		"by=winner&alerts=true":   {"zhangsan张三": 1},
		"by=app&rule=approve":     {"ops": 1},
		"by=app&client=ci":        {"ops": 1},
		"by=app&bot=oncall":       {},
		"by=app&until=2020-01-01": {},
		"by=app&since=2099-01-01": {},
	} {
		same(t, query, rows(s.Client, query), want)
	}
	same(t, "a sender's", rows(as("ci"), "by=client"), map[string]int{"ci": 1})
	same(t, "a scope's", rows(as("hr-reader"), "by=app"), map[string]int{"hr": 1})
	same(t, "the outcomes", read(s.Client, "").Total.Outcomes, view.Outcomes{Claimed: 2, Rejected: 1, Cancelled: 1})

	c, alerts := s.Detail(alert), read(s.Client, "by=day&alerts=true")
	timing := func(end time.Time) *view.Timing {
		seconds := float64(end.Sub(c.CreatedAt).Milliseconds()) / 1000
		return &view.Timing{Cards: 1, Median: seconds, P90: seconds}
	}
	same(t, "the day of the alert", alerts.Items, []view.ReportRow{{
		Key:     c.CreatedAt.Add(8 * time.Hour).Format(time.DateOnly),
		Figures: view.Figures{Cards: 1, Outcomes: view.Outcomes{Claimed: 1}, ToDecide: timing(c.DecidedAt), ToEnd: timing(c.EndedAt)},
	}})

	for query, parameter := range map[string]string{
		"?by=user": "by", "?since=yesterday": "since", "?since=2026-02-01&until=2026-01-01": "until", "?app=ops&bot=oncall": "bot",
		"/hours?since=2020-01-01&until=2026-01-01": "until",
	} {
		s.Get("/v1/report"+query).Want(http.StatusUnprocessableEntity, `"location":"query.`+parameter+`"`)
	}
}

func TestReport_SplitsHoursOnCallByTheCalendar(t *testing.T) {
	s, as := withClients(t)
	s.Post("/v1/directory/ops/sync", "").Want(http.StatusOK)
	s.Do("PUT /v1/rotas/ops", `{"app": "ops", "fallback": ["wangwu"], "layers": [{"users": ["zhangsan", "lisi"], "start": "2090-01-02T00:00", "turn": "1w"}]}`).
		Want(http.StatusOK)
	const fortnight = "/v1/report/hours?since=2090-01-02&until=2090-01-16" // from a Monday
	s.Get(fortnight).Want(http.StatusOK, "the calendar has no days of 2090")
	s.Do("PUT /v1/calendar/2090", `{"days": [{"date": "2090-01-02", "isOffDay": true}, {"date": "2090-01-14", "isOffDay": false}]}`).Want(http.StatusOK)

	hours := apitest.Read[view.HoursReport](s.Get(fortnight), http.StatusOK)
	same(t, "the hours", hours.Items, []view.HoursRow{
		{User: "lisi", Name: "李四", Rota: "ops", Workdays: 6 * 24, Restdays: 24},
		{User: "zhangsan", Name: "张三", Rota: "ops", Workdays: 4 * 24, Restdays: 3 * 24},
	})
	same(t, "the warnings", hours.Warnings, nil)
	as("hr-reader").Get(fortnight).Want(http.StatusOK, `"items":[]`)
	as("hr-reader").Get(fortnight + "&rota=ops").Want(http.StatusNotFound)
	s.Get(fortnight+"&app=hr").Want(http.StatusOK, `"items":[]`)
}
