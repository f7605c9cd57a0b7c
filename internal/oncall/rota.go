// Package oncall joins the stored rotas to their schedules. It reads their shifts,
// and works out the commands that change them, which carry plain intervals since
// Apply knows no time zone.
//
// Everything here is a function of a transaction and the time. Committing a
// command is the caller's business.
package oncall

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"dibs/internal/card"
	"dibs/internal/rota"
	"dibs/store"
)

// ErrNoSuchRota is for a name that no rota has.
var ErrNoSuchRota = errors.New("there is no such rota")

// Rota is one rota at one moment. It is valid for as long as its transaction.
type Rota struct {
	*rota.Schedule
	Name string
	// Overrides have not ended. The newest is last.
	Overrides []rota.Override
	Now       card.Time

	tx     *store.Tx
	stored store.Rota
	// origin gives the shifts before stored.KeptFrom, unless it is nil.
	origin *rota.Schedule
	// storedUntil is where the stored shifts end, and the Schedule's begin.
	storedUntil card.Time
}

// Get returns a rota, or ErrNoSuchRota.
func Get(tx *store.Tx, name string, now card.Time) (*Rota, error) {
	stored, ok := tx.Rotas().Get(name)
	if !ok {
		return nil, ErrNoSuchRota
	}
	return load(tx, stored, tx.Rotas().Calendar(), now)
}

// All returns the rotas in the order of their names.
func All(tx *store.Tx, now card.Time) (all []*Rota, err error) {
	calendar := tx.Rotas().Calendar()
	for stored := range tx.Rotas().All() {
		r, err := load(tx, stored, calendar, now)
		if err != nil {
			return nil, err
		}
		all = append(all, r)
	}
	return all, nil
}

func load(tx *store.Tx, stored store.Rota, calendar rota.Calendar, now card.Time) (r *Rota, err error) {
	now = stored.Present(now)
	r = &Rota{Name: stored.Name, Now: now, tx: tx, stored: stored, storedUntil: max(now, stored.PlannedUntil)}
	r.Overrides = slices.DeleteFunc(slices.Clone(stored.Overrides), func(o rota.Override) bool { return o.End <= now })
	r.Schedule, err = rota.NewSchedule(stored.Definition, calendar)
	if origin, kept := tx.Rotas().Origin(stored.Name); kept && err == nil {
		r.origin, err = rota.NewSchedule(origin.Definition, origin.Calendar)
	}
	if err != nil {
		return nil, fmt.Errorf("this node cannot work out the shifts of rota %s: %s", stored.Name, err.Error())
	}
	return r, nil
}

// Channel is the app through which the rota's people are told things.
func (r *Rota) Channel() card.Destination { return card.App.Named(r.App) }

// between returns who is on call from since to until.
func (r *Rota) between(since, until card.Time) (shifts []rota.Shift) {
	if end := min(until, r.stored.KeptFrom); since < end && r.origin != nil {
		shifts = r.origin.Shifts(nil, since, end)
	}
	shifts = rota.Append(shifts, r.tx.Rotas().Shifts(r.stored, since, min(until, r.storedUntil))...)
	if start := max(since, r.storedUntil); start < until {
		shifts = rota.Append(shifts, r.Schedule.Shifts(r.Overrides, start, until)...)
	}
	return shifts
}

// Shifts returns every shift that has any time from since to until, whole. One that
// goes on for over a year beyond either end is cut at that end.
func (r *Rota) Shifts(since, until card.Time) []rota.Shift {
	shifts := r.between(since, until)
	if last := len(shifts) - 1; last >= 0 {
		shifts[0].Start, shifts[last].End = r.startOf(shifts[0]), r.endOf(shifts[last])
	}
	return shifts
}

// reaches are how far to look for the ends of a shift. The first is nearly always enough.
func reaches() []time.Duration {
	return []time.Duration{8 * 24 * time.Hour, rota.MaxSpan + 24*time.Hour}
}

func (r *Rota) startOf(s rota.Shift) card.Time {
	for _, reach := range reaches() {
		from := s.Start.Add(-reach)
		if shifts := r.between(from, s.Start+1); shifts[len(shifts)-1].Start > from {
			return shifts[len(shifts)-1].Start
		}
	}
	return s.Start
}

func (r *Rota) endOf(s rota.Shift) card.Time {
	for _, reach := range reaches() {
		if shifts := r.between(s.End-1, s.End.Add(reach)); len(shifts) > 1 {
			return shifts[0].End
		}
	}
	return s.End
}

// ShiftsOf returns one person's part in Shifts.
func (r *Rota) ShiftsOf(user string, since, until card.Time) (own []rota.Shift) {
	return only(user, r.Shifts(since, until))
}

func only(user string, shifts []rota.Shift) []rota.Shift {
	return slices.DeleteFunc(shifts, func(s rota.Shift) bool { return !s.Has(user) })
}

// Hours returns each person's time on call from since to until, by workdays and
// rest days. Before the rota was made, it counts only from its first turn.
func (r *Rota) Hours(since, until card.Time) []rota.Hours {
	if r.origin != nil {
		since = max(since, card.Earliest(r.origin.FirstTurn(), r.stored.KeptFrom))
	}
	return r.Schedule.Hours(r.between(since, until))
}
