package alert

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"text/template"

	"dibs/internal/card"
)

// labels has the methods that Alertmanager's templates use most.
type labels map[string]string

// UnmarshalJSON replaces the labels, so that a repeated member cannot pile them up.
func (l *labels) UnmarshalJSON(data []byte) error {
	*l = nil
	return json.Unmarshal(data, (*map[string]string)(l))
}

func (l labels) size() (bytes int) {
	for name, value := range l {
		bytes += len(name) + len(value)
	}
	return bytes
}

type pair struct{ Name, Value string }

// Names returns the names in order.
func (l labels) Names() []string { return slices.Sorted(maps.Keys(l)) }

// Values returns the values in the order of their names.
func (l labels) Values() (values []string) {
	for _, name := range l.Names() {
		values = append(values, l[name])
	}
	return values
}

// SortedPairs returns the labels in the order of their names.
func (l labels) SortedPairs() (pairs []pair) {
	for _, name := range l.Names() {
		pairs = append(pairs, pair{name, l[name]})
	}
	return pairs
}

// parseTemplate also tries the template out, because a misspelt field shows
// only when it runs, which would be in the middle of an incident.
func parseTemplate(name, text string) (*template.Template, error) {
	t, err := template.New(name).Option("missingkey=zero").Funcs(template.FuncMap{
		"local": localTime, "toUpper": strings.ToUpper, "toLower": strings.ToLower, "trimSpace": strings.TrimSpace,
		"join": func(separator string, parts []string) string { return strings.Join(parts, separator) },
	}).Parse(text)
	if err != nil {
		return nil, err
	}
	sample := report{Status: firing, Alerts: instances{{Status: firing}, {Status: resolved}}}
	// Any other failure may be the sample's own, such as an index beyond its end.
	if err := t.Execute(new(textBuffer), sample); err != nil && strings.Contains(err.Error(), "can't evaluate field") {
		return nil, err
	}
	return t, nil
}

// templateBytes bounds the memory of the firing alerts that a template sees whole,
// and that of the resolved. It is some 2,000 of each.
const templateBytes = 3 << 20

// forTemplates returns the report with its Alerts. Those past templateBytes have only a status.
func (g Group) forTemplates() report {
	r := g.report
	blanks := map[bool]*instance{false: {Status: firing}, true: {Status: resolved}}
	used := map[bool]int{}
	for _, l := range r.listed {
		a := blanks[l.resolved]
		if used[l.resolved] < templateBytes {
			a = new(g.read(l))
			used[l.resolved] += 512 + 64*(len(a.Labels)+len(a.Annotations)) + a.Labels.size() + a.Annotations.size()
		}
		r.Alerts = append(r.Alerts, a)
	}
	if r.inCommon == nil { // The sender knows no groups.
		r.CommonLabels, r.CommonAnnotations = r.Alerts[0].Labels, r.Alerts[0].Annotations
	}
	return r
}

// render returns nothing if the template is empty or fails.
func (s *Source) render(t *template.Template, r report) string {
	var out textBuffer
	if err := t.Execute(&out, r); err != nil && !errors.Is(err, errFull) {
		s.log.Warn("an alert's template failed, so the built-in wording is used", "alerts", s.name, "error", err)
		return ""
	}
	return cut(out.text.String(), card.MaxText)
}

var errFull = errors.New("the text is as long as a card can hold")

// textBuffer stops a template that ranges over a huge group.
type textBuffer struct{ text strings.Builder }

func (b *textBuffer) Write(p []byte) (int, error) {
	if b.text.Len() > card.MaxText {
		return 0, errFull
	}
	b.text.Write(p[:min(len(p), 2*card.MaxText)])
	return len(p), nil
}
