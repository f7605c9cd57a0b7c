package api

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/store"
)

// differInCompany reports whether a user id may mean different people to two apps.
func (s Settings) differInCompany(a, b card.Destination) bool {
	corpA, corpB := s.CorpIDs[a.Name()], s.CorpIDs[b.Name()]
	return corpA != corpB && corpA != "" && corpB != ""
}

// rotaProblem says why an app's card cannot go to a rota, if it cannot.
func (s Settings) rotaProblem(tx *store.Tx, channel card.Destination, name string) string {
	r, exists := tx.Rotas().Get(name)
	switch {
	case !exists:
		return view.NoSuchRota(name)
	case s.differInCompany(channel, card.App.Named(r.Definition.App)):
		return fmt.Sprintf("rota %s holds the user ids of app %s, whose corp_id is not that of app %s; use a rota of the same company", name, r.Definition.App, channel.Name())
	}
	return ""
}

// checkRota checks an audience's rota, if it has one, against the caller's scope and the card's app.
func (s *Server) checkRota(ctx context.Context, channel card.Destination, field, name string) error {
	if name == "" || channel.Kind() != card.App { // The rules refuse it on a bot's card.
		return nil
	}
	c := callerOf(ctx)
	return s.read(ctx, func(tx *store.Tx) error {
		if tx.Format() < 2 {
			return store.ErrFormat
		}
		if r, exists := tx.Rotas().Get(name); exists && !c.mayUse(card.App.Named(r.Definition.App)) {
			return c.outOfScope("apps", r.Definition.App)
		}
		if problem := c.setup.rotaProblem(tx, channel, name); problem != "" {
			return invalid("body."+field+".rota", problem)
		}
		return nil
	})
}

// SourceRotas lists the rotas that an alert source names.
func (s Settings) SourceRotas(source string) []string {
	settings := s.Alerts[source]
	rotas := (&card.Spec{Escalate: settings.Escalate}).Rotas()
	if first := settings.To.Rota; first != "" && !slices.Contains(rotas, first) {
		rotas = append(rotas, first)
	}
	return rotas
}

// sourceNaming returns an alert source that names a rota, if any does.
func (s Settings) sourceNaming(rota string) string {
	for _, source := range slices.Sorted(maps.Keys(s.Alerts)) {
		if slices.Contains(s.SourceRotas(source), rota) {
			return source
		}
	}
	return ""
}

// SourceProblem says why an alert source's cards cannot go to its rotas, if they
// cannot: a cause, a semicolon, and the cure.
func (s Settings) SourceProblem(tx *store.Tx, source string) string {
	for _, name := range s.SourceRotas(source) {
		if tx.Format() < 2 {
			return "rotas need a later stored format; once every node is upgraded, run `dibs member raise-format`, and then `dibs rota set " + name + "`"
		}
		if problem := s.rotaProblem(tx, s.Alerts[source].Channel, name); problem != "" {
			return problem
		}
	}
	return ""
}

// checkSource refuses a report that would reach nobody. It does so with 503, since
// senders give up on a report that gets 4xx.
func (s *Server) checkSource(ctx context.Context, source string) error {
	settings := callerOf(ctx).setup.Settings
	look := func(tx *store.Tx) error {
		if problem := settings.SourceProblem(tx, source); problem != "" {
			return unavailable(retryLater, fmt.Sprintf("[alerts.%s] cannot take alerts yet: %s", source, problem))
		}
		return nil
	}
	// In a storm this node's copy will do, unless it says no.
	if len(settings.SourceRotas(source)) == 0 || s.cluster.Store().View(look) == nil {
		return nil
	}
	return s.read(ctx, look)
}
