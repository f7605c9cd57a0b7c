package view

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"dibs/internal/card"
	"dibs/internal/rota"
)

// Rota says who is on call when. What a read gives can be sent back as it is.
type Rota struct {
	Name     string   `json:"name,omitempty" readOnly:"true"`
	App      string   `json:"app" doc:"The app that tells its people of their shifts. A client needs it in its scope."`
	TimeZone string   `json:"time_zone,omitempty" example:"Asia/Shanghai" doc:"The config's time_zone, unless given."`
	Fallback []string `json:"fallback" doc:"1 to 20 people, who are all on call whenever no layer applies."`
	Layers   []Layer  `json:"layers" doc:"Up to 10. Where it applies, a later one outranks an earlier one."`

	Overrides []Override `json:"overrides,omitempty" readOnly:"true" doc:"Those that have not ended. The last outranks all."`
	Shifts    []Shift    `json:"shifts,omitempty" readOnly:"true" doc:"The present shift and those of the next four weeks. In a list of rotas, the present one and the next."`
	Warnings  []string   `json:"warnings,omitempty" readOnly:"true"`
}

// Layer is people who take turns.
type Layer struct {
	Users []string `json:"users" doc:"1 to 200, in the order of their turns."`
	Start string   `json:"start" example:"2027-01-04T09:00" doc:"When the first turn begins, on the clocks of time_zone."`
	Turn  string   `json:"turn" example:"1w" doc:"In h, d or w, up to 366d. Days count only those on which the layer applies."`
	Days  Days     `json:"days,omitempty"`
	Hours string   `json:"hours,omitempty" example:"09:00-18:00" doc:"They may cross midnight, and belong to the day on which they begin."`
}

// Days is "all", "workdays" or "restdays", which in JSON stand alone, or else days of the week.
type Days []string

// MarshalJSON writes a word that stands alone as a text.
func (d Days) MarshalJSON() ([]byte, error) {
	if len(d) == 1 && (d[0] == rota.Workdays || d[0] == rota.Restdays) {
		return json.Marshal(d[0])
	}
	return json.Marshal([]string(d))
}

// UnmarshalJSON takes a text as well as a list.
func (d *Days) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*[]string)(d)) == nil {
		return nil
	}
	if *d = make(Days, 1); json.Unmarshal(data, &(*d)[0]) != nil {
		return errors.New(`days: must be "all", "workdays", "restdays", or a list such as ["sat", "sun"]`)
	}
	return nil
}

// RotaOf returns the public form of a definition.
func RotaOf(name string, d rota.Definition) Rota {
	return Rota{Name: name, App: d.App, TimeZone: d.TimeZone, Fallback: d.Fallback, Layers: Map(d.Layers, func(l rota.Layer) Layer {
		return Layer{Users: l.Users, Start: l.Start, Turn: l.Turn, Days: l.Days, Hours: l.Hours}
	})}
}

// Definition returns the rota as it is stored. Errors are *card.FieldError.
func (r Rota) Definition() (rota.Definition, error) {
	return rota.Definition{App: r.App, TimeZone: r.TimeZone, Fallback: r.Fallback, Layers: Map(r.Layers, func(l Layer) rota.Layer {
		return rota.Layer{Users: l.Users, Start: l.Start, Turn: l.Turn, Days: l.Days, Hours: l.Hours}
	})}.Clean()
}

// Rotas lists the rotas within a client's scope.
type Rotas struct {
	Items []Rota `json:"items"`
}

// Shift is who is on call from Start until just before End.
type Shift struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	Users []string  `json:"users"`
	Names []string  `json:"names,omitempty" doc:"The names of users, with the id in place of one that the directory lacks. Left out if it has none."`
}

// Shifts lists shifts in order.
type Shifts struct {
	Items    []Shift  `json:"items"`
	Warnings []string `json:"warnings,omitempty"`
}

// Stretch asks for an override, or for cover.
type Stretch struct {
	User  string `json:"user" doc:"Who is to be on call or, in a request for cover, who cannot be."`
	Start string `json:"start,omitempty" example:"2027-01-06T09:00:00+08:00" doc:"Now, if it is past or left out."`
	End   string `json:"end" example:"2027-01-07T09:00:00+08:00" doc:"At most 366 days later."`
}

