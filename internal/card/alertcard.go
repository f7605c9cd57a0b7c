package card

import (
	"cmp"
	"fmt"
	"slices"
)

const (
	// PlacesShown leaves room for the start and the count, and for the rows that a face adds.
	PlacesShown = 3
	// DetailBudget bounds the Size of a report's details.
	DetailBudget = 256 << 10
)

// AlertDetail is what a card can say of one alert, worded by the edge.
type AlertDetail struct {
	Severity string `cbor:"1,keyasint,omitempty"`
	Since    string `cbor:"2,keyasint,omitempty"`
	Place    string `cbor:"3,keyasint,omitempty"`
	Summary  string `cbor:"4,keyasint,omitempty"`
	Link     string `cbor:"5,keyasint,omitempty"`
	// Labels, in the order of their names, are there only if the alert can be silenced.
	Labels []Field `cbor:"6,keyasint,omitempty"`
}

// Size is about how many bytes it takes.
func (d *AlertDetail) Size() int {
	size := 64 + len(d.Severity) + len(d.Place) + len(d.Summary) + len(d.Link)
	for _, label := range d.Labels {
		size += 32 + len(label.Name) + len(label.Value)
	}
	return size
}

// AlertLook is all that is needed to make a card for any of a group's alerts. It
// is stored, since a press can call for a card when no report is at hand.
type AlertLook struct {
	// Spec lacks what depends on the alerts: the rows, the link, the severity and,
	// unless a template gave it, the text. Its Fields follow the alerts' own rows.
	Spec Spec     `cbor:"1,keyasint"`
	To   Audience `cbor:"2,keyasint"`
	// Labels are those that all the reported alerts have.
	Labels []Field `cbor:"3,keyasint,omitempty"`
	// These name the rows. MoreText has a %d.
	SinceRow string `cbor:"5,keyasint"`
	PlaceRow string `cbor:"6,keyasint"`
	MoreRow  string `cbor:"7,keyasint"`
	MoreText string `cbor:"8,keyasint"`
}

// Tags lists those that the group's cards may be sent to.
func (l *AlertLook) Tags() []int64 {
	tags := l.To.Tags
	for _, e := range l.Spec.Escalate {
		tags = slices.Concat(tags, e.To.Tags)
	}
	return tags
}

// Describe returns the spec of a new card for some alerts.
func (l *AlertLook) Describe(alerts []Firing) *Spec { return l.describe(l.Spec, alerts) }

// describe rewrites the content of s. It names the worst alerts, and of those the oldest.
func (l *AlertLook) describe(s Spec, alerts []Firing) *Spec {
	detailed := slices.DeleteFunc(slices.Clone(alerts), func(a Firing) bool { return a.Detail == nil })
	slices.SortStableFunc(detailed, func(a, b Firing) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(a.Start, b.Start))
	})
	alert := *cmp.Or(s.Alert, &Alert{})
	worst, oldest := &AlertDetail{Severity: alert.Severity, Summary: s.Text, Link: s.Link}, &AlertDetail{}
	if len(detailed) > 0 {
		worst, oldest = detailed[0].Detail, slices.MinFunc(detailed, func(a, b Firing) int { return cmp.Compare(a.Start, b.Start) }).Detail
	}
	alert.Severity = worst.Severity
	s.Title, s.Text, s.Link, s.Alert, s.Fields = l.Spec.Title, cmp.Or(l.Spec.Text, worst.Summary), worst.Link, &alert, nil

	if oldest.Since != "" {
		s.Fields = append(s.Fields, Field{Name: l.SinceRow, Value: oldest.Since})
	}
	shown := 0
	for _, a := range detailed[:min(len(detailed), PlacesShown)] {
		if a.Detail.Place != "" {
			s.Fields, shown = append(s.Fields, Field{Name: l.PlaceRow, Value: a.Detail.Place}), shown+1
		}
	}
	count := 0
	for _, a := range alerts {
		count += max(a.Rest, 1)
	}
	if count > shown && (count > 1 || !alerts[0].Named()) {
		s.Fields = append(s.Fields, Field{Name: l.MoreRow, Value: fmt.Sprintf(l.MoreText, count-shown)})
	}
	s.Fields = append(s.Fields, l.Spec.Fields[:min(len(l.Spec.Fields), MaxFields-len(s.Fields))]...)
	if s.Action = cmp.Or(s.Action, l.Spec.Action); s.Action != nil && len(s.Action.Payload) == 0 && len(l.inCommon(alerts)) == 0 {
		s.Action = nil // Its silence would match every alert.
	}
	return &s
}

