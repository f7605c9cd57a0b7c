package api

import (
	"crypto/sha256"
	"log/slog"
	"maps"
	"slices"

	"dibs/internal/alert"
	"dibs/internal/card"
	"dibs/internal/face"
)

// Settings is what can change while a server runs.
type Settings struct {
	AdminTokens []string
	Clients     map[string]Client
	// Destinations are all that are configured.
	Destinations []card.Destination
	// CorpIDs holds the company of each app.
	CorpIDs map[string]string
	// Backends holds the events that each backend hears.
	Backends map[string][]card.EventType
	// BotApps holds the app through which each bot learns who pressed, which may be empty.
	BotApps map[string]string
	Alerts  map[string]alert.Settings
	Painter face.Painter
	// MaxBacklog refuses new cards for a destination with this many jobs waiting.
	MaxBacklog int
}

// Check returns the error that New or Reload would.
func (s Settings) Check() error {
	_, err := newSetup(s, slog.New(slog.DiscardHandler))
	return err
}

// setup is settings made ready for use. It is never changed.
type setup struct {
	Settings
	credentials []credential
	sources     map[string]*alert.Source
}

func newSetup(settings Settings, log *slog.Logger) (*setup, error) {
	s := &setup{Settings: settings, sources: map[string]*alert.Source{}}
	admit := func(name string, client Client) {
		for _, token := range client.Tokens {
			s.credentials = append(s.credentials, credential{sha256.Sum256([]byte(token)), name, client})
		}
	}
	admit("admin", Client{Tokens: settings.AdminTokens, Role: RoleAdmin})
	for name, client := range settings.Clients {
		admit(name, client)
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Alerts)) {
		source, err := alert.NewSource(name, settings.Alerts[name], settings.Painter, log)
		if err != nil {
			return nil, err
		}
		s.sources[name] = source
	}
	return s, nil
}

func (s *setup) configured(d card.Destination) bool {
	return d == card.Adoption || slices.Contains(s.Destinations, d)
}
