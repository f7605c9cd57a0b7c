package demo

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"dibs/internal/wecomsim"
)

func post(t *testing.T, url, body string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+Token)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded") // as curl -d does
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode/100 != 2 {
		t.Fatalf("%s %s: %s %s %v", url, body, response.Status, text, err)
	}
	return strings.TrimSpace(string(text))
}

func TestRun_RacesThenServesVisitors(t *testing.T) {
	port, err := choosePort(0)
	if err != nil {
		t.Fatal(err)
	}
	api, page := "http://"+address(port), "http://"+address(port+playgroundOffset)
	out, narration := io.Pipe()
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() {
		done <- Run(ctx, Options{Port: port, Out: narration})
		narration.Close()
	}()
	defer func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	}()
	var said strings.Builder
	for lines := bufio.NewScanner(out); lines.Scan() && !strings.HasPrefix(lines.Text(), "Ctrl-C"); {
		fmt.Fprintln(&said, lines.Text())
	}
	go func() { _, _ = io.Copy(io.Discard, out) }()
	if strings.Count(said.String(), "all 500 copies name") != 3 || !strings.Contains(said.String(), page) {
		t.Fatalf("the demo said:\n%s", &said)
	}
	press := func(form, want string) {
		t.Helper()
		if got := post(t, page+"/sim/press", form); !strings.Contains(got, want) {
			t.Errorf("%s: no %s in\n%s", form, want, got)
		}
	}

	var card struct{ ID string }
	created := post(t, api+"/v1/cards", `{"app": "ops", "rule": "claim", "hold": true, "title": "工单", "to": {"users": ["zhangsan", "lisi"]}}`)
	if err := json.Unmarshal([]byte(created), &card); err != nil {
		t.Fatal(err)
	}
	press("user=lisi&card="+card.ID, wonText)
	press("user=lisi&button=done&card="+card.ID, "已完成")

	press("user=wangwu&card="+post(t, page+"/sim/foreign", ""), wonText)

	for _, kind := range []string{"hold", "approval", "vote", "form", "received", "notice", "alert"} {
		post(t, page+"/api/send", fmt.Sprintf(`{"kind": %q}`, kind))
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
