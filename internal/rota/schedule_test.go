package rota_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"dibs/internal/card"
	"dibs/internal/rota"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// at reads a time such as "2026-11-02T09:00Z" or "2026-11-02T09:00+08".
func at(text string) card.Time {
	t, err := time.Parse("2006-01-02T15:04Z07", text)
	if err != nil {
		panic(err)
	}
	return card.At(t)
}

func layer(users, start, turn, days, hours string) rota.Layer {
	l := rota.Layer{Users: strings.Fields(users), Start: start, Turn: turn, Hours: hours}
	if days != "" {
		l.Days = strings.Fields(days)
	}
	return l
}

func define(zone string, layers ...rota.Layer) rota.Definition {
	return rota.Definition{App: "ops", TimeZone: zone, Fallback: []string{"boss"}, Layers: layers}
}

func schedule(t testing.TB, d rota.Definition, calendar ...rota.Year) *rota.Schedule {
	t.Helper()
	d, err := d.Clean()
	check(t, err)
	s, err := rota.NewSchedule(d, calendar)
	check(t, err)
	return s
}

// year has days off, and working days, which end in "+".
func year(number int, dates string) rota.Year {
	y := rota.Year{Year: number}
	for text := range strings.FieldsSeq(dates) {
		date, _ := rota.ParseDate(strings.TrimSuffix(text, "+"))
		y.Days = append(y.Days, rota.Day{Date: date, Off: !strings.HasSuffix(text, "+")})
	}
	return y
}

// handOvers says who takes over when, on a zone's clocks.
func handOvers(shifts []rota.Shift, zone *time.Location) string {
	var all []string
	for _, s := range shifts {
		all = append(all, s.Start.Time().In(zone).Format("02 15:04 ")+strings.Join(s.Users, "+"))
	}
	return strings.Join(all, ", ")
}

func TestSchedule_AWeekIsSevenCalendarDays(t *testing.T) {
	s := schedule(t, define("Europe/London", layer("ann bob", "2026-10-19T09:00", "1w", "", "")))
	shifts := s.Shifts(nil, at("2026-10-19T08:00Z"), at("2026-11-02T09:00Z"))
	same(t, "shifts", shifts, []rota.Shift{
		{Start: at("2026-10-19T08:00Z"), End: at("2026-10-26T09:00Z"), Users: []string{"ann"}},
		{Start: at("2026-10-26T09:00Z"), End: at("2026-11-02T09:00Z"), Users: []string{"bob"}},
	})
	same(t, "hours", s.Hours(shifts[:1]), []rota.Hours{{User: "ann", Workdays: 120 * time.Hour, Restdays: 49 * time.Hour}})
}

func TestSchedule_Turns(t *testing.T) {
	const weekdays = "mon tue wed thu fri"
	nationalDay := year(2026, "2026-10-01 2026-10-02 2026-10-05 2026-10-06 2026-10-07 2026-10-10+")
	for name, tc := range map[string]struct {
		layers       []rota.Layer
		calendar     rota.Calendar
		since, until string
		want         string
	}{
		"a weekend uses up nobody's turn": {
			[]rota.Layer{layer("ann bob cy", "2026-11-02", "1d", weekdays, "")}, nil, "2026-11-05", "2026-11-11",
			"05 00:00 ann, 06 00:00 bob, 07 00:00 boss, 09 00:00 cy, 10 00:00 ann",
		},
		"nor does a holiday": {
			[]rota.Layer{layer("ann bob cy", "2026-09-29", "1d", "workdays", "")}, rota.Calendar{nationalDay}, "2026-09-30", "2026-10-13",
			"30 00:00 bob, 01 00:00 boss, 08 00:00 cy, 09 00:00 ann, 10 00:00 bob, 11 00:00 boss, 12 00:00 cy",
		},
		"a year's word on the December before outranks that year's": {
			[]rota.Layer{layer("ann", "2026-12-01", "1w", "restdays", "")}, rota.Calendar{year(2026, "2026-12-30 2026-12-31"), year(2027, "2026-12-30+")},
			"2026-12-29", "2027-01-02", "29 00:00 boss, 31 00:00 ann, 01 00:00 boss",
		},
		"every day's turn changes at the time of start": {
			[]rota.Layer{layer("ann bob", "2026-11-02T09:00", "1d", "all", "")}, nil, "2026-11-02", "2026-11-04",
			"02 00:00 boss, 02 09:00 ann, 03 09:00 bob",
		},
		"a night belongs to the day on which it begins": {
			[]rota.Layer{layer("ann bob", "2026-11-02", "1w", "sun mon", "22:00-06:00")}, nil, "2026-11-08", "2026-11-11",
			"08 00:00 boss, 08 22:00 ann, 09 06:00 boss, 09 22:00 bob, 10 06:00 boss",
		},
		"hours that are over at the start use up no turn": {
			[]rota.Layer{layer("ann bob", "2026-11-02T20:00", "1d", "", "09:00-18:00")}, nil, "2026-11-03", "2026-11-04",
			"03 00:00 boss, 03 09:00 ann, 03 18:00 boss",
		},
		"a later layer outranks an earlier one, and the same person carries on": {
			[]rota.Layer{layer("ann", "2026-11-02T09:00", "1w", "", ""), layer("di Ann", "2026-11-02T09:00", "1d", "workdays", "09:00-18:00")}, nil,
			"2026-11-02", "2026-11-05", "02 00:00 boss, 02 09:00 di, 02 18:00 ann, 04 09:00 di, 04 18:00 ann",
		},
	} {
		s := schedule(t, define("Asia/Shanghai", tc.layers...), tc.calendar...)
		same(t, name, handOvers(s.Shifts(nil, at(tc.since+"T00:00+08"), at(tc.until+"T00:00+08")), s.Zone), tc.want)
	}
}

