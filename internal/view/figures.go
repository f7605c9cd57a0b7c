package view

import (
	"math"
	"time"

	"dibs/internal/card"
	"dibs/internal/rota"
)

// CardReport sums up the cards that were made in some time.
type CardReport struct {
	By       card.Grouping `json:"by" enum:"winner,app,rule,client,pool,day"`
	Since    time.Time     `json:"since,omitzero"`
	Until    time.Time     `json:"until,omitzero"`
	TimeZone string        `json:"time_zone" doc:"The zone of its days."`
	Items    []ReportRow   `json:"items" doc:"Days in order, and anything else with the most cards first. No row is empty."`
	Total    Figures       `json:"total" doc:"Each card once, whether it is in no row or in several."`
}

// ReportRow is the cards that have one thing in common.
type ReportRow struct {
	Key  string `json:"key" doc:"The user id, the app's name or bot:NAME, the rule, the client, the pool or the date."`
	Name string `json:"name,omitempty" doc:"A winner's name, if it is known."`
	Figures
}

// Figures sums up some cards.
type Figures struct {
	Cards    int      `json:"cards"`
	Outcomes Outcomes `json:"outcomes" doc:"Each card once: under its outcome or, if it has none, its state. So completed counts notices."`
	ToDecide *Timing  `json:"time_to_decide,omitempty" doc:"From creation to the decision that stands. An alert that resolved untaken has none."`
	ToEnd    *Timing  `json:"time_to_end,omitempty" doc:"From creation to any end. A notice has none."`
}

// Outcomes counts cards by what became of them.
type Outcomes struct {
	Claimed   int `json:"claimed"`
	Approved  int `json:"approved"`
	Rejected  int `json:"rejected"`
	Closed    int `json:"closed"`
	Open      int `json:"open"`
	Completed int `json:"completed"`
	Expired   int `json:"expired"`
	Cancelled int `json:"cancelled"`
	Failed    int `json:"failed"`
}

// Timing says how long some cards took.
type Timing struct {
	Cards  int     `json:"cards"`
	Median float64 `json:"median_seconds" doc:"Half of them took this long or less."`
	P90    float64 `json:"p90_seconds" doc:"Nine in ten took this long or less."`
}

// FiguresOf returns the public form of f.
func FiguresOf(f card.Figures) Figures {
	return Figures{Cards: f.Cards, Outcomes: Outcomes(f.Outcomes), ToDecide: timingOf(f.ToDecide), ToEnd: timingOf(f.ToEnd)}
}

func timingOf(t card.Times) *Timing {
	if len(t) == 0 {
		return nil
	}
	seconds := func(percent int) float64 { return float64(t.Percentile(percent).Milliseconds()) / 1000 }
	return &Timing{Cards: len(t), Median: seconds(50), P90: seconds(90)}
}

// HoursReport says who was, or will be, on call for how long.
type HoursReport struct {
	Since    time.Time  `json:"since" doc:"30 days before until, unless it was given."`
	Until    time.Time  `json:"until" doc:"Now, unless it was given."`
	Items    []HoursRow `json:"items" doc:"One for each person and rota, in the order of their ids."`
	Warnings []string   `json:"warnings,omitempty"`
}

// HoursRow is one person's time on one rota. Its days are those of the rota's zone.
type HoursRow struct {
	User     string  `json:"user"`
	Name     string  `json:"name,omitempty"`
	Rota     string  `json:"rota"`
	Workdays float64 `json:"workday_hours"`
	Restdays float64 `json:"restday_hours"`
}

// HoursOf returns the public form of h, to a hundredth of an hour.
func HoursOf(rotaName string, h rota.Hours, name string) HoursRow {
	hours := func(d time.Duration) float64 { return math.Round(d.Hours()*100) / 100 }
	return HoursRow{User: h.User, Name: name, Rota: rotaName, Workdays: hours(h.Workdays), Restdays: hours(h.Restdays)}
}
