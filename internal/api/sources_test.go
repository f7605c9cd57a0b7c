package api_test

import (
	"dibs/internal/api/apitest"
	"dibs/internal/card"
	"dibs/internal/view"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestAlert_ResolvedUnderAnotherGroupKeyEndsItsCard(t *testing.T) {
	s := withAlerts(t, "")
	down := firing("Down", "05:00:00Z")
	id := report(s.Client, down).CardID
	report(s.Client, resolved(strings.Replace(down, `"{}:`, `"{}/{team=db}:`, 1)))
	same(t, "alert", s.Detail(id).Alert.Resolution, card.Resolved)
}

func TestAlert_AsEventsAreAnsweredAsPagerDutyDoes(t *testing.T) {
	s := withAlerts(t, `format = "events"`)
	post := func(token, members string) apitest.Answer {
		return s.As("").Post("/v1/alerts/prod", fmt.Sprintf(`{"routing_key": %q, %s}`, token, members))
	}
	const trigger = `"event_action": "trigger", "payload": {"summary": "磁盘满", "source": "db1", "severity": "error"}`
	post("token-of-nobody", trigger).Want(http.StatusUnauthorized)
	post(apitest.AdminToken, `"event_action": "resolve"`).Want(http.StatusBadRequest, `"status":"invalid event"`, `"errors":["dedup_key: `)
	first := apitest.Read[view.AlertReceipt](post(apitest.AdminToken, trigger).Want(http.StatusAccepted, `"status":"success"`), http.StatusAccepted)

	key := fmt.Sprintf(`"dedup_key": %q, `, first.DedupKey)
	post(apitest.AdminToken, key+`"event_action": "acknowledge"`).Want(http.StatusAccepted, `"state":"open"`)
	post(apitest.AdminToken, key+trigger).Want(http.StatusAccepted, first.CardID)
	s.Get("/v1/cards/"+first.CardID).Want(http.StatusOK, `"acknowledged":true`, `"winners":[]`)
	post(apitest.AdminToken, key+`"event_action": "resolve"`).Want(http.StatusAccepted, `"state":"completed"`)
	post(apitest.AdminToken, key+trigger).Want(http.StatusAccepted, `"created":true`)
}

func TestAlert_FromNightingaleInAnArrayEachGetACard(t *testing.T) {
	s := withAlerts(t, `format = "nightingale"`)
	event := func(hash int, recovered bool) string {
		return fmt.Sprintf(`{"hash": "h%d", "rule_name": "磁盘满", "severity": 2, "first_trigger_time": 1790000000, "is_recovered": %t}`, hash, recovered)
	}
	report(s.Client, "["+strings.Join([]string{event(1, false), event(2, false), event(3, false), event(2, true)}, ",")+"]")
	report(s.Client, event(1, true))
	same(t, "open and ended", []int{len(cardIDs(s.Client, "state=open")), len(cardIDs(s.Client, "state=completed"))}, []int{1, 2})
}

func TestBody_PastALimitOnItsListsIsRefusedBeforeItIsDecoded(t *testing.T) {
	s := withAlerts(t, "")
	many := func(item string, n int) string { return strings.Repeat(item+",", n) + item }
	s.Post("/v1/alerts/prod", `{"alerts": [`+many("{}", 2_700_000)+`]}`).Want(http.StatusUnprocessableEntity, "alerts: has more than 50000 items")
	s.Post("/v1/alerts/prod", `{"alerts": [`+many(`{"labels": [`+many("1", 99)+`]}`, 9000)+`]}`).Want(http.StatusUnprocessableEntity, "more than 400000 values")
	users := s.Post("/v1/cards", `{"to": {"users": [`+many(`"a"`, 500_000)+`]}}`)
	if users.Want(users.Status, "to.users: has more than"); users.Status/100 != 4 {
		t.Errorf("a long list of users got %d", users.Status)
	}
}
