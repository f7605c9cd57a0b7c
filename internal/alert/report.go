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
)

// report is a webhook's body, and what a template sees. Its names are those of
// Alertmanager's own templates.
type report struct {
	Receiver           string
	Status             string
	Alerts             instances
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
	for _, a := range r.Alerts {
		if t = max(t, card.At(a.StartsAt)); a.Status == resolved {
			t = max(t, card.At(a.EndsAt))
		}
	}
	return t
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

type instances []instance

// Firing returns those that have not been resolved.
func (all instances) Firing() instances {
	return slices.DeleteFunc(slices.Clone(all), func(a instance) bool { return a.Status != firing })
}

// Resolved returns those that have been resolved.
func (all instances) Resolved() instances {
	return slices.DeleteFunc(slices.Clone(all), func(a instance) bool { return a.Status != resolved })
}

// alone is the report of a sender that knows no groups.
func alone(a instance, key string) report {
	return report{Status: a.Status, Alerts: instances{a}, GroupKey: key, CommonLabels: a.Labels, CommonAnnotations: a.Annotations}
}
