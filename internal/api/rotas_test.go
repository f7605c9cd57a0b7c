package api_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	ics "github.com/arran4/golang-ical"

	"dibs/internal/api/apitest"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

// rotaOf is a rota whose first user's turn began yesterday, and lasts a month.
func rotaOf(users ...string) string {
	shanghai := time.FixedZone("", 8*60*60) // The rota's dates are not this machine's.
	return fmt.Sprintf(`{"app": "ops", "fallback": ["u0020"], "layers": [{"users": ["%s"], "start": %q, "turn": "30d"}]}`,
		strings.Join(users, `", "`), time.Now().In(shanghai).AddDate(0, 0, -1).Format(time.DateOnly))
}

func stretch(user string, start, end time.Duration) string {
	now := time.Now().Truncate(time.Minute)
	return fmt.Sprintf(`{"user": %q, "start": %q, "end": %q}`, user, now.Add(start).Format(time.RFC3339), now.Add(end).Format(time.RFC3339))
}

func who(shifts []view.Shift) string {
	return strings.Join(view.Map(shifts, func(s view.Shift) string { return strings.Join(s.Users, "+") }), " ")
}

func shifts(c apitest.Client, query string) view.Shifts {
	return apitest.Read[view.Shifts](c.Get("/v1/rotas/ops/shifts?"+query), http.StatusOK)
}

// asked is whom a card to the rota goes to now.
func asked(c apitest.Client) string {
	people := everyPage[view.Person](c, "/v1/cards/"+c.Create(`"to": {"rota": "ops"}`)+"/people?limit=9")
	return strings.Join(view.Map(people, func(p view.Person) string { return p.User }), "+")
}

func TestRota_SetReadAndDelete(t *testing.T) {
	s := start(t)
	const london = "\ufeff{\"app\": \"ops\", \"time_zone\": \"Europe/London\", \"fallback\": [\"u0020\"],\r\n" +
		`"layers": [{"users": ["zhangsan", "lisi"], "start": "2026-10-19T9:00", "turn": "1w", "days": "all"}]}` + "\r\n"
	const october = "since=2026-10-20T00:00:00Z&until=2026-10-26T09:00:01Z"
	preview := apitest.Read[view.Rota](s.Do("PUT /v1/rotas/ops?dry_run=true&"+october, london), http.StatusOK)
	s.Get("/v1/rotas/ops").Want(http.StatusNotFound)
	s.Do("PUT /v1/rotas/ops", london).Want(http.StatusOK, `"start":"2026-10-19T09:00"`, `"shifts":[{`)
	before := s.Get("/v1/rotas/ops/shifts?"+october).Want(http.StatusOK, `{"start":"2026-10-19T08:00:00Z","end":"2026-10-26T09:00:00Z","users":["zhangsan"]`)
	same(t, "the preview", who(preview.Shifts), "zhangsan lisi")

	s.Do("PUT /v1/rotas/ops", s.Get("/v1/rotas/ops").Body).Want(http.StatusOK)
	s.Do("PUT /v1/rotas/ops?dry_run=true", rotaOf("u0001")).Want(http.StatusOK, `"users":["u0001"]`)
	same(t, "asked after a dry run", asked(s.Client) == "u0001", false)
	s.Do("PUT /v1/rotas/ops", rotaOf("wangwu", "lisi")).Want(http.StatusOK, `"time_zone":"Asia/Shanghai"`)
	same(t, "asked", asked(s.Client), "wangwu")
	same(t, "the past", shifts(s.Client, october).Items[0].End, apitest.Read[view.Shifts](before, http.StatusOK).Items[0].End)
	same(t, "the list", who(apitest.Read[view.Rotas](s.Get("/v1/rotas"), http.StatusOK).Items[0].Shifts), "wangwu lisi")
	same(t, "the last span", len(shifts(s.Client, "since=2098-12-31T00:00:00Z&until=2100-01-01T00:00:00Z").Items) >= 13, true)

	s.Do("DELETE /v1/rotas/ops", "").Want(http.StatusConflict, "the unfinished card dibs_")
	for _, open := range everyPage[view.Detail](s.Client, "/v1/cards?state=open") {
		s.Get("/v1/cards/"+open.ID).Want(http.StatusOK, `"to":{"rota":"ops"}`)
		s.Post("/v1/cards/"+open.ID+"/cancel", "").Want(http.StatusOK)
	}
	s.Do("DELETE /v1/rotas/ops", "").Want(http.StatusOK)
	s.Get("/v1/rotas").Want(http.StatusOK, `{"items":[]}`)
}

