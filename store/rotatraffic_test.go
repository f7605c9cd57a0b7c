package store_test

import (
	"time"

	"dibs/internal/card"
	"dibs/internal/rota"
	"dibs/store"
)

var rotas = []string{"ops", "ops", "dba"}

func (t *traffic) changeRotas() {
	for range 5 {
		t.changeRota()
		t.pass(time.Duration(t.random.IntN(9000)) * time.Millisecond)
	}
}

// changeRota commits one of the commands of rotas, at times from an outdated view.
func (t *traffic) changeRota() {
	name, now := oneOf(t, rotas...), card.At(t.now)
	var r store.Rota
	var untold []string
	basis := read(t.fixture, func(tx *store.Tx) uint64 {
		r, _ = tx.Rotas().Get(name)
		untold = tx.Rotas().Untold(r, now)
		return tx.Rotas().Revisions().Latest
	})
	basis -= min(basis, oneOf[uint64](t, 0, 0, 0, 1))
	plan := store.Plan{Rota: name, From: now.Add(oneOf(t, -time.Minute, 0, 0, time.Minute)), Until: now.Add(10 * time.Minute)}
	for start := plan.From; start < plan.Until; start = start.Add(40 * time.Second) {
		plan.Turns = rota.Append(plan.Turns, rota.Shift{Start: start, End: start.Add(oneOf(t, 20*time.Second, 40*time.Second)), Users: []string{oneOf(t, "a", "B", "d")}})
	}
	switch n := t.random.IntN(9); {
	case n == 0 || r.Name == "" && n < 7:
		do(t.fixture, store.SetRota{Once: t.once(), Basis: basis, Definition: rota.Definition{App: "ops", Fallback: []string{"c", "d"}}, Plan: plan})
	case n == 1:
		do(t.fixture, store.PlanRota{Basis: basis, Plan: plan})
	case n == 2:
		year := rota.Year{Year: 2026, Days: oneOf(t, nil, []rota.Day{{Date: 20455, Off: true}})}
		do(t.fixture, store.SetCalendar{Once: t.once(), Basis: basis, Year: year, Plans: []store.Plan{plan}})
	case n == 3 && len(r.Overrides) > 0:
		do(t.fixture, store.DeleteOverride{Once: t.once(), Rota: name, ID: oneOf(t, r.Overrides...).ID})
	case n < 6:
		o := rota.Override{ID: t.newID(), User: "e", Start: now.Add(oneOf(t, -time.Minute, time.Minute)), End: now.Add(oneOf(t, 0, 5*time.Minute))}
		do(t.fixture, store.AddOverride{Once: t.once(), Rota: name, Override: o})
	case n < 8:
		do(t.fixture, store.BeginShift{Rota: name, Users: untold, Notice: new(t.request(card.Spec{Rule: card.RuleNotice}))})
	default:
		do(t.fixture, store.DeleteRota{Once: t.once(), Rota: name})
	}
}
