package api_test

import (
	"net/http"
	"net/url"
	"testing"

	"dibs/internal/api/apitest"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

func TestWhy_FindsPeopleByIDOrName(t *testing.T) {
	s, as := withClients(t)
	s.Sim.AddUsers(wecomsim.User{ID: "lisi2", Name: "李四"}, wecomsim.User{ID: "lisi3", Name: "李四"})
	s.Post("/v1/directory/ops/sync", "").Want(http.StatusOK)
	s.Post("/v1/queue/app:ops/pause", "").Want(http.StatusOK)
	id := as("ci").Create(`"to": {"users": ["zhangsan", "lisi", "lisi2"]}`)
	path := "/v1/cards/" + id + "/why?user="
	s.Get(path+"lisi").Want(http.StatusOK, `"cause":"unsent"`, `"waiting":{"for":"paused"}`)
	s.Post("/v1/queue/app:ops/resume", "").Want(http.StatusOK)
	s.Await("/v1/cards/"+id, `"state":"accepted"`)
	late, err := s.App.Prepare(id, "lisi", "claim")
	if err != nil {
		t.Fatal(err)
	}
	s.Press(id, "zhangsan", "claim")
	late.Deliver(t.Context())

	causes := func(c apitest.Client, who string) []string {
		all := apitest.Read[view.Explanations](c.Get(path+url.QueryEscape(who)), http.StatusOK)
		return view.Map(all.Items, func(x view.Explanation) string { return x.User + " " + string(x.Cause) + x.OtherName })
	}
	same(t, "a shared name", causes(s.Client, " 李四 "), []string{"lisi too_late张三", "lisi2 no_press"})
	same(t, "a stranger's name", causes(s.Client, "王五"), []string{"wangwu not_asked"})
	same(t, "the same, for a sender", causes(as("ci"), "王五"), []string{"王五 not_asked"})
	as("shop").Get(path + "lisi").Want(http.StatusNotFound)
	s.Get(path+"+").Want(http.StatusUnprocessableEntity, "query.user")
}

func TestListCards_FiltersByPeopleAndKinds(t *testing.T) {
	s := start(t)
	s.Sim.AddUsers(wecomsim.User{ID: "lisi2", Name: "李四"})
	s.Post("/v1/directory/ops/sync", "").Want(http.StatusOK)
	create := func(members string) string {
		d := s.Detail(s.Create(members))
		pastMillisecond(d.CreatedAt)
		return d.ID
	}
	held := create(`"hold": true, "pool": "desk", "max_held": 1, "to": {"users": ["zhangsan"]}`)
	rejected := create(`"rule": "approve", "requester": "wangwu", "to": {"users": ["lisi"]}`)
	stuck := create(`"rule": "approve", "need": 2, "to": {"users": ["lisi2", "left"]}`)
	other := create(`"app": "hr", "rule": "notice", "to": {"users": ["u0001"]}`)
	inChat := create(`"app": null, "bot": "oncall", "to": {"chat": "wrGROUP"}`)
	s.Press(held, "zhangsan", "claim")
	s.Press(rejected, "lisi", "reject")
	s.Await("/v1/cards/"+stuck, `"stuck":true`)
	s.Await("/v1/cards/"+inChat, `"state":"accepted"`)
	presses, err := s.Bot.PrepareAll(inChat, []string{"u0002", "wangwu"}, "claim")
	if err != nil {
		t.Fatal(err)
	}
	for _, press := range presses {
		press.Deliver(t.Context())
	}
	s.Await("/v1/cards?user=wangwu", inChat) // who came too late, under an encrypted id
	s.Await("/v1/cards/"+inChat+"/why?user=u0002", `"cause":"counted"`)

	for query, want := range map[string][]string{
		"app=hr": {other}, "bot=oncall": {inChat}, "rule=approve": {stuck, rejected}, "outcome=rejected": {rejected}, "outcome=claimed&app=ops": {held},
		"pool=desk": {held}, "stuck=true": {stuck}, "winner=ZhangSan": {held}, "winner=u0002": {inChat}, "winner=wangwu": {},
		"pending=lisi2": {stuck}, "pending=lisi": {}, "requester=wangwu": {rejected}, "requester=lisi": {},
		"user=李四": {stuck, rejected}, "pending=李四": {stuck}, "winner=李四": {rejected}, "requester=王五": {rejected}, "user=王五": {inChat}, "user=李": {},
	} {
		values, _ := url.ParseQuery(query)
		same(t, query, cardIDs(s.Client, values.Encode()+"&limit=1"), want)
	}
}

func TestListPeople_ByOption(t *testing.T) {
	s := start(t)
	id := s.Create(`"rule": "poll", "questions": [{"title": "日期", "options": [{"id": "sat", "text": "周六"}, {"id": "sun", "text": "周日"}]},
		{"options": [{"id": "sat", "text": "满意"}, "一般"]}]`)
	s.Press(id, "lisi", "answer", wecomsim.Select("q1", "sat"), wecomsim.Select("q2", "一般"))
	s.Press(id, "wangwu", "answer", wecomsim.Select("q1", "sun"), wecomsim.Select("q2", "sat"))
	path := "/v1/cards/" + id + "/people?"
	for query, want := range map[string][]string{
		"question=q1&option=sat": {"lisi"}, "question=q2&option=sat": {"wangwu"}, "question=日期&option=周日": {"wangwu"}, "question=q1&option=sat&status=pending": {},
	} {
		values, _ := url.ParseQuery(query)
		same(t, query, view.Map(everyPage[view.Person](s.Client, path+values.Encode()), func(p view.Person) string { return p.User }), want)
	}
	s.Get(path+"option=sat").Want(http.StatusUnprocessableEntity, "query.question", "q2")
	s.Get(path+"question=q1&option=mon").Want(http.StatusUnprocessableEntity, "query.option", "sun")
	s.Get("/v1/cards/"+s.Create("")+"/people?option=a").Want(http.StatusUnprocessableEntity, "has no options")
	s.Get(path).Want(http.StatusOK, `"chosen":["周日","满意"]`)
	s.Get("/v1/cards/"+id+"/events").Want(http.StatusOK, `"chosen":["周六","一般"]`)
}

func TestPreview_DrawsAndCountsAndMakesNothing(t *testing.T) {
	s, as := withClients(t)
	s.Post("/v1/directory/ops/sync", "").Want(http.StatusOK)
	preview := func(members string) apitest.Answer { return as("ci").Post("/v1/cards/preview", apitest.Card(members)) }
	preview(`"fields": [{"name": "一二三四五六七"}], "to": {"users": ["LiSi", "lisi", "nobody"]}`).
		Want(http.StatusOK, `"title":"工单"`, `"keyname":"一二三四…"`, `"people":2`, `"unlisted":false`, `"strangers":["nobody"]`)
	preview(`"to": {"users": ["lisi"], "departments": [1]}`).Want(http.StatusOK, `"people":23`)
	preview(`"rule": "approve", "to": null, "requester": "lisi", "steps": [{"to": {"users": ["lisi"]}}]`).Want(http.StatusUnprocessableEntity, "steps[0].to")
	preview(`"app": "hr"`).Want(http.StatusForbidden)
	s.Post("/v1/cards/preview", apitest.Card(`"app": null, "bot": "oncall", "to": {"chat": "wrGROUP"}`)).Want(http.StatusOK, `"unlisted":true`)
	same(t, "the cards", cardIDs(s.Client, ""), []string{})
}
