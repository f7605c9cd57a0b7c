package api_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"dibs/internal/api"
	"dibs/internal/api/apitest"
	"dibs/internal/card"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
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
	s.Post("/v1/alerts/prod", `{"alerts": [`+many(`{"labels": [`+many("1", 99)+`]}`, 9000)+`]}`).Want(http.StatusUnprocessableEntity, "more than 600000 values")
	users := s.Post("/v1/cards", `{"to": {"users": [`+many(`"a"`, 500_000)+`]}}`)
	if users.Want(users.Status, "to.users: has more than"); users.Status/100 != 4 {
		t.Errorf("a long list of users got %d", users.Status)
	}
}

func TestAlert_ResolvedEndsItsCardsInAnyNumberOfGroups(t *testing.T) {
	s := withAlerts(t, "")
	var all []string
	var senders sync.WaitGroup
	for i := range 220 {
		one := fmt.Sprintf(`{"status": "firing", "fingerprint": "%d"}`, i)
		all = append(all, resolved(one))
		senders.Go(func() {
			insist(t, s.Client, "POST /v1/alerts/prod", fmt.Sprintf(`{"groupKey": "%d", "alerts": [%s]}`, i, one))
		})
	}
	senders.Wait()
	same(t, "any open before", len(cardIDs(s.Client, "state=open")) > 0, true)
	report(s.Client, `{"alerts": [`+strings.Join(all, ",")+`]}`)
	same(t, "open", len(cardIDs(s.Client, "state=open")), 0)
}

func TestAlert_FromNightingaleHasRoomPastTheBacklogAndIsResolvedPastThat(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, apitest.Config{Keys: "max_backlog = 1", Sections: source + `format = "nightingale"`})
	s.Post("/v1/queue/app:ops/pause", "{}").Want(http.StatusOK)
	s.Create("")
	id := report(s.Client, `{"hash": "1"}`).CardID
	s.Post("/v1/alerts/prod", `[{"hash": "2"}, {"hash": "1", "is_recovered": true}]`).Want(http.StatusServiceUnavailable, "max_backlog")
	same(t, "state", s.Detail(id).State, card.Completed)
}

func TestAlert_AsAnEventFindsItsTokenInABodyOfAnySize(t *testing.T) {
	s := withAlerts(t, `format = "events"`)
	key := fmt.Sprintf(`"routing_key": %q`, apitest.AdminToken)
	event := func(size int) string {
		return `"event_action": "trigger", "payload": {"summary": "s", "source": "s", "severity": "info", "custom_details": "` + strings.Repeat("x", size) + `"}`
	}
	s.As("").Post("/v1/alerts/prod", "{"+event(500_000)+","+key+"}").Want(http.StatusAccepted)
	s.As("").Post("/v1/alerts/prod", "{"+key+","+event(600_000)+"}").Want(http.StatusBadRequest, "512 KiB")
}

// postWhole sends all of a request before it reads any answer, as many clients do.
func postWhole(t *testing.T, s *apitest.Site, path, token string, size int, chunked bool) int {
	t.Helper()
	request := rig.Must(http.NewRequest(http.MethodPost, s.Nodes[0].URL+path, strings.NewReader(strings.Repeat(" ", size))))(t)
	if request.Header.Set("Authorization", "Bearer "+token); chunked {
		request.ContentLength = -1
	}
	conn := rig.Must(net.Dial("tcp", request.Host))(t)
	defer conn.Close()
	rig.Check(t, request.Write(conn))
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	rig.Check(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestBody_ThatIsRefusedUnreadGetsItsAnswer(t *testing.T) {
	s := withAlerts(t, "")
	const size = 3 * api.MaxAlertBody
	for _, chunked := range []bool{false, true} {
		same(t, "statuses", []int{
			postWhole(t, s, "/v1/alerts/prod", apitest.AdminToken, size, chunked),
			postWhole(t, s, "/v1/cards", apitest.AdminToken, size, chunked),
			postWhole(t, s, "/v1/alerts/none", apitest.AdminToken, size, chunked),
		}, []int{http.StatusRequestEntityTooLarge, http.StatusRequestEntityTooLarge, http.StatusNotFound})
	}
}
