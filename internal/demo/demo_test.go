package demo

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"dibs/internal/wecomsim"
	"dibs/internal/wecomsim/playground"
)

// visitor calls a running demo as curl would.
type visitor struct {
	t         *testing.T
	api, page string
}

func startDemo(t *testing.T, crowd int) (v visitor, narration string) {
	port, err := choosePort(0)
	if err != nil {
		t.Fatal(err)
	}
	out, in := io.Pipe()
	done := make(chan error, 1)
	go func() {
		done <- Run(t.Context(), Options{Port: port, Out: in, crowd: crowd})
		in.Close()
	}()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	var said strings.Builder
	for lines := bufio.NewScanner(out); lines.Scan() && !strings.HasPrefix(lines.Text(), "Ctrl-C"); {
		fmt.Fprintln(&said, lines.Text())
	}
	go func() { _, _ = io.Copy(io.Discard, out) }()
	return visitor{t, "http://" + address(port), "http://" + address(port+playgroundOffset)}, said.String()
}

func (v visitor) call(method, url, body string) (status int, text string) {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		v.t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+Token)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded") // as curl -d does
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		v.t.Fatal(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		v.t.Fatal(err)
	}
	return response.StatusCode, strings.TrimSpace(string(answer))
}

// expect makes a request such as "GET /sim/erp" of the playground's port.
func (v visitor) expect(request, body string, status int, want string) string {
	v.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	got, text := v.call(method, v.page+path, body)
	if got != status || !strings.Contains(text, want) {
		v.t.Errorf("%s %s: got %d, want %d and %q in\n%s", request, body, got, status, want, text)
	}
	return text
}

func (v visitor) create(body string) (id string) {
	v.t.Helper()
	var card struct{ ID string }
	status, text := v.call(http.MethodPost, v.api+"/v1/cards", body)
	if err := json.Unmarshal([]byte(text), &card); err != nil || status != http.StatusCreated {
		v.t.Fatalf("%s: %d %s", body, status, text)
	}
	return card.ID
}

func TestRun_RacesThenServesVisitors(t *testing.T) {
	const ok, refused = http.StatusOK, http.StatusUnprocessableEntity
	crowd := crowdSize
	if testing.Short() {
		crowd = 30 // the race detector slows 500 presses past WeCom's 5 seconds
	}
	v, said := startDemo(t, crowd)
	if strings.Count(said, fmt.Sprintf("all %d copies name", crowd)) != 3 || !strings.Contains(said, v.page) {
		t.Fatalf("the demo said:\n%s", said)
	}

	id := v.create(`{"app": "ops", "rule": "claim", "hold": true, "backend": "erp", "title": "工单", "to": {"users": ["zhangsan", "lisi"]}}`)
	v.expect("POST /sim/press", "user=lisi", ok, wonText)
	v.expect("GET /sim/card?user=zhangsan&until=李四", "", ok, "工单")
	v.expect("POST /sim/press", "user=lisi&button=done&card="+id, ok, "已完成")
	v.expect("GET /sim/erp?until=card.done&card="+id, "", ok, "card.claimed actor=lisi")
	v.expect("GET /sim/copies?until=已完成&card="+id, "", ok, "== phones: ")

	foreign := v.expect("POST /sim/foreign", "", ok, "legacy_")
	v.expect("POST /sim/press", "user=wangwu&card="+foreign, ok, wonText)

	v.expect("POST /sim/press", "user=nobody", refused, "try user=zhangsan")
	v.expect("POST /sim/press", "user=%zz", refused, "escape")
	v.expect("POST /sim/press", "user=lisi&card="+id, refused, "nothing on this copy can be pressed")
	v.expect("GET /sim/copies", "", refused, "say which card")
	v.expect("POST /api/send", `{"kind": "resolved"}`, refused, "还没有告警")
	v.expect("POST /api/send", `{"kind": "poem"}`, refused, "no kind of card")

	v.expect("POST /sim/kill-leader", "", ok, "killed n")
	v.expect("POST /sim/start-nodes", "", ok, "running")

	// Together they come close to what WeCom lets a person have in a minute.
	for _, kind := range playground.Kinds() {
		if kind != playground.Priority && kind != playground.Alert && kind != playground.Resolved {
			v.expect("POST /api/send", fmt.Sprintf(`{"kind": %q}`, kind), ok, `"arrived":true`)
		}
	}
	v.expect("GET /phones/zhangsan/", "", ok, "求替班")
	v.expect("GET /phones/lisi/", "", ok, "改到周日")
	v.expect("GET /phones/sunqi/", "", http.StatusNotFound, "")
	v.expect("POST /api/send", `{"kind": "alert", "english": true}`, ok, `"arrived":true`)
	v.expect("POST /sim/press", "user=lisi&button=act", ok, "Mute requested")
	v.expect("GET /sim/silences?until=lisi", "", ok, `instance="db-1:9100"`)
	v.expect("POST /api/send", `{"kind": "resolved", "english": true}`, ok, `"arrived":true`)
	v.expect("GET /sim/card?user=lisi&until=Resolved", "", ok, "DiskFull")
	v.expect("POST /api/send", `{"kind": "resolved", "english": true}`, refused, "already resolved")
	v.expect("POST /api/send", `{"kind": "priority", "english": true}`, ok, `"arrived":true`)
	if _, waiting := v.call(http.MethodGet, v.api+"/v1/cards?rule=notice&limit=1", ""); !strings.Contains(waiting, `"queued"`) {
		t.Errorf("the urgent card overtook nothing: %s", waiting)
	}
}

