package node

import (
	"slices"
	"strings"
	"time"

	"dibs/internal/card"
	"dibs/internal/config"
	"dibs/internal/oncall"
	"dibs/store"
)

// calendarNotice is how long before a missing year doctor warns of it.
const calendarNotice = 31 * 24 * time.Hour

func (n *Node) checkRotas(f *findings, cfg *config.Config) {
	err := n.cluster.Store().View(func(tx *store.Tx) error { return f.checkRotas(tx, cfg, card.At(time.Now())) })
	if err != nil {
		f.fail("rota", "see the log of "+n.first.Name, "cannot be read: %v", err)
	}
}

func (f *findings) checkRotas(tx *store.Tx, cfg *config.Config, now card.Time) error {
	settings := apiSettings(cfg, painter(cfg))
	for _, source := range names(cfg.Alerts) {
		if cause, cure, found := strings.Cut(settings.SourceProblem(tx, source), "; "); found {
			f.fail(string(card.Alerts.Named(source)), cure, "refuses every alert, since %s", cause)
		}
	}
	rotas, err := oncall.All(tx, now)
	var missing []oncall.Warning
	for _, r := range rotas {
		check, warnings, first := "rota:"+r.Name, r.PeopleWarnings(), len(*f)
		if _, configured := cfg.Apps[r.App]; !configured {
			warnings = append(warnings, oncall.Warning{Cause: "its app, " + r.App + ", is not in the config, so nobody is told of their shift", Cure: "give the rota another app"})
		}
		for _, w := range warnings {
			f.warn(check, w.Cure, "%s", w.Cause)
		}
		if len(warnings) == 0 {
			f.ok(check, "on call now: %s", strings.Join(r.Shifts(r.Now, r.Now+1)[0].Users, ", "))
		}
		f.about(first, card.App.Named(r.App))
		for _, w := range r.CalendarWarnings(now, now.Add(calendarNotice)) {
			if !slices.Contains(missing, w) {
				missing = append(missing, w)
				f.warn("calendar", w.Cure, "%s", w.Cause)
			}
		}
	}
	return err
}
