package node

import (
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"dibs/cluster"
	"dibs/internal/alert"
	"dibs/internal/api"
	"dibs/internal/bot"
	"dibs/internal/card"
	"dibs/internal/config"
	"dibs/internal/face"
	"dibs/internal/people"
	"dibs/internal/view"
	"dibs/internal/wecom"
	"dibs/updater"
	"dibs/webhook"
)

const alertmanagerTimeout = 10 * time.Second

// LoadConfig is config.Load, with the checks that only the parts can make.
func LoadConfig(path string) (*config.Config, error) {
	cfg, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	for _, name := range names(cfg.Alerts) {
		if _, err := alert.NewSource(name, alertSettings(cfg.Alerts[name]), painter(cfg), slog.New(slog.DiscardHandler)); err != nil {
			// The error begins with the key that it is about.
			key, message, _ := strings.Cut(err.Error(), ": ")
			return nil, cfg.Fault(key, message)
		}
	}
	return cfg, nil
}

// Destinations lists everywhere that cfg can send work, in order.
func Destinations(cfg *config.Config) []card.Destination {
	all := slices.Concat(
		view.Map(names(cfg.Apps), card.App.Named),
		view.Map(names(cfg.Bots), card.Bot.Named),
		view.Map(names(cfg.Backends), card.Backend.Named),
		view.Map(names(cfg.Feeds), card.Feed.Named),
		view.Map(names(alertmanagers(cfg)), card.Alerts.Named),
	)
	slices.Sort(all)
	return all
}

func names[T any](sections map[string]T) []string { return slices.Sorted(maps.Keys(sections)) }

func convert[From, To any](sections map[string]From, to func(From) To) map[string]To {
	out := make(map[string]To, len(sections))
	for name, section := range sections {
		out[name] = to(section)
	}
	return out
}

func reveal(secrets []config.Secret) []string { return view.Map(secrets, config.Secret.Reveal) }

func peerList(cfg *config.Config) []cluster.Peer {
	return view.Map(names(cfg.Peers), func(name string) cluster.Peer { return cluster.Peer{Name: name, Address: cfg.Peers[name]} })
}

func peerTLS(cfg *config.Config) cluster.TLSFiles {
	return cluster.TLSFiles{CA: cfg.TLS.PeerCAFile, Cert: cfg.TLS.Peer.CertFile, Key: cfg.TLS.Peer.KeyFile}
}

func painter(cfg *config.Config) face.Painter {
	return face.Painter{Language: face.Language(cfg.Language), Zone: cfg.TimeZone}
}

func hears(backend config.Backend) []card.EventType {
	return view.Map(backend.Events, func(event string) card.EventType { return card.EventType(event) })
}

func appSettings(cfg *config.Config) map[string]wecom.AppSettings {
	return convert(cfg.Apps, func(a config.App) wecom.AppSettings {
		return wecom.AppSettings{CorpID: a.CorpID, AgentID: a.AgentID, Secret: a.Secret.Reveal(), APIURL: a.APIURL, Proxy: a.Proxy, Roots: a.Roots}
	})
}

func peopleSettings(cfg *config.Config) map[string]people.App {
	return convert(cfg.Apps, func(a config.App) people.App {
		return people.App{CorpID: a.CorpID, Secret: a.Secret.Reveal(), Directory: a.Directory, Every: a.DirectoryEvery}
	})
}

func webhookSettings(cfg *config.Config) webhook.Settings {
	return webhook.Settings{Apps: convert(cfg.Apps, func(a config.App) webhook.App {
		app := webhook.App{CorpID: a.CorpID, AgentID: a.AgentID, ForwardURL: a.ForwardURL}
		for _, key := range a.Keys {
			app.Keys = append(app.Keys, webhook.Key{Token: key.Token.Reveal(), AESKey: key.AESKey.Reveal()})
		}
		if adopt := a.Adopt; adopt != nil {
			app.Adopt = &webhook.Adopt{Keys: adopt.Keys, TaskPrefix: adopt.TaskPrefix, Backend: adopt.Backend, Hears: hears(cfg.Backends[adopt.Backend])}
		}
		return app
	})}
}

