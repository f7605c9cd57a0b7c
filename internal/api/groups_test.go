package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"dibs/internal/api/apitest"
	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

func withGroups(t *testing.T) *apitest.Site {
	s := start(t)
	s.Sim.PutDepartments(wecomsim.Department{ID: 6, Name: "研发"}, wecomsim.Department{ID: 7, Parent: 6, Name: "运维"})
	s.Sim.PutTags(wecomsim.Tag{ID: 3, Name: "财务"})
	s.Sim.AddUsers(
		wecomsim.User{ID: "Ann", Name: "张安", Departments: []int{7}, Leader: "Bob"},
		wecomsim.User{ID: "Bob", Name: "李波", Departments: []int{6}, Leader: "lisi"},
		wecomsim.User{ID: "cy", Departments: []int{7}, Status: wecomsim.Disabled},
		wecomsim.User{ID: "di", Tags: []int{3}},
	)
	s.Post("/v1/directory/ops/sync", "").Want(http.StatusOK)
	return s
}

func TestPeople_OfAGroupArePendingUntilTheyAnswer(t *testing.T) {
	s := withGroups(t)
	id := s.Create(`"rule": "poll", "to": {"departments": [6]}`)
	s.Press(id, "Bob", "answer")
	page := apitest.Read[view.People](s.Get("/v1/cards/"+id+"/people?status=pending"), http.StatusOK)
	same(t, "pending", page, view.People{
		Page:   view.Page[view.Person]{Items: []view.Person{{User: "Ann", Name: "张安", Departments: []string{"运维"}, Status: card.Pending, Selections: []view.Selection{}}}},
		Counts: &view.PeopleCounts{Answered: 1, Pending: 1},
	})
	same(t, "waiting for ann", cardIDs(s.Client, "pending=ann"), []string{id})
	s.Press(id, "Ann", "answer")
	s.Get("/v1/cards/"+id).Want(http.StatusOK, `"state":"open"`, `"to":{"departments":[6]}`)

	all := s.Create(`"rule": "poll", "need": "all", "to": {"tags": [3]}`)
	s.Press(all, "di", "answer")
	s.Get("/v1/cards/"+all).Want(http.StatusOK, `"outcome":"closed"`)
}

func TestPeople_OfAGroupAreSaidToBeUnknownWithoutADirectory(t *testing.T) {
	s := withDirectoryOff(t)
	s.Await("/v1/status", `{"state":"off","people":0`)
	const poll = `"rule": "poll", "to": {"departments": [1]}`
	s.Get("/v1/cards/"+s.Create(poll)+"/people?status=pending").Want(http.StatusOK, `"items":[]`, "are unknown")
	s.Post("/v1/cards", apitest.Card(poll+`, "need": "all"`)).Want(http.StatusUnprocessableEntity, "directory")
	s.Post("/v1/cards", apitest.Card(poll+`, "escalate": [{"after": "1h"}]`)).Want(http.StatusUnprocessableEntity, "directory")
}

func TestManager_IsLookedUpOrElseTheFallbackIsAsked(t *testing.T) {
	s := withGroups(t)
	request := func(requester string, levels int, fallback string) string {
		return fmt.Sprintf(`"rule": "approve", "requester": %q, "to": {}, "steps": [{"to": {"manager": %d}%s}]`, requester, levels, fallback)
	}
	for members, asked := range map[string]string{
		request("ann", 1, ""): "Bob", request("ann", 2, ""): "lisi", request("di", 1, `, "fallback": {"users": ["wangwu"]}`): "wangwu",
	} {
		s.Get("/v1/cards/"+s.Create(members)+"/people").Want(http.StatusOK, `"user":"`+asked+`"`, `"pending":1`)
	}
	s.Post("/v1/cards", apitest.Card(request("di", 1, ""))).Want(http.StatusUnprocessableEntity, "steps[0].to")
	const both = `"to": {"manager": 1, "users": ["wangwu"]}, "need": "all"`
	s.Post("/v1/cards", apitest.Card(`"rule": "approve", "requester": "di", `+both)).Want(http.StatusUnprocessableEntity, "body.to.manager")
	s.Post("/v1/cards", apitest.Card(`"rule": "approve", "requester": "di", "to": {}, "steps": [{`+both+`}]`)).Want(http.StatusUnprocessableEntity, "steps[0].to.manager")
	s.Post("/v1/cards", apitest.Card(`"rule": "approve", "requester": "ann", `+both)).Want(http.StatusCreated, `"need":2`)

	// A repeat gets its first result, although the manager has since left.
	keyed, body := s.With("Idempotency-Key", "k"), apitest.Card(`"rule": "approve", "requester": "ann", "to": {"manager": 1}`)
	first := apitest.Read[view.Detail](keyed.Post("/v1/cards", body), http.StatusCreated)
	s.Copy(first.ID, "Bob")
	s.Sim.RemoveUser("Bob")
	s.Post("/v1/directory/ops/sync", "").Want(http.StatusOK)
	keyed.Post("/v1/cards", body).Want(http.StatusCreated, first.ID)
	s.Post("/v1/cards", body).Want(http.StatusUnprocessableEntity, "to.manager")
	s.Await("/v1/cards?stuck=true", first.ID)
	s.Post("/v1/cards/"+first.ID+"/assign", `{"from": "bob", "user": "cy"}`).Want(http.StatusUnprocessableEntity, "cannot be reached")
	if freed := s.Post("/v1/cards/"+first.ID+"/assign", `{"from": "bob", "user": "di"}`).Want(http.StatusOK); strings.Contains(freed.Body, "stuck") {
		t.Errorf("after a hand-over: %s", freed.Body)
	}
}

func TestChat_GivesAPartOnlyToSomebodyInTheDirectoryOfItsApp(t *testing.T) {
	s := withGroups(t)
	for verb, rule := range map[string]string{"assign": "claim", "cosign": "approve"} {
		path := "/v1/cards/" + s.Create(`"app": "", "bot": "oncall", "to": {"chat": "wrGROUP"}, "rule": "`+rule+`"`) + "/" + verb
		for _, user := range []string{"nobody", "cy"} {
			s.Post(path, `{"user": "`+user+`"}`).Want(http.StatusUnprocessableEntity, "cannot be reached")
		}
		s.Post(path, `{"user": "lisi"}`).Want(http.StatusOK)
	}
}
