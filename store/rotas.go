package store

import (
	"iter"
	"slices"
	"time"

	"dibs/internal/card"
	"dibs/internal/rota"
	"dibs/store/kv"
)

// What lies in kv.Rotas begins with one of these letters.
const (
	revisionLetter = 'v' // → RotaRevisions
	yearLetter     = 'y' // year → rota.Year
	rotaLetter     = 'r' // rota → Rota
	originLetter   = 'o' // rota → Origin
	pastLetter     = 'p' // rota, end → who was on call
	aheadLetter    = 'a' // rota, end → a turn of its layers
	sentLetter     = 's' // rota, card; the unfinished cards that were sent to it
	namedLetter    = 'n' // rota, card; those that may yet need it
)

// clockSkew is how far a leader's clock may lie behind its predecessor's, before
// that one is taken to have been wrong.
const clockSkew = 5 * time.Minute

// RotaRevisions counts changes, so that shifts which were worked out before one are not stored after it.
type RotaRevisions struct {
	// Latest rises with each change of a rota, an override or the calendar.
	Latest uint64 `cbor:"1,keyasint,omitempty"`
	// Calendar is the last one that changed the calendar.
	Calendar uint64 `cbor:"2,keyasint,omitempty"`
}

// Rota is a definition, with how far its shifts are stored. Those before Settled are
// kept as they were. Those after are the layers' turns, over which the fallback and
// the overrides are laid at each look.
type Rota struct {
	Name       string          `cbor:"1,keyasint"`
	Definition rota.Definition `cbor:"2,keyasint"`
	// Revision is the last one that changed Definition.
	Revision uint64 `cbor:"3,keyasint"`
	// Overrides end after Settled. The newest is last.
	Overrides []rota.Override `cbor:"4,keyasint,omitempty"`

	KeptFrom     card.Time `cbor:"5,keyasint"`
	Settled      card.Time `cbor:"6,keyasint"`
	PlannedUntil card.Time `cbor:"7,keyasint"`
	// Told are those on call just before Settled who had been told so.
	Told []string `cbor:"8,keyasint,omitempty"`
}

// Present is now, unless a clock that was a little ahead has already settled that.
func (r Rota) Present(now card.Time) card.Time {
	if r.Settled <= now.Add(clockSkew) {
		return max(now, r.Settled)
	}
	return now
}

// Origin is a rota's first definition and the calendar of that time, which give its
// shifts from before it was made.
type Origin struct {
	Definition rota.Definition `cbor:"1,keyasint"`
	Calendar   rota.Calendar   `cbor:"2,keyasint,omitempty"`
}

// Rotas is all the rotas and the calendar, as a transaction sees them.
type Rotas struct{ tx *Tx }

// Rotas returns the rotas.
func (tx *Tx) Rotas() Rotas { return Rotas{tx} }

func rotaKey(name string) kv.Key { return kv.Key{rotaLetter}.Tail(name) }

func partOfRota(letter byte, name string) kv.Key { return slices.Clip(kv.Key{letter}.Text(name)) }

// Revisions returns the counts of changes.
func (rs Rotas) Revisions() (r RotaRevisions) {
	rs.tx.kv.Get(kv.Rotas, kv.Key{revisionLetter}, &r)
	return r
}

// Get looks a rota up.
func (rs Rotas) Get(name string) (r Rota, ok bool) {
	ok = rs.tx.kv.Get(kv.Rotas, rotaKey(name), &r)
	return r, ok
}

// All yields the rotas in the order of their names.
func (rs Rotas) All() iter.Seq[Rota] {
	return values(kv.Records[Rota](rs.tx.kv, kv.Rotas, kv.Key{rotaLetter}, nil))
}

// Calendar returns the years that are known.
func (rs Rotas) Calendar() rota.Calendar {
	return slices.Collect(values(kv.Records[rota.Year](rs.tx.kv, kv.Rotas, kv.Key{yearLetter}, nil)))
}

// Origin returns what gives the shifts before KeptFrom, unless those have been forgotten.
func (rs Rotas) Origin(name string) (o Origin, ok bool) {
	ok = rs.tx.kv.Get(kv.Rotas, partOfRota(originLetter, name), &o)
	return o, ok
}

// Shifts returns who is on call at every moment from since, or KeptFrom, to until.
// After PlannedUntil that is the fallback.
func (rs Rotas) Shifts(r Rota, since, until card.Time) []rota.Shift {
	past := rs.stored(pastLetter, r.Name, max(since, r.KeptFrom), min(until, r.Settled))
	since = max(since, r.Settled)
	turns := rs.stored(aheadLetter, r.Name, since, until)
	return rota.Append(past, rota.Complete(turns, r.Definition.Fallback, r.Overrides, since, until)...)
}

func (rs Rotas) stored(letter byte, name string, since, until card.Time) (shifts []rota.Shift) {
	if since >= until {
		return nil
	}
	prefix := partOfRota(letter, name)
	for _, s := range kv.Records[rota.Shift](rs.tx.kv, kv.Rotas, prefix, prefix.Number(uint64(since)+1)) {
		if shifts = append(shifts, s); s.End >= until {
			break
		}
	}
	return rota.Clip(shifts, since, until)
}

// OnCall returns who is on call, which is never nobody.
func (rs Rotas) OnCall(r Rota, now card.Time) []string {
	now = r.Present(now)
	if shifts := rs.Shifts(r, now, now+1); len(shifts) > 0 {
		return shifts[0].Users
	}
	return r.Definition.Fallback
}

// reachable is OnCall, and the fallback too if they have all left the company.
func (rs Rotas) reachable(name string) []string {
	r, ok := rs.Get(name)
	if !ok {
		return nil
	}
	users, directory := rs.OnCall(r, rs.tx.now), rs.tx.Directory(card.App.Named(r.Definition.App))
	if directory.Read() && !slices.ContainsFunc(users, func(user string) bool { return !directory.Inactive(user) }) {
		return slices.Concat(users, r.Definition.Fallback)
	}
	return users
}

// Untold returns those on call who have not been told of this shift.
func (rs Rotas) Untold(r Rota, now card.Time) []string {
	told := rota.Shift{Users: stillOnCall(r.Told, rs.Shifts(r, r.Settled, now))}
	return slices.DeleteFunc(slices.Clone(rs.OnCall(r, now)), told.Has)
}

// stillOnCall returns the users who are in every one of some shifts.
func stillOnCall(users []string, shifts []rota.Shift) []string {
	return slices.DeleteFunc(slices.Clone(users), func(user string) bool {
		return slices.ContainsFunc(shifts, func(s rota.Shift) bool { return !s.Has(user) })
	})
}
