package alert

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"strings"
	"time"
)

// nightingaleEvent is Nightingale's AlertCurEvent. Its times are Unix seconds.
type nightingaleEvent struct {
	Hash        string   `json:"hash"`
	RuleName    string   `json:"rule_name"`
	RuleNote    string   `json:"rule_note"`
	Severity    int      `json:"severity"`
	Recovered   truth    `json:"is_recovered"`
	Target      string   `json:"target_ident"`
	Tags        []string `json:"tags"`
	TagsMap     labels   `json:"tags_map"`
	Annotations labels   `json:"annotations"`
	Value       string   `json:"trigger_value"`
	First       int64    `json:"first_trigger_time"`
	Latest      int64    `json:"trigger_time"`
	Evaluated   int64    `json:"last_eval_time"`
	Runbook     string   `json:"runbook_url"`
}

// truth is a bool that Nightingale's history gives as a number.
type truth bool

func (t *truth) UnmarshalJSON(data []byte) error {
	*t = string(data) == "true" || string(data) == "1"
	return nil
}

// maxEvents bounds an array. No real one of 8 MiB has as many.
const maxEvents = 10_000

// parseNightingale takes one event or an array. Each is a group of its own.
func parseNightingale(body []byte, _ string) (reports []report, err error) {
	parts := []part{body}
	if bytes.HasPrefix(body, []byte("[")) {
		parts = nil
		err = decode("", body, &parts)
	}
	if err != nil {
		return nil, err
	}
	if len(parts) > maxEvents {
		return nil, wrong("", fmt.Sprintf("the array has more than %d events, which is over the limit", maxEvents))
	}
	reports = make([]report, 0, len(parts))
	for _, p := range parts {
		var e nightingaleEvent
		if err := decode("", p, &e); err != nil {
			return nil, err
		}
		if e.Hash == "" {
			return nil, wrong("hash", "is missing")
		}
		read := func() instance { return decodeAgain[nightingaleEvent](p).instance() }
		reports = append(reports, report{value: line(e.Value)}.alone(e.instance(), read))
	}
	return reports, nil
}

func (e nightingaleEvent) instance() instance {
	a := instance{Status: firing, Labels: labels{}, Annotations: labels{"description": e.RuleNote}, Fingerprint: e.Hash, GeneratorURL: e.Runbook, ValueString: e.Value}
	for _, tag := range e.Tags {
		name, value, _ := strings.Cut(tag, "=")
		a.Labels[name] = value
	}
	maps.Copy(a.Labels, e.TagsMap)
	maps.Copy(a.Annotations, e.Annotations)
	a.Labels["alertname"], a.Labels["severity"] = e.RuleName, map[int]string{1: "critical", 2: "warning", 3: "info"}[e.Severity]
	if e.Target != "" {
		a.Labels["instance"] = e.Target
	}
	if start := cmp.Or(e.First, e.Latest); start != 0 {
		a.StartsAt = time.Unix(start, 0)
	}
	if e.Recovered {
		a.Status, a.EndsAt = resolved, time.Unix(e.Evaluated, 0)
	}
	return a
}
