// Package rota works out who is on call: a definition and the calendar give shifts.
//
// Everything here is pure. Only a Schedule knows time zones, so the store, whose
// nodes may have different zone data, uses the rest and never makes one. The types
// are stored as they are, so their cbor keys are part of the format.
package rota

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // on-prem hosts often have no zone files

	"dibs/internal/card"
)

// Limits on rotas.
const (
	MaxRotas     = 200
	MaxOverrides = 1000 // of one rota, that have not ended

	maxLayers   = 10
	maxUsers    = 200 // places in one layer's order
	maxFallback = 20
	firstYear   = 1970
	lastYear    = 2099
)

// Definition is a rota as its owner writes it.
type Definition struct {
	App      string   `cbor:"1,keyasint"`
	TimeZone string   `cbor:"2,keyasint"`
	Fallback []string `cbor:"3,keyasint"`
	// Layers each outrank those before them.
	Layers []Layer `cbor:"4,keyasint,omitempty"`
}

// Layer is people who take turns.
type Layer struct {
	Users []string `cbor:"1,keyasint"`
	Start string   `cbor:"2,keyasint"` // 2027-01-04T09:00
	Turn  string   `cbor:"3,keyasint"` // 12h, 1d or 2w
	// Days is Workdays, Restdays or days of the week. Nil means all.
	Days  []string `cbor:"4,keyasint,omitempty"`
	Hours string   `cbor:"5,keyasint,omitempty"` // 09:00-18:00
}

// The words for a layer's days, besides those of the week.
const (
	AllDays  = "all"
	Workdays = "workdays"
	Restdays = "restdays"
)

// UsesCalendar reports whether the shifts depend on the calendar.
func (d Definition) UsesCalendar() bool {
	return slices.ContainsFunc(d.Layers, func(l Layer) bool { return slices.Contains(l.Days, Workdays) || slices.Contains(l.Days, Restdays) })
}

// TurnTakers lists the people of the layers, each once.
func (d Definition) TurnTakers() (users []string) {
	for _, l := range d.Layers {
		users = append(users, l.Users...)
	}
	return card.Distinct(users)
}

func wrong(field, format string, args ...any) error {
	return &card.FieldError{Field: field, Problem: fmt.Sprintf(format, args...)}
}

// Clean checks a definition, and returns it with every value in its one spelling.
// Its errors are *card.FieldError.
func (d Definition) Clean() (Definition, error) {
	if _, err := loadZone(d.TimeZone); err != nil {
		return d, err
	}
	if err := checkUsers("fallback", d.Fallback, maxFallback); err != nil {
		return d, err
	}
	if len(d.Layers) > maxLayers {
		return d, wrong("layers", "has %d layers, over the limit of %d", len(d.Layers), maxLayers)
	}
	layers, err := parseLayers(d.Layers)
	d.Fallback, d.Layers = card.Distinct(d.Fallback), nil
	for _, l := range layers {
		d.Layers = append(d.Layers, l.Layer)
	}
	return d, err
}

// machineZone is a name that only some machines know, or that means something else on each.
var machineZone = regexp.MustCompile(`^$|^(?i:local|posix|right/)|^\.|//`)

func loadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || machineZone.MatchString(name) {
		return nil, wrong("time_zone", "%.64q is not a time zone; give a name such as Asia/Shanghai", name)
	}
	return zone, nil
}

func checkUsers(field string, users []string, limit int) error {
	if len(users) == 0 || len(users) > limit {
		return wrong(field, "has %d people; give 1 to %d user ids", len(users), limit)
	}
	for i, user := range users {
		if err := card.CheckUser(fmt.Sprintf("%s[%d]", field, i), user); err != nil {
			return err
		}
	}
	return nil
}

func parseLayers(given []Layer) ([]layer, error) {
	layers := make([]layer, len(given))
	for i := range given {
		l, field := &layers[i], fmt.Sprintf("layers[%d].", i)
		l.Layer = given[i]
		if err := checkUsers(field+"users", l.Users, maxUsers); err != nil {
			return nil, err
		}
		for _, parse := range []func(prefix string) error{l.parseStart, l.parseTurn, l.parseDays, l.parseHours} {
			if err := parse(field); err != nil {
				return nil, err
			}
		}
	}
	return layers, nil
}

