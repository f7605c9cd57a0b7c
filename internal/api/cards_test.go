package api_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"dibs/internal/api"
	"dibs/internal/api/apitest"
	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

// repeated is n JSON values, made from a format with one %d.
func repeated(format string, n int) string {
	values := make([]string, n)
	for i := range values {
		values[i] = fmt.Sprintf(format, i+1)
	}
	return "[" + strings.Join(values, ",") + "]"
}

func TestCreate_GivesBackWhatWasAsked(t *testing.T) {
	s := start(t)
	answer := s.Post("/v1/cards", apitest.Card(`"title": "<b>工单</b> ]]>", "text": "三楼", "fields": [{"name": "客户", "value": "华东"}],
		"link": "https://x.example/?a=1&b=2", "seats": 2, "expires_in": "1d12h", "ref": "T-1", "order_key": "k", "backend": "erp",
		"labels": {"claim": "我来"}, "metadata": {"big": 12345678901234567890}, "escalate": [{"after": "10m", "to": {"tags": [1]}}]`))
	d := apitest.Read[view.Detail](answer.Want(http.StatusCreated, "?a=1&b=2", `"winners":[]`), http.StatusCreated)
	same(t, "Location", answer.Header.Get("Location"), "/v1/cards/"+d.ID)
	same(t, "card", s.Detail(d.ID).Card, view.Card{
		ID: d.ID, App: "ops", Rule: card.RuleClaim, State: card.Open, Winners: []string{}, Version: 1, Round: 1,
		Title: "<b>工单</b> ]]>", Text: "三楼", Fields: []view.Field{{Name: "客户", Value: "华东"}}, Link: "https://x.example/?a=1&b=2",
		Seats: 2, Named: 3, Selections: []view.Selection{}, Tally: []view.Tally{},
		Client: "admin", Backend: "erp", Ref: "T-1", OrderKey: "k", Metadata: []byte(`{"big":12345678901234567890}`),
		CreatedAt: d.CreatedAt, UpdatedAt: d.UpdatedAt, ExpiresAt: d.UpdatedAt.Add(36 * time.Hour), Priority: card.Normal,
	})
	same(t, "title on the phone", s.Copy(d.ID, "lisi").Title(), "<b>工单</b> ]]>")
	s.Get("/v1/cards/"+d.ID+"/face").Want(http.StatusOK, `"card_type":"button_interaction"`, "我来")
}

func TestCreate_TakesABodyAsProgramsAndEditorsWriteIt(t *testing.T) {
	s := start(t)
	clean := "{\n\"app\": \"ops\",\n\"rule\": \"claim\", \"title\": \"工单\",\n\"to\": {\"users\": [\"lisi\"]}\n}\n"
	// One key for all shows that each is read as the same request.
	keyed := s.With("Idempotency-Key", "k")
	first := keyed.Post("/v1/cards", clean).Want(http.StatusCreated).Body
	for _, body := range []string{
		"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		`{"to":{"users":["lisi"]},"title":"\u5de5\u5355","rule":"claim","app":"ops"}`,
		`{"app":"ops","bot":null,"rule":"claim","title":"工单","to":{"users":["lisi"],"tags":null,"everyone":false},"text":null,"fields":null,"labels":null,"seats":null,"need":null,"hold":false}`,
	} {
		same(t, body, keyed.With("Content-Type", "application/x-www-form-urlencoded").Post("/v1/cards", body).Want(http.StatusCreated).Body, first)
	}
	s.Post("/v1/cards", strings.Replace(clean, "工单", "\xb9\xa4\xb5\xa5", 1)).Want(http.StatusBadRequest, "not UTF-8")
	for _, broken := range []string{"", "{", clean + "{}"} {
		s.Post("/v1/cards", broken).Want(http.StatusBadRequest)
	}
}