// inCommon returns the labels that some alerts all have, as far as they are known.
func (l *AlertLook) inCommon(alerts []Firing) (labels []Field) {
	for i, a := range alerts {
		switch {
		case a.Detail == nil:
			return l.Labels
		case i == 0:
			labels = slices.Clone(a.Detail.Labels)
		default:
			labels = shared(labels, a.Detail.Labels)
		}
	}
	return labels
}

// shared removes the labels that others lacks.
func shared(labels, others []Field) []Field {
	return slices.DeleteFunc(labels, func(label Field) bool { return !slices.Contains(others, label) })
}

// RemindByAudience has reminders go to a whole audience again, for an alert
// whose people are not known one by one.
func (s *Spec) RemindByAudience(to Audience) {
	s.Escalate = slices.Clone(s.Escalate)
	for i, e := range s.Escalate {
		if !e.widens() {
			s.Escalate[i].To = to
		}
	}
}

// Follow edits an alert's card to show the alerts that it now has. If they are
// worse than before, its people get a new message.
type Follow struct {
	Look   *AlertLook
	Alerts []Firing
}

func (f Follow) apply(ch *change) {
	if ch.State.Ended() {
		return
	}
	next := f.Look.describe(*ch.Spec, f.Alerts)
	if ch.ActedBy != "" {
		next.Action = ch.Spec.Action
	}
	worse := SeverityOf(next.Alert.Severity) > SeverityOf(ch.Spec.Alert.Severity)
	ch.revise(next, true)
	ch.emit(EventEdited, By{})
	if worse {
		ch.askEveryoneAgain(f.Look.To)
	}
}

// SendAgain is for an alert's card that nobody has. To is its first audience.
type SendAgain struct{ To Audience }

func (s SendAgain) apply(ch *change) {
	if ch.State == Open {
		ch.emit(EventResent, By{})
		ch.askEveryoneAgain(s.To)
	}
}

// askEveryoneAgain asks a card's first audience, and all whom it has asked since.
func (ch *change) askEveryoneAgain(to Audience) {
	chats := []string{ch.Spec.Chat}
	for _, e := range ch.escalations()[:ch.Escalated] {
		chats, to.Everyone = append(chats, e.To.Chat), to.Everyone || e.To.Everyone
		to.Departments, to.Tags = slices.Concat(to.Departments, e.To.Departments), slices.Concat(to.Tags, e.To.Tags)
	}
	switch {
	case ch.Spec.InChat():
		for _, chat := range slices.Compact(slices.Sorted(slices.Values(chats))) {
			if chat != "" {
				ch.askOrSay(Audience{Chat: chat})
			}
		}
	case to.Everyone:
		ch.askOrSay(Audience{Everyone: true})
	default:
		to.Users, to.Departments, to.Tags, to.Chat = slices.Clone(to.Users), fewGroups(to.Departments), fewGroups(to.Tags), ""
		for p := range ch.people() {
			if p.Named {
				to.Users = append(to.Users, p.User)
			}
		}
		ch.askOrSay(to)
	}
}

func fewGroups(ids []int64) []int64 {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	return ids[:min(len(ids), MaxGroups)]
}

// Acknowledge stops an alert's escalation at its sender's word. Nobody takes the card.
type Acknowledge struct{}

func (Acknowledge) apply(ch *change) {
	if !ch.State.Ended() && !ch.Acknowledged {
		ch.Acknowledged = true
		ch.emit(EventAcknowledged, By{})
	}
}

// ActionOver takes back a card's side button press: its effect could not be had, or has run out.
type ActionOver struct{ Failed bool }

func (a ActionOver) apply(ch *change) {
	if ch.State.Ended() || ch.ActedBy == "" {
		return
	}
	if a.Failed && !ch.Spec.InChat() {
		ch.tell(Audience{Users: []string{ch.ActedBy}}) // A redraw makes no sound.
	}
	ch.ActedBy, ch.ActedAt, ch.ActionChecked, ch.ActionFailed = "", 0, false, a.Failed
	ch.redraw()
}

// actionEndsAt is when to ask whether a silenced alert still fires, or zero.
func (c Card) actionEndsAt() Time {
	if c.ActedBy == "" || c.State.Ended() || c.ActionChecked || !c.Spec.Alert.isFollowed() {
		return 0
	}
	return c.ActedAt.Add(c.Spec.Action.Lasts)
}

// repeatsAt is when what still fires after Done gets a new card, or zero.
func (c Card) repeatsAt() Time {
	if c.State != Completed || c.Spec.Alert == nil || c.Spec.Alert.RepeatAfter == 0 || c.Resolution != "" || c.RepeatDue {
		return 0
	}
	return c.ChangedAt.Add(c.Spec.Alert.RepeatAfter)
}

func (a *Alert) isFollowed() bool { return a != nil && a.Followed }
