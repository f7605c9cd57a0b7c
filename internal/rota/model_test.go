package rota_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"dibs/internal/rota"
)

const minutesInDay = 24 * 60

// model says who is on call by watching a wall clock, minute by minute. It shares
// no arithmetic with the package.
type model struct {
	begins time.Time
	// clock is what the zone's clocks show in each minute, as a time in UTC. It stands
	// still where they go back.
	clock  []time.Time
	layers []modelLayer
	// fallback and the entries of onCall are users, separated by commas.
	fallback  string
	off       map[string]bool
	overrides []modelOverride
	onCall    []string
	// painted is onCall without the past and the overrides, or nil after a change.
	painted []string
}

type modelLayer struct {
	users         []string
	start         time.Time
	count         int
	unit          string
	days          []string
	hasHours      bool
	opens, closes int
}

type modelOverride struct {
	id          string
	user, asker string
	start, end  int
}

func newModel(begins time.Time, days int) *model {
	return &model{begins: begins, onCall: make([]string, days*minutesInDay), off: map[string]bool{}}
}

func (m *model) setZone(zone *time.Location) {
	m.clock = make([]time.Time, len(m.onCall))
	for i := range m.clock {
		t := m.begins.Add(time.Duration(i) * time.Minute).In(zone)
		if m.clock[i] = time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), 0, 0, time.UTC); i > 0 && m.clock[i].Before(m.clock[i-1]) {
			m.clock[i] = m.clock[i-1]
		}
	}
}

func (l modelLayer) written() rota.Layer {
	w := rota.Layer{Users: l.users, Start: l.start.Format("2006-01-02T15:04"), Turn: fmt.Sprint(l.count, l.unit), Days: l.days}
	if l.hasHours {
		w.Hours = fmt.Sprintf("%d:%02d-%d:%02d", l.opens/60, l.opens%60, l.closes/60, l.closes%60)
	}
	return w
}

// rewrite works everything out afresh from a minute on, and leaves the earlier ones alone.
func (m *model) rewrite(from int) {
	if m.painted == nil {
		m.painted = slices.Repeat([]string{m.fallback}, len(m.onCall))
		for _, l := range m.layers {
			m.paint(m.painted, l)
		}
	}
	next := slices.Clone(m.painted)
	for _, o := range m.overrides {
		for i := max(o.start, 0); i < min(o.end, len(next)); i++ {
			next[i] = o.replace(next[i])
		}
	}
	copy(m.onCall[from:], next[from:])
}

func (o modelOverride) replace(onCall string) string {
	if o.asker == "" {
		return o.user
	}
	var users []string
	for user := range strings.SplitSeq(onCall, ",") {
		if user == o.asker {
			user = o.user
		}
		if !slices.Contains(users, user) {
			users = append(users, user)
		}
	}
	return strings.Join(users, ",")
}

func (m *model) paint(onCall []string, l modelLayer) {
	var lastDay time.Time
	firstDay, hoursInUnit := l.start.Truncate(24*time.Hour), map[string]int{"h": 1, "d": 24, "w": 168}[l.unit]
	daysPassed, daysServed, applies := -1, -1, false
	for i, shown := range m.clock {
		day, inHours := l.dayOf(shown)
		if !inHours || shown.Before(l.start) || day.Before(firstDay) {
			continue
		}
		if !day.Equal(lastDay) {
			if lastDay, daysPassed, applies = day, daysPassed+1, m.applies(l, day); applies {
				daysServed++
			}
		}
		units := int(shown.Sub(l.start).Hours()) / hoursInUnit
		if l.unit == "d" && (l.hasHours || l.days != nil) {
			units = daysServed
		} else if l.unit == "w" && l.hasHours {
			units = daysPassed / 7
		}
		if applies {
			onCall[i] = l.users[units/l.count%len(l.users)]
		}
	}
}

// dayOf returns the day to whose hours a time belongs, if any.
func (l modelLayer) dayOf(shown time.Time) (time.Time, bool) {
	today, minute := shown.Truncate(24*time.Hour), shown.Hour()*60+shown.Minute()
	switch {
	case !l.hasHours:
		return today, true
	case l.opens < l.closes:
		return today, l.opens <= minute && minute < l.closes
	case minute >= l.opens:
		return today, true
	}
	return today.Add(-24 * time.Hour), minute < l.closes
}

func (m *model) applies(l modelLayer, day time.Time) bool {
	name := strings.ToLower(day.Format("Mon"))
	off, listed := m.off[day.Format(time.DateOnly)]
	kind := "workdays"
	if off || !listed && name[0] == 's' {
		kind = "restdays"
	}
	return l.days == nil || slices.Contains(l.days, name) || slices.Contains(l.days, kind)
}
