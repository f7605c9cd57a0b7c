package api_test

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"dibs/internal/api/apitest"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

func organise(s *apitest.Site) {
	s.Sim.PutDepartments(wecomsim.Department{ID: 6, Name: "研发"}, wecomsim.Department{ID: 7, Parent: 6, Name: "Ops", Leaders: []string{"Ann"}})
	s.Sim.PutTags(wecomsim.Tag{ID: 3, Name: "值班", Departments: []int{7}})
	s.Sim.AddUsers(
		wecomsim.User{ID: "Ann", Name: "张安", Departments: []int{7, 6}, Leader: "lisi", Tags: []int{3}},
		wecomsim.User{ID: "bob", Name: "Joanna", Departments: []int{7}, Status: wecomsim.Disabled},
	)
}

func TestDirectory_Search(t *testing.T) {
	s, as := withClients(t)
	organise(s)
	s.App.SetRange(wecomsim.Range{Departments: []int{1}, Tags: []int{3}})
	s.Post("/v1/directory/ops/sync", "").Want(http.StatusOK, `"state":"read"`, `"people":24,"departments":3,"tags":1`)

	ops := view.DepartmentRef{ID: 7, Name: "Ops"}
	same(t, "people", everyPage[view.DirectoryPerson](as("auditor"), "/v1/directory/ops/people?limit=1&q=ANN"), []view.DirectoryPerson{
		{User: "Ann", Name: "张安", Active: true, Departments: []view.DepartmentRef{ops, {ID: 6, Name: "研发"}}, Leader: "lisi"},
		{User: "bob", Name: "Joanna", Departments: []view.DepartmentRef{ops}},
	})
	for query, want := range map[string]int{"": 25, " 张 ": 2, "u001": 10, "%": 0} {
		same(t, "found by "+query, len(everyPage[view.DirectoryPerson](s.Client, "/v1/directory/ops/people?limit=7&q="+url.QueryEscape(query))), want)
	}
	same(t, "departments", everyPage[view.Department](s.Client, "/v1/directory/ops/departments?limit=2"), []view.Department{
		{ID: 1, Name: "公司", Leaders: []string{}}, {ID: 6, Name: "研发", Parent: 1, Leaders: []string{}}, {ID: 7, Name: "Ops", Parent: 6, Leaders: []string{"Ann"}},
	})
	same(t, "tags", everyPage[view.Tag](s.Client, "/v1/directory/ops/tags?q=3"), []view.Tag{{ID: 3, Name: "值班", People: 1, Departments: []view.DepartmentRef{ops}}})

	as("hr-reader").Get("/v1/directory/ops/people").Want(http.StatusNotFound)
	as("hr-admin").Post("/v1/directory/ops/sync", "").Want(http.StatusNotFound)
	as("hr-admin").Post("/v1/directory/hr/sync", "").Want(http.StatusOK)
	apps := apitest.Read[view.Status](as("hr-reader").Get("/v1/status"), http.StatusOK).Apps
	same(t, "apps in scope", view.Map(apps, func(a view.App) string { return a.Name }), []string{"hr"})
}

func withDirectoryOff(t *testing.T) *apitest.Site {
	s := start(t)
	s.Post("/v1/directory/ops/sync", "").Want(http.StatusOK) // Or the first reading could land late.
	s.Nodes[0].Replace("[apps.ops]\n", "[apps.ops]\ndirectory = false\n")
	return s
}

func TestDirectory_SaysWhyThereIsNone(t *testing.T) {
	s := withDirectoryOff(t)
	s.Get("/v1/directory/ops/people").Want(http.StatusConflict, "set directory = true in [apps.ops]")
	s.Post("/v1/directory/ops/sync", "").Want(http.StatusConflict, "turned off")
	s.Await("/v1/status", `{"state":"off","people":0`)

	s.Sim.SetDirectoryFault(wecomsim.DirectoryFault{Errcode: -1})
	s.Nodes[0].Replace("directory = false\n", "")
	s.Post("/v1/directory/ops/sync", "").Want(http.StatusServiceUnavailable, "could not be read to its end", "WeCom error -1")
	s.Sim.SetDirectoryFault(wecomsim.DirectoryFault{Errcode: 48009})
	s.Post("/v1/directory/ops/sync", "").Want(http.StatusConflict, "48009")
	s.Get("/v1/directory/ops/tags").Want(http.StatusConflict, "48009", "dibs directory sync ops")
}

func TestDirectory_LastGoodOneOutlastsARefusal(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, apitest.Config{Nodes: 3})
	organise(s)
	s.App.SetRange(wecomsim.Range{Departments: []int{7}})
	for _, n := range s.Nodes {
		insist(t, s.At(n), "POST /v1/directory/ops/sync", "").Want(http.StatusOK, `"people":1,"departments":1`)
	}
	s.Sim.AddUsers(wecomsim.User{ID: "cy", Departments: []int{7}})
	s.App.Subscribe(t.Context(), "cy")
	s.Await("/v1/directory/ops/people", `"user":"cy"`)

	s.Sim.SetDirectoryFault(wecomsim.DirectoryFault{Errcode: 48009})
	insist(t, s.Client, "POST /v1/directory/ops/sync", "").Want(http.StatusConflict, "48009")
	for _, n := range s.Nodes {
		insist(t, s.At(n), "GET /v1/directory/ops/people", "").Want(http.StatusOK, `"user":"Ann"`, `"user":"cy"`)
	}
	id := apitest.Read[view.Detail](insist(t, s.Client, "POST /v1/cards", apitest.Card(`"to": {"departments": [7]}`)), http.StatusCreated).ID
	s.Press(id, "Ann", "claim")
	insist(t, s.At(s.Nodes[2]), "GET /v1/cards/"+id, "").Want(http.StatusOK, `"winner_names":["张安"]`)
}

func TestDirectory_SyncShowsProgressAndEndsAtAStop(t *testing.T) {
	s := start(t)
	s.Post("/v1/directory/ops/sync", "").Want(http.StatusOK)
	s.Sim.SetLatency(40*time.Second, wecomsim.ListUsers)
	answered := make(chan int)
	go func() { answered <- s.Post("/v1/directory/ops/sync", "").Status }()
	s.Await("/v1/status", `"tags":0,"reading":{"done":0,"total":1}}}],`)
	s.Nodes[0].Stop()
	same(t, "status", <-answered, http.StatusServiceUnavailable)
}

func TestContacts_NameACardsPeople(t *testing.T) {
	s := start(t)
	s.Sim.AddUsers(wecomsim.User{ID: "ann", Mobile: "13800138000"}, wecomsim.User{ID: "bob", Email: "bob@example.com"})
	id := s.Create(`"to": {"mobiles": ["+86 138 0013 8000"], "emails": ["Bob@Example.com"]}`)
	s.Copy(id, "ann")
	s.Copy(id, "bob")
	s.Post("/v1/cards", apitest.Card(`"to": {"mobiles": ["138-0013-8000", "13900000000"]}`)).Want(http.StatusUnprocessableEntity, "body.to.mobiles[1]")
	s.Sim.FailNext(wecomsim.UserByMobile, wecomsim.Fault{Errcode: -1})
	s.Post("/v1/cards", apitest.Card(`"to": {"mobiles": ["13700000000"]}`)).Want(http.StatusServiceUnavailable, "WeCom cannot look up")
}
