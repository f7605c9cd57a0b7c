package api_test

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"dibs/internal/api/apitest"
	"dibs/internal/view"
)

// everyPage follows the cursors of a path that has a query.
func everyPage[T any](c apitest.Client, path string) []T {
	all := []T{}
	for page := (view.Page[T]{More: true}); page.More; {
		page = apitest.Read[view.Page[T]](c.Get(path+"&cursor="+page.NextCursor), http.StatusOK)
		all = append(all, page.Items...)
	}
	return all
}

func cardIDs(c apitest.Client, query string) []string {
	return view.Map(everyPage[view.Detail](c, "/v1/cards?"+query), func(d view.Detail) string { return d.ID })
}

// pastMillisecond waits for a time later than t, since ids and events hold no finer one.
func pastMillisecond(t time.Time) { time.Sleep(time.Until(t.Add(2 * time.Millisecond))) }

func TestListCards_FiltersAndPages(t *testing.T) {
	s := start(t)
	s.Post("/v1/directory/ops/sync", "").Want(http.StatusOK)
	create := func(members string) (string, time.Time) {
		d := s.Detail(s.Create(members))
		pastMillisecond(d.CreatedAt)
		return d.ID, d.CreatedAt
	}
	a, _ := create(`"ref": "T-1", "title": "Printer 故障", "to": {"users": ["ZhangSan"]}`)
	b, atB := create(`"ref": "T-1", "text": "the printer again", "to": {"users": ["lisi"]}`)
	c, _ := create(`"ref": "T-10", "to": {"everyone": true}`)
	d, atD := create(`"rule": "notice", "ref": "单 & 据", "to": {"users": ["lisi", "zhangsan"]}`)
	s.Press(c, "wangwu", "claim")
	s.Post("/v1/cards/"+b+"/cancel", "").Want(http.StatusOK)

	since, until := "since="+atB.Format(time.RFC3339Nano), "until="+atD.Format(time.RFC3339Nano)
	for query, want := range map[string][]string{
		"":                                  {d, c, b, a},
		"ref=&user=&state=&since=&until=":   {d, c, b, a},
		"ref=T-1":                           {b, a},
		"ref=" + url.QueryEscape("单 & 据"):   {d},
		"ref=T":                             {},
		"user=zhangsan":                     {d, c, a},
		"user=WangWu":                       {c},
		"state=completed":                   {d, c},
		"state=open":                        {a},
		"state=held":                        {},
		"q=PRINTER":                         {b, a},
		"q=" + url.QueryEscape("故障"):        {a},
		"q=t-10":                            {c},
		since:                               {d, c, b},
		until:                               {c, b, a},
		since + "&" + until:                 {c, b},
		"until=1960-01-01T00:00:00Z":        {},
		"ref=T-1&user=lisi&state=cancelled": {b},
		"ref=T-1&state=completed":           {},
		// The + of a zone is seldom escaped.
		"since=" + atB.In(time.FixedZone("", 8*3600)).Format(time.RFC3339Nano): {d, c, b},
	} {
		for _, limit := range []string{"1", "3", "1000"} {
			same(t, query+" by "+limit, cardIDs(s.Client, query+"&limit="+limit), want)
		}
	}

	page := apitest.Read[view.Page[view.Detail]](s.Get("/v1/cards?limit=2"), http.StatusOK)
	create("")
	rest := apitest.Read[view.Page[view.Detail]](s.Get("/v1/cards?limit=2&cursor="+page.NextCursor), http.StatusOK)
	same(t, "the page after a new card", view.Map(rest.Items, func(d view.Detail) string { return d.ID }), []string{b, a})
	s.Get("/v1/events?cursor="+page.NextCursor).Want(http.StatusUnprocessableEntity, "query.cursor")
}

func TestListings_NameTheWrongParameter(t *testing.T) {
	s := start(t)
	for path, parameter := range map[string]string{
		"/v1/cards?state=done": "state", "/v1/cards?status=open": "status", "/v1/cards?cursor=x": "cursor",
		"/v1/cards?limit=0": "limit", "/v1/cards?limit=1001": "limit", "/v1/cards?limit=all": "limit",
		"/v1/cards?since=2026-01-02": "since", "/v1/cards?until=now": "until", "/v1/events?since=1h": "since",
		"/v1/queue/app:ops/jobs?state=done": "state", "/v1/cards/" + s.Create("") + "/people?status=open": "status",
	} {
		s.Get(path).Want(http.StatusUnprocessableEntity, `"location":"query.`+parameter+`"`)
	}
}

func TestListPeople_SortsThemByStatus(t *testing.T) {
	s := start(t)
	id := s.Create(`"rule": "approve", "need": 2, "to": {"users": ["ZhangSan", "zhangsan", "lisi", "wangwu", "left"]}`)
	s.Press(id, "lisi", "approve")
	s.Await("/v1/cards/"+id, `"unreachable":["left"]`)
	path := "/v1/cards/" + id + "/people?"
	for status, want := range map[string][]string{
		"": {"left", "lisi", "wangwu", "ZhangSan"}, "answered": {"lisi"}, "pending": {"wangwu", "ZhangSan"}, "unreachable": {"left"},
	} {
		people := everyPage[view.Person](s.Client, path+"limit=1&status="+status)
		same(t, status, view.Map(people, func(p view.Person) string { return p.User }), want)
	}
	s.Await(path+"status=answered", `"user":"lisi","name":"李四","departments":["公司"],"status":"answered","named":true,"answer":"approve","answered_at"`)
}

func TestCursor_FromBeforeARestoreIsGone(t *testing.T) {
	s := start(t)
	s.Create("")
	cursor := apitest.Read[view.Page[view.Event]](s.Get("/v1/events"), http.StatusOK).NextCursor
	backup := s.Get("/v1/backup").Want(http.StatusOK).Body
	s.Do("PUT /v1/restore", backup).Want(http.StatusConflict)
	s.Do("PUT /v1/restore?force=true", backup[:len(backup)-1]).Want(http.StatusBadRequest, "nothing was changed")
	s.Get("/v1/events?cursor=" + cursor).Want(http.StatusOK)

	s.Do("PUT /v1/restore?force=true", backup).Want(http.StatusOK, `"cancelled":1`)
	s.Get("/v1/events?cursor=" + cursor).Want(http.StatusGone)
	s.With("Accept", "text/event-stream").With("Last-Event-ID", cursor).Get("/v1/events").Want(http.StatusGone)
}