func TestCreate_NamesTheWrongField(t *testing.T) {
	s := start(t)
	const approve, poll, notice = `"rule": "approve", `, `"rule": "poll", `, `"rule": "notice", `
	long := `"` + strings.Repeat("长", 1400) + `"`
	for _, tc := range [][2]string{
		{`"to": {}`, "to"},
		{`"to": {"users": []}`, "to"},
		{`"to": {"users": ["a|b"]}`, "to.users[0]"},
		{`"to": {"users": ["lisi", "@all"]}`, "to.users[1]"},
		{`"to": {"users": ["@ALL"]}`, "to.users[0]"},
		{`"to": {"users": [""]}`, "to.users[0]"},
		{`"to": {"users": "lisi"}`, "to.users"},
		{`"to": {"user": ["lisi"]}`, "to.user"},
		{`"to": {"users": ` + repeated(`"u%d"`, card.MaxUsers+1) + `}`, "to.users"},
		{`"to": {"departments": ["2"]}`, "to.departments[0]"},
		{`"to": {"tags": [0]}`, "to.tags"},
		{`"to": {"everyone": true, "tags": [1]}`, "to.everyone"},
		{`"to": {"chat": "wrGROUP"}`, "to.chat"},
		{`"app": null, "bot": "oncall"`, "to"},
		{`"app": null`, "app"},
		{`"bot": "oncall"`, "app"},
		{`"app": "nope"`, "app"},
		{`"backend": "nope"`, "backend"},
		{`"rule": "race"`, "rule"},
		{`"titel": "x"`, "titel"},
		{`"title": " "`, "title"},
		{`"title": ` + long, "title"},
		{`"text": ` + long, "text"},
		{`"fields": [{"name": "n", "value": 3}]`, "fields[0].value"},
		{`"fields": [{"value": "v"}]`, "fields[0].name"},
		{`"fields": ` + repeated(`{"name": "%d"}`, 7), "fields"},
		{`"link": "javascript:alert(1)"`, "link"},
		{`"ref": "a\nb"`, "ref"},
		{`"metadata": [1]`, "metadata"},
		{`"metadata": {"a": ` + long + `, "b": ` + long + `}`, "metadata"},
		{`"labels": {"ok": "好"}`, "labels.ok"},
		{`"seats": 0`, "seats"},
		{`"seats": 4`, "seats"},
		{`"seats": 2.0`, "seats"},
		{`"seats": 2, "hold": true`, "hold"},
		{`"need": 2`, "need"},
		{`"requester": "lisi"`, "requester"},
		{`"options": ["a"]`, "options"},
		{`"select": {"options": []}`, "select.options"},
		{`"expires_in": 30`, "expires_in"},
		{`"expires_in": "30"`, "expires_in"},
		{`"expires_in": "0s"`, "expires_in"},
		{`"expires_in": "-5m"`, "expires_in"},
		{`"expires_in": "400d"`, "expires_in"},
		{`"escalate": [{"after": "soon"}]`, "escalate[0].after"},
		{`"escalate": [{"after": "2m"}, {"after": "1m"}]`, "escalate[1].after"},
		{`"escalate": [{"after": "1m", "to": {"users": ["@all"]}}]`, "escalate[0].to.users[0]"},
		{`"escalate": [{"after": "2m"}], "expires_in": "1m"`, "escalate[0].after"},
		{approve + `"need": 4`, "need"},
		{approve + `"need": 3, "requester": "LiSi"`, "need"},
		{approve + `"need": 2, "to": {"users": ["lisi", "LiSi"]}`, "need"},
		{approve + `"need": "all", "to": {"departments": [404]}`, "to"},
		{approve + `"need": "all", "escalate": [{"after": "1m", "to": {"users": ["u0001"]}}]`, "escalate[0].to"},
		{approve + `"need": 0`, "need"},
		{approve + `"need": true`, "need"},
		{approve + `"need": ""`, "need"},
		{approve + `"hold": true`, "hold"},
		{poll + `"options": []`, "options"},
		{poll + `"options": [1]`, "options"},
		{poll + `"options": ["a", "a"]`, "options[1]"},
		{poll + `"options": ` + repeated(`"%d"`, 21), "options"},
		{poll + `"multiple": true`, "multiple"},
		{poll + `"select": {"options": ["a"]}`, "select"},
		{poll + `"options": ["a"], "questions": [{"options": ["a"]}]`, "questions"},
		{poll + `"questions": ` + repeated(`{"options": ["%d"]}`, 4), "questions"},
		{notice + `"expires_in": "1m"`, "expires_in"},
		{notice + `"backend": "erp"`, "backend"},
		{`"template_card": {}`, "template_card"},
		{`"title": null, "template_card": {"card_type": "poster"}`, "template_card.card_type"},
	} {
		answer := s.Post("/v1/cards", apitest.Card(tc[0]))
		if detail := apitest.Read[struct{ Detail string }](answer, http.StatusUnprocessableEntity).Detail; !strings.HasPrefix(detail, tc[1]+": ") {
			t.Errorf("%.100s: %q does not name %s", tc[0], detail, tc[1])
		}
	}
	s.Post("/v1/cards", `{}`).Want(http.StatusUnprocessableEntity, `"location":"body.rule"`)
	s.Post("/v1/cards", `{"app": "ops", "rule": "claim", "title": "T"}`).Want(http.StatusUnprocessableEntity, `"location":"body.to"`)
	if many := s.Post("/v1/cards", apitest.Card(`"to": {"users": `+repeated("%d", 5000)+`}`)); len(many.Body) > 4096 {
		t.Errorf("5000 mistakes got an answer of %d bytes", len(many.Body))
	}
	same(t, "cards made", cardIDs(s.Client, ""), []string{})
}

