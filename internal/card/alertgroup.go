package card

import (
	"slices"
	"time"
)

const (
	// MaxFollowed is how many alerts of a report are followed one by one. It keeps
	// a command, and so the presses behind it, short. See Firing.Rest for the others.
	MaxFollowed = 10_000
	// LateCopyTime is how long after an alert's "resolved" a firing report with the
	// same start is taken for another sender's late copy.
	LateCopyTime = 20 * time.Second
	// staleReportTime is the most by which a report is taken to be overtaken.
	staleReportTime = 10 * time.Minute
)

// Occurrence is one alert, from one start.
type Occurrence struct {
	// Identity digests the alert's labels, and Mark those and its start.
	Identity uint64 `cbor:"1,keyasint,omitempty"`
	Mark     uint64 `cbor:"2,keyasint"`
	Start    Time   `cbor:"3,keyasint,omitempty"`
}

// Firing is an alert that has not been resolved.
type Firing struct {
	Occurrence
	Severity Severity `cbor:"4,keyasint,omitempty"`
	// Content digests what a sender says, if one alert of its may stand for many.
	Content uint64 `cbor:"5,keyasint,omitempty"`
	// Detail is nil for most alerts of a huge group.
	Detail *AlertDetail `cbor:"6,keyasint,omitempty"`

	// Card has had the alert since its Revision.
	Card     ID     `cbor:"7,keyasint,omitzero"`
	Revision uint32 `cbor:"8,keyasint,omitempty"`
	// ListedAt is when a report that changed the group last had it.
	ListedAt Time `cbor:"9,keyasint,omitempty"`
	// Rest is set if this is no alert itself, but stands for so many that the sender
	// cut from its report, or that are past MaxFollowed.
	Rest int `cbor:"10,keyasint,omitempty"`
}

// Named reports whether it is one alert, and not the rest of a group.
func (a Firing) Named() bool { return a.Rest == 0 }

// AlertReport is what a sender says of one group. Reports may be repeated and late.
type AlertReport struct {
	// Firing ends with the rest, if there is one.
	Firing   []Firing     `cbor:"1,keyasint,omitempty"`
	Resolved []Occurrence `cbor:"2,keyasint,omitempty"`
	// Whole is set if the group has no other alerts.
	Whole bool `cbor:"3,keyasint,omitempty"`
	// Newest is the latest time in the report, by its sender's clock.
	Newest Time `cbor:"4,keyasint,omitempty"`
	// Look is set if any alert is known to fire.
	Look *AlertLook `cbor:"5,keyasint,omitempty"`
}

// AlertGroup is the alerts that a sender reports together, and that still fire.
// Each is on a live card, or was on the revision of one that somebody closed or silenced.
type AlertGroup struct {
	Alerts []Firing `cbor:"1,keyasint"`
	// Current is the card that new alerts join, for as long as it takes any.
	Current ID         `cbor:"2,keyasint,omitzero"`
	Look    *AlertLook `cbor:"3,keyasint,omitempty"`
}

// GroupOf makes a group of an episode that began at format 1.
func GroupOf(e Episode) AlertGroup {
	g := AlertGroup{Current: e.Card}
	for _, mark := range e.Marks {
		g.Alerts = append(g.Alerts, Firing{Occurrence: Occurrence{Mark: mark}, Card: e.Card})
	}
	return g
}

