package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"dibs/internal/api/apitest"
	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

// inSteps is the body of an approval by each of some users in turn, asked for by u0001.
func inSteps(users ...string) string {
	steps := view.Map(users, func(user string) string { return fmt.Sprintf(`{"to": {"users": [%q]}}`, user) })
	return `"rule": "approve", "requester": "u0001", "to": {}, "steps": [` + strings.Join(steps, ",") + `]`
}

// prepare waits until a person's newest message about a card has a button.
func prepare(t *testing.T, s *apitest.Site, id, user, key string) (press wecomsim.Press) {
	t.Helper()
	apitest.Eventually(t, user+" can press "+key, func() (ok bool) {
		for _, shown := range s.App.Inbox(user) {
			if p, err := s.App.Prepare(shown.TaskID, user, key); err == nil && strings.HasPrefix(shown.TaskID, id) {
				press, ok = p, true
			}
		}
		return ok
	})
	return press
}

func TestSteps_APressOnOneNeverCountsForAnother(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, apitest.Config{Nodes: 3})
	id := s.Create(inSteps("zhangsan", "lisi", "zhangsan"))
	presses := []wecomsim.Press{prepare(t, s, id, "zhangsan", "approve"), prepare(t, s, id, "zhangsan", "approve"), prepare(t, s, id, "zhangsan", "reject")}
	for _, press := range presses {
		press.Deliver(t.Context())
	}
	same(t, "step", s.Detail(id).Step, 2)
	prepare(t, s, id, "lisi", "approve_2").Deliver(t.Context())
	presses[0].Deliver(t.Context())
	presses[2].Deliver(t.Context())
	s.Get("/v1/cards/"+id).Want(http.StatusOK, `"state":"open"`, `"step":3`, `"round":1`, `"winners":["zhangsan","lisi"]`)

	prepare(t, s, id, "zhangsan", "approve_3").Deliver(t.Context())
	s.Get("/v1/cards/"+id).Want(http.StatusOK, `"outcome":"approved"`, `"winners":["zhangsan","lisi"]`, `"ended_at"`)
	same(t, "events between steps", strings.Count(s.Get("/v1/cards/"+id+"/events").Body, "card.step_approved"), 2)
}

func TestSteps_AWithdrawalAndTheLastApprovalHaveOneOutcome(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, apitest.Config{})
	for i := range 100 {
		// Twenty people take turns, so that nobody's messages for the minute run out.
		requester, manager := fmt.Sprintf("u%04d", 1+i%20), fmt.Sprintf("u%04d", 1+(i+1)%20)
		id := s.Create(fmt.Sprintf(`"rule": "approve", "requester": %q, "to": {}, "steps": [{"to": {"users": [%q]}}]`, requester, manager))
		replies := wecomsim.Race(t.Context(), []wecomsim.Press{prepare(t, s, id, manager, "approve"), prepare(t, s, id, requester, "withdraw")})
		approver, withdrawer := replies[0].Text(), replies[1].Text()
		switch d := s.Detail(id); {
		case d.Outcome == card.Approved && strings.Contains(approver, "你已同意") && strings.Contains(withdrawer, "未计入"):
		case d.State == card.Cancelled && strings.Contains(approver, "未计入") && strings.Contains(withdrawer, "你已撤回"):
		default:
			t.Fatalf("the card is %s, and they were told\n%s\nand\n%s", d.State, approver, withdrawer)
		}
	}
}

func TestSteps_AreRefusedIfNobodyCouldDecideThem(t *testing.T) {
	s := start(t)
	for members, field := range map[string]string{
		inSteps("lisi", "U0001"):                               "steps[1].to",
		inSteps():                                              "steps",
		inSteps("lisi") + `, "need": 2`:                        "need",
		inSteps("lisi") + `, "to": {"users": ["a"]}`:           "to",
		inSteps("lisi") + `, "rule": "claim", "requester": ""`: "steps",
		inSteps("lisi") + `, "app": "", "bot": "oncall"`:       "steps",
		inSteps("lisi") + `, "expires_in": "1d", "steps": [{"to": {"users": ["lisi"]}, "expires_in": "2d"}]`: "steps[0].expires_in",
		inSteps("@all"): "steps[0].to.users[0]",
		inSteps("lisi") + `, "steps": [{"to": {}}]`:              "steps[0].to",
		inSteps("lisi") + `, "steps": [{"to": {"tags": [404]}}]`: "steps[0]",
		`"skip_repeats": true`:                                   "skip_repeats",
		`"pool": "desk"`:                                         "pool",
		`"hold": true, "max_held": 3`:                            "max_held",
		`"hold_for": "1h"`:                                       "hold_for",
		`"reasons": ["x"]`:                                       "reasons",
		`"to": {"manager": 1}`:                                   "to.manager",
		`"rule": "approve", "reasons": ["x"], "select": {"options": ["y"]}`: "reasons",
	} {
		s.Post("/v1/cards", apitest.Card(members)).Want(http.StatusUnprocessableEntity, `"location":"body.`+field+`"`)
	}
	id := s.Create(strings.Replace(inSteps("u0001"), "}}", `}, "fallback": {"users": ["wangwu"]}}`, 1))
	s.Get("/v1/cards/"+id+"/people?status=pending").Want(http.StatusOK, `"user":"wangwu"`, `"pending":1`)
}

