package alert

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"text/template"
	"time"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/store"
)

// Settings say where a source's cards go, and what they say.
type Settings struct {
	Channel  card.Destination
	To       card.Audience
	Escalate []card.Escalation
	// Title and Text are Go templates. An empty one keeps the built-in wording.
	Title, Text string
	// Silence is how long the silence button's effect lasts. Zero means no button.
	Silence time.Duration
}

// Source reads the webhooks that are posted under one name.
type Source struct {
	name        string
	settings    Settings
	language    face.Language
	zone        *time.Location
	title, text *template.Template
	log         *slog.Logger
}

// NewSource checks the settings. Cards use the painter's language and zone.
func NewSource(name string, settings Settings, painter face.Painter, log *slog.Logger) (*Source, error) {
	s := &Source{name: name, settings: settings, language: painter.Language, zone: cmp.Or(painter.Zone, time.UTC), log: log}
	var err error
	if s.title, err = parseTemplate("title", settings.Title); err != nil {
		return nil, fmt.Errorf("alerts.%s.title: %w", name, err)
	}
	if s.text, err = parseTemplate("text", settings.Text); err != nil {
		return nil, fmt.Errorf("alerts.%s.text: %w", name, err)
	}
	sample := s.claim(name)
	if err := sample.Prepare(settings.To); err != nil {
		return nil, fmt.Errorf("alerts.%s.%w", name, err)
	}
	return s, nil
}

// Read turns a webhook into a command. Its errors are *card.FieldError.
func (s *Source) Read(body []byte, now time.Time) (store.ReportSeries, error) {
	r, err := parse(body, s.zone)
	if err != nil {
		return store.ReportSeries{}, err
	}
	live := r.Alerts.Firing()
	command := store.ReportSeries{
		Series: r.series(s.name), Live: live.marks(), Gone: r.Alerts.Resolved().marks(), Over: r.over(),
		Newest: card.At(r.Alerts[len(r.Alerts)-1].StartsAt),
	}
	if len(live) == 0 {
		return command, nil
	}
	spec := s.describe(r, live)
	spec.Action = s.silence(r.GroupLabels)
	command.Create = &store.Create{ID: card.NewID(now), Spec: spec, To: s.settings.To}
	return command, command.Create.Spec.Prepare(s.settings.To)
}

func (s *Source) claim(title string) card.Spec {
	return card.Spec{Channel: s.settings.Channel, Rule: card.RuleClaim, Hold: true, Title: title, Escalate: s.settings.Escalate}
}

// silence returns the button, if the group has labels that a silence can match.
// Matchers that are all empty would match every alert, and are refused.
func (s *Source) silence(group labels) *card.Action {
	usable := strings.Join(group.Values(), "") != ""
	payload, err := json.Marshal(group)
	if s.settings.Silence == 0 || !usable || err != nil || len(payload) > card.MaxMetadata {
		return nil
	}
	return &card.Action{Destination: card.Alerts.Named(s.name), Payload: payload, Lasts: s.settings.Silence}
}