// With returns the group after a report. An alert that is new, or worse, has no card yet.
func (g AlertGroup) With(r AlertReport, now Time) AlertGroup {
	next := g.Without(r.Resolved)
	news := len(next.Alerts) < len(g.Alerts)
	places := make(map[uint64]int, len(next.Alerts))
	for i, a := range next.Alerts {
		places[a.Mark] = i
	}
	listed, stayed := make(map[uint64]bool, len(r.Firing)), false
	for _, a := range r.Firing {
		listed[a.Mark], a.ListedAt = true, now
		switch i, known := places[a.Mark]; {
		case r.Look == nil: // All that it lists have resolved. The rest may not have, and keeps the card.
			if a.Card = g.Current; !known && len(g.Alerts) > 0 {
				next.Alerts = append(next.Alerts, a)
			}
		case known && !a.Named() && !stayed: // It is the rest of another incident.
			next.Alerts[i] = a
		case known:
			next.Alerts[i], stayed = a.succeeding(next.Alerts[i]), true
		default:
			next.Alerts, news = append(next.Alerts, a), true
		}
	}
	// A sender leaves out what is muted, and may never say that it resolved. But a
	// late copy leaves out what began since, and that must stay.
	next.Alerts = slices.DeleteFunc(next.Alerts, func(a Firing) bool {
		overtaken := (news || !a.Named()) && r.Newest >= a.Start
		return r.Whole && !listed[a.Mark] && (overtaken || now > a.ListedAt.Add(staleReportTime))
	})
	next.Alerts = bounded(next.Alerts, listed)
	if r.Look != nil {
		next.Look = r.Look
		if g.Look != nil && len(next.Alerts) > len(listed) { // Its labels must hold for the unlisted too.
			next.Look = new(*r.Look)
			next.Look.Labels = shared(slices.Clone(r.Look.Labels), g.Look.Labels)
		}
	}
	return next
}

// succeeding gives an alert the card that it had, unless it is now worse or says something else.
func (a Firing) succeeding(old Firing) Firing {
	// One that began at format 1 has no identity, and nothing to compare.
	if old.Identity == 0 || a.Severity <= old.Severity && a.Content == old.Content {
		a.Card, a.Revision = old.Card, old.Revision
	}
	return a
}

// bounded keeps unlisted alerts from piling up, as they would under reports that
// are all cut short. The oldest go first, and their details before them.
func bounded(alerts []Firing, listed map[uint64]bool) []Firing {
	budget := DetailBudget
	for i, a := range slices.Backward(alerts) {
		if !listed[a.Mark] && a.Detail != nil {
			if budget -= a.Detail.Size(); budget < 0 {
				alerts[i].Detail = nil
			}
		}
	}
	excess := len(alerts) - 2*MaxFollowed
	return slices.DeleteFunc(alerts, func(a Firing) bool {
		if listed[a.Mark] {
			return false
		}
		excess--
		return excess >= 0
	})
}

// Without returns the group less some resolved alerts, and their earlier occurrences.
func (g AlertGroup) Without(resolved []Occurrence) AlertGroup {
	marks, latest := map[uint64]bool{}, map[uint64]Time{}
	for _, o := range resolved {
		marks[o.Mark], latest[o.Identity] = true, max(latest[o.Identity], o.Start)
	}
	g.Alerts = slices.DeleteFunc(slices.Clone(g.Alerts), func(a Firing) bool {
		start, ended := latest[a.Identity]
		return marks[a.Mark] || ended && a.Start <= start
	})
	return g
}

// On returns the group's alerts that a card has.
func (g AlertGroup) On(id ID) (alerts []Firing) {
	for _, a := range g.Alerts {
		if a.Card == id {
			alerts = append(alerts, a)
		}
	}
	return alerts
}

// Cards lists those that have any of the group's alerts.
func (g AlertGroup) Cards() (ids []ID) {
	seen := map[ID]bool{{}: true}
	for _, a := range g.Alerts {
		if !seen[a.Card] {
			seen[a.Card], ids = true, append(ids, a.Card)
		}
	}
	return ids
}

// Placement is what must be done for every alert of a group to have its card.
type Placement struct {
	Group AlertGroup
	// New is the spec of the card to make, which is then the group's Current.
	New *Spec
	// Inputs are for the cards that alerts have joined or left.
	Inputs []CardInput
}

// CardInput is an input, and the card that it is for.
type CardInput struct {
	Card  ID
	Input Input
}

// Cause is why a group's alerts are placed.
type Cause int

// The causes.
const (
	// Reported is a sender's word that the alerts fire now.
	Reported Cause = iota
	// CardChanged does not replace a card that ended with nobody's doing. Its
	// successor might end alike, and so on for ever.
	CardChanged
)

