package cli

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"dibs/internal/api/apitest"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

// spreadsheet reads CSV that Excel would open as UTF-8, by its headings.
func spreadsheet(t *testing.T, text string) (rows []map[string]string) {
	t.Helper()
	text, marked := strings.CutPrefix(text, "\ufeff")
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil || !marked || !strings.HasSuffix(text, "\r\n") {
		t.Fatalf("not CSV for Excel (%v): %q", err, text)
	}
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, heading := range records[0] {
			row[heading] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func TestCell_StaysTextInASpreadsheet(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "+86 138": "'+86 138", "-2": "'-2", "@SUM(A1)": "'@SUM(A1)", "\t=1": "'\t=1", "\u3000＝1": "'\u3000＝1",
		"00123": "00123\t", "110101199003070000": "110101199003070000\t", "1e5": "1e5\t", "3-4": "3-4\t", "MAR1": "MAR1\t", "true": "true\t", "1月2日": "1月2日\t",
		"1.10": "1.10\t", "7.5": "7.5", "": "", "0": "0", "13800138000": "13800138000", "2026-01-02 15:04:05": "2026-01-02 15:04:05", "a=b": "a=b", "工单 4711": "工单 4711", "u0001": "u0001",
	} {
		if got := cell(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestCardExport_WritesLinesAndCSV(t *testing.T) {
	s := newShell(t, apitest.Config{})
	const title, text = `=HYPERLINK("http://x.example","点我")`, "一, \"二\"\n<&>\x1b[2J"
	id := strings.TrimSpace(s.start(sendClaim+" --ref 00123 --title", title, "--text", text).exits(exitOK))
	s.Press(id, "lisi", "claim")
	s.Create("")
	d := s.Detail(id)

	lines := s.start("card export").exits(exitOK, "<&>")
	if cards := jsonValues[view.Detail](t, lines); len(cards) != 2 || strings.Count(lines, "\n") != 2 || !cmp.Equal(cards[1].Card, d.Card) {
		t.Errorf("JSON Lines:\n%s", lines)
	}

	path := s.file("cards.CSV", "old")
	saved := func() string {
		data, _ := os.ReadFile(path)
		return string(data)
	}
	s.start("card export --state done --out", path).exits(exitFailure, "state:")
	if left, _ := os.ReadDir(filepath.Dir(path)); saved() != "old" || len(left) != 1 {
		t.Errorf("a failed export left %q, and %v", saved(), left)
	}
	s.start("card export --user lisi --state completed --since 1h --out", path).exits(exitOK)
	rows := spreadsheet(t, saved())
	if len(rows) != 1 {
		t.Fatalf("rows: %v", rows)
	}
	for heading, want := range map[string]string{
		"id": id, "ref": "00123\t", "title": "'" + title, "text": text, "winners": "lisi", "outcome": "claimed",
		"created_at": d.CreatedAt.Add(8 * time.Hour).Format(time.DateTime),
	} {
		if rows[0][heading] != want {
			t.Errorf("%s: got %q, want %q", heading, rows[0][heading], want)
		}
	}
	if none := spreadsheet(t, s.start("card export --format csv --until 2020-01-01").exits(exitOK)); len(none) != 0 {
		t.Errorf("cards before 2020: %v", none)
	}

	if shown := s.start("card "+id).exits(exitOK, "completed (claimed)", "Winners lisi"); strings.Contains(shown, "\x1b") {
		t.Errorf("a card's text controls the terminal: %q", shown)
	}
	s.start("card list --limit 1").exits(exitOK, "工单", "Stopped after 1")
	s.start("card list --search 点我 --ref 00123").exits(exitOK, id)
	for _, mistake := range []string{"card lsit", "card list --format xlsx", "card list --json --format csv", "card list --since yesterday", "card list --limit -1", "card list --ref="} {
		s.start(mistake).exits(exitUsage)
	}
}

func TestCardPeople_ListsEveryPageWithTheAnswers(t *testing.T) {
	s := newShell(t, apitest.Config{})
	staff := wecomsim.Crowd(2500)
	s.Sim.AddUsers(staff[20:]...)
	s.stdin = "lisi\n" + strings.Join(wecomsim.IDs(staff), "\n")
	request := s.file("form.json", `{"app": "ops", "rule": "poll", "title": "工服", "questions": [{"title": "=尺码", "options": [{"id": "l", "text": "大"}]}]}`)
	id := strings.TrimSpace(s.start("send --to-file - --file", request).exits(exitOK))
	s.Press(id, "lisi", "answer", wecomsim.Select("q1", "l"))

	pending := spreadsheet(t, s.start("card people --status pending --format csv "+id).exits(exitOK))
	if users := view.Map(pending, func(row map[string]string) string { return row["user"] }); !slices.Equal(users, wecomsim.IDs(staff)) {
		t.Errorf("%d are listed as pending, of %d", len(users), len(staff))
	}
	few := s.Create(`"to": {"users": ["left", "` + strings.Join(wecomsim.IDs(staff[:120]), `", "`) + `"]}`)
	named := spreadsheet(t, s.start("card people --names --format csv "+few).exits(exitOK))
	want := append([]string{""}, view.Map(staff[:120], func(u wecomsim.User) string { return u.Name })...)
	if diff := cmp.Diff(want, view.Map(named, func(row map[string]string) string { return row["name"] })); diff != "" {
		t.Errorf("names: %s", diff)
	}
	answered := spreadsheet(t, s.start("card people --status answered --format csv "+id).exits(exitOK))
	if len(answered) != 1 || answered[0]["user"] != "lisi" || answered[0]["'=尺码"] != "大" {
		t.Errorf("answered: %v", answered)
	}
	s.start("card people --status answered --json "+id).exits(exitOK, `"selections":[{"question":"q1","options":["l"]}]`)
	s.start("card close "+id).exits(exitOK, "=尺码: 大 1", "Asked 2501 by name", "Answers 1")
}

func TestCard_SaysWhichGroupsWereAsked(t *testing.T) {
	s := newShell(t, apitest.Config{})
	id := s.Create(`"to": {"departments": [1]}`)
	if shown := s.start("card "+id).exits(exitOK, "Asked department 1", "Answers 0"); strings.Contains(shown, "by name") {
		t.Errorf("nobody was named:\n%s", shown)
	}
	s.start("card send --to lisi "+id).exits(exitOK, "Asked a department, a tag or everyone; 1 by name")
	s.start("card "+id).exits(exitOK, "Asked department 1; 1 by name")
}

func TestCardEvents_ListsAndFollows(t *testing.T) {
	s := newShell(t, apitest.Config{})
	old := s.Create(`"rule": "notice"`)
	s.Await("/v1/cards/"+old+"/events", "card.sent")
	id := s.Create(`"hold": true`)
	timeline, all := s.start("card events --follow "+id), s.start("card events --follow")
	timeline.says("card.created")
	all.says("CARD_ID")

	s.Press(id, "lisi", "claim")
	s.start("card send --to u0001 "+id).exits(exitOK, "Asked 4 by name")
	s.start("card release --actor boss --reason 休假 "+id).exits(exitOK, "State open")
	for _, follower := range []*running{timeline, all} {
		follower.says(`card.released +boss +admin +休假`)
		follower.interrupt()
		if output := follower.exits(exitOK); strings.Count(output, "card.claimed") != 1 || strings.Contains(output, old) {
			t.Errorf("dibs %s:\n%s", follower.line, output)
		}
	}
	rows := spreadsheet(t, s.start("card events --since 1h --format csv").exits(exitOK))
	if rows[0]["card_id"] != old || rows[0]["type"] != "card.created" {
		t.Errorf("the first event: %v", rows[0])
	}
}

func TestQueue_TakesOrdersFromTheCommandLine(t *testing.T) {
	s := newShell(t, apitest.Config{Backend: func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }})
	s.start("queue pause backend:erp --reason 升级").exits(exitOK, "backend:erp paused 0 0")
	id := s.Create(`"backend": "erp"`)
	s.Press(id, "lisi", "claim")
	s.start("queue jobs").exits(exitOK, "backend:erp waiting call card.claimed "+id)
	s.start("queue resume").exits(exitUsage, "--all")
	s.start("queue resume --all").exits(exitOK, "backend:erp running")

	// The deciding call dies, and then the news of the card's failure.
	bothDead := func() { s.Await("/v1/queue", `"waiting":0,"dead":2`) }
	bothDead()
	dead := jsonValues[view.Job](t, s.start("queue jobs backend:erp --state dead --json").exits(exitOK, "answered 502"))
	s.start(fmt.Sprint("queue drop backend:erp ", dead[1].ID)).exits(exitOK, "Dropped 1 job.")
	s.start("queue drop backend:erp all").exits(exitUsage, "not a job's number")
	s.start("queue retry backend:erp").exits(exitOK, "Retried 1 job.")
	bothDead()
	s.start("queue clear backend:erp").exits(exitOK, "Dropped 2 jobs.", "backend:erp running 0 0")

	s.start("queue pause backend:erp").exits(exitOK)
	s.start("card retry "+id).exits(exitOK, "processing")
	s.start("card complete --text 已下单 --field 单号=PO-1 "+id).exits(exitOK, "completed", "已下单; 单号: PO-1")
	s.start("queue resume backend:erp").exits(exitOK, "running")
	s.start("queue pause erp").exits(exitFailure, "no destination")
}
