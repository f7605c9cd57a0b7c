package alert

import (
	"cmp"
	"dibs/internal/card"
	"dibs/internal/face"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
)

// detailBudget bounds the bytes that a command spends on describing its alerts.
const detailBudget = 256 << 10

// look returns what the group's cards have in common.
func (g Group) look(live instances) *card.AlertLook {
	s, r := g.source, g.report
	name := cmp.Or(line(r.GroupLabels.name()), line(live[0].Labels.name()), s.name)
	if rule := line(live.inCommon()["rulename"]); rule != "" && isGrafanasOwn(name) {
		name = rule + " (" + name + ")"
	}
	spec := s.claim(cmp.Or(s.render(s.title, r), r.title, name))
	spec.Ref, spec.Text = cmp.Or(line(r.ref), name), s.render(s.text, r)
	spec.HoldFor, spec.Alert = s.settings.HoldFor, &card.Alert{Followed: true, RepeatAfter: s.settings.RepeatAfter}
	if value := line(r.value); value != "" {
		spec.Fields = []card.Field{{Name: s.say("当前值", "Value"), Value: value}}
	}
	look := &card.AlertLook{
		Spec: spec, To: s.settings.To, Unlisted: int(r.TruncatedAlerts),
		SinceRow: s.say("开始", "Since"), PlaceRow: s.say("实例", "Where"), MoreRow: s.say("其余", "More"), MoreText: s.say("另有 %d 个", "%d more"),
	}
	if s.settings.Silence != 0 {
		look.Spec.Action = &card.Action{Destination: card.Alerts.Named(s.name), Lasts: s.settings.Silence}
		look.Labels = g.matchers(live.inCommon())
	}
	return look
}

// isGrafanasOwn reports whether an alert is one that Grafana raises about a rule,
// which only the label "rulename" names.
func isGrafanasOwn(name string) bool { return name == "DatasourceNoData" || name == "DatasourceError" }

func (l labels) name() string { return l["alertname"] }

func (all instances) inCommon() labels {
	common := maps.Clone(all[0].Labels)
	for _, a := range all[1:] {
		maps.DeleteFunc(common, func(name, value string) bool { return a.Labels[name] != value })
	}
	return common
}

// matchers leaves out empty labels, since a silence of only those would match every
// alert. Labels too long to keep give way to the group's, which are among them.
func (g Group) matchers(all labels) (fields []card.Field) {
	size := 0
	for name, value := range all {
		size += len(name) + len(value)
	}
	if size > card.MaxMetadata {
		all = g.report.GroupLabels
	}
	size = 0
	for _, p := range all.SortedPairs() {
		if size += len(p.Name) + len(p.Value); p.Value != "" && size <= card.MaxMetadata {
			fields = append(fields, card.Field(p))
		}
	}
	return fields
}

// addDetails describes as many alerts as the budget allows: first those that a
// card of them all would name, and then the newest, which may get a card of their own.
func (g Group) addDetails(firing []card.Firing, live instances) {
	order := make([]int, len(live))
	for i := range order {
		order[i] = i
	}
	const named = 3
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(firing[b].Severity, firing[a].Severity) })
	rest := order[min(len(order), named):]
	slices.SortFunc(rest, func(a, b int) int { return b - a })

	budget := detailBudget
	for _, i := range slices.Concat([]int{0}, order) {
		if firing[i].Detail != nil {
			continue
		}
		d := g.detail(live[i])
		budget -= 64 + len(d.Place) + len(d.Summary) + len(d.Link)
		for _, label := range d.Labels {
			budget -= 8 + len(label.Name) + len(label.Value)
		}
		if firing[i].Detail = d; budget < 0 {
			return
		}
	}
}

func (g Group) detail(a instance) *card.AlertDetail {
	r := g.report
	d := &card.AlertDetail{
		Severity: line(a.Labels["severity"]), Since: localTime(a.StartsAt), Place: line(a.where()),
		Summary: cut(cmp.Or(r.CommonAnnotations["summary"], a.Annotations["summary"], a.Annotations["description"], a.Annotations["message"]), card.MaxText),
	}
	for _, link := range []string{a.PanelURL, a.DashboardURL, a.GeneratorURL, r.ExternalURL} {
		if d.Link == "" && card.CheckLink("link", link) == nil {
			d.Link = link
		}
	}
	if g.source.settings.Silence != 0 {
		d.Labels = g.matchers(a.Labels)
	}
	return d
}

func (s *Source) say(chinese, english string) string {
	if s.language == face.English {
		return english
	}
	return chinese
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
