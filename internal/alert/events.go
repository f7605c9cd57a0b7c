package alert

import (
	"cmp"
	"dibs/internal/card"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// maxDedupKey is PagerDuty's limit, in characters.
const maxDedupKey = 255

// event is the body of PagerDuty's Events API v2.
type event struct {
	Action    string `json:"event_action"`
	Key       string `json:"dedup_key"`
	ClientURL string `json:"client_url"`
	Links     []struct{ Href string }
	Payload   struct {
		Summary, Source, Severity, Timestamp string
		Component, Group, Class              string
		Details                              json.RawMessage `json:"custom_details"`
	}
}

// RoutingKey returns the token that an Events body carries, if any.
func RoutingKey(body []byte) string {
	var e struct {
		Key string `json:"routing_key"`
	}
	_ = json.Unmarshal(trimmed(body), &e) // It is read in earnest once its sender is known.
	return e.Key
}

// parseEvent gives a trigger without a dedup_key the spare one.
func parseEvent(body []byte, spareKey string) ([]report, error) {
	var e event
	if err := decode(body, &e); err != nil {
		return nil, err
	}
	if err := e.check(); err != nil {
		return nil, err
	}
	key, p := cmp.Or(e.Key, spareKey), e.Payload
	a := instance{
		Status: firing, Fingerprint: key, GeneratorURL: e.ClientURL, StartsAt: lenientTime(p.Timestamp),
		Labels:      labels{"alertname": p.Summary, "instance": p.Source, "severity": p.Severity, "component": p.Component, "group": p.Group, "class": p.Class},
		Annotations: labels{"description": detailsText(p.Details)},
	}
	if len(e.Links) > 0 {
		a.PanelURL = e.Links[0].Href
	}
	if e.Action != "trigger" {
		a.Status = resolved
	}
	r := alone(a, key)
	r.title, r.ref, r.timeless, r.acknowledge = cut(p.Summary, card.MaxText), key, true, e.Action == "acknowledge"
	// Alertmanager's receiver sends a whole group under one key, and only these tell what has joined it.
	r.content = digest(fmt.Appendf(nil, "%q %q %q", p.Summary, p.Source, a.Annotations["description"]))
	return []report{r}, nil
}

func (e event) check() error {
	trigger := e.Action == "trigger"
	switch {
	case !trigger && e.Action != "acknowledge" && e.Action != "resolve":
		return wrong("event_action", `must be "trigger", "acknowledge" or "resolve"`)
	case utf8.RuneCountInString(e.Key) > maxDedupKey:
		return wrong("dedup_key", fmt.Sprintf("is over the limit of %d characters", maxDedupKey))
	case !trigger && e.Key == "":
		return wrong("dedup_key", "is needed to "+e.Action)
	case trigger && strings.TrimSpace(e.Payload.Summary) == "":
		return wrong("payload.summary", "is missing")
	case trigger && e.Payload.Source == "":
		return wrong("payload.source", "is missing")
	case trigger && e.Payload.Severity == "":
		return wrong("payload.severity", `is missing; give "critical", "error", "warning" or "info"`)
	}
	return nil
}

// lenientTime also takes an offset without its colon, as PagerDuty's own example has it.
func lenientTime(text string) time.Time {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t, _ = time.Parse("2006-01-02T15:04:05Z0700", text) // A time is not worth losing an alert for.
	}
	return t
}

// detailsText writes an object as a line for each member, and anything else as it is.
func detailsText(details json.RawMessage) string {
	plain := func(value json.RawMessage) string {
		text := string(value)
		if text == "null" || json.Unmarshal(value, &text) == nil && text == "" {
			return ""
		}
		return strings.TrimSpace(text)
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(details, &members) != nil {
		return plain(details)
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if value := plain(members[name]); value != "" {
			lines = append(lines, name+": "+value)
		}
	}
	return strings.Join(lines, "\n")
}