func TestRota_BadInputNamesItsField(t *testing.T) {
	s := start(t)
	good := rotaOf("zhangsan", "lisi")
	s.Do("PUT /v1/rotas/ops", good).Want(http.StatusOK)
	for old, changes := range map[string]map[string]string{
		`["zhangsan", "lisi"]`:   {`[]`: "layers[0].users", `["a b"]`: "layers[0].users[0]"},
		`"30d"`:                  {`"0d"`: "layers[0].turn", `7`: "layers[0].turn", `"1d", "days": "weekend"`: "layers[0].days", `"1d", "hours": "9-6"`: "layers[0].hours", `"1d", "day": "all"`: "layers[0].day"},
		`"app": "ops"`:           {`"app": "ops", "time_zone": "Mars/Olympus"`: "time_zone", `"app": "nope"`: "app"},
		`"fallback": ["u0020"],`: {``: "fallback", `"fallback": [],`: "fallback"},
	} {
		for changed, field := range changes {
			s.Do("PUT /v1/rotas/ops", strings.Replace(good, old, changed, 1)).Want(http.StatusUnprocessableEntity, `"body.`+field+`"`)
		}
	}
	s.Do("PUT /v1/rotas/a.b", good).Want(http.StatusUnprocessableEntity, "path.name")
	for _, route := range []string{"overrides", "cover"} {
		for body, field := range map[string]string{
			stretch("lisi", 2*time.Hour, time.Hour): "end", stretch("lisi", -2*time.Hour, -time.Hour): "end", stretch("lisi", 0, 367*24*time.Hour): "end",
			stretch("", 0, time.Hour): "user", `{"user": "lisi", "start": "2027-01-04T09:00", "end": "2099-01-01T00:00:00Z"}`: "start", `{"user": "lisi", "end": ""}`: "end",
		} {
			s.Post("/v1/rotas/ops/"+route, body).Want(http.StatusUnprocessableEntity, `"body.`+field+`"`)
		}
	}
	for _, query := range []string{"until=2020-01-01T00:00:00Z", "since=2030-01-01T00:00:00Z&until=2031-01-03T00:00:00Z", "since=2099-12-31T00:00:00Z&until=2100-01-02T00:00:00Z"} {
		s.Get("/v1/rotas/ops/shifts?"+query).Want(http.StatusUnprocessableEntity, "query.until")
	}
	for members, field := range map[string]string{
		`"to": {"rota": "dba"}`: "to.rota", `"escalate": [{"after": "1m", "to": {"rota": "dba"}}]`: "escalate[0].to.rota",
		`"to": {"rota": "ops", "everyone": true}`: "to.everyone", `"app": "", "bot": "oncall", "to": {"chat": "wrGROUP", "rota": "ops"}`: "to",
	} {
		s.Post("/v1/cards", apitest.Card(members)).Want(http.StatusUnprocessableEntity, `"body.`+field+`"`)
	}
	s.Post("/v1/cards/"+s.Create("")+"/send", `{"to": {"rota": "dba"}}`).Want(http.StatusUnprocessableEntity, "there is no rota")
	same(t, "asked", asked(s.Client), "zhangsan")
}

