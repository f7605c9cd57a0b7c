package alert

import (
	"cmp"
	"fmt"
	"maps"
)

// webhook is the body of Alertmanager's and Grafana's webhooks.
type webhook struct {
	report
	// Up to version 7, Grafana sends these in place of alerts.
	RuleID                   int64
	RuleName, RuleURL, State string
	Tags                     labels
	EvalMatches              []struct{ Metric string }
}

func parseWebhook(body []byte, _ string) ([]report, error) {
	var w webhook
	if err := decode(body, &w); err != nil {
		return nil, err
	}
	if len(w.Alerts) == 0 && w.RuleName != "" && w.State != "" {
		return w.oldGrafana(), nil
	}
	if len(w.Alerts) == 0 {
		return nil, wrong("alerts", "is missing or empty")
	}
	for i := range w.Alerts {
		a := &w.Alerts[i]
		if a.Status = cmp.Or(a.Status, w.Status); a.Status != firing && a.Status != resolved {
			return nil, wrong(fmt.Sprintf("alerts[%d].status", i), `must be "firing" or "resolved"`)
		}
		if a.Annotations["summary"]+a.Annotations["description"]+a.Annotations["message"] == "" && w.Message != "" {
			a.Annotations = withMessage(a.Annotations, w.Message)
		}
	}
	return []report{w.report}, nil
}

func withMessage(annotations labels, message string) labels {
	all := labels{"message": message}
	maps.Copy(all, annotations)
	return all
}

func (w webhook) oldGrafana() []report {
	key := fmt.Sprint("rule ", w.RuleID, " ", w.RuleName)
	a := instance{Status: firing, Labels: labels{}, Annotations: withMessage(nil, w.Message), Fingerprint: key, PanelURL: w.RuleURL}
	maps.Copy(a.Labels, w.Tags)
	if a.Labels["alertname"] = w.RuleName; len(w.EvalMatches) > 0 {
		a.Labels["instance"] = cmp.Or(a.Labels["instance"], w.EvalMatches[0].Metric)
	}
	switch w.State {
	case "pending":
		return nil
	case "ok", "paused":
		a.Status = resolved
	}
	r := alone(a, key)
	r.OrgID, r.Title, r.Message, r.timeless = w.OrgID, w.Title, w.Message, true
	return []report{r}
}