func TestSchedule_WhenTheClocksChange(t *testing.T) {
	for _, tc := range []struct{ zone, start, turn, since, until, want string }{
		{"Europe/London", "2027-03-27T01:30", "1d", "2027-03-27T12:00Z", "2027-03-29T12:00Z", "27 12:00 ann, 28 01:00 bob, 29 00:30 ann"},
		{"Europe/London", "2026-10-24T01:30", "1d", "2026-10-24T12:00Z", "2026-10-26T12:00Z", "24 12:00 ann, 25 00:30 bob, 26 01:30 ann"},
		{"America/New_York", "2096-12-30T09:00", "12h", "2096-12-31T00:00Z", "2097-01-01T12:00Z", "31 00:00 ann, 31 02:00 bob, 31 14:00 ann, 01 02:00 bob"},
		{"Pacific/Apia", "2011-12-29T09:00", "1d", "2011-12-29T20:00Z", "2011-12-31T00:00Z", "29 20:00 ann, 30 10:00 bob, 30 19:00 ann"}, // skipped a day
	} {
		s := schedule(t, define(tc.zone, layer("ann bob", tc.start, tc.turn, "", "")))
		same(t, tc.zone+" "+tc.start, handOvers(s.Shifts(nil, at(tc.since), at(tc.until)), time.UTC), tc.want)
	}
}

func TestSchedule_AMissingYearIsMondayToFriday(t *testing.T) {
	since, until := at("2026-12-31T00:00+08"), at("2027-01-05T00:00+08")
	known := rota.Calendar{year(2026, "2026-10-01")}
	for _, calendar := range []rota.Calendar{known, known.With(year(2027, "2027-01-01")).With(rota.Year{Year: 2027})} {
		s := schedule(t, define("Asia/Shanghai", layer("ann", "2026-12-01", "1d", "workdays", "")), calendar...)
		same(t, "shifts", handOvers(s.Shifts(nil, since, until), s.Zone), "31 00:00 ann, 02 00:00 boss, 04 00:00 ann")
		same(t, "missing", s.MissingYears(since, until), []int{2027})
	}
	same(t, "without such a layer", schedule(t, define("UTC", layer("ann", "2026-12-01", "1d", "sat", ""))).MissingYears(since, until), nil)
}

func TestDefinition_ReadsValuesAsPeopleTypeThem(t *testing.T) {
	for _, given := range []rota.Layer{
		layer("ann", "2027-01-04T9:00", "1W", "Sat Sunday sat", "9:00-18:00"),
		layer("ann", " 2027/1/4 09：00:00", "01 w", "sat sun", "9：00 ～ 18：00"),
	} {
		clean, err := define("UTC", given).Clean()
		check(t, err)
		same(t, "the layer", clean.Layers[0], layer("ann", "2027-01-04T09:00", "1w", "sat sun", "09:00-18:00"))
	}
}

