package upgrade

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"dibs/internal/card"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

// Each card goes to the next team, since a person is sent only 30 a minute.
const teams, teamSize = 300, 3

// site is a cluster whose files the previous release wrote, and the company that it serves.
type site struct {
	*rig.Cluster
	t                 *testing.T
	previous, current rig.Binary
	erp               *rig.Backend // leaves each card to be completed by an order
	// These never answer, so each new leader sends them their first request again.
	slowBackend, slowFeed *rig.Backend
}

// prepare starts nothing. Its nodes run the previous release.
func prepare(t *testing.T, nodes int) *site {
	never := func(_ http.ResponseWriter, r *http.Request, _ rig.Call) { <-r.Context().Done() }
	later := func(w http.ResponseWriter, _ *http.Request, _ rig.Call) { w.WriteHeader(http.StatusAccepted) }
	s := &site{t: t, erp: rig.StartBackend(t, later), slowBackend: rig.StartBackend(t, never), slowFeed: rig.StartBackend(t, never)}
	s.previous, s.current = releases(t)
	s.Cluster = rig.Prepare(t, rig.Options{
		Binary: s.previous, Nodes: nodes, Company: rig.StartCompany(t, wecomsim.Config{NoRateLimits: true}, teams*teamSize),
		// With so short a log, a node that joins is sent the whole store.
		Config: "raft.keep_entries = 16\n" + s.erp.Section("backends.erp") +
			s.slowBackend.Section("backends.slow") + "timeout = \"1h\"\n" +
			s.slowFeed.Section("feeds.slow") + "timeout = \"1h\"\nwindow = \"10ms\"\n",
	})
	return s
}

// startAll starts the nodes that are not running, and waits until any one may be stopped.
func (s *site) startAll() {
	s.t.Helper()
	rig.Check(s.t, s.Start(s.t.Context()))
	rig.Eventually(s.t, func() error {
		members, err := rig.Get[view.Members](s.t.Context(), s.API(), "/v1/members")
		if err == nil && !members.Healthy {
			return fmt.Errorf("not healthy: %+v", members)
		}
		return err
	})
}

// install is one step of a rolling upgrade, or of the way back.
func (s *site) install(n *rig.Node, release rig.Binary) {
	s.t.Helper()
	rig.Check(s.t, n.Stop())
	n.Binary = release
	s.startAll()
}

func (s *site) lead(n *rig.Node) {
	s.t.Helper()
	s.on(n, 0, "member", "transfer", n.Name)
}

// on runs a command of a node's own release there, wants an exit code, and returns what it printed.
func (s *site) on(n *rig.Node, code int, args ...string) string {
	s.t.Helper()
	result := n.Run(s.t.Context(), args...)
	if result.Code != code {
		s.t.Fatalf("dibs %s on %s: exit code %d, want %d: %v\n%s", strings.Join(args, " "), n.Name, result.Code, code, result.Err, result.Stdout)
	}
	return result.Stdout + result.Stderr
}

func (s *site) wantText(text, part string) {
	s.t.Helper()
	if !strings.Contains(text, part) {
		s.t.Fatalf("no %q in:\n%s", part, text)
	}
}

func (s *site) team(i int64) []string { return s.Company.Users[i%teams*teamSize:][:teamSize] }

func claimFor(users []string) view.NewCard {
	return view.NewCard{App: rig.AppName, Rule: card.RuleClaim, Title: "工单", To: view.Audience{Users: users}}
}

// wantFormat checks the format in force on each running node, by what it says and
// by whether it takes a card that needs a later one than the previous release's.
func (s *site) wantFormat(format int) {
	s.t.Helper()
	urgent := claimFor(s.team(0))
	urgent.Priority = card.High
	for _, n := range s.Nodes {
		if !n.Running() {
			continue
		}
		created, err := n.Create(s.t.Context(), urgent)
		switch status := rig.StatusOf(err); {
		case n.Binary == s.previous && status == http.StatusUnprocessableEntity:
		case format == previousFormat && status == http.StatusConflict:
			s.wantText(err.Error(), "dibs member raise-format")
		case format == previousFormat || err != nil || created.Priority != card.High:
			s.t.Fatalf("at format %d, a card with a priority on %s gave %q and %v", format, n.Name, created.Priority, err)
		}
		if got := rig.Must(n.Status(s.t.Context()))(s.t).Format; got != format {
			s.t.Fatalf("%s is at format %d, want %d", n.Name, got, format)
		}
	}
}

// post asks as a careful caller would: under a key, and of one node after another from
// the first that is given, for as long as they are down or have no leader.
func (s *site) post(ctx context.Context, first int64, key, path string, body any) (answer view.Detail, err error) {
	unanswered := rig.Poll(ctx, rig.Patience, func() error {
		n := s.Nodes[first%int64(len(s.Nodes))]
		first++
		answer, err = rig.Post[view.Detail](ctx, n.WithKey(key), path, body)
		if status := rig.StatusOf(err); status == 0 || status == http.StatusServiceUnavailable {
			return err
		}
		return nil
	})
	return answer, cmp.Or(unanswered, err)
}