func TestCreate_OnlyEveryoneReachesEveryone(t *testing.T) {
	s := start(t)
	named, everyone := s.Create(`"to": {"users": ["all", "lisi"]}`), s.Create(`"to": {"everyone": true}`)
	s.Await("/v1/cards/"+named, `"unreachable":["all"]`)
	s.Copy(everyone, "u0020")
	same(t, "recipients", []int{len(s.App.Recipients(named)), len(s.App.Recipients(everyone))}, []int{1, 23})
}

func TestCreate_BoundsTheBody(t *testing.T) {
	s := start(t)
	s.Post("/v1/queue/app:ops/pause", "").Want(http.StatusOK)
	largest := apitest.Card(`"to": {"users": ` + repeated(`"%064d"`, card.MaxUsers) + `}`)
	insist(t, s.With("Idempotency-Key", "k"), "POST /v1/cards", largest).Want(http.StatusCreated, `"named":20000`)
	s.Post("/v1/cards", largest+strings.Repeat(" ", api.MaxBody+1-len(largest))).Want(http.StatusRequestEntityTooLarge, "2 MiB")
}

func TestCreate_TakesAllFiveTemplates(t *testing.T) {
	s := start(t)
	const (
		link    = `"card_action": {"type": 1, "url": "https://x.example/"}`
		options = `"question_key": "q", "option_list": [{"id": "a", "text": "甲"}, {"id": "b", "text": "乙"}]`
		submit  = `"submit_button": {"text": "提交", "key": "go"}`
	)
	for _, tc := range []struct{ kind, rule, members, outcome string }{
		{"text_notice", "notice", link + `, "emphasis_content": {"title": "99"}`, ""},
		{"news_notice", "notice", link + `, "card_image": {"url": "https://x.example/a.png"}`, ""},
		{"button_interaction", "claim", `"button_selection": {` + options + `}, "button_list": [{"text": "我来", "key": "go"}]`, "claimed"},
		{"vote_interaction", "poll", `"checkbox": {` + options + `}, ` + submit, "closed"},
		{"multiple_interaction", "poll", `"select_list": [{` + options + `}], ` + submit, "closed"},
	} {
		id := s.Create(fmt.Sprintf(`"title": null, "rule": %q, "to": {"users": ["lisi"]},
			"template_card": {"card_type": %q, "main_title": {"title": "模板"}, %s}`, tc.rule, tc.kind, tc.members))
		if shown := s.Copy(id, "lisi"); shown.Type != tc.kind || shown.Title() != "模板" {
			t.Errorf("a %s arrived as %+v", tc.kind, shown)
		}
		if tc.outcome != "" {
			s.Press(id, "lisi", "go", wecomsim.Select("q", "b"))
			s.Get("/v1/cards/"+id+"/people").Want(http.StatusOK, `"selections":[{"question":"q","options":["b"]}]`)
		}
		d := s.Detail(id)
		same(t, tc.kind, []string{d.Title, string(d.State), string(d.Outcome)}, []string{"模板", "completed", tc.outcome})
	}
}

func TestPoll_TalliesVotesAndForms(t *testing.T) {
	s := start(t)
	vote := s.Create(`"rule": "poll", "multiple": true, "options": ["面", {"id": "r", "text": "饭"}]`)
	s.Press(vote, "lisi", "answer", wecomsim.Select("vote", "面", "r"))
	s.Press(vote, "wangwu", "answer", wecomsim.Select("vote", "r"))
	same(t, "vote", s.Detail(vote).Tally, []view.Tally{{Question: "vote", Options: []view.Count{{ID: "面", Text: "面", Count: 1}, {ID: "r", Text: "饭", Count: 2}}}})

	form := s.Create(`"rule": "poll", "questions": [{"title": "尺码", "options": ["S", "L"]}, {"key": "colour", "options": ["红"]}]`)
	s.Press(form, "lisi", "answer", wecomsim.Select("q1", "L"), wecomsim.Select("colour", "红"))
	same(t, "form", s.Detail(form).Tally, []view.Tally{
		{Question: "q1", Title: "尺码", Options: []view.Count{{ID: "S", Text: "S"}, {ID: "L", Text: "L", Count: 1}}},
		{Question: "colour", Options: []view.Count{{ID: "红", Text: "红", Count: 1}}},
	})
}

