package alert

import (
	"bytes"
	"dibs/internal/card"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Format is a kind of body.
type Format string

// The formats.
const (
	Alertmanager Format = "alertmanager" // Grafana's too
	Nightingale  Format = "nightingale"
	Events       Format = "events"
)

// parse sorts each report's alerts oldest first, and puts their times in zone. It
// ignores unknown fields, since senders keep adding them.
func (f Format) parse(body []byte, spareKey string, zone *time.Location) ([]report, error) {
	parse, cure := parseWebhook, "send the default webhook body of Alertmanager or Grafana"
	switch f {
	case Nightingale:
		parse, cure = parseNightingale, "send Nightingale's own event, or an array of them"
	case Events:
		parse, cure = parseEvent, "send the body of PagerDuty's Events API v2"
	case Alertmanager:
	}
	body = trimmed(body)
	reports, err := parse(body, spareKey)
	if mistake, ok := errors.AsType[*card.FieldError](err); ok {
		if like := looksLike(body); like != "" && like != f {
			cure = fmt.Sprintf("the body looks like the format %q, and this source has %q; set format in its section", like, f)
		}
		return nil, wrong(mistake.Field, mistake.Problem+"; "+cure)
	}
	for _, r := range reports {
		for i := range r.Alerts {
			a := &r.Alerts[i]
			a.StartsAt, a.EndsAt = a.StartsAt.In(zone), a.EndsAt.In(zone)
		}
		slices.SortStableFunc(r.Alerts, func(a, b instance) int { return a.StartsAt.Compare(b.StartsAt) })
	}
	return reports, err
}

func looksLike(body []byte) Format {
	has := func(key string) bool { return bytes.Contains(body, []byte(`"`+key+`"`)) }
	switch {
	case has("event_action"), has("routing_key"):
		return Events
	case has("rule_name") && has("hash"):
		return Nightingale
	case has("alerts"), has("evalMatches"):
		return Alertmanager
	}
	return ""
}

func trimmed(body []byte) []byte { return bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff"))) }

func decode(body []byte, into any) error {
	err := json.Unmarshal(body, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return wrong(jsonPath(mismatch.Field), "cannot be a JSON "+mismatch.Value)
	} else if err != nil {
		return wrong("", err.Error())
	}
	return nil
}

// jsonPath spells a path of Go fields as the sender does.
func jsonPath(fields string) string {
	parts := slices.DeleteFunc(strings.Split(fields, "."), func(part string) bool { return part == "report" })
	for i, part := range parts {
		parts[i] = strings.ToLower(part[:1]) + part[1:]
	}
	return strings.Join(parts, ".")
}

func wrong(field, problem string) error { return &card.FieldError{Field: field, Problem: problem} }
