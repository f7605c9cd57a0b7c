package card

import (
	"cmp"
	"slices"
	"time"
)

const (
	// MaxAlerts bounds a report and a group. No real report of 8 MiB has as many.
	MaxAlerts = 50_000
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
}

// AlertReport is what a sender says of one group. Reports may be repeated and late.
type AlertReport struct {
	Firing   []Firing     `cbor:"1,keyasint,omitempty"`
	Resolved []Occurrence `cbor:"2,keyasint,omitempty"`
	// Whole is set if the group has no other alerts.
	Whole bool `cbor:"3,keyasint,omitempty"`
	// Newest is the latest time in the report, by its sender's clock.
	Newest Time `cbor:"4,keyasint,omitempty"`
	// Look is set if anything fires.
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
	listed := make(map[uint64]bool, len(r.Firing))
	for _, a := range r.Firing {
		listed[a.Mark], a.ListedAt = true, now
		i, known := places[a.Mark]
		if !known {
			places[a.Mark], next.Alerts, news = len(next.Alerts), append(next.Alerts, a), true
			continue
		}
		// One that began at format 1 has no identity, and nothing to compare.
		if old := next.Alerts[i]; old.Identity == 0 || a.Severity <= old.Severity && a.Content == old.Content {
			a.Card, a.Revision = old.Card, old.Revision
		}
		next.Alerts[i] = a
	}
	// A sender leaves out what is muted, and may never say that it resolved. But a
	// late copy leaves out what began since, and that must stay.
	next.Alerts = slices.DeleteFunc(next.Alerts, func(a Firing) bool {
		return r.Whole && !listed[a.Mark] && (news && r.Newest >= a.Start || now > a.ListedAt.Add(staleReportTime))
	})
	next.Alerts = next.Alerts[max(len(next.Alerts)-MaxAlerts, 0):]
	next.Look = cmp.Or(r.Look, g.Look)
	return next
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
func (g AlertGroup) On(id ID) []Firing {
	return slices.DeleteFunc(slices.Clone(g.Alerts), func(a Firing) bool { return a.Card != id })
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
// change, cards returns one that is still stored, and newID is for a new card.
func (g AlertGroup) Place(was AlertGroup, cause Cause, cards func(ID) (Card, bool), newID ID, now Time) Placement {
	g.Alerts = slices.Clone(g.Alerts)
	var homeless []*Firing
	replaced := false
	for i := range g.Alerts {
		a := &g.Alerts[i]
		if c, stored := cards(a.Card); !stored && cause == Reported || stored && !c.covers(*a, cause, now) {
			homeless, replaced = append(homeless, a), replaced || stored
		}
	}
	p := Placement{}
	if len(homeless) > 0 && g.Look != nil {
		current, stored := cards(g.Current)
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
			p.New = g.Look.describe(g.Look.Spec, g.On(newID))
		}
	}
	p.Group, p.Inputs = g, g.follow(was, p.New != nil)
	return p
}

// continues reports whether any alert of the current card still fires.
func (g AlertGroup) continues(was AlertGroup) bool {
	marks := map[uint64]bool{}
	for _, a := range was.On(was.Current) {
		marks[a.Mark] = true
	}
	return slices.ContainsFunc(g.Alerts, func(a Firing) bool { return marks[a.Mark] })
}

// follow brings each earlier card in step with its alerts.
func (g AlertGroup) follow(was AlertGroup, replaced bool) (inputs []CardInput) {
	seen := map[ID]bool{{}: true}
	for _, a := range was.Alerts {
		if seen[a.Card] {
			continue
		}
		seen[a.Card] = true
		before, after := was.On(a.Card), g.On(a.Card)
		switch same := func(a, b Firing) bool { return a.Mark == b.Mark && a.Revision == b.Revision }; {
		case len(after) == 0 && replaced:
			inputs = append(inputs, CardInput{a.Card, Resolve{As: Superseded}})
		case len(after) == 0:
			inputs = append(inputs, CardInput{a.Card, Resolve{As: Resolved}})
		case !slices.EqualFunc(before, after, same) && g.Look != nil:
			inputs = append(inputs, CardInput{a.Card, Follow{Look: g.Look, Alerts: after}})
		}
	}
	return inputs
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
