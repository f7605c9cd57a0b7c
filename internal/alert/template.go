package alert

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"text/template"

	"dibs/internal/card"
)

// labels has the methods that Alertmanager's templates use most.
type labels map[string]string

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
	return b.text.Write(p)
}
