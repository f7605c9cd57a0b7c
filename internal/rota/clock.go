package rota

import (
	"math"
	"sort"
	"time"

	"dibs/internal/card"
)

// wall is what a clock on the wall shows, in seconds since it showed the start of
// 1970. Every day is as long as any other, whatever the zone does.
type wall int64

const (
	minute wall = 60
	hour        = 60 * minute
	day         = 24 * hour
	week        = 7 * day
)

// Date is a day of the calendar, counted from the first of 1970.
type Date int32

// ParseDate reads a date such as 2027-01-04, with or without its zeros.
func ParseDate(text string) (Date, bool) {
	t, err := time.Parse("2006-1-2", tidy(text))
	return wall(t.Unix()).date(), err == nil
}

func (d Date) time() time.Time { return time.Unix(int64(d.midnight()), 0).UTC() }

func (d Date) String() string { return d.time().Format(time.DateOnly) }

// Year is the year that the date lies in.
func (d Date) Year() int { return d.time().Year() }

// Month is the month that the date lies in.
func (d Date) Month() time.Month { return d.time().Month() }

func (d Date) weekday() time.Weekday { return (time.Thursday + time.Weekday(d%7) + 7) % 7 }

func (d Date) midnight() wall { return wall(d) * day }

func (w wall) date() Date {
	if w < 0 {
		w -= day - 1
	}
	return Date(w / day)
}

func offsetAt(zone *time.Location, second int64) int64 {
	_, offset := time.Unix(second, 0).In(zone).Zone()
	return int64(offset)
}

func dateAt(zone *time.Location, t card.Time) Date {
	second := t.Time().Unix()
	return wall(second + offsetAt(zone, second)).date()
}

// clocks turns what a zone's clocks show into moments. It remembers the last day that
// it was asked about, since a look at the zone is slow.
type clocks struct {
	zone *time.Location
	date Date
	// The zone's offset is before until jump, and after from then on. All are in seconds.
	before, after, jump int64
}

func clocksOf(zone *time.Location) *clocks { return &clocks{zone: zone, date: math.MinInt32} }

// moment returns the first at which the clocks show w or later. So a time that comes
// twice means the first, and one that is skipped means the jump. Unlike time.Date,
// that keeps times in their order.
func (c *clocks) moment(w wall) card.Time {
	if w.date() != c.date {
		c.turnTo(w.date())
	}
	second := int64(w) - c.before
	if second >= c.jump {
		second = max(int64(w)-c.after, c.jump)
	}
	return card.At(time.Unix(second, 0))
}

func (c *clocks) turnTo(d Date) {
	earliest, latest := int64(d.midnight()-day), int64(d.midnight()+2*day)
	c.date, c.before, c.after, c.jump = d, offsetAt(c.zone, earliest), offsetAt(c.zone, latest), latest
	if c.before != c.after {
		c.jump = earliest + int64(sort.Search(int(latest-earliest), func(i int) bool { return offsetAt(c.zone, earliest+int64(i)) != c.before }))
	}
}
