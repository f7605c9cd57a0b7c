package alert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"dibs/internal/card"
	"dibs/internal/face"
)

// instancesShown leaves room for the start and the count, and for the rows that
// a face adds.
const instancesShown = 3

// describe writes the card of a group in which live are firing.
func (s *Source) describe(r report, live instances) card.Spec {
	first := live[0]
	name := cmp.Or(line(r.GroupLabels["alertname"]), line(first.Labels["alertname"]), s.name)
	spec := s.claim(cmp.Or(s.render(s.title, r), name))
	spec.Ref = name
	spec.Alert = &card.Alert{Severity: line(worstSeverity(live))}
	spec.Text = cmp.Or(s.render(s.text, r), cut(summary(r.CommonAnnotations, first.Annotations), card.MaxText))

	if !first.StartsAt.IsZero() {
		spec.Fields = append(spec.Fields, card.Field{Name: s.say("开始", "Since"), Value: localTime(first.StartsAt)})
	}
	shown := 0
	for _, a := range live[:min(len(live), instancesShown)] {
		if where := line(a.where()); where != "" {
			spec.Fields = append(spec.Fields, card.Field{Name: s.say("实例", "Where"), Value: where})
			shown++
		}
	}
	if rest := len(live) - shown + int(r.TruncatedAlerts); rest > 0 && shown+rest > 1 {
		spec.Fields = append(spec.Fields, card.Field{Name: s.say("其余", "More"), Value: fmt.Sprintf(s.say("另有 %d 个", "%d more"), rest)})
	}
	for _, link := range []string{first.PanelURL, first.DashboardURL, first.GeneratorURL, r.ExternalURL} {
		if spec.Link == "" && card.CheckLink("link", link) == nil {
			spec.Link = link
		}
	}
	return spec
}

func (s *Source) say(chinese, english string) string {
	if s.language == face.English {
		return english
	}
	return chinese
}

func summary(common, first labels) string {
	return cmp.Or(common["summary"], first["summary"], first["description"], first["message"])
}

// where tells an alert from the others of its group.
func (a instance) where() string {
	if place := cmp.Or(a.Labels["pod"], a.Labels["instance"]); place != "" {
		return place
	}
	var pairs []string
	for _, name := range a.Labels.Names() {
		if name != "alertname" && name != "severity" && name != "grafana_folder" {
			pairs = append(pairs, name+"="+a.Labels[name])
		}
	}
	return strings.Join(pairs, " ")
}

// worstSeverity ranks an unknown label, such as P1, above a warning: a card
// must not look milder than it is.
func worstSeverity(live instances) string {
	rank := func(a instance) int {
		switch strings.ToLower(a.Labels["severity"]) {
		case "":
			return 0
		case "info", "none":
			return 1
		case "warning", "warn":
			return 2
		case "critical", "fatal", "emergency", "page":
			return 4
		}
		return 3
	}
	return slices.MaxFunc(live, func(a, b instance) int { return rank(a) - rank(b) }).Labels["severity"]
}

// localTime hides the year 1 that stands for "has not ended".
func localTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format("2006-01-02 15:04")
}

// cut shortens text to at most limit bytes, between characters.
func cut(text string, limit int) string {
	text = strings.TrimSpace(strings.ToValidUTF8(text, ""))
	if len(text) <= limit {
		return text
	}
	const ellipsis = "…"
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

// line makes a label fit for a row or a ref.
func line(text string) string {
	return cut(strings.Join(strings.FieldsFunc(text, unicode.IsControl), " "), card.MaxKey)
}
