package cli

import (
	"strings"
	"testing"

	"dibs/internal/api/apitest"
	"dibs/internal/view"
)

const londonRota = "\ufeff{\"app\": \"ops\", \"time_zone\": \"Europe/London\", \"fallback\": [\"wangwu\"],\r\n" +
	`"layers": [{"users": ["zhangsan", "lisi"], "start": "2090-01-02T9:00", "turn": "1w"}]}` + "\r\n"

func TestRota_Commands(t *testing.T) {
	s := newShell(t, apitest.Config{})
	s.start("directory sync ops").exits(exitOK)
	s.start("rota").exits(exitOK, "There are no rotas")
	file := s.file("ops.json", londonRota)
	s.start("rota preview --since 2090-01-03 ops", file).exits(exitOK, "Mon 2090-01-02 09:00 Mon 2090-01-09 09:00 zhangsan (张三)", "nothing was changed")
	s.start("rota ops").exits(exitFailure, "there is no rota")
	s.start("rota set ops", file).exits(exitOK, "in Europe/London time", "wangwu (王五)")
	s.stdin = s.start("rota ops --json").exits(exitOK)
	s.start("rota set ops -").exits(exitOK)

	override := jsonValues[view.Overridden](t, s.start("rota override ops u0001 --json --end 8h --start", "2090-07-04 9:00").exits(exitOK, "2090-07-04T08:00:00Z", "2090-07-04T16:00:00Z"))[0]
	s.start("rota").exits(exitOK, override.ID+" Tue 2090-07-04 09:00 Tue 2090-07-04 17:00 u0001")
	s.start("rota shifts ops --since 2090-07-04 --until 1d --user u0001 --format csv").exits(exitOK, "2090-07-04 09:00:00,2090-07-04 17:00:00,u0001")
	s.start("rota export ops --since 2090-07-04 --until 1d").exits(exitOK, "DTSTART:20900704T080000Z")
	s.start("rota drop-override ops " + override.ID).exits(exitOK)
	s.start("rota override ops u0001 --end tomorrow").exits(exitUsage, "--end must be")
	s.start("rota override ops --end 1h").exits(exitUsage, "USER")

	id := strings.TrimSpace(s.start("rota cover ops zhangsan --start 2090-01-03 --end 2090-01-04").exits(exitOK))
	s.Press(id, "lisi", "claim")
	s.start("rota shifts ops --since 2090-01-03 --until 1h").exits(exitOK, "Tue 2090-01-03 00:00 Wed 2090-01-04 00:00 lisi (李四)")
	s.start("rota list").exits(exitOK, "ops ops - wangwu")

	id = strings.TrimSpace(s.start("send --app ops --rule approve --title T --rota ops --escalate 1h=rota:ops --cc lisi,rota:ops").exits(exitOK))
	s.Copy(id, "wangwu")
	s.start("send --app ops --rule approve --title T --step rota:ops,rota:dba").exits(exitUsage, "two rotas")
	s.start("rota delete ops").exits(exitFailure, id)
	s.start("card cancel " + id).exits(exitOK)
	s.start("rota delete ops").exits(exitOK, "Deleted")
}

func TestCalendar_Import(t *testing.T) {
	s := newShell(t, apitest.Config{})
	const days = `"days": [{"date": "2026-12-31", "isOffDay": true}, {"name": "春节", "date": "2027-1-31", "isOffDay": false}]}`
	for _, text := range []string{"\ufeff{\"year\": 2027,\r\n" + days, "{" + days} {
		s.start("calendar import", s.file("a.json", text)).exits(exitOK, "2027 has 1 days off and 1 make-up")
	}
	s.start("calendar show 2027").exits(exitOK, "2027-01-31 work 春节")
	s.start("calendar import --year 2028", s.file("a.json", "{"+days)).exits(exitFailure, "days[0].date", "neither in 2028")
	s.start("calendar import", s.file("a.json", `{"days": []}`)).exits(exitFailure, "--year")
	s.start("calendar import", s.file("a.json", `{"year": 2028, "papers": [], "days": []}`)).exits(exitOK, "Warning: the calendar has no days of 2028")
}
