package alert

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"dibs/internal/card"
)

// Format is a kind of body.
type Format string

// The formats.
const (
	Alertmanager Format = "alertmanager" // Grafana's too
	Nightingale  Format = "nightingale"
	Events       Format = "events"
)

// parse sorts each report's alerts oldest first. It ignores unknown fields, since
// senders keep adding them.
func (f Format) parse(body []byte, spareKey string) ([]report, error) {
	parse, cure := parseWebhook, "send the default webhook body of Alertmanager or Grafana"
	switch f {
	case Nightingale:
		parse, cure = parseNightingale, "send Nightingale's own event, or an array of them"
	case Events:
		parse, cure = parseEvent, "send the body of PagerDuty's Events API v2"
	case Alertmanager:
	}
	body = asUTF8(trimmed(body))
	reports, err := parse(body, spareKey)
	if mistake, ok := errors.AsType[*card.FieldError](err); ok {
		if like := looksLike(body); like != "" && like != f {
			cure = fmt.Sprintf("the body looks like the format %q, and this source has %q; set format in its section", like, f)
		}
		return nil, wrong(mistake.Field, mistake.Problem+"; "+cure)
	}
	for _, r := range reports {
		slices.SortStableFunc(r.listed, func(a, b listing) int { return cmp.Compare(a.startsAt, b.startsAt) })
	}
	return reports, err
}

// asUTF8 writes '?' over each stray byte, which decoding would make three times as long.
func asUTF8(body []byte) []byte {
	if utf8.Valid(body) {
		return body
	}
	for i := 0; i < len(body); {
		r, size := utf8.DecodeRune(body[i:])
		if r == utf8.RuneError && size == 1 {
			body[i] = '?'
		}
		i += size
	}
	return body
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

// decode reads the part of a body that lies at path.
func decode(path string, p part, into any) error {
	err := json.Unmarshal(p, into)
	switch mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); {
	case ok && path+mismatch.Field == "":
		return wrong("", fmt.Sprintf("found a JSON %.40s in place of an object", mismatch.Value))
	case ok:
		return wrong(jsonPath(path+"."+mismatch.Field), fmt.Sprintf("cannot be a JSON %.40s", mismatch.Value))
	case err != nil:
		return wrong("", fmt.Sprintf("%.200s", err))
	}
	return nil
}

// part is a value within a body. Unlike json.RawMessage it is no copy, so it is
// only for json.Unmarshal, which has no buffer of its own to use again.
type part []byte

func (p *part) UnmarshalJSON(data []byte) error {
	*p = data
	return nil
}

// decodeAgain reads what decode has already taken.
func decodeAgain[T any](p part) (value T) {
	_ = json.Unmarshal(p, &value)
	return value
}

// timestamp is a time that is refused before a long text can be quoted in an error.
type timestamp struct{ time.Time }

func (t *timestamp) UnmarshalJSON(data []byte) error {
	return t.Time.UnmarshalJSON(data[:min(len(data), 64)])
}

// jsonPath spells a path of Go fields as the sender does.
func jsonPath(fields string) string {
	names := slices.DeleteFunc(strings.Split(fields, "."), func(name string) bool { return name == "report" || name == "instance" || name == "" })
	for i, name := range names {
		names[i] = strings.ToLower(name[:1]) + name[1:]
	}
	return strings.Join(names, ".")
}

func wrong(field, problem string) error { return &card.FieldError{Field: field, Problem: problem} }
