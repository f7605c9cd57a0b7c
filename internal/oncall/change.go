package oncall

import (
	"errors"
	"regexp"
	"slices"
	"time"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/rota"
	"dibs/store"
)

const (
	// Turns are written planAhead into the future, and again once only leastAhead are left.
	planAhead  = 35 * 24 * time.Hour
	leastAhead = 28 * 24 * time.Hour
	// A change of the calendar carries every rota's turns in one command, so only
	// the first of them. The leader adds the rest.
	calendarAhead = 24 * time.Hour
	// planBehind allows for a leader whose clock is behind this node's.
	planBehind = time.Hour
)

var nameShape = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$`)

// ValidName reports whether a rota may be called so, which is as a section of the config may.
func ValidName(name string) bool { return nameShape.MatchString(name) }

func plan(name string, s *rota.Schedule, now card.Time, ahead time.Duration) store.Plan {
	from, until := now.Add(-planBehind), now.Add(ahead)
	return store.Plan{Rota: name, From: from, Until: until, Turns: s.Turns(from, until)}
}

// Preview returns a rota as it would be with a clean definition from now on.
func Preview(tx *store.Tx, name string, d rota.Definition, now card.Time) (*Rota, error) {
	schedule, err := rota.NewSchedule(d, tx.Rotas().Calendar())
	if err != nil {
		return nil, err
	}
	r, err := Get(tx, name, now)
	if errors.Is(err, ErrNoSuchRota) {
		r, err = &Rota{Name: name, Now: now, tx: tx, stored: store.Rota{KeptFrom: now, Settled: now}, origin: schedule}, nil
	}
	if err != nil {
		return nil, err
	}
	r.Schedule, r.storedUntil = schedule, r.Now
	return r, nil
}

// Set returns the command that makes a Preview so.
func (r *Rota) Set() store.SetRota {
	return store.SetRota{Basis: r.tx.Rotas().Revisions().Latest, Definition: r.Definition, Plan: plan(r.Name, r.Schedule, r.Now, planAhead)}
}

// SetCalendar returns the command that replaces one clean year.
func SetCalendar(tx *store.Tx, year rota.Year, now card.Time) (store.SetCalendar, error) {
	command := store.SetCalendar{Basis: tx.Rotas().Revisions().Latest, Year: year}
	calendar := tx.Rotas().Calendar().With(year)
	for stored := range tx.Rotas().All() {
		if !stored.Definition.UsesCalendar() {
			continue
		}
		r, err := load(tx, stored, calendar, now)
		if err != nil {
			return command, err
		}
		command.Plans = append(command.Plans, plan(r.Name, r.Schedule, r.Now, calendarAhead))
	}
	return command, nil
}

// Cover returns the command that asks the rota's other people to take user's shifts from
// start to end. names gives the name to show for a user. Its errors are *card.FieldError.
func (r *Rota) Cover(user string, start, end card.Time, painter face.Painter, names func(user string) string) (create store.Create, err error) {
	if start, err = rota.CheckStretch(user, start, end, r.Now); err != nil {
		return create, err
	}
	var own []face.Stretch
	for _, s := range only(user, r.between(start, end)) {
		own = append(own, face.Stretch{Start: s.Start, End: s.End})
	}
	to := card.Audience{Users: r.othersThan(user)}
	switch {
	case len(own) == 0:
		return create, &card.FieldError{Field: "user", Problem: user + " has no shift in that time; `dibs rota shifts " + r.Name + "` lists the shifts"}
	case to.Empty():
		return create, &card.FieldError{Field: "user", Problem: "the rota has nobody else to ask; add an override for somebody from outside it"}
	}
	painter.Zone = r.Zone
	spec := painter.CoverRequest(r.Name, names(user), own)
	spec.Channel, spec.Rule, spec.Ref = r.Channel(), card.RuleClaim, r.ref()
	spec.Cover, spec.CC = &card.Cover{Rota: r.Name, User: user, Start: start, End: end}, card.Audience{Users: []string{user}}
	spec.ExpiresIn = min(max(own[len(own)-1].End.Time().Sub(r.Now.Time()), time.Second), card.MaxLifetime)
	err = spec.Prepare(to)
	return store.Create{ID: card.NewID(r.Now.Time()), Spec: spec, To: to}, err
}

// ref lets the cards that a rota makes be listed.
func (r *Rota) ref() string { return "rota:" + r.Name }

// othersThan returns the rest of those who take turns or, if there are none, of the fallback.
func (r *Rota) othersThan(user string) []string {
	directory := r.tx.Directory(r.Channel())
	unfit := func(other string) bool {
		return card.SameUser(other, user) || directory.Read() && directory.Inactive(other)
	}
	if others := slices.DeleteFunc(r.TurnTakers(), unfit); len(others) > 0 {
		return others
	}
	return slices.DeleteFunc(slices.Clone(r.Fallback), unfit)
}