func TestRota_KeepsToItsAppsScopeAndCompany(t *testing.T) {
	s, as := withClients(t)
	s.Do("PUT /v1/rotas/ops", rotaOf("zhangsan")).Want(http.StatusOK)
	ofHR, fromHR := strings.Replace(rotaOf("lisi"), `"ops"`, `"hr"`, 1), apitest.Card(`"app": "hr", "to": {"rota": "ops"}`)
	as("hr-admin").Do("PUT /v1/rotas/hr", ofHR).Want(http.StatusOK)
	as("hr-admin").Do("PUT /v1/rotas/ops", ofHR).Want(http.StatusForbidden)
	as("hr-admin").Do("PUT /v1/rotas/new", rotaOf("lisi")).Want(http.StatusForbidden)
	as("hr-admin").Post("/v1/cards", fromHR).Want(http.StatusForbidden, "add it to apps")
	for _, route := range []string{"GET /v1/rotas/ops", "GET /v1/rotas/ops/shifts", "DELETE /v1/rotas/ops", "DELETE /v1/rotas/ops/overrides/x"} {
		as("hr-admin").Do(route, "").Want(http.StatusNotFound, "there is no rota")
	}
	for _, route := range []string{"overrides", "cover"} {
		as("hr-admin").Post("/v1/rotas/ops/"+route, stretch("zhangsan", 0, time.Hour)).Want(http.StatusNotFound)
	}
	same(t, "rotas that ci sees", len(apitest.Read[view.Rotas](as("ci").Get("/v1/rotas"), http.StatusOK).Items), 1)
	same(t, "asked by ci", asked(as("ci")), "zhangsan")
	as("shop").Post("/v1/cards", fromHR).Want(http.StatusCreated)

	s.Nodes[0].Replace("[apps.hr]\ncorp_id = \"ww", "[apps.hr]\ndirectory = false\ncorp_id = \"wx")
	as("shop").Post("/v1/cards", fromHR).Want(http.StatusUnprocessableEntity, "corp_id")
	s.Do("PUT /v1/rotas/ops", ofHR).Want(http.StatusConflict, "corp_id")
}

func TestRota_ChangesThatRaceLeaveOneWinner(t *testing.T) {
	s := start(t)
	var racing sync.WaitGroup
	for i := range 8 {
		racing.Go(func() {
			onWorkdaysAndOthers := strings.Replace(rotaOf(fmt.Sprintf("u%04d", i+1)), `[{`, `[{"users": ["lisi"], "start": "2026-01-01", "turn": "1d", "days": "workdays"}, {`, 1)
			insist(t, s.Client, "PUT /v1/rotas/ops", onWorkdaysAndOthers).Want(http.StatusOK)
		})
		racing.Go(func() {
			insist(t, s.Client, fmt.Sprint("PUT /v1/calendar/", 2030+i), fmt.Sprintf(`{"days": [{"date": "%d-01-01", "isOffDay": true}]}`, 2030+i)).Want(http.StatusOK)
		})
	}
	racing.Wait()
	r := apitest.Read[view.Rota](s.Get("/v1/rotas/ops"), http.StatusOK)
	same(t, "on call", []string{who(r.Shifts), asked(s.Client)}, slices.Repeat(r.Layers[1].Users, 2))
}

func TestRota_OverridesAndCover(t *testing.T) {
	s := start(t)
	s.Do("PUT /v1/rotas/ops", rotaOf("zhangsan", "lisi", "wangwu")).Want(http.StatusOK)
	body, keyed := stretch("u0001", -time.Hour, time.Hour), s.With("Idempotency-Key", "k")
	added := apitest.Read[view.Overridden](keyed.Post("/v1/rotas/ops/overrides", body), http.StatusCreated)
	if time.Since(added.Start) > 30*time.Minute || who(added.Shifts) != "u0001 zhangsan" || asked(s.Client) != "u0001" {
		t.Errorf("added %+v", added)
	}
	keyed.Post("/v1/rotas/ops/overrides", body).Want(http.StatusCreated, added.ID)
	keyed.Post("/v1/rotas/ops/cover", body).Want(http.StatusUnprocessableEntity, "Idempotency-Key")

	body, keyed = stretch("zhangsan", 0, 3*time.Hour), s.With("Idempotency-Key", "cover")
	cover := apitest.Read[view.Detail](keyed.Post("/v1/rotas/ops/cover", body), http.StatusCreated)
	same(t, "title", s.Copy(cover.ID, "lisi").Title(), "张三 请人替班")
	s.Press(cover.ID, "wangwu", "claim")
	same(t, "after the win", who(shifts(s.Client, "").Items), "u0001 wangwu zhangsan")
	keyed.Post("/v1/rotas/ops/cover", body).Want(http.StatusCreated, cover.ID)
	s.Get("/v1/rotas/ops").Want(http.StatusOK, `"for":"zhangsan","card_id":"`+cover.ID)
	apitest.Eventually(t, "the asker is told", func() bool { return received(s, "zhangsan", "已由 王五 替班") == 1 })

	s.Do("DELETE /v1/rotas/ops/overrides/"+added.ID, "").Want(http.StatusOK)
	s.Do("DELETE /v1/rotas/ops/overrides/"+added.ID, "").Want(http.StatusNotFound, "no such override")
	same(t, "since the override", who(shifts(s.Client, "since="+added.Start.Format(time.RFC3339Nano)).Items), "u0001 wangwu zhangsan")
	same(t, "asked", asked(s.Client), "wangwu")
}