func TestGet_WaitsForTheEnd(t *testing.T) {
	s := start(t)
	id := s.Create(`"hold": true`)
	path := "/v1/cards/" + id
	s.Get(path+"?wait=50ms").Want(http.StatusOK, `"state":"open"`)
	for _, wrong := range []string{"30", "-1s", "6m"} {
		s.Get(path+"?wait="+wrong).Want(http.StatusUnprocessableEntity, "query.wait")
	}

	// Being claimed is not the end of a card with hold.
	ended := make(chan apitest.Answer, 1)
	go func() { ended <- s.Get(path + "?wait=5m") }()
	s.Press(id, "lisi", "claim")
	s.Press(id, "lisi", "done")
	(<-ended).Want(http.StatusOK, `"state":"completed"`, `"winners":["lisi"]`)
	s.Await(path, `"winner_names":["李四"]`)

	s.Get("/v1/cards/"+s.Create(`"expires_in": "1s"`)+"?wait=5m").Want(http.StatusOK, `"state":"expired"`)
}

func TestServer_RefusesWhatItDoesNotHave(t *testing.T) {
	s := start(t)
	s.Get("/v1/cards/dibs_01JGZ3Q8M5X7T2V9B4N6K0R1WC").Want(http.StatusNotFound, "there is no card")
	s.Get("/v1/cards/%ff").Want(http.StatusNotFound, "there is no card")
	s.Get("/v1/card").Want(http.StatusNotFound, "/openapi.json")
	same(t, "Allow", s.Do("DELETE /v1/cards", "").Want(http.StatusMethodNotAllowed).Header.Get("Allow"), "GET, POST")
	s.As("").Get("/metrics").Want(http.StatusOK, `dibs_api_requests_total{code="404",operation="get-card"} 2`)
}

func TestServer_AnswersThroughAFailoverAndNeverGuesses(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, apitest.Config{Nodes: 3})
	keyed := s.With("Idempotency-Key", "k")
	first := insist(t, keyed, "POST /v1/cards", apitest.Card(""))
	path := "/v1/cards/" + apitest.Read[view.Detail](first, http.StatusCreated).ID
	leader := -1
	apitest.Eventually(t, "a node leads", func() bool {
		leader = slices.IndexFunc(s.Nodes, func(n *apitest.Node) bool { return n.Leader() == n.Name })
		return leader >= 0
	})
	a, b := s.Nodes[(leader+1)%3], s.Nodes[(leader+2)%3]
	cursor := apitest.Read[view.Page[view.Event]](insist(t, s.At(s.Nodes[leader]), "GET /v1/events", ""), http.StatusOK).NextCursor
	s.Nodes[leader].Kill()

	same(t, "the repeat", insist(t, keyed.At(a), "POST /v1/cards", apitest.Card("")).Body, first.Body)
	insist(t, s.At(a).With("Idempotency-Key", "c"), "POST "+path+"/cancel", "").Want(http.StatusOK)
	insist(t, s.At(b), "GET "+path, "").Want(http.StatusOK, `"state":"cancelled"`)
	if since := insist(t, s.At(b), "GET /v1/events?cursor="+cursor, "").Want(http.StatusOK, "card.cancelled"); strings.Contains(since.Body, "card.created") {
		t.Errorf("the old leader's cursor led back to %s", since.Body)
	}

	b.Kill()
	read := make(chan apitest.Answer, 1)
	go func() { read <- s.At(a).Get(path) }()
	for _, refused := range []apitest.Answer{s.At(a).Post("/v1/cards", apitest.Card("")), <-read} {
		same(t, "Retry-After", refused.Want(http.StatusServiceUnavailable).Header.Get("Retry-After"), "1")
	}
	s.At(a).Get("/v1/status").Want(http.StatusOK, `"current":false`, `"healthy":false`, `"stored":1`)
}

func TestGet_WaitsToHearWhetherANoticeArrived(t *testing.T) {
	s := start(t)
	s.Get("/v1/cards/"+s.Create(`"rule": "notice"`)+"?wait=5m").Want(http.StatusOK, `"state":"completed"`, `"state":"accepted"`)
	lost := s.Create(`"rule": "notice", "to": {"users": ["ghost"]}`)
	if got := apitest.Read[view.Detail](s.Get("/v1/cards/"+lost+"?wait=5m"), http.StatusOK); got.State != card.Failed {
		t.Errorf("a notice to nobody is %s", got.State)
	}
}

func TestCreate_RefusesARequesterWhomABotCouldNotRecognise(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, apitest.Config{Sections: "[bots.blind]\nbot_id = \"b\"\nsecret = \"s\"\nurl = \"ws://127.0.0.1:1\"\n"})
	const approval = `"app": null, "to": {"chat": "wrGROUP"}, "rule": "approve", "requester": "lisi", "bot": `
	s.Post("/v1/cards", apitest.Card(approval+`"blind"`)).Want(http.StatusUnprocessableEntity, "set app in [bots.blind]")
	s.Post("/v1/cards", apitest.Card(approval+`"oncall"`)).Want(http.StatusCreated)
}