// Override puts somebody on call, whatever the layers say.
type Override struct {
	ID     string    `json:"id"`
	User   string    `json:"user"`
	Start  time.Time `json:"start"`
	End    time.Time `json:"end"`
	For    string    `json:"for,omitempty" doc:"Who asked for cover. The user takes only their shifts."`
	CardID string    `json:"card_id,omitempty" doc:"The cover card that the user won."`
}

// OverrideOf returns the public form of o.
func OverrideOf(o rota.Override) Override {
	v := Override{ID: o.Name(), User: o.User, Start: TimeOf(o.Start), End: TimeOf(o.End), For: o.For}
	if o.For != "" {
		v.CardID = o.ID.String()
	}
	return v
}

// Overridden is a new override, with the shifts that it leads to.
type Overridden struct {
	Override
	Shifts []Shift `json:"shifts" doc:"The present shift and those of the next four weeks."`
}

// Cover is what a card that asks for cover adds.
type Cover struct {
	Rota  string    `json:"rota"`
	User  string    `json:"user" doc:"Who asked."`
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
}

func coverOf(c *card.Cover) *Cover {
	if c == nil {
		return nil
	}
	return &Cover{Rota: c.Rota, User: c.User, Start: TimeOf(c.Start), End: TimeOf(c.End)}
}

// Year is one year of the calendar, as a holiday-cn file has it.
type Year struct {
	_        struct{} `additionalProperties:"true"` // such as "$schema" and "papers"
	Year     int      `json:"year,omitempty" doc:"If given, it must be the year of the path."`
	Days     []Day    `json:"days" doc:"Of this year or the December before it. With none, the year counts as missing."`
	Warnings []string `json:"warnings,omitempty" readOnly:"true"`
}

// Day is a day off, or a working day that makes up for one.
type Day struct {
	Name     string `json:"name,omitempty" example:"元旦"`
	Date     string `json:"date" example:"2027-01-01"`
	IsOffDay bool   `json:"isOffDay"`
}

// YearOf returns the public form of y.
func YearOf(y rota.Year) Year {
	return Year{Year: y.Year, Days: Map(y.Days, func(d rota.Day) Day { return Day{d.Name, d.Date.String(), d.Off} })}
}

// Stored returns the days as those of the given year. Errors are *card.FieldError.
func (y Year) Stored(year int) (rota.Year, error) {
	stored := rota.Year{Year: year}
	if y.Year != 0 && y.Year != year {
		return stored, wrong("year", fmt.Sprintf("is %d, and the request is for %d; check that this is the right file", y.Year, year))
	}
	for i, d := range y.Days {
		date, ok := rota.ParseDate(d.Date)
		if !ok {
			return stored, wrong(fmt.Sprintf("days[%d].date", i), fmt.Sprintf(`%.32q is not a date such as "%d-01-01"`, d.Date, year))
		}
		stored.Days = append(stored.Days, rota.Day{Date: date, Off: d.IsOffDay, Name: d.Name})
	}
	return stored.Clean()
}

// NoSuchRota words the refusal of a name that no rota has.
func NoSuchRota(name string) string {
	return fmt.Sprintf("there is no rota %.64q; `dibs rota` lists them, and `dibs rota set` makes one", name)
}

func rotaRefusal(r card.Refusal) (message string, ok bool) {
	message, ok = map[card.RefusalCode]string{
		card.NoSuchRota:       NoSuchRota(r.Subject),
		card.NoSuchOverride:   "the rota has no such override, or it has ended; `dibs rota " + r.Subject + "` lists them",
		card.RotaInUse:        "the unfinished card " + r.Subject + " names this rota; wait for its end, or cancel it",
		card.CoverAsked:       "the open card " + r.Subject + " already asks for cover of some of that time; cancel it, or ask for another time",
		card.TooManyRotas:     fmt.Sprintf("there are %d rotas, which is the limit; delete one", rota.MaxRotas),
		card.TooManyOverrides: fmt.Sprintf("the rota has its limit of %d overrides that have not ended; delete some, or use a layer", rota.MaxOverrides),
		card.Outdated:         "others are changing the rotas or the calendar at the same time; try again",
	}[r.Code]
	return message, ok
}
