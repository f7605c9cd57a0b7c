package cli

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dibs/internal/api/apitest"
	"dibs/internal/view"
)

func TestReport_AsATableAndAsCSV(t *testing.T) {
	s := newShell(t, apitest.Config{})
	s.Post("/v1/directory/ops/sync", "").Want(http.StatusOK)
	s.Press(s.Create(""), "lisi", "claim")
	s.Create("")
	s.start("report").exits(exitOK, "WINNER NAME CARDS CLAIMED OPEN DECIDE_MEDIAN", "lisi 李四 1 1 0 ", "(total) 2 1 1 ")
	rows := spreadsheet(t, s.start("report --by app --format csv").exits(exitOK))
	if _, err := strconv.ParseFloat(rows[0]["decide_median_seconds"], 64); err != nil || len(rows) != 1 || rows[0]["app"] != "ops" || rows[0]["expired"] != "0" {
		t.Errorf("%v: %q", err, rows)
	}
	s.start("report --by colour").exits(exitFailure, "by")
	s.start("report --since soon").exits(exitUsage)

	s.Do("PUT /v1/rotas/ops", `{"app": "ops", "fallback": ["lisi"], "layers": []}`).Want(http.StatusOK)
	hours := s.start("report hours --format csv --until 2090-01-08 --since", "2090-01-06 16:30").exits(exitOK, "no days of 2090")
	want := []map[string]string{{"user": "lisi", "name": "李四", "rota": "ops", "workday_hours": "7.5", "restday_hours": "24"}}
	if diff := cmp.Diff(want, spreadsheet(t, hours)); diff != "" {
		t.Error(diff)
	}
}

func TestSpanText_KeepsTwoUnits(t *testing.T) {
	for seconds, want := range map[float64]string{0: "0.0s", 12.34: "12.3s", 90.6: "1m31s", 3725: "1h2m", 200_000: "2d8h"} {
		if got := spanText(seconds); got != want {
			t.Errorf("%v s is %s, want %s", seconds, got, want)
		}
	}
}

func TestCardWhy_AndTheWarningOfAnOutdatedCall(t *testing.T) {
	s := newShell(t, apitest.Config{Backend: func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }})
	id := s.Create(`"rule": "approve", "backend": "erp"`)
	s.Press(id, "lisi", "approve")
	s.Await("/v1/queue", `"waiting":0,"dead":2`)
	s.start("card why "+id+" lisi").exits(exitOK, "Cause backend_failed", "answered 500", "approved")
	s.start("card why "+id+" u0001").exits(exitOK, "never asked them")

	s.start("card cancel " + id).exits(exitOK)
	s.Await("/v1/queue", `"waiting":0,"dead":3`)
	dead := jsonValues[view.Job](t, s.start("queue jobs backend:erp --state dead --json").exits(exitOK))
	if diff := cmp.Diff([]*view.Outdated{{Since: "cancelled", Dropped: true}, {Since: "cancelled"}, nil},
		view.Map(dead, func(j view.Job) *view.Outdated { return j.Outdated })); diff != "" {
		t.Error(diff)
	}
	s.start("queue jobs").exits(exitOK, "card since cancelled")
	one := s.start(fmt.Sprint("queue retry backend:erp ", dead[0].ID))
	one.exits(exitOK, "says card.approved, but "+id+" has since been cancelled; the backend gets it all the same")
	if strings.Contains(one.stderr.String(), "card.failed") {
		t.Errorf("it warns of another job: %s", one.stderr.String())
	}
	s.Await("/v1/queue", `"waiting":0,"dead":3`)
	s.start("queue retry backend:erp").exits(exitOK, "says card.failed")
}
