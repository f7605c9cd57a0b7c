package cli

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"dibs/internal/api/apitest"
	"dibs/internal/view"
)

func TestSend_FlagsMakeTheSameRequestAsJSON(t *testing.T) {
	s := newShell(t, apitest.Config{})
	const common = "send --app ops --title 工单 --to zhangsan，lisi --to wangwu "
	for flags, members := range map[string]string{
		`--rule claim --hold --text 三楼 --field 条件=a=b,c --link https://x.example/?a&b --label claim=我来 --select 甲 --select 乙 --select-title 班次 ` +
			`--expires-in 7d --escalate 10m --escalate 1h=u0001,u0002 --backend erp --ref T-1 --order-key o --metadata {"site":3}`: `
			"hold": true, "text": "三楼", "fields": [{"name": "条件", "value": "a=b,c"}], "link": "https://x.example/?a&b", "labels": {"claim": "我来"},
			"select": {"title": "班次", "options": ["甲", "乙"]}, "expires_in": "7d", "backend": "erp", "ref": "T-1", "order_key": "o", "metadata": {"site": 3},
			"escalate": [{"after": "10m"}, {"after": "1h", "to": {"users": ["u0001", "u0002"]}}]`,
		"--rule claim --seats 5 --departments 1,2 --tags 3": `"seats": 5, "to": {"users": ["zhangsan", "lisi", "wangwu"], "departments": [1, 2], "tags": [3]}`,
		"--rule approve --need 2":                           `"rule": "approve", "need": 2`,
		"--rule approve --need all --requester lisi":        `"rule": "approve", "need": "all", "requester": "lisi"`,
		"--rule poll --multiple --option 面,汤 --option 饭":    `"rule": "poll", "multiple": true, "options": ["面,汤", "饭"]`,
	} {
		// Under one key, any difference between the two is refused.
		key := fmt.Sprintf("键 %.40s", flags)
		want := s.With("Idempotency-Key", key).Create(members)
		if got := s.start(common+flags, "--key", key).exits(exitOK); got != want+"\n" {
			t.Errorf("%s printed %q, want %s", flags, got, want)
		}
	}
	s.start("send --bot oncall --chat wrGROUP --rule notice --title T --json").exits(exitOK, `"chat": "wrGROUP"`)
}

func TestSend_RefusesMistakesAndSendsNothing(t *testing.T) {
	s := newShell(t, apitest.Config{})
	for flags, says := range map[string]string{
		"--need=": "--need is empty", "--key=": "--key is empty", "--seats 0": "--seats", "--field 客户": "NAME=VALUE", "--label ok=好": "BUTTON=TEXT",
		"--metadata site=3": "JSON object", "--escalate 10m=": "names nobody", "--timeout 1m": "--expires-in", "--wait --timeout 30": `such as "90s"`,
		"--wait --timeout 0s": "above zero", "--text \xb9\xa4": "not UTF-8", "--file - --to-file -": "both read standard input", "stray": "stray",
	} {
		s.start(sendClaim+" "+flags).exits(exitUsage, says)
	}
	s.start("send --title T --to lisi").exits(exitUsage, "--app or --bot")
	s.start("send --app ops --rule claim --title T --to ,").exits(exitUsage, "--to names nobody")
	s.start(sendClaim+" --to @all").exits(exitFailure, "to.users[2]")
	s.start(sendClaim+" --seats 3 --wait").exits(exitFailure, "only 2 people")
	s.start("status").exits(exitOK, "Cards: 0 stored")
}

