// Package alert reads the webhooks of Alertmanager and Grafana, and turns each
// into a report on a series, so that the store knows nothing of either.
//
// A group of alerts is a series, and an alert with its start time is a mark.
// Once a report has been understood, nothing in its content can lose it: text
// is cut, a bad link is left out, and a failed template gives way to the
// built-in wording.
package alert

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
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
}

// over reports whether nothing in the group fires. Alerts are cut off before
// the status is worked out, so those may still fire, unless the sender says not.
func (r report) over() bool {
	return len(r.Alerts.Firing()) == 0 && (r.TruncatedAlerts == 0 || r.NotificationReason == "all alerts resolved")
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

// parse ignores unknown fields, since both programs keep adding them. It sorts
// the alerts oldest first, and puts their times in zone.
func parse(body []byte, zone *time.Location) (report, error) {
	var r report
	if err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &r); err != nil {
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
			return r, notAWebhook(jsonPath(mismatch.Field), "cannot be a JSON "+mismatch.Value)
		}
		return r, notAWebhook("", err.Error())
	}
	if len(r.Alerts) == 0 {
		return r, notAWebhook("alerts", "is missing or empty")
	}
	for i := range r.Alerts {
		a := &r.Alerts[i]
		if a.Status = cmp.Or(a.Status, r.Status); a.Status != firing && a.Status != resolved {
			return r, notAWebhook(fmt.Sprintf("alerts[%d].status", i), `must be "firing" or "resolved"`)
		}
		a.StartsAt, a.EndsAt = a.StartsAt.In(zone), a.EndsAt.In(zone)
	}
	slices.SortStableFunc(r.Alerts, func(a, b instance) int { return a.StartsAt.Compare(b.StartsAt) })
	return r, nil
}

// jsonPath spells a path of Go fields as the sender does.
func jsonPath(fields string) string {
	parts := strings.Split(fields, ".")
	for i, part := range parts {
		parts[i] = strings.ToLower(part[:1]) + part[1:]
	}
	return strings.Join(parts, ".")
}

func notAWebhook(field, problem string) error {
	return &card.FieldError{Field: field, Problem: problem + "; send the default webhook body of Alertmanager or Grafana"}
}

// series names the group. Two routes can share a group key, so the receiver is
// part of it.
func (r report) series(source string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %q %q %q", source, r.OrgID, r.Receiver, r.GroupKey, r.GroupLabels))
	return "alert:" + hex.EncodeToString(sum[:16])
}

// marks keeps the oldest of a huge group, which successive reports agree on.
func (all instances) marks() []uint64 {
	marks := make([]uint64, min(len(all), card.MaxMarks))
	for i := range marks {
		identity := all[i].Fingerprint
		if identity == "" {
			identity = fmt.Sprintf("%q", all[i].Labels)
		}
		sum := sha256.Sum256(fmt.Appendf(nil, "%d %s", all[i].StartsAt.UnixMilli(), identity))
		marks[i] = binary.BigEndian.Uint64(sum[:])
	}
	return marks
}