func TestRota_CoverOfOneTimeIsAskedForOnce(t *testing.T) {
	s := start(t)
	s.Do("PUT /v1/rotas/ops", rotaOf("zhangsan", "lisi", "wangwu")).Want(http.StatusOK)
	const path = "/v1/rotas/ops/cover"
	statuses := make([]int, 4)
	var racing sync.WaitGroup
	for i := range statuses {
		racing.Go(func() { statuses[i] = s.Post(path, stretch("zhangsan", time.Hour, 3*time.Hour)).Status })
	}
	racing.Wait()
	slices.Sort(statuses)
	same(t, "statuses", statuses, []int{http.StatusCreated, http.StatusConflict, http.StatusConflict, http.StatusConflict})

	open, overlapping := cardIDs(s.Client, "state=open&rule=claim")[0], stretch("ZhangSan", 0, 2*time.Hour)
	s.Post(path, overlapping).Want(http.StatusConflict, open, "already asks")
	s.Post(path, stretch("zhangsan", 4*time.Hour, 5*time.Hour)).Want(http.StatusCreated)
	s.Post("/v1/cards/"+open+"/cancel", "{}").Want(http.StatusOK)
	s.Post(path, overlapping).Want(http.StatusCreated)
}

// received counts a person's cards that show a text.
func received(s *apitest.Site, user, text string) int {
	return len(slices.DeleteFunc(s.App.Inbox(user), func(c wecomsim.Card) bool { return !strings.Contains(c.Text(), text) }))
}

func TestRota_ExportsICalendar(t *testing.T) {
	s := start(t)
	const name = "张三; \\ops,\nEND:VEVENT 一二三四五六七八九十一二三四五六七八九十"
	s.Sim.EditUser("zhangsan", func(u *wecomsim.User) { u.Name = name })
	s.Post("/v1/directory/ops/sync", "").Want(http.StatusOK)
	s.Do("PUT /v1/rotas/ops", strings.Replace(rotaOf("zhangsan", "lisi"), "30d", "1w", 1)).Want(http.StatusOK)
	answer := s.With("Accept", "text/calendar").Get("/v1/rotas/ops/shifts?user=ZhangSan").Want(http.StatusOK, "BEGIN:VCALENDAR\r\n")
	same(t, "type", answer.Header.Get("Content-Type"), "text/calendar; charset=utf-8")
	events, want := rig.Must(ics.ParseCalendar(strings.NewReader(answer.Body)))(t).Events(), shifts(s.Client, "user=zhangsan").Items
	same(t, "events", len(events), 3)
	for i, event := range events {
		same(t, "event", []any{rig.Must(event.GetStartAt())(t), rig.Must(event.GetEndAt())(t), event.GetProperty(ics.ComponentPropertySummary).Value},
			[]any{want[i].Start, want[i].End, "ops: " + want[i].Names[0]})
	}
}

