package node

import (
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/internal/config"
	"dibs/internal/oncall/oncalltest"
	"dibs/internal/rota"
	"dibs/store"
)

func TestFindings_AMissingYearAMonthBefore(t *testing.T) {
	s := oncalltest.Open(t, card.At(time.Date(2026, 11, 30, 0, 0, 0, 0, time.UTC)))
	date, _ := rota.ParseDate("2026-10-01")
	s.SetCalendar(rota.Year{Year: 2026, Days: []rota.Day{{Date: date, Off: true}}})
	for _, name := range []string{"dba", "ops"} {
		s.Set(name, rota.Definition{App: "ops", TimeZone: "UTC", Fallback: []string{"boss"}, Layers: []rota.Layer{
			{Users: []string{"ann"}, Start: "2026-11-30", Turn: "1d", Days: []string{rota.Workdays}},
		}})
	}
	examine := func() (f findings) {
		cfg := &config.Config{Apps: map[string]config.App{"ops": {}}}
		if err := s.View(func(tx *store.Tx) error { return f.checkRotas(tx, cfg, s.Now) }); err != nil {
			t.Fatal(err)
		}
		return f
	}
	early := examine()
	wantText(t, describe(t, early), "ok [] rota:ops: on call now: ann")
	s.Now = s.Now.Add(48 * time.Hour)
	late := examine()
	if wantText(t, describe(t, late), "warn [] calendar: the calendar has no days of 2027"); len(early) != 2 || len(late) != 3 {
		t.Errorf("in November %v, and in December %v", early, late)
	}
}
