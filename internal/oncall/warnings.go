package oncall

import (
	"fmt"
	"slices"
	"strings"

	"dibs/internal/card"
)

// Warning is something that does not stop a rota, but that its owner should mend.
type Warning struct{ Cause, Cure string }

func (w Warning) String() string { return w.Cause + "; " + w.Cure }

// CalendarWarnings names the years from since to until that the rota needs and the calendar lacks.
func (r *Rota) CalendarWarnings(since, until card.Time) (all []Warning) {
	for _, year := range r.MissingYears(since, until) {
		all = append(all, MissingYear(year))
	}
	return all
}

// MissingYear is the warning about a year of which the calendar has no days.
func MissingYear(year int) Warning {
	return Warning{
		fmt.Sprintf("the calendar has no days of %d, so its workdays are Monday to Friday, holidays included", year),
		fmt.Sprintf("once its holidays are announced, run 'dibs calendar import %d.json' with that year's holiday-cn file", year),
	}
}

// PeopleWarnings names those on the rota whom its app's directory, if it has one, cannot vouch for.
func (r *Rota) PeopleWarnings() (all []Warning) {
	directory := r.tx.Directory(r.Channel())
	if !directory.Read() {
		return nil
	}
	users := slices.Concat(r.TurnTakers(), r.Fallback)
	for _, o := range r.Overrides {
		users = append(users, o.User)
	}
	var left, strangers []string
	for _, user := range card.Distinct(users) {
		switch m, listed := directory.Member(user); {
		case !listed:
			strangers = append(strangers, user)
		case !m.Active && m.Name != "":
			left = append(left, fmt.Sprintf("%s (%s)", user, m.Name))
		case !m.Active:
			left = append(left, user)
		}
	}
	if len(left) > 0 {
		all = append(all, Warning{"has left, or cannot use the app: " + strings.Join(left, ", "), "take them off the rota; until then the fallback is asked in their shifts"})
	}
	if len(strangers) > 0 {
		all = append(all, Warning{"not in the directory of app " + r.App + ": " + strings.Join(strangers, ", "), "check the ids and the app's visible range, or take them off if they have left"})
	}
	return all
}
