package node

import (
	"context"
	"fmt"
	"strings"
	"time"

	"dibs/cluster"
	"dibs/internal/alert"
	"dibs/internal/card"
	"dibs/internal/config"
	"dibs/internal/page"
	"dibs/internal/people"
	"dibs/internal/view"
	"dibs/store"
)

const (
	callAppState = "node.appstate"
	// peerPatience bounds a wait for other nodes that can be done without.
	peerPatience = time.Second
)

// appStateNews travels between nodes while the format cannot store it.
type appStateNews struct {
	App   string         `json:"app"`
	State store.AppState `json:"state"`
}

func (n *Node) openPeople(cfg *config.Config) {
	n.names = people.Names{Store: n.cluster.Store(), Apps: n.apps}
	n.people = people.New(peopleSettings(cfg), people.Options{Cluster: n.cluster, Apps: n.apps, Logger: n.log, TellPeers: n.tellAppState})
	cluster.Handle(n.cluster, callAppState, func(_ context.Context, news appStateNews) (struct{}, error) {
		n.people.AppStates.Remember(news.App, news.State)
		return struct{}{}, nil
	})
}

// tellAppState passes over a node that is down, or of the first release.
func (n *Node) tellAppState(ctx context.Context, app string, state store.AppState) {
	ctx, cancel := context.WithTimeout(ctx, peerPatience)
	defer cancel()
	cluster.AskAll[struct{}](ctx, n.cluster, callAppState, appStateNews{app, state})
}

// Namer names the people on a channel's cards.
func (n *Node) Namer(channel card.Destination) people.Namer {
	return n.names.For(channel, n.config.Load().Bots[channel.Name()].App)
}

// readings are those of directories that this node has under way.
func (n *Node) readings() map[string]view.Progress {
	all := map[string]view.Progress{}
	for app := range n.config.Load().Apps {
		if done, total, reading := n.people.Directories.Progress(app); reading {
			all[app] = view.Progress{Done: done, Total: total}
		}
	}
	return all
}

// appStatus is how an app and its directory stand.
type appStatus struct {
	store.AppState
	name      string
	directory people.Status
}

func (n *Node) readApps() (apps []appStatus, err error) {
	err = n.cluster.Store().View(func(tx *store.Tx) error {
		apps = view.Map(names(n.config.Load().Apps), func(name string) appStatus {
			return appStatus{n.people.AppStates.State(tx, name), name, n.people.Directories.Status(tx, name)}
		})
		return nil
	})
	return apps, err
}

// checkApps leaves a store that cannot be read to the check of the queue.
func (n *Node) checkApps(ctx context.Context, f *findings, cfg *config.Config) {
	if n.Leader() != "" {
		ctx, cancel := context.WithTimeout(ctx, peerPatience)
		defer cancel()
		_ = n.cluster.Sync(ctx) // Failing that, this node's copy will do.
	}
	format := n.cluster.Store().Format()
	f.checkWaitingSettings(cfg, format)
	apps, _ := n.readApps()
	for _, app := range apps {
		f.checkAppState(app, cfg.TimeZone)
		if app.directory.On && format >= 2 {
			f.checkDirectory(app.name, app.directory)
		}
	}
}

func (f *findings) checkAppState(app appStatus, zone *time.Location) {
	switch check := string(card.App.Named(app.name)); {
	case app.Disabled:
		f.fail(check, "enable it again in WeCom's admin console", "WeCom has disabled the app, so it can send nothing")
	case app.Warned:
		when := "soon"
		if app.DisableAt != 0 {
			when = "at " + app.DisableAt.Time().In(zone).Format(time.DateTime)
		}
		f.warn(check, "have people use it before then, and see the app's page in WeCom's admin console", "WeCom will disable the app %s, since it is long unused", when)
	}
}

// checkDirectory never fails, since cards go without one.
func (f *findings) checkDirectory(app string, d people.Status) {
	check := "directory:" + app
	stored := fmt.Sprintf("%d people in %d departments, read %s ago", d.People, d.Departments, since(d.ReadAt))
	switch {
	case d.Failure != nil && d.ReadAt.IsZero():
		f.warn(check, d.Failure.Cure, "%s; cards go without it", d.Failure.Cause)
	case d.Failure != nil:
		f.warn(check, d.Failure.Cure, "%s; the last good one stays in use: %s", d.Failure.Cause, stored)
	case d.ReadAt.IsZero():
		f.warn(check, "'dibs directory sync "+app+"' waits for it", "has not been read yet")
	default:
		f.ok(check, "%s", stored)
	}
	for _, oddity := range d.Oddities {
		f.warn(check, oddity.Cure, "%s", oddity.Cause)
	}
}

// laterSetting is a key of the config that does nothing below some format.
type laterSetting struct {
	key    string
	format int
	used   bool
}

// laterSettings needs a line for each such key.
func laterSettings(cfg *config.Config) (all []laterSetting) {
	for _, name := range names(cfg.Apps) {
		app, section := cfg.Apps[name], "apps."+name+"."
		all = append(all,
			laterSetting{section + "directory", 2, app.Directory},
			laterSetting{section + "daily_limit", 2, app.DailyLimit > 0},
			laterSetting{section + "page_url", page.Format, app.PageURL != ""},
		)
	}
	for _, name := range names(cfg.Alerts) {
		source, section := cfg.Alerts[name], "alerts."+name+"."
		all = append(all,
			laterSetting{section + "format", 2, source.Format != string(alert.Alertmanager)},
			laterSetting{section + "hold_for", 2, source.HoldFor > 0},
			laterSetting{section + "repeat_after", 2, source.RepeatAfter > 0},
			laterSetting{section + "to.rota", 2, source.To.Rota != ""},
		)
		for i, step := range source.Escalate {
			all = append(all, laterSetting{fmt.Sprintf("%sescalate[%d].to.rota", section, i), 2, step.To.Rota != ""})
		}
	}
	return all
}

func (f *findings) checkWaitingSettings(cfg *config.Config, format int) {
	var waiting []string
	for _, s := range laterSettings(cfg) {
		if s.used && s.format > format {
			waiting = append(waiting, s.key)
		}
	}
	if len(waiting) > 0 {
		f.warn("format", "once every node is upgraded, run 'dibs member raise-format'", "these settings do nothing at format %d: %s", format, strings.Join(waiting, ", "))
	}
}