// Place finds a card for each alert that needs one. was is the group before the
// change, cards holds those of its Cards that are still stored, and newID is for a new card.
func (g AlertGroup) Place(was AlertGroup, cause Cause, cards map[ID]Card, newID ID, now Time) Placement {
	g.Alerts = slices.Clone(g.Alerts)
	var homeless []*Firing
	replaced := false
	for i := range g.Alerts {
		a := &g.Alerts[i]
		if c, stored := cards[a.Card]; !stored && cause == Reported || stored && !c.covers(*a, cause, now) {
			homeless, replaced = append(homeless, a), replaced || stored
		}
	}
	p := Placement{}
	if len(homeless) > 0 && g.Look != nil {
		current, stored := cards[g.Current]
		// An alert that was closed or silenced deserves a message, and so does a
		// group in which nothing of the card's is left.
		revision := current.Revision + 1
		joins := stored && current.takesAlerts() && !replaced && g.continues(was)
		if !joins {
			g.Current, revision = newID, 0
		}
		for _, a := range homeless {
			a.Card, a.Revision = g.Current, revision
		}
		if !joins {
			p.New = g.Look.Describe(g.On(newID))
		}
	}
	for _, id := range was.Cards() {
		if c, stored := cards[id]; stored && !c.State.Ended() {
			if input := g.follow(was.On(id), g.On(id), p.New != nil); input != nil {
				p.Inputs = append(p.Inputs, CardInput{id, input})
			}
		}
	}
	p.Group = g
	return p
}

// continues reports whether any alert of the current card still fires. The rest
// of a group is no sign of that, unless some named alert has stayed too.
func (g AlertGroup) continues(was AlertGroup) bool {
	marks := make(map[uint64]bool, len(g.Alerts))
	for _, a := range g.Alerts {
		marks[a.Mark] = true
	}
	return slices.ContainsFunc(was.Alerts, func(a Firing) bool { return marks[a.Mark] && a.Card == was.Current }) &&
		slices.ContainsFunc(was.Alerts, func(a Firing) bool { return marks[a.Mark] && a.Named() })
}

// follow returns what brings a card in step with its alerts, or nil.
func (g AlertGroup) follow(before, after []Firing, replaced bool) Input {
	same := func(a, b Firing) bool {
		return a.Mark == b.Mark && a.Revision == b.Revision && a.Severity == b.Severity
	}
	switch {
	case len(after) == 0 && replaced:
		return Resolve{As: Superseded}
	case len(after) == 0:
		return Resolve{As: Resolved}
	case !slices.EqualFunc(before, after, same) && g.Look != nil:
		return Follow{Look: g.Look, Alerts: after}
	}
	return nil
}

func (c Card) takesAlerts() bool { return !c.State.Ended() && c.ActedBy == "" }

// covers reports whether an alert needs no other card than this one.
func (c Card) covers(a Firing, cause Cause, now Time) bool {
	switch {
	case c.takesAlerts():
		return true
	case !c.State.Ended():
		return a.Revision <= c.Covered && (cause != Reported || !c.ActionLapsed(now))
	case c.State == Completed:
		return a.Revision <= c.Covered && !c.RepeatDue
	case c.State == Cancelled && c.Reason != RewoundReason:
		return true
	}
	return cause != Reported
}

// Silenced returns the labels that a card's silence must match: all that the
// alerts of the pressed revision have in common. It fails if none of them fires.
func (g AlertGroup) Silenced(c Card) (labels []Field, ok bool) {
	seen := slices.DeleteFunc(g.On(c.ID), func(a Firing) bool { return a.Revision > c.Covered })
	if len(seen) == 0 || g.Look == nil {
		return nil, false
	}
	return g.Look.inCommon(seen), true
}

// AfterSilence returns the group once a card's silence has run out. What still
// fires needs a new card, unless somebody holds this one.
func (g AlertGroup) AfterSilence(c Card, fires func(Firing) bool) AlertGroup {
	g.Alerts = slices.DeleteFunc(slices.Clone(g.Alerts), func(a Firing) bool { return a.Card == c.ID && !fires(a) })
	for i, a := range g.Alerts {
		if a.Card == c.ID && c.State == Open {
			g.Alerts[i].Revision = c.Covered + 1
		}
	}
	return g
}
