package rota

import (
	"slices"
	"sort"

	"dibs/internal/card"
)

// Shift is who is on call from Start until just before End. A list of shifts is
// always in order, and none overlaps another.
type Shift struct {
	Start card.Time `cbor:"1,keyasint"`
	End   card.Time `cbor:"2,keyasint"`
	Users []string  `cbor:"3,keyasint"`
}

// Has reports whether user is on call.
func (s Shift) Has(user string) bool {
	return slices.ContainsFunc(s.Users, func(u string) bool { return card.SameUser(u, user) })
}

func (s Shift) within(since, until card.Time) Shift {
	return Shift{max(s.Start, since), min(s.End, until), s.Users}
}

// Append adds later shifts. It leaves out one that has no length, and makes one
// of two where the same people simply carry on.
func Append(shifts []Shift, later ...Shift) []Shift {
	for _, s := range later {
		switch last := len(shifts) - 1; {
		case s.Start >= s.End:
		case last >= 0 && shifts[last].End == s.Start && slices.EqualFunc(shifts[last].Users, s.Users, card.SameUser):
			shifts[last].End = s.End
		default:
			shifts = append(shifts, s)
		}
	}
	return shifts
}

// Overlapping returns the shifts, whole, that have any time between since and until.
func Overlapping(shifts []Shift, since, until card.Time) []Shift {
	from, to := overlap(shifts, since, until)
	return shifts[from:to]
}

func overlap(shifts []Shift, since, until card.Time) (from, to int) {
	from = sort.Search(len(shifts), func(i int) bool { return shifts[i].End > since })
	to = sort.Search(len(shifts), func(i int) bool { return shifts[i].Start >= until })
	return from, max(from, to)
}

// Clip returns the parts of shifts that lie between since and until.
func Clip(shifts []Shift, since, until card.Time) []Shift {
	return appendClipped(nil, shifts, since, until)
}

func appendClipped(to, shifts []Shift, since, until card.Time) []Shift {
	for _, s := range Overlapping(shifts, since, until) {
		to = Append(to, s.within(since, until))
	}
	return to
}

// lay returns over, with under wherever that leaves a gap between since and until.
func lay(over, under []Shift, since, until card.Time) []Shift {
	all := make([]Shift, 0, len(over)+len(under))
	for _, s := range Overlapping(over, since, until) {
		all = Append(appendClipped(all, under, since, s.Start), s.within(since, until))
		since = s.End
	}
	return appendClipped(all, under, since, until)
}

// Complete turns the layers' shifts into who is on call at every moment from since
// to until: the fallback fills the gaps, and then each override has its say, the newest last.
func Complete(turns []Shift, fallback []string, overrides []Override, since, until card.Time) []Shift {
	shifts := lay(turns, []Shift{{since, until, fallback}}, since, until)
	for _, o := range overrides {
		from, to := overlap(shifts, o.Start, o.End)
		var changed []Shift
		for _, s := range shifts[from:to] {
			during := s.within(o.Start, o.End)
			during.Users = o.replace(s)
			changed = Append(changed, s.within(s.Start, o.Start), during, s.within(o.End, s.End))
		}
		shifts = slices.Replace(shifts, from, to, changed...)
	}
	return Append(shifts[:0], shifts...)
}