func TestSend_ReadsFilesAsPeopleSaveThem(t *testing.T) {
	s := newShell(t, apitest.Config{})
	const request = "{\n  \"app\": \"ops\", \"rule\": \"claim\",\n  \"title\": \"工单\",\n  \"to\": {\"users\": [\"zhangsan\", \"lisi\", \"wangwu\"]}\n}\n"
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	// Under one key, any difference from the first request is refused.
	id := s.With("Idempotency-Key", "k").Create("")
	for _, text := range []string{request, windows(request)} {
		s.start("send --key k --file", s.file("card.json", text)).exits(exitOK, id)
		s.stdin = text
		s.start("send --key k --file -").exits(exitOK, id)
	}
	other := s.file("other.json", `{"app": "ops", "rule": "claim", "title": "旧", "to": {"everyone": true}}`)
	for _, list := range []string{
		"zhangsan\nlisi\nwangwu", windows("zhangsan\nlisi\nwangwu\n"), "zhangsan\rlisi\rwangwu\r", "\n\"zhangsan\"\n lisi\u3000\n\nwangwu\t\n\n", "zhangsan,,\nlisi,,\n,,\nwangwu,,\n",
	} {
		s.start("send --key k --title 工单 --file", other, "--to-file", s.file("staff.csv", list)).exits(exitOK, id)
	}

	for text, says := range map[string]string{
		"zhangsan\nlisi,李四\n": "line 2", windows("账号\nlisi\n"): "is a heading", "sep=,\nlisi\n": "line 1", "\r\n": "names nobody", "\xff\xfel\x00i\x00": "save it as UTF-8", "\xd5\xc5\xc8\xfd": "save it as UTF-8",
		"企业微信账号\nlisi\n": "is a heading", "UserID\nlisi\n": "is a heading", "100234\n2.02401E+11\n": "format the column as text",
		strings.Repeat("zhangsan\n", 300_000): "over the limit",
	} {
		s.start("send --file", other, "--to-file", s.file("staff.csv", text)).exits(exitFailure, "staff.csv", says)
	}
	for text, says := range map[string]string{
		windows(strings.Replace(request, `"工单",`, `"工单"，`, 1)): "line 3", "[]": "one JSON object", `{"titel": 1}`: "titel",
	} {
		s.start("send --file", s.file("card.json", text)).exits(exitFailure, says)
	}
	s.start("status").exits(exitOK, "Cards: 1 stored")
}

func TestWait_ExitsWithTheCodeOfEachEnd(t *testing.T) {
	s := newShell(t, apitest.Config{Backend: func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"detail": "库存不足"}`, http.StatusUnprocessableEntity)
	}})
	press := func(keys ...string) func(string) {
		return func(id string) {
			for i, key := range keys {
				s.Press(id, []string{"zhangsan", "lisi"}[i], key)
			}
		}
	}
	// The codes are written out, because scripts hold them as numbers.
	for _, tc := range []struct {
		flags string
		end   func(id string)
		code  int
		says  string
	}{
		{"--need 2", press("approve", "approve"), 0, "completed (approved)"},
		{"--need 2", press("approve", "reject"), 3, "rejected by lisi"},
		{"--expires-in 1s", press(), 4, "expired"},
		{"", func(id string) { s.start("card cancel " + id + " --reason 撤回").exits(exitOK) }, 5, "cancelled: 撤回"},
		{"--backend erp", press("approve"), 6, "failed: 库存不足"},
		{"--timeout 200ms", press(), 7, "still open"},
	} {
		gate := s.start("send --app ops --rule approve --title 发布 --to zhangsan,lisi --wait " + tc.flags)
		id := gate.says(`dibs_\w+`)
		tc.end(id)
		gate.exits(tc.code, tc.says)
		printed := jsonValues[view.Detail](t, s.start("card wait --json --timeout 200ms "+id).exits(tc.code))
		if diff := cmp.Diff(s.Detail(id).Card, printed[0].Card); diff != "" {
			t.Errorf("card wait --json: %s", diff)
		}
	}
	s.start("send --app ops --rule approve --title 发布 --to left --wait --timeout 1d").exits(exitFailed)
	s.start("card wait dibs_01JGZ3Q8M5X7T2V9B4N6K0R1WC").exits(exitFailure, "there is no card")

	interrupted := s.start(sendClaim + " --wait")
	interrupted.says("Waiting")
	interrupted.interrupt()
	interrupted.exits(exitFailure, "goes on")
}

func TestMoment_IsInTheClustersZone(t *testing.T) {
	zone := time.FixedZone("", 8*3600)
	for text, want := range map[string]string{
		"2026-01-02": "2026-01-02T00:00:00+08:00", "2026-01-02 15:04": "2026-01-02T15:04:00+08:00", "2026-01-02T03:04:05Z": "2026-01-02T03:04:05Z", "01/02/2026": "",
	} {
		if got, err := moment("since", text, zone); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v", text, got, err)
		}
	}
}