func TestSamples_AreInOneLanguageWithRowNamesThatFit(t *testing.T) {
	for _, kind := range playground.Kinds() {
		c := sampleCard(playground.Request{Kind: kind, Users: []string{"a", "b", "c"}}, 0, func(_, english string) string { return english })
		text, _ := json.Marshal(c)
		if _, err := c.Spec(); err != nil || regexp.MustCompile(`\p{Han}|"keyname":"[^"]{6}|"name":"[^"]{6,}","value"`).Match(text) {
			t.Errorf("%s: %v: %s", kind, err, text)
		}
	}
}

func TestRun_BusyPort(t *testing.T) {
	port, err := choosePort(0)
	if err != nil {
		t.Fatal(err)
	}
	busy, err := net.Listen("tcp", address(port))
	if err != nil {
		t.Fatal(err)
	}
	defer busy.Close()
	err = Run(t.Context(), Options{Port: port, Once: true, Out: io.Discard})
	if text := fmt.Sprint(err); !strings.Contains(text, address(port)) || !strings.Contains(text, "--port") {
		t.Errorf("got %v; want the address and the flag", err)
	}
}

func TestJudge_CatchesEachBrokenPromise(t *testing.T) {
	told := func(user, text string) wecomsim.Reply {
		return wecomsim.Reply{User: user, Status: http.StatusOK, Card: &wecomsim.Card{SubTitleText: text}}
	}
	won, lost := told("lisi", wonText), told("wangwu", "手慢了 李四")
	if err := judge([]wecomsim.Reply{won, lost}, "lisi", "李四", false); err != nil {
		t.Errorf("a good race: %v", err)
	}
	late := lost
	late.Took = 6 * time.Second
	for name, bad := range map[string]wecomsim.Reply{
		"second winner":   told("wangwu", wonText+" 李四"),
		"winner not told": told("lisi", "手慢了 李四"),
		"wrong name":      told("wangwu", "手慢了 张三"),
		"late":            late,
		"refused":         {User: "wangwu", Status: http.StatusServiceUnavailable},
		"unanswered":      {User: "wangwu", Err: errors.New("timeout")},
	} {
		if judge([]wecomsim.Reply{won, bad}, "lisi", "李四", false) == nil {
			t.Errorf("%s passed", name)
		}
	}
}

func TestPeople_NoNameContainsAnother(t *testing.T) {
	seen := map[string]bool{}
	for _, user := range people() {
		name := []rune(user.Name)
		if seen[user.Name] || seen[string(name[:2])] || seen[string(name[1:])] {
			t.Fatalf("%s repeats or contains an earlier name", user.Name)
		}
		seen[user.Name] = true
	}
}
