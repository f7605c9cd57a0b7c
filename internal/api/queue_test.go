package api_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"dibs/internal/api/apitest"
	"dibs/internal/card"
	"dibs/internal/view"
)

func paused(c apitest.Client) []string {
	names := []string{}
	for _, d := range apitest.Read[view.Queue](c.Get("/v1/queue"), http.StatusOK).Destinations {
		if d.Paused {
			names = append(names, string(d.Name))
		}
	}
	return names
}

func TestQueue_PausesListsAndResumes(t *testing.T) {
	s := start(t)
	for _, name := range []string{"app:ops", "adopt"} {
		s.Post("/v1/queue/"+name+"/pause", `{"actor": "lisi", "reason": "升级"}`).Want(http.StatusOK, `"paused":true`)
	}
	ids := []string{s.Create(""), s.Create(""), s.Create("")}
	s.Get("/v1/queue").Want(http.StatusOK, `"name":"app:ops","configured":true,"paused":true,"waiting":3,"dead":0,"oldest_at"`)
	jobs := everyPage[view.Job](s.Client, "/v1/queue/app%3Aops/jobs?limit=2")
	same(t, "jobs", view.Map(jobs, func(j view.Job) string { return j.CardID }), ids)
	same(t, "sent while paused", s.App.Sent(), 0)

	s.Post("/v1/queue/app:ops/resume", "").Want(http.StatusOK, `"paused":false`)
	for _, id := range ids {
		s.Copy(id, "lisi")
	}
	same(t, "paused", paused(s.Client), []string{"adopt"})
	s.Post("/v1/queue/resume", "").Want(http.StatusOK)
	same(t, "paused", paused(s.Client), []string{})

	s.Post("/v1/queue/ops/pause", "").Want(http.StatusNotFound, "app:NAME")
	s.Post("/v1/queue/adopt/clear", "").Want(http.StatusConflict)
}

func TestQueue_RetriesAndDropsDeadJobs(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	s := apitest.Start(t, apitest.Config{Backend: func(w http.ResponseWriter, _ *http.Request) {
		if !mended.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}})
	// Only the deciding call is wanted, and not the news of its failure.
	s.Nodes[0].Replace("attempts = 1", "attempts = 1\nevents = [\"claimed\"]")
	var ids []string
	for range 3 {
		id := s.Create(`"backend": "erp"`)
		s.Press(id, "lisi", "claim")
		s.Get("/v1/cards/"+id+"?wait=30s").Want(http.StatusOK, `"state":"failed"`)
		ids = append(ids, id)
	}
	const erp = "/v1/queue/backend:erp"
	dead := everyPage[view.Job](s.Client, erp+"/jobs?state=dead&limit=2")
	if len(dead) != 3 {
		t.Fatalf("dead jobs: %+v", dead)
	}
	same(t, "job", dead[0], view.Job{
		ID: dead[0].ID, State: view.Dead, Kind: "call", Destination: "backend:erp", CardID: ids[0], Event: "card.claimed",
		Attempts: 1, LastError: "answered 500 Internal Server Error", CreatedAt: dead[0].CreatedAt, DueAt: dead[0].DueAt, Priority: "normal",
	})

	mended.Store(true)
	first := fmt.Sprintf(`{"job": %d}`, dead[0].ID)
	s.Post(erp+"/drop", `{"job": 0}`).Want(http.StatusUnprocessableEntity, "body.job")
	s.Post(erp+"/drop", first).Want(http.StatusOK, `"dead":2`, `"jobs":1`)
	s.Post(erp+"/retry", first).Want(http.StatusNotFound, "no dead job")
	s.Post(erp+"/retry", "").Want(http.StatusOK, `"dead":0`, `"jobs":2`, `"more":false`)
	for i, want := range []string{"failed", "completed", "completed"} {
		s.Get("/v1/cards/"+ids[i]+"?wait=30s").Want(http.StatusOK, `"state":"`+want+`"`)
	}
}

func TestQueue_AFullBacklogRefusesCardsButNotPresses(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, apitest.Config{Keys: "max_backlog = 2", Sections: clients})
	sent := s.Create("")
	s.Await("/v1/cards/"+sent, `"state":"accepted"`)
	s.Post("/v1/queue/app:ops/pause", "").Want(http.StatusOK)
	waiting := []string{s.Create(""), s.Create("")}

	keyed := s.With("Idempotency-Key", "k")
	for _, refused := range []apitest.Answer{keyed.Post("/v1/cards", apitest.Card("")), s.Post("/v1/alerts/prod", firing("Down", "05:00:00Z"))} {
		same(t, "Retry-After", refused.Want(http.StatusServiceUnavailable, "max_backlog").Header.Get("Retry-After"), "30")
	}
	s.Create(`"app": "hr"`)
	s.Press(sent, "lisi", "claim")
	same(t, "winners", s.Detail(sent).Winners, []string{"lisi"})

	s.Post("/v1/queue/app:ops/clear", "").Want(http.StatusOK, `"waiting":0`)
	for _, id := range waiting {
		same(t, "a cleared card", s.Detail(id).State, card.Failed)
	}
	keyed.Create("") // the 503 was not remembered
}