var (
	// keyboard has what a Chinese keyboard or a word processor puts in a time.
	keyboard   = strings.NewReplacer("：", ":", "－", "-", "–", "-", "—", "-", "~", "-", "～", "-", "/", "-", "\u3000", " ")
	clockShape = regexp.MustCompile(`^(\d\d?):([0-5]\d)(?::00)?$`)
	turnShape  = regexp.MustCompile(`^(\d{1,5}) ?([hdw])$`)
)

func tidy(text string) string { return strings.ToLower(strings.TrimSpace(keyboard.Replace(text))) }

// parseClock reads a time of day, up to 24:00.
func parseClock(text string) (wall, bool) {
	parts := clockShape.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return 0, false
	}
	hours, _ := strconv.Atoi(parts[1])
	minutes, _ := strconv.Atoi(parts[2])
	clock := wall(hours)*hour + wall(minutes)*minute
	return clock, clock <= day
}

func clockText(clock wall) string { return fmt.Sprintf("%02d:%02d", clock/hour, clock%hour/minute) }

func (l *layer) parseStart(prefix string) error {
	dateText, timeText, timed := strings.Cut(strings.Replace(tidy(l.Start), "t", " ", 1), " ")
	date, isDate := ParseDate(dateText)
	clock, isClock := parseClock(timeText)
	switch {
	case !isDate || timed && !isClock:
		return wrong(prefix+"start", `must be a date and a time on the clocks of time_zone, with no offset, such as "2027-01-04T09:00"`)
	case date.Year() < firstYear || date.Year() > lastYear:
		return wrong(prefix+"start", "must be from %d to %d", firstYear, lastYear)
	}
	l.start = date.midnight() + clock
	l.Start = l.start.date().String() + "T" + clockText(l.start%day)
	return nil
}

func (l *layer) parseTurn(prefix string) error {
	parts := turnShape.FindStringSubmatch(tidy(l.Turn))
	if parts == nil {
		return wrong(prefix+"turn", `must be a whole number of hours, days or weeks, such as "12h", "1d" or "2w"`)
	}
	count, _ := strconv.Atoi(parts[1])
	l.unit = map[string]wall{"h": hour, "d": day, "w": week}[parts[2]]
	l.turn, l.Turn = wall(count)*l.unit, strconv.Itoa(count)+parts[2]
	if l.turn == 0 || l.turn > 366*day {
		return wrong(prefix+"turn", "must be from 1h to 366d")
	}
	return nil
}

func (l *layer) parseDays(prefix string) error {
	const expected = `give "all", "workdays", "restdays", or days of the week such as ["sat", "sun"]`
	given := l.Days
	if given != nil && len(given) == 0 {
		return wrong(prefix+"days", "is empty; "+expected)
	}
	l.Days = nil
	for _, text := range given {
		name := tidy(text)
		weekday, ok := parseWeekday(name)
		switch {
		case ok && !l.weekdays[weekday]:
			l.weekdays[weekday], l.Days = true, append(l.Days, name[:3])
		case ok, len(given) == 1 && name == AllDays:
		case len(given) == 1 && (name == Workdays || name == Restdays):
			l.Days = []string{name}
		default:
			return wrong(prefix+"days", "has %.20q; "+expected, text)
		}
	}
	return nil
}

// parseWeekday takes a name, or at least three letters of it.
func parseWeekday(name string) (time.Weekday, bool) {
	for weekday := time.Sunday; weekday <= time.Saturday; weekday++ {
		if len(name) >= 3 && strings.HasPrefix(strings.ToLower(weekday.String()), name) {
			return weekday, true
		}
	}
	return 0, false
}

func (l *layer) parseHours(prefix string) error {
	if l.Hours == "" {
		l.closes = day
		return nil
	}
	opensText, closesText, _ := strings.Cut(tidy(l.Hours), "-")
	opens, opensOK := parseClock(opensText)
	closes, closesOK := parseClock(closesText)
	if !opensOK || !closesOK || opens == day {
		return wrong(prefix+"hours", `must be two times of day, such as "09:00-18:00" or "22:00-06:00"`)
	}
	l.opens, l.closes, l.Hours = opens, closes, clockText(opens)+"-"+clockText(closes)
	if closes <= opens {
		l.closes += day
	}
	return nil
}
