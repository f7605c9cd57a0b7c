package api

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"dibs/cluster"
	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/view"
	"dibs/store"
)

const (
	reportCall = "report"
	// statusPatience is short because status matters most when nodes are down.
	statusPatience = time.Second
)

func (s *Server) statusRoutes() {
	handle(s, on("GET /v1/status", "get-status", readers(), "Show the cluster, even while it has no leader"), s.getStatus)
	handle(s, on("GET /v1/doctor", "run-doctor", readers(), "Run the checks on every node"), s.runDoctor)
	handle(s, on("GET /v1/whoami", "get-caller", anyone(), "Say whose token this is"), s.getCaller)
}

func (s *Server) getStatus(ctx context.Context, _ *struct{}) (*body[view.Status], error) {
	var status view.Status
	var reports []cluster.Answer[view.Report]
	brief, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	var asking sync.WaitGroup
	asking.Go(func() { status.Current = s.cluster.Sync(brief) == nil })
	asking.Go(func() { reports = cluster.AskAll[view.Report](brief, s.cluster, reportCall, struct{}{}) })
	status.Members = s.members(ctx)
	asking.Wait()

	addReports(&status, reports)
	status.Bots = slices.DeleteFunc(status.Bots, func(b view.Bot) bool { return !callerOf(ctx).mayUse(card.Bot.Named(b.Name)) })
	err := s.cluster.Store().View(func(tx *store.Tx) error {
		status.Cards, status.Queue = cardCounts(tx.Summary()), callerOf(ctx).queue(tx)
		status.Apps = s.apps(ctx, tx, reports)
		return nil
	})
	if status.Current {
		s.addWaits(ctx, status.Queue)
	}
	return answer(status, err)
}

func cardCounts(s store.Summary) view.CardCounts {
	return view.CardCounts{Stored: s.Cards, Unfinished: s.Unfinished, Stale: s.Stale}
}

func (s *Server) members(ctx context.Context) view.Members {
	c := s.cluster.Status(ctx)
	return view.Members{
		Node: c.Node, Cluster: c.Cluster, Leader: c.Leader, Term: c.Term, Format: c.Format, Healthy: c.Healthy,
		Members: view.Map(c.Members, func(m cluster.Member) view.Member {
			return view.Member{
				Name: m.Name, ID: m.ID, Address: m.Address, Role: string(m.Role), Reachable: m.Reachable, Ready: m.Ready,
				Problem: m.Problem, Applied: m.Applied, Lag: m.Lag, Version: m.Version, Format: m.Format,
			}
		}),
	}
}

// addReports merges what each node knows. One that did not answer adds nothing,
// and shows among the members.
func addReports(status *view.Status, reports []cluster.Answer[view.Report]) {
	status.Bots, status.Backups = []view.Bot{}, []view.Backup{}
	intervals := map[time.Time]view.Replies{}
	for _, report := range reports {
		if report.Member == status.Leader {
			for _, bot := range report.Value.Bots {
				bot.EvictedAt = bot.EvictedAt.UTC()
				status.Bots = append(status.Bots, bot)
			}
		}
		if backup := report.Value.Backup; !backup.Last.IsZero() || backup.Error != "" {
			backup.Node, backup.Last = report.Member, backup.Last.UTC()
			status.Backups = append(status.Backups, backup)
			if backup.Last.After(status.LastBackup) {
				status.LastBackup = backup.Last
			}
		}
		for _, r := range report.Value.Replies {
			start := r.Start.UTC()
			sum := intervals[start]
			count := sum.Count + r.Count
			mean := (sum.MeanMS*float64(sum.Count) + r.MeanMS*float64(r.Count)) / float64(max(count, 1))
			intervals[start] = view.Replies{Start: start, Count: count, MeanMS: mean, MaxMS: max(sum.MaxMS, r.MaxMS)}
		}
	}
	status.Replies = view.List(slices.SortedFunc(maps.Values(intervals), func(a, b view.Replies) int { return a.Start.Compare(b.Start) }))
}

func (s *Server) runDoctor(ctx context.Context, _ *struct{}) (*body[view.Doctor], error) {
	findings := view.List(slices.DeleteFunc(s.node.Doctor(ctx), func(f view.Finding) bool { return !callerOf(ctx).mayLearn(f) }))
	failed := slices.ContainsFunc(findings, func(f view.Finding) bool { return f.Level == view.Fail })
	return answer(view.Doctor{OK: !failed, Findings: findings}, nil)
}

// mayLearn reports whether a finding lies within the scope. It goes by the check's name,
// since members of any release report here, and withholds whatever it does not know.
func (c caller) mayLearn(f view.Finding) bool {
	kind, name, _ := strings.Cut(f.Check, ":")
	switch {
	case c.unscoped():
		return true
	case f.About != "":
		return c.mayUse(f.About)
	}
	switch kind {
	case "member", "members", "peers", "cluster", "contents", "data", "clock", "sync", "disk", "port", "certificate", "backup":
		return true // These are about the machines.
	case "callback", "forward", "directory":
		return c.mayUse(card.App.Named(name))
	case "socket":
		return c.mayUse(card.Bot.Named(name))
	}
	return name != "" && c.mayUse(card.Destination(f.Check))
}

func (s *Server) getCaller(ctx context.Context, _ *struct{}) (*body[view.Caller], error) {
	c := callerOf(ctx)
	painter := c.setup.Painter
	return answer(view.Caller{
		Name: c.name, Role: string(c.Role),
		Apps: c.usable(card.App), Bots: c.usable(card.Bot), Backends: c.usable(card.Backend), Alerts: view.List(c.usableAlerts()),
		Language: string(cmp.Or(painter.Language, face.Chinese)), TimeZone: painter.Zone.String(), Format: s.cluster.Store().Format(),
	}, nil)
}
