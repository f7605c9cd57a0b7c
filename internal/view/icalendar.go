package view

import (
	"fmt"
	"io"
	"strings"
	"time"

	ics "github.com/arran4/golang-ical"

	"dibs/internal/card"
)

// ICalendarType is the media type of what WriteICalendar writes.
const ICalendarType = "text/calendar"

// WriteICalendar writes an event for each shift. An event's id comes from its start,
// so a later export that is imported again replaces it.
func WriteICalendar(w io.Writer, rota string, shifts []Shift, now time.Time) error {
	calendar := ics.NewCalendarFor("dibs")
	calendar.SetXWRCalName(rota)
	for _, s := range shifts {
		event := calendar.AddEvent(fmt.Sprintf("%s-%d@dibs", rota, card.At(s.Start)))
		event.SetDtStampTime(now)
		event.SetStartAt(s.Start)
		event.SetEndAt(s.End)
		event.SetSummary(rota + ": " + strings.Join(s.Shown(), ", "))
		event.SetDescription(strings.Join(s.Users, ", "))
		event.SetTimeTransparency(ics.TransparencyTransparent)
	}
	return calendar.SerializeTo(w, ics.WithNewLineWindows)
}

// Shown is the names of a shift's people where they are known, and otherwise their ids.
func (s Shift) Shown() []string {
	if s.Names != nil {
		return s.Names
	}
	return s.Users
}
