package alert

import (
	"cmp"
	"fmt"
	"maps"
)

// webhook is the body of Alertmanager's and Grafana's webhooks.
type webhook struct {
	report
	Parts []part `json:"alerts"`
	// Up to version 7, Grafana sends these in place of alerts.
	RuleID                   int64
	RuleName, RuleURL, State string
	Tags                     labels
	EvalMatches              [1]struct{ Metric string }
}

// webhookAlert is one of a webhook's alerts.
type webhookAlert struct {
	instance
	StartsAt, EndsAt timestamp
}

// within returns the alert as one of a report with the given status.
func (w webhookAlert) within(status string) instance {
	a := w.instance
	a.Status, a.StartsAt, a.EndsAt = cmp.Or(a.Status, status), w.StartsAt.Time, w.EndsAt.Time
	return a
}

func parseWebhook(body []byte, _ string) ([]report, error) {
	var w webhook
	err := decode("", body, &w)
	switch {
	case err != nil:
		return nil, err
	case len(w.Parts) == 0 && w.RuleName != "" && w.State != "":
		return w.oldGrafana(), nil
	case len(w.Parts) == 0:
		return nil, wrong("alerts", "is missing or empty")
	}
	r, status := w.report, w.Status
	r.listed = make([]listing, 0, len(w.Parts))
	for i, p := range w.Parts {
		var given webhookAlert
		if err := decode("alerts", p, &given); err != nil {
			return nil, err
		}
		a := given.within(status)
		if a.Status != firing && a.Status != resolved {
			return nil, wrong(fmt.Sprintf("alerts[%d].status", i), `must be "firing" or "resolved"`)
		}
		r.list(a, func() instance { return decodeAgain[webhookAlert](p).within(status) })
		switch {
		case a.Status == resolved:
		case r.inCommon == nil:
			r.inCommon = labels{}
			maps.Copy(r.inCommon, a.Labels)
		default:
			maps.DeleteFunc(r.inCommon, func(name, value string) bool { return a.Labels[name] != value })
		}
	}
	return []report{r}, nil
}

func (w webhook) oldGrafana() []report {
	a := instance{
		Status: firing, Labels: labels{}, Annotations: labels{"message": w.Message},
		Fingerprint: fmt.Sprint("rule ", w.RuleID, " ", short(w.RuleName)), PanelURL: w.RuleURL,
	}
	maps.Copy(a.Labels, w.Tags)
	a.Labels["alertname"], a.Labels["instance"] = w.RuleName, cmp.Or(a.Labels["instance"], w.EvalMatches[0].Metric)
	switch w.State {
	case "pending":
		return nil
	case "ok", "paused":
		a.Status = resolved
	}
	r := report{OrgID: w.OrgID, Title: w.Title, Message: w.Message, timeless: true}
	return []report{r.alone(a, func() instance { return a })}
}
