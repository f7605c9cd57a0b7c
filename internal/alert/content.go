package alert

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"

	"dibs/internal/card"
	"dibs/internal/face"
)

// maxMatchers bounds the labels of a silence.
const maxMatchers = 64

// read returns a listed alert, with its times in the source's zone.
func (g Group) read(l listing) instance {
	a := l.read()
	a.StartsAt, a.EndsAt = a.StartsAt.In(g.source.zone), a.EndsAt.In(g.source.zone)
	return a
}

// look returns what the group's cards have in common. first is one of its firing alerts.
func (g Group) look(first instance) *card.AlertLook {
	s, r := g.source, g.report
	name := cmp.Or(line(r.GroupLabels.name()), line(first.Labels.name()), s.name)
	common := r.inCommon
	if common == nil {
		common = first.Labels
	}
	if rule := line(common["rulename"]); rule != "" && isGrafanasOwn(name) {
		name = line(rule + " (" + name + ")")
	}
	if s.settings.Title+s.settings.Text != "" {
		r = g.forTemplates()
	}
	spec := s.claim(cmp.Or(s.render(s.title, r), r.title, name))
	spec.Ref, spec.Text = cmp.Or(line(r.ref), name), s.render(s.text, r)
	spec.HoldFor, spec.Alert = s.settings.HoldFor, &card.Alert{Followed: true, RepeatAfter: s.settings.RepeatAfter}
	if r.value != "" {
		spec.Fields = []card.Field{{Name: s.say("当前值", "Value"), Value: r.value}}
	}
	look := &card.AlertLook{
		Spec: spec, To: s.settings.To,
		SinceRow: s.say("开始", "Since"), PlaceRow: s.say("实例", "Where"), MoreRow: s.say("其余", "More"), MoreText: s.say("另有 %d 个", "%d more"),
	}
	if s.settings.Silence != 0 {
		look.Spec.Action = &card.Action{Destination: card.Alerts.Named(s.name), Lasts: s.settings.Silence}
		look.Labels = g.matchers(common)
	}
	return look
}

// isGrafanasOwn reports whether an alert is one that Grafana raises about a rule,
// which only the label "rulename" names.
func isGrafanasOwn(name string) bool { return name == "DatasourceNoData" || name == "DatasourceError" }

func (l labels) name() string { return l["alertname"] }

// matchers leaves out empty labels, since a silence of only those would match every
// alert. If there are too many to keep, the group's own stay, and then the shortest.
func (g Group) matchers(all labels) (fields []card.Field) {
	cost := func(p pair) int {
		if _, grouping := g.report.GroupLabels[p.Name]; grouping {
			return 0
		}
		return len(p.Name) + len(p.Value)
	}
	pairs, room := all.SortedPairs(), card.MaxMetadata
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Compare(cost(a), cost(b)) })
	for _, p := range pairs {
		if size := len(p.Name) + len(p.Value); p.Value != "" && size <= room && len(fields) < maxMatchers {
			fields, room = append(fields, card.Field(p)), room-size
		}
	}
	slices.SortFunc(fields, func(a, b card.Field) int { return strings.Compare(a.Name, b.Name) })
	return fields
}

// addDetails describes as many alerts as the budget allows: first those that a
// card of them all would name, and then the newest, which may get a card of their own.
func (g Group) addDetails(firing []card.Firing, live []listing) {
	byAge := make([]int, len(live))
	for i := range byAge {
		byAge[i] = i
	}
	slices.SortStableFunc(byAge, func(a, b int) int { return cmp.Compare(live[a].startsAt, live[b].startsAt) })
	worst := slices.SortedStableFunc(slices.Values(byAge), func(a, b int) int { return cmp.Compare(live[b].severity, live[a].severity) })
	oldest := byAge[0]
	slices.Reverse(byAge)

	budget := card.DetailBudget
	for _, i := range slices.Concat([]int{oldest}, worst[:min(len(worst), card.PlacesShown)], byAge) {
		if firing[i].Detail == nil && budget > 0 {
			firing[i].Detail = g.detail(g.read(live[i]))
			budget -= firing[i].Detail.Size()
		}
	}
}

func (g Group) detail(a instance) *card.AlertDetail {
	r := g.report
	d := &card.AlertDetail{
		Severity: line(a.Labels["severity"]), Since: localTime(a.StartsAt), Place: line(a.where()),
		Summary: cut(cmp.Or(r.CommonAnnotations["summary"], a.Annotations["summary"], a.Annotations["description"], a.Annotations["message"], r.Message), card.MaxText),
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
		if name != "alertname" && name != "severity" && name != "grafana_folder" && a.Labels[name] != "" && len(pairs) < card.MaxKey {
			pairs = append(pairs, line(name)+"="+line(a.Labels[name]))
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
	if text = strings.TrimSpace(text); len(text) <= limit {
		return strings.TrimSpace(strings.ToValidUTF8(text, ""))
	}
	const ellipsis = "…"
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

// line makes a label fit for a row or a ref.
func line(text string) string {
	return cut(strings.Join(strings.FieldsFunc(cut(text, card.MaxText), unicode.IsControl), " "), card.MaxKey)
}
