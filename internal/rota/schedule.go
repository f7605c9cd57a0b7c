package rota

import (
	"maps"
	"slices"
	"strings"
	"time"

	"dibs/internal/card"
)

// Schedule is a definition with its zone and the calendar. It always gives the same
// people for one moment, whatever span they are asked for in.
type Schedule struct {
	Definition
	Zone *time.Location

	layers   []layer
	calendar Calendar
	off      daysOff
}

// layer is a Layer that has been read.
type layer struct {
	Layer
	start      wall
	turn, unit wall
	weekdays   [7]bool
	// opens and closes are counted from the midnight of the day to which they belong.
	opens, closes wall
}

// NewSchedule fails only for a definition that Clean would refuse on this machine.
func NewSchedule(d Definition, calendar Calendar) (*Schedule, error) {
	zone, err := loadZone(d.TimeZone)
	if err != nil {
		return nil, err
	}
	layers, err := parseLayers(d.Layers)
	return &Schedule{d, zone, layers, calendar, calendar.daysOff()}, err
}

// Shifts returns who is on call at every moment from since to until.
func (s *Schedule) Shifts(overrides []Override, since, until card.Time) []Shift {
	return Complete(s.Turns(since, until), s.Fallback, overrides, since, until)
}

// Turns returns the layers' shifts from since to until, with gaps where none applies.
func (s *Schedule) Turns(since, until card.Time) (turns []Shift) {
	// A day's hours may reach into the next, and clocks may go back over midnight.
	first, last := dateAt(s.Zone, since)-1, dateAt(s.Zone, until)+1
	for _, l := range s.layers {
		turns = lay(s.turnsOf(l, first, last), turns, since, until)
	}
	return turns
}

// turnsOf returns a layer's shifts that belong to the days from first to last.
func (s *Schedule) turnsOf(l layer, first, last Date) (turns []Shift) {
	clocks := clocksOf(s.Zone)
	add := func(from, to, sinceStart wall) {
		i := int(sinceStart/l.turn) % len(l.Users)
		turns = Append(turns, Shift{clocks.moment(from), clocks.moment(to), l.Users[i : i+1 : i+1]})
	}
	begins := l.start.date()
	if begins.midnight()+l.closes <= l.start {
		begins++
	}
	var served wall // the days so far on which the layer applied
	for d := begins; d <= last; d++ {
		if !l.appliesOn(d, s.off) {
			continue
		}
		from, to := max(d.midnight()+l.opens, l.start), d.midnight()+l.closes
		switch {
		case d < first:
		case l.unit == day && (l.Hours != "" || l.Days != nil):
			add(from, to, served)
		case l.unit == week && l.Hours != "":
			add(from, to, (d - begins).midnight())
		default:
			for from < to {
				next := min(from+l.turn-(from-l.start)%l.turn, to)
				add(from, next, from-l.start)
				from = next
			}
		}
		served += day
	}
	return turns
}

func (l *layer) appliesOn(d Date, off daysOff) bool {
	switch {
	case l.Days == nil:
		return true
	case l.Days[0] == Workdays:
		return off.isWorkday(d)
	case l.Days[0] == Restdays:
		return !off.isWorkday(d)
	}
	return l.weekdays[d.weekday()]
}

// FirstTurn is when the earliest layer starts, or zero.
func (s *Schedule) FirstTurn() (first card.Time) {
	for _, l := range s.layers {
		first = card.Earliest(first, clocksOf(s.Zone).moment(l.start))
	}
	return first
}

// MissingYears lists those between since and until that the shifts depend on, and the calendar lacks.
func (s *Schedule) MissingYears(since, until card.Time) (years []int) {
	for year := dateAt(s.Zone, since).Year(); s.UsesCalendar() && year <= dateAt(s.Zone, until-1).Year(); year++ {
		if _, known := s.calendar.Year(year); !known {
			years = append(years, year)
		}
	}
	return years
}

// Hours is one person's time on call.
type Hours struct {
	User               string
	Workdays, Restdays time.Duration
}

// Hours sums up shifts for each person, in the order of their ids. A day runs from midnight to midnight.
func (s *Schedule) Hours(shifts []Shift) []Hours {
	all, clocks := map[string]Hours{}, clocksOf(s.Zone)
	for _, shift := range shifts {
		for d := dateAt(s.Zone, shift.Start); clocks.moment(d.midnight()) < shift.End; d++ {
			part := shift.within(clocks.moment(d.midnight()), clocks.moment(d.midnight()+day))
			length := max(part.End.Time().Sub(part.Start.Time()), 0)
			for _, user := range shift.Users {
				h := all[card.UserKey(user)]
				if h.User = user; s.off.isWorkday(d) {
					h.Workdays += length
				} else {
					h.Restdays += length
				}
				all[card.UserKey(user)] = h
			}
		}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b Hours) int { return strings.Compare(card.UserKey(a.User), card.UserKey(b.User)) })
}