func wantField(t *testing.T, what any, err error, field string) {
	t.Helper()
	if fault, ok := errors.AsType[*card.FieldError](err); !ok || fault.Field != field {
		t.Errorf("%v: got %v, want a fault in %s", what, err, field)
	}
}

func TestDefinition_NamesTheFieldAtFault(t *testing.T) {
	set := map[string]func(d *rota.Definition, value string){
		"time_zone":          func(d *rota.Definition, v string) { d.TimeZone = v },
		"fallback":           func(d *rota.Definition, v string) { d.Fallback = strings.Fields(v) },
		"layers":             func(d *rota.Definition, _ string) { d.Layers = make([]rota.Layer, 11) },
		"layers[0].users":    func(d *rota.Definition, v string) { d.Layers[0].Users = strings.Fields(v) },
		"layers[0].users[0]": func(d *rota.Definition, v string) { d.Layers[0].Users = []string{v} },
		"layers[0].start":    func(d *rota.Definition, v string) { d.Layers[0].Start = v },
		"layers[0].turn":     func(d *rota.Definition, v string) { d.Layers[0].Turn = v },
		"layers[0].days":     func(d *rota.Definition, v string) { d.Layers[0].Days = strings.Fields(v) },
		"layers[0].hours":    func(d *rota.Definition, v string) { d.Layers[0].Hours = v },
	}
	for field, values := range map[string][]string{
		"time_zone":          {"", "Local", "localtime", "posix/Asia/Shanghai", "Asia/Beijing", "../etc/passwd"},
		"fallback":           {"", strings.Repeat("a ", 21)},
		"layers":             {""},
		"layers[0].users":    {"", strings.Repeat("a ", 201)},
		"layers[0].users[0]": {"", "@all", "ann,bob"},
		"layers[0].start":    {"", "2027-02-30T09:00", "2027-01-04T09:00Z", "2027-01-04T09:00:00+08:00", "04/01/2027", "2027-01-04T25:00", "1969-12-31", "2100-01-01"},
		"layers[0].turn":     {"", "0d", "-1d", "30m", "1.5d", "1", "53w", "1w2d"},
		"layers[0].days":     {"", "weekdays", "workdays sat", "s"},
		"layers[0].hours":    {"9-18", "09:00", "24:00-09:00", "09:60-10:00", "09:00-12:00-13:00"},
	} {
		for _, value := range values {
			d := define("UTC", layer("ann", "2027-01-04", "1d", "", ""))
			set[field](&d, value)
			_, err := d.Clean()
			wantField(t, value, err, field)
		}
	}
}

func TestYear_HoldsItsOwnDaysAndTheDecemberBefore(t *testing.T) {
	clean, err := year(2023, "2023-01-02 2022-12-31 2023-01-02 2023-12-31+").Clean()
	check(t, err)
	same(t, "the year", clean, year(2023, "2022-12-31 2023-01-02 2023-12-31+"))
	for _, date := range []string{"2022-11-30", "2024-01-01", "2021-12-31", "2023-01-02+"} {
		_, err := year(2023, "2023-01-02 "+date).Clean()
		wantField(t, date, err, "days[1].date")
	}
}

func BenchmarkSchedule_AYearOfShifts(b *testing.B) {
	usual := define("Asia/Shanghai", layer("ann bob cy", "2027-01-04T09:00", "1w", "", ""), layer("di ed", "2027-01-04T09:00", "1d", "workdays", "09:00-18:00"))
	hardest := define("Europe/London")
	for i := range 10 {
		hardest.Layers = append(hardest.Layers, layer("a b c d e", fmt.Sprintf("1970-01-01T00:%02d", i), "1h", "workdays", fmt.Sprintf("%d:30-00:00", 2*i)))
	}
	since := at("2098-06-01T00:00Z")
	var overrides []rota.Override
	for i := range rota.MaxOverrides {
		start := since.Add(time.Duration(i) * 8 * time.Hour)
		overrides = append(overrides, rota.Override{User: "z", For: "a", Start: start, End: start.Add(7 * 24 * time.Hour)})
	}
	run := func(name string, d rota.Definition, overrides []rota.Override) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				schedule(b, d).Shifts(overrides, since, since.Add(rota.MaxSpan))
			}
		})
	}
	run("two layers", usual, nil)
	run("ten hourly layers and the limit of overrides", hardest, overrides)
}