func botSettings(cfg *config.Config) bot.Settings {
	return bot.Settings{Bots: convert(cfg.Bots, func(b config.Bot) bot.Bot {
		return bot.Bot{
			BotSettings: wecom.BotSettings{BotID: b.BotID, Secret: b.Secret.Reveal(), URL: b.URL, Proxy: b.Proxy, Roots: b.Roots},
			App:         b.App,
		}
	})}
}

func updaterSettings(cfg *config.Config, painter face.Painter) updater.Settings {
	endpoint := func(e config.Endpoint) updater.Endpoint {
		return updater.Endpoint{Retry: updater.Retry(e.Retry), URL: e.URL, Secrets: reveal(e.Secrets), Timeout: e.Timeout, Roots: e.Roots}
	}
	return updater.Settings{
		Painter:   painter,
		Retention: cfg.Retention,
		Apps: convert(cfg.Apps, func(a config.App) updater.App {
			return updater.App{Retry: updater.Retry(a.Retry), DailyLimit: a.DailyLimit}
		}),
		Bots:     convert(cfg.Bots, func(b config.Bot) updater.Bot { return updater.Bot{Retry: updater.Retry(b.Retry), App: b.App} }),
		Backends: convert(cfg.Backends, func(b config.Backend) updater.Endpoint { return endpoint(b.Endpoint) }),
		Feeds: convert(cfg.Feeds, func(f config.Feed) updater.Feed {
			return updater.Feed{Endpoint: endpoint(f.Endpoint), Window: f.Window}
		}),
		Alertmanagers: convert(alertmanagers(cfg), endpoint),
	}
}

func apiSettings(cfg *config.Config, painter face.Painter) api.Settings {
	return api.Settings{
		BotApps:     convert(cfg.Bots, func(b config.Bot) string { return b.App }),
		AdminTokens: reveal(cfg.AdminTokens),
		Clients: convert(cfg.Clients, func(c config.Client) api.Client {
			return api.Client{Tokens: reveal(c.Tokens), Role: api.Role(c.Role), Apps: c.Apps, Bots: c.Bots, Backends: c.Backends, Alerts: c.Alerts}
		}),
		Destinations: Destinations(cfg),
		CorpIDs:      convert(cfg.Apps, func(a config.App) string { return a.CorpID }),
		Backends:     convert(cfg.Backends, hears),
		Alerts:       convert(cfg.Alerts, alertSettings),
		Painter:      painter,
		MaxBacklog:   cfg.MaxBacklog,
	}
}

func alertSettings(a config.Alert) alert.Settings {
	s := alert.Settings{Channel: card.App.Named(a.App), To: card.Audience(a.To), Title: a.Title, Text: a.Text, Format: alert.Format(a.Format), HoldFor: a.HoldFor, RepeatAfter: a.RepeatAfter}
	if a.Bot != "" {
		s.Channel = card.Bot.Named(a.Bot)
	}
	for _, step := range a.Escalate {
		s.Escalate = append(s.Escalate, card.Escalation{After: step.After, To: card.Audience(step.To)})
	}
	if a.AlertmanagerURL != "" {
		s.Silence = a.Silence
	}
	return s
}

// alertmanagers are where silences go, for the alert sources that make them.
func alertmanagers(cfg *config.Config) map[string]config.Endpoint {
	all := map[string]config.Endpoint{}
	for name, a := range cfg.Alerts {
		if a.AlertmanagerURL != "" {
			// Until the job is given up, nobody is told that the alert is not silenced,
			// and its escalation stands still.
			retry := config.Retry{Attempts: 4, RetryFor: 20 * time.Second}
			all[name] = config.Endpoint{URL: a.AlertmanagerURL, Timeout: alertmanagerTimeout, Roots: a.Roots, Retry: retry}
		}
	}
	return all
}