func TestCalendar_TakesFilesAsPublished(t *testing.T) {
	s := start(t)
	s.Do("PUT /v1/rotas/ops", `{"app": "ops", "fallback": ["lisi"], "layers": [{"users": ["zhangsan"], "start": "2090-01-01", "turn": "1d", "days": "workdays"}]}`).Want(http.StatusOK)
	const span = "since=2090-12-29T12:00:00%2B08:00&until=2091-01-02T12:00:00%2B08:00" // Friday to Tuesday
	starts := func(want string, warnings int) {
		t.Helper()
		list := shifts(s.Client, span)
		days := view.Map(list.Items[1:], func(s view.Shift) string { return s.Start.Add(8 * time.Hour).Format("Mon") })
		same(t, "hand-overs", strings.Join(days, " "), want)
		same(t, "warnings", len(list.Warnings), warnings)
	}
	starts("Sat Mon", 2)
	file := func(days string) string {
		return "\ufeff{\r\n" + `"$schema": "https://example.com/schema.json", "$id": "x", "year": 2091, "papers": [], "days": [` + days + "]}\r\n"
	}
	s.Do("PUT /v1/calendar/2091", file(`{"name": "元旦", "date": "2091-01-01", "isOffDay": true}, {"date": "2090-12-30", "isOffDay": false}`)).Want(http.StatusOK)
	starts("Sun Tue", 1)
	for days, field := range map[string]string{
		`{"date": "2090-11-30", "isOffDay": true}`: "days[0].date", `{"date": "2092-01-01", "isOffDay": true}`: "days[0].date",
		`{"date": "01/02/2091", "isOffDay": true}`: "days[0].date", `{"date": "2091-01-01"}`: "days[0].isOffDay",
	} {
		s.Do("PUT /v1/calendar/2091", file(days)).Want(http.StatusUnprocessableEntity, "body."+field)
	}
	s.Do("PUT /v1/calendar/2092", file("")).Want(http.StatusUnprocessableEntity, "body.year")
	s.Get("/v1/calendar/2091").Want(http.StatusOK, `{"name":"元旦","date":"2091-01-01","isOffDay":true}`)
	s.Do("PUT /v1/calendar/2091", file("")).Want(http.StatusOK, "Monday to Friday")
	starts("Sat Mon", 2)
}

func TestRota_AnAlertWaitsForTheRotaThatItsSourceNames(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, apitest.Config{Sections: "[alerts.prod]\napp = \"ops\"\nto = { rota = \"ops\" }\n"})
	refusal := s.Post("/v1/alerts/prod", firing("Down", "05:00:00Z")).Want(http.StatusServiceUnavailable, "there is no rota")
	same(t, "Retry-After", refusal.Header.Get("Retry-After"), "30")
	s.Get("/v1/doctor").Want(http.StatusOK, `"check":"alerts:prod","level":"fail","message":"refuses every alert, since there is no rota`)

	s.Do("PUT /v1/rotas/ops", strings.Replace(rotaOf("zhangsan", "lisi"), `"30d"`, `"30d"}, {"users": ["lisi"], "start": "2099-01-01", "turn": "1d", "days": "workdays"`, 1)).Want(http.StatusOK)
	id := report(s.Client, firing("Down", "05:00:00Z")).CardID
	s.Press(id, "zhangsan", "claim")
	s.Post("/v1/alerts/prod", resolved(firing("Down", "05:00:00Z"))).Want(http.StatusOK)
	s.Do("DELETE /v1/rotas/ops", "").Want(http.StatusConflict, "[alerts.prod]")

	s.Sim.RemoveUser("lisi")
	s.Post("/v1/directory/ops/sync", "").Want(http.StatusOK)
	s.Get("/v1/doctor").Want(http.StatusOK, `"check":"rota:ops","level":"warn"`, "lisi", `"check":"calendar","level":"warn"`)
}

func TestRota_TellsOfAShiftOnceThroughAChangeOfLeader(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, apitest.Config{Nodes: 3})
	const notice = "轮到你值班了"
	insist(t, s.Client, "PUT /v1/rotas/ops", rotaOf("zhangsan")).Want(http.StatusOK)
	apitest.Eventually(t, "zhangsan is told", func() bool { return received(s, "zhangsan", notice) > 0 })
	insist(t, s.With("Idempotency-Key", "card"), "POST /v1/cards", apitest.Card(`"to": {"rota": "ops"}, "title": "三楼断网"`)).Want(http.StatusCreated)
	soon := time.Now().Add(time.Second)
	insist(t, s.With("Idempotency-Key", "k"), "POST /v1/rotas/ops/overrides",
		fmt.Sprintf(`{"user": "lisi", "start": %q, "end": %q}`, soon.Format(time.RFC3339Nano), soon.Add(time.Hour).Format(time.RFC3339))).Want(http.StatusCreated)

	leader := max(slices.IndexFunc(s.Nodes, func(n *apitest.Node) bool { return n.Leader() == n.Name }), 0)
	s.Nodes[leader].Kill()
	apitest.Eventually(t, "lisi is told", func() bool { return received(s, "lisi", "• 三楼断网") > 0 })
	notices := apitest.Read[view.Page[view.Detail]](insist(t, s.At(s.Nodes[(leader+1)%3]), "GET /v1/cards?ref=rota:ops", ""), http.StatusOK)
	same(t, "notices", len(notices.Items), 2)
}
