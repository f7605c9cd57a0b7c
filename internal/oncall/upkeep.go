package oncall

import (
	"slices"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/store"
)

// Upkeep returns the next command that the leader owes a rota, or else when it will
// owe one, unless the rota changes first. A nil painter leaves the notices out.
func (r *Rota) Upkeep(painter *face.Painter, names func(user string) string) (command store.Command[store.Done], due card.Time) {
	rotas := r.tx.Rotas()
	replanAt := r.stored.PlannedUntil.Add(-leastAhead)
	if replanAt <= r.Now || r.stored.Settled > r.Now {
		return store.PlanRota{Basis: rotas.Revisions().Latest, Plan: plan(r.Name, r.Schedule, r.Now, planAhead)}, 0
	}
	untold := rotas.Untold(r.stored, r.Now)
	if len(untold) == 0 {
		return nil, r.between(r.Now, replanAt)[0].End
	}
	begin := store.BeginShift{Rota: r.Name, Users: untold}
	if painter != nil {
		spec := face.Painter{Language: painter.Language, Zone: r.Zone}.ShiftNotice(r.news(), names)
		spec.Channel, spec.Rule, spec.Priority, spec.Ref = r.Channel(), card.RuleNotice, card.Normal, r.ref()
		begin.Notice = &store.Create{ID: card.NewID(r.Now.Time()), Spec: spec, To: card.Audience{Users: untold}}
	}
	return begin, 0
}

func (r *Rota) news() face.ShiftNews {
	news := face.ShiftNews{Rota: r.Name}
	if end := r.Shifts(r.Now, r.Now+1)[0].End; end > r.Now+1 {
		news.End = end
	}
	open := slices.Collect(r.tx.Rotas().Cards(r.Name, card.Open))
	held := slices.Collect(r.tx.Rotas().Cards(r.Name, card.Held))
	news.Open, news.Held = len(open), len(held)
	// Neither kind may crowd out the other.
	open = open[:min(len(open), max(face.CardsShown/2, face.CardsShown-len(held)))]
	held = held[:min(len(held), face.CardsShown-len(open))]
	for _, id := range slices.Concat(open, held) {
		c, _ := r.tx.Card(id)
		news.First = append(news.First, c)
	}
	return news
}
