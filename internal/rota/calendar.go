package rota

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

const (
	maxDays    = 366 + 31
	maxDayName = 64
)

// Year is one year's corrections to Monday to Friday. It may hold days of the December before.
type Year struct {
	Year int   `cbor:"1,keyasint"`
	Days []Day `cbor:"2,keyasint,omitempty"`
}

// Day is a day off, or a working day that makes up for one.
type Day struct {
	Date Date   `cbor:"1,keyasint"`
	Off  bool   `cbor:"2,keyasint,omitempty"`
	Name string `cbor:"3,keyasint,omitempty"`
}

// Clean checks a year, and returns it with each date once and in order. Its errors are *card.FieldError.
func (y Year) Clean() (Year, error) {
	switch {
	case y.Year < firstYear || y.Year > lastYear:
		return y, wrong("year", "must be from %d to %d", firstYear, lastYear)
	case len(y.Days) > maxDays:
		return y, wrong("days", "has %d days, and a year with the December before it has at most %d", len(y.Days), maxDays)
	}
	off := map[Date]bool{}
	for i, d := range y.Days {
		field := fmt.Sprintf("days[%d].", i)
		switch was, listed := off[d.Date]; {
		case d.Date.Year() != y.Year && (d.Date.Year() != y.Year-1 || d.Date.Month() != time.December):
			return y, wrong(field+"date", "%s is neither in %d nor in the December before it; check the date, and the year", d.Date, y.Year)
		case listed && was != d.Off:
			return y, wrong(field+"date", "%s is listed both as a day off and as a working day; remove one", d.Date)
		case len(d.Name) > maxDayName:
			return y, wrong(field+"name", "is %d bytes, over the limit of %d; shorten it", len(d.Name), maxDayName)
		}
		off[d.Date] = d.Off
	}
	y.Days = slices.SortedStableFunc(slices.Values(y.Days), func(a, b Day) int { return cmp.Compare(a.Date, b.Date) })
	y.Days = slices.CompactFunc(y.Days, func(a, b Day) bool { return a.Date == b.Date })
	return y, nil
}

// Calendar holds the years that are known, in order. One with no days is not known:
// its file is published before its holidays are announced.
type Calendar []Year

// With returns the calendar with one year replaced.
func (c Calendar) With(year Year) Calendar {
	c = slices.DeleteFunc(slices.Clone(c), func(y Year) bool { return y.Year == year.Year })
	if len(year.Days) > 0 {
		c = append(c, year)
	}
	slices.SortFunc(c, func(a, b Year) int { return cmp.Compare(a.Year, b.Year) })
	return c
}

// Year returns a year, and whether it is known.
func (c Calendar) Year(year int) (Year, bool) {
	if i := slices.IndexFunc(c, func(y Year) bool { return y.Year == year }); i >= 0 {
		return c[i], true
	}
	return Year{Year: year}, false
}

// daysOff says of each listed date whether it is a day off.
type daysOff map[Date]bool

// daysOff lets a year's word on the December before outrank that December's own year's.
func (c Calendar) daysOff() daysOff {
	off := daysOff{}
	for _, y := range c {
		for _, d := range y.Days {
			off[d.Date] = d.Off
		}
	}
	return off
}

func (o daysOff) isWorkday(d Date) bool {
	if off, listed := o[d]; listed {
		return !off
	}
	weekday := d.weekday()
	return weekday != time.Saturday && weekday != time.Sunday
}
