package alert

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/store"
)

const (
	nightingaleBody = `{"id": 7, "hash": "a1", "rule_name": "磁盘满", "severity": 1, "is_recovered": false, "target_ident": "db1",
		"tags": ["ident=db1", "path=/a=b"], "tags_map": null, "annotations": {"summary": "97%"}, "trigger_value": "97",
		"trigger_time": 1790000600, "first_trigger_time": 1790000000, "runbook_url": "https://wiki.example/disk"}`
	eventBody = `{"routing_key": "k", "event_action": "trigger", "dedup_key": "db1/disk", "links": [{"href": "https://z.example/1"}],
		"payload": {"summary": "磁盘满", "source": "db1", "severity": "Critical", "timestamp": "2026-01-02T05:00:00.000+0000",
		"custom_details": {"free": "3%", "load": 1.5, "none": null}}}`
)

// shown is what a new card for a body would say.
func shown(t *testing.T, s *Source, body string) string {
	t.Helper()
	spec := read(t, s, body).Create.Spec
	return fmt.Sprint(spec.Alert.Severity, "|", spec.Title, "|", spec.Text, "|", spec.Fields, "|", spec.Link)
}

func TestRead_Nightingale(t *testing.T) {
	s := newSource(t, Settings{Format: Nightingale})
	same(t, "card", shown(t, s, nightingaleBody), "critical|磁盘满|97%|[{开始 2026-09-21 22:13} {实例 db1} {当前值 97}]|https://wiki.example/disk")
	recovered := strings.Replace(nightingaleBody, `"is_recovered": false`, `"is_recovered": 1`, 1)
	groups, err := s.Read([]byte("\ufeff ["+nightingaleBody+","+recovered+","+strings.Replace(nightingaleBody, "a1", "b2", 1)+"]"), "")
	if err != nil || len(groups) != 3 || groups[0].Name != groups[1].Name || groups[0].Name == groups[2].Name || !groups[1].report.listed[0].resolved ||
		groups[1].report.listed[0].Occurrence != groups[0].report.listed[0].Occurrence {
		t.Errorf("%+v, %v", groups, err)
	}
}

func TestRead_Events(t *testing.T) {
	s := newSource(t, Settings{Format: Events})
	same(t, "card", shown(t, s, eventBody), "Critical|磁盘满|free: 3%\nload: 1.5|[{开始 2026-01-02 13:00} {实例 db1}]|https://z.example/1")
	same(t, "a later trigger", read(t, s, strings.Replace(eventBody, "05:00", "06:00", 1)).Live, read(t, s, eventBody).Live)
	same(t, "its end", read(t, s, `{"event_action": "resolve", "dedup_key": "db1/disk"}`).Gone, read(t, s, eventBody).Live)
	unranked := `{"event_action": "trigger", "payload": {"summary": "满", "source": "db1", "severity": ""}}`
	same(t, "an empty severity", shown(t, s, unranked), "error|满||[{实例 db1}]|")
	for field, body := range map[string]string{
		"payload.severity": strings.Replace(unranked, "severity", "level", 1),
		"event_action":     `{}`,
		"dedup_key":        `{"event_action": "acknowledge"}`,
		"payload.summary":  `{"event_action": "trigger"}`,
		"payload.source":   strings.Replace(eventBody, `"source"`, `"host"`, 1),
	} {
		if _, err := s.Read([]byte(body), ""); err == nil || !strings.HasPrefix(err.Error(), field+": ") {
			t.Errorf("%s: %v", body, err)
		}
	}
}

func TestRead_NamesTheRuleBehindGrafanasOwnAlerts(t *testing.T) {
	s := newSource(t, Settings{})
	same(t, "no data", shown(t, s, `{"groupLabels": {"alertname": "DatasourceNoData"}, "status": "firing",
		"alerts": [{"labels": {"alertname": "DatasourceNoData", "rulename": "DiskFull", "instance": "db1"}}]}`), "|DiskFull (DatasourceNoData)||[{实例 db1}]|")
	const old = `{"title": "[Alerting] DiskFull", "ruleId": 1, "ruleName": "DiskFull", "ruleUrl": "https://g.example/d/1", "state": "alerting",
		"message": "磁盘快满了", "evalMatches": [{"value": 97, "metric": "db1", "tags": null}], "tags": {"severity": "P0"}}`
	same(t, "version 7", shown(t, s, old), "P0|DiskFull|磁盘快满了|[{实例 db1}]|https://g.example/d/1")
	same(t, "with no metric", shown(t, s, `{"ruleName": "DiskFull", "state": "no_data"}`), "|DiskFull||[]|")
	same(t, "its end", read(t, s, strings.Replace(old, "alerting", "ok", 1)).Gone, read(t, s, old).Live)
}

func TestRead_SaysWhichFormatABodyLooksLike(t *testing.T) {
	bodies := map[Format]string{Alertmanager: sample(t, "alertmanager"), Nightingale: nightingaleBody, Events: eventBody}
	for format := range bodies {
		for like, body := range bodies {
			_, err := newSource(t, Settings{Format: format}).Read([]byte(body), "")
			if (err == nil) != (like == format) || err != nil && !strings.Contains(err.Error(), fmt.Sprintf("looks like the format %q", like)) {
				t.Errorf("%s read as %s: %v", like, format, err)
			}
		}
	}
	_, err := newSource(t, Settings{}).Read([]byte("["+nightingaleBody+"]"), "")
	if !strings.Contains(fmt.Sprint(err), `found a JSON array in place of an object; the body looks like the format "nightingale"`) {
		t.Errorf("an array of events: %v", err)
	}
}

func TestCommand_OfTheLargestReportFitsTheLog(t *testing.T) {
	groups, err := newSource(t, Settings{Silence: time.Hour}).Read([]byte(group(MaxAlerts, "")), "")
	if err != nil {
		t.Fatal(err)
	}
	for i, listed := 0, groups[0].report.listed; i < len(listed); i++ {
		listed[i].Start, listed[i].severity, listed[i].resolved = card.At(time.Now()), card.Critical, i%2 == 0
	}
	command, err := groups[0].Command("")
	if err := errors.Join(err, store.Validate(store.Encode(command), store.Format)); err != nil {
		t.Error(err)
	}
}