func TestAssign_GivesAClaimAndObeysTheCap(t *testing.T) {
	s := start(t)
	const ticket = `"hold": true, "pool": "desk", "max_held": 1, "expires_in": "1h"`
	first, second := "/v1/cards/"+s.Create(ticket), "/v1/cards/"+s.Create(ticket)
	if held := s.Post(first+"/assign", `{"user": "u0002"}`).Want(http.StatusOK, `"state":"held"`, `"winners":["u0002"]`); strings.Contains(held.Body, "expires_at") {
		t.Errorf("a held card shows an expiry: %s", held.Body)
	}
	s.Post(second+"/assign", `{"user": "U0002"}`).Want(http.StatusConflict, "max_held")
	s.Post(first+"/assign", `{"user": "lisi", "if_state": "open"}`).Want(http.StatusConflict, "if_state")
	s.Post(first+"/assign", `{"user": "lisi"}`).Want(http.StatusOK, `"winners":["lisi"]`)
	s.Get(first+"/events").Want(http.StatusOK, "card.claimed", `"user":"lisi","from":"u0002"`)
	s.Post(second+"/assign", `{"user": "u0002"}`).Want(http.StatusOK)
	same(t, "won by lisi", len(cardIDs(s.Client, "pool=desk&winner=lisi")), 1)

	// A reminder goes to the holder, who has had the two cards and the hand-over.
	s.Post(first+"/send", "").Want(http.StatusOK)
	apitest.Eventually(t, "the holder is reminded", func() bool { return len(s.App.Inbox("lisi")) == 4 })
	same(t, "the others' cards", len(s.App.Inbox("wangwu")), 2)
}

func TestApproval_IsHandedOverAndCosigned(t *testing.T) {
	s := start(t)
	id := s.Create(`"rule": "approve", "need": "all", "requester": "u0001", "to": {"users": ["zhangsan", "lisi"]}`)
	path := "/v1/cards/" + id
	s.Press(id, "zhangsan", "approve")
	s.Post(path+"/assign", `{"user": "wangwu"}`).Want(http.StatusUnprocessableEntity, "body.from")
	s.Post(path+"/assign", `{"user": "u0001", "from": "lisi"}`).Want(http.StatusUnprocessableEntity, "requester")
	s.Post(path+"/assign", `{"user": "zhangsan", "from": "lisi"}`).Want(http.StatusConflict, "already answered")
	s.Post(path+"/assign", `{"user": "wangwu", "from": "zhangsan"}`).Want(http.StatusConflict, "no place")
	s.Post(path+"/cosign", `{"user": "lisi"}`).Want(http.StatusConflict, "already needed")
	s.Post(path+"/assign", `{"user": "wangwu", "from": "lisi"}`).Want(http.StatusOK)
	s.Post(path+"/cosign", `{"user": "u0002"}`).Want(http.StatusOK, `"cosigners":["u0002"]`, `"need":2`)

	for _, user := range []string{"lisi", "wangwu"} {
		prepare(t, s, id, user, "approve").Deliver(t.Context())
	}
	s.Get(path).Want(http.StatusOK, `"state":"open"`, `"winners":["zhangsan","wangwu"]`)
	same(t, "waiting for the cosigner", cardIDs(s.Client, "pending=u0002"), []string{id})
	prepare(t, s, id, "u0002", "approve").Deliver(t.Context())
	s.Get(path).Want(http.StatusOK, `"outcome":"approved"`)
}

func TestEdit_ChangesOnlyWhatNobodyHasDecidedOn(t *testing.T) {
	s := start(t)
	patch := func(id, body string) apitest.Answer { return s.Do("PATCH /v1/cards/"+id, body) }
	claim, approval, poll := s.Create(`"text": "旧", "link": "https://x.example/"`), s.Create(`"rule": "approve"`), s.Create(`"rule": "poll"`)
	patch(claim, `{"title": "新", "link": "", "fields": [{"name": "级别", "value": "高"}], "expires_in": "1h"}`).Want(http.StatusOK, `"title":"新"`, `"text":"旧"`, `"version":2`)
	if d := s.Detail(claim); d.Link != "" || d.ExpiresAt != d.UpdatedAt.Add(time.Hour) {
		t.Errorf("%+v", d.Card)
	}
	patch(claim, `{}`).Want(http.StatusUnprocessableEntity, "changes nothing")
	patch(claim, `{"title": " "}`).Want(http.StatusUnprocessableEntity, "body.title")
	patch(approval, `{"text": "新"}`).Want(http.StatusUnprocessableEntity, "body.text")
	patch(approval, `{"priority": "high"}`).Want(http.StatusOK, `"priority":"high"`, `"version":1`)
	s.Press(poll, "lisi", "answer")
	patch(poll, `{"title": "新"}`).Want(http.StatusConflict, "has an answer")

	keyed := s.With("Idempotency-Key", "k")
	first := keyed.Do("PATCH /v1/cards/"+claim, `{"expires_in": "2h"}`).Want(http.StatusOK)
	s.Post("/v1/cards/"+claim+"/cancel", "").Want(http.StatusOK)
	same(t, "a repeat", keyed.Do("PATCH /v1/cards/"+claim, `{"expires_in": "2h"}`).Body, first.Body)
	patch(claim, `{"title": "晚"}`).Want(http.StatusConflict, "has not ended")
}
