// Package alert reads what Alertmanager, Grafana, Nightingale and senders of
// PagerDuty's events post, and turns it into reports on groups of alerts, so that
// the store knows nothing of any of them.
//
// Once a report has been understood, nothing in its content can lose it: text
// is cut, a bad link is left out, and a failed template gives way to the
// built-in wording.
package alert

import (
	"slices"
	"time"

	"dibs/internal/card"
)

const (
	firing   = "firing"
	resolved = "resolved"

	// MaxAlerts bounds a report. No real one of 8 MiB has as many.
	MaxAlerts = 50_000
)

// report is a webhook's body, and what a template sees. Its names are those of
// Alertmanager's own templates.
type report struct {
	Receiver           string
	Status             string
	Alerts             instances `json:"-"`
	TruncatedAlerts    uint32
	GroupKey           string
	GroupLabels        labels
	CommonLabels       labels
	CommonAnnotations  labels
	ExternalURL        string
	NotificationReason string `json:"notification_reason"`

	// Grafana's additions.
	OrgID          int64
	Title, Message string

	// listed holds the alerts, oldest first. Alerts is filled only for a template.
	listed []listing
	// inCommon holds the labels that all the firing alerts have, if there may be several.
	inCommon labels

	// The rest comes only from other formats.
	title, ref, value string
	content           uint64
	// timeless marks a sender whose alerts are not told apart by their start.
	timeless    bool
	acknowledge bool
}

// whole reports whether the group has no other alerts. They are cut off before the
// status is worked out, so those may still fire, unless the sender says not.
func (r report) whole() bool {
	return r.TruncatedAlerts == 0 || r.NotificationReason == "all alerts resolved"
}

// newest is the latest time that the report knows of.
func (r report) newest() (t card.Time) {
	for _, a := range r.listed {
		t = max(t, a.startsAt, a.endsAt)
	}
	return t
}

// listing is the little that is kept of each alert. Decoded, the labels of a large
// report would take many times its bytes, so the few that are shown are read again.
type listing struct {
	card.Occurrence
	severity         card.Severity
	resolved         bool
	startsAt, endsAt card.Time
	read             func() instance
}

// list adds an alert, which read can give again.
func (r *report) list(a instance, read func() instance) {
	l := listing{
		Occurrence: a.occurrence(r.timeless), severity: card.SeverityOf(a.Labels["severity"]),
		resolved: a.Status == resolved, startsAt: card.At(a.StartsAt), read: read,
	}
	if l.resolved {
		l.endsAt = card.At(a.EndsAt)
	}
	r.listed = append(r.listed, l)
}

// instance is one alert of a group.
type instance struct {
	Status           string
	Labels           labels
	Annotations      labels
	StartsAt, EndsAt time.Time
	GeneratorURL     string
	Fingerprint      string

	// Grafana's additions.
	DashboardURL, PanelURL, ValueString string
}

type instances []*instance

// Firing returns those that have not been resolved.
func (all instances) Firing() instances {
	return slices.DeleteFunc(slices.Clone(all), func(a *instance) bool { return a.Status != firing })
}

// Resolved returns those that have been resolved.
func (all instances) Resolved() instances {
	return slices.DeleteFunc(slices.Clone(all), func(a *instance) bool { return a.Status != resolved })
}

// alone returns the report with one alert, for a sender that knows no groups.
func (r report) alone(a instance, read func() instance) report {
	r.Status, r.GroupKey = a.Status, a.Fingerprint
	r.list(a, read)
	return r
}
