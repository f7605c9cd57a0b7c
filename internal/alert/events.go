package alert

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"dibs/internal/card"
)

// PagerDuty's limits.
const (
	MaxEventBytes = 512 << 10
	maxDedupKey   = 255 // characters
)

// event is the body of PagerDuty's Events API v2.
type event struct {
	Action    string `json:"event_action"`
	Key       string `json:"dedup_key"`
	ClientURL string `json:"client_url"`
	Links     [1]struct{ Href string }
	Payload   struct {
		Summary, Source, Timestamp string
		Severity                   *string
		Component, Group, Class    string
		Details                    json.RawMessage `json:"custom_details"`
	}
}

// RoutingKey returns the token of an Events body, if its beginning holds one.
func RoutingKey(head []byte) (key string) {
	dec := json.NewDecoder(bytes.NewReader(trimmed(head)))
	for token, err := dec.Token(); err == nil; token, err = dec.Token() {
		switch token {
		case json.Delim('{'):
		case "routing_key":
			_ = dec.Decode(&key) // The body is read in earnest once its sender is known.
			return key
		default:
			if dec.Decode(new(json.RawMessage)) != nil {
				return ""
			}
		}
	}
	return ""
}

// parseEvent gives a trigger without a dedup_key the spare one.
func parseEvent(body []byte, spareKey string) ([]report, error) {
	if len(body) > MaxEventBytes {
		return nil, wrong("", fmt.Sprintf("the event is over the limit of %d KiB", MaxEventBytes>>10))
	}
	var e event
	if err := decode("", body, &e); err != nil {
		return nil, err
	}
	if err := e.check(); err != nil {
		return nil, err
	}
	key, p := cmp.Or(e.Key, spareKey), e.Payload
	a := instance{
		Status: firing, Fingerprint: key, PanelURL: e.Links[0].Href, GeneratorURL: e.ClientURL, StartsAt: lenientTime(p.Timestamp),
		Labels:      labels{"alertname": p.Summary, "instance": p.Source, "severity": e.severity(), "component": p.Component, "group": p.Group, "class": p.Class},
		Annotations: labels{"description": detailsText(p.Details)},
	}
	if e.Action != "trigger" {
		a.Status = resolved
	}
	r := report{title: cut(p.Summary, card.MaxText), ref: key, timeless: true, acknowledge: e.Action == "acknowledge"}
	// Alertmanager's receiver sends a whole group under one key, and only these tell what has joined it.
	r.content = digest(fmt.Appendf(nil, "%q %q %q", p.Summary, p.Source, a.Annotations["description"]))
	return []report{r.alone(a, func() instance { return a })}, nil
}

// severity takes an empty one, which PagerDuty refuses. Alertmanager's usual template gives
// that just when a critical alert joins a warning, and a refusal would swallow it.
func (e event) severity() string {
	if e.Payload.Severity == nil || *e.Payload.Severity == "" {
		return "error"
	}
	return *e.Payload.Severity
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
	case trigger && e.Payload.Severity == nil:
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
