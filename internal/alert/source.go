package alert

import (
	"cmp"
	"fmt"
	"log/slog"
	"text/template"
	"time"

	"dibs/internal/card"
	"dibs/internal/face"
)

// Settings say where a source's cards go, and what they say.
type Settings struct {
	Channel  card.Destination
	To       card.Audience
	Escalate []card.Escalation
	// Title and Text are Go templates. An empty one keeps the built-in wording.
	Title, Text string
	// Silence is how long the silence button's effect lasts. Zero means no button.
	Silence              time.Duration
	Format               Format
	HoldFor, RepeatAfter time.Duration
}

// Source reads the webhooks that are posted under one name.
type Source struct {
	name        string
	settings    Settings
	language    face.Language
	zone        *time.Location
	title, text *template.Template
	log         *slog.Logger
	// digest changes with the settings, so that a repeated report brings them to its group.
	digest uint64
}

// NewSource checks the settings. Cards use the painter's language and zone.
func NewSource(name string, settings Settings, painter face.Painter, log *slog.Logger) (*Source, error) {
	s := &Source{name: name, settings: settings, language: painter.Language, zone: cmp.Or(painter.Zone, time.UTC), log: log}
	s.digest = digest(fmt.Append(nil, settings, s.language, s.zone))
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

// Format is the kind of body that the source takes.
func (s *Source) Format() Format { return cmp.Or(s.settings.Format, Alertmanager) }

// Read returns the groups that a body reports on. An event that names none gets
// spareKey. The body is the groups' from then on. Errors are *card.FieldError.
func (s *Source) Read(body []byte, spareKey string) ([]Group, error) {
	reports, err := s.Format().parse(body, spareKey)
	groups := make([]Group, len(reports))
	for i, r := range reports {
		groups[i] = s.group(r)
	}
	return groups, err
}

func (s *Source) claim(title string) card.Spec {
	return card.Spec{Channel: s.settings.Channel, Rule: card.RuleClaim, Hold: true, Title: title, Escalate: s.settings.Escalate}
}
