package upgrade

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"dibs/internal/e2e/rig"
	"dibs/store"
)

func TestUpgrade_UnderLoad(t *testing.T) {
	t.Parallel()
	s := prepare(t, 3)
	n1, n2, n3 := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	s.startAll()
	s.lead(n1)
	early := s.leaveWorkBehind()
	load := s.startLoad()
	stage := func(name string, format int, reach func()) {
		t.Helper()
		t.Log(name)
		reach()
		load.goesOn()
		s.wantFormat(format)
		s.wantFirstResults(early)
		load.wantSameContents()
	}

	stage("an old leader, and a new follower", previousFormat, func() {
		s.install(n3, s.current)
		s.wantText(s.on(n3, 1, "member", "raise-format"), "upgrade it first")
		s.on(n1, 0, "doctor")
		s.on(n3, 0, "doctor")
	})
	stage("a snapshot from the old release to the new", previousFormat, func() { s.installSnapshot(n3, n1) })
	stage("a new leader, and old followers", previousFormat, func() { s.wantCallsRepeatedBy(n3) })
	stage("a snapshot from the new release to the old", previousFormat, func() { s.installSnapshot(n2, n3) })
	stage("a step back, by the leader", previousFormat, func() {
		s.install(n2, s.current)
		s.install(n3, s.previous)
		s.lead(n2)
		s.wantCallsRepeatedBy(n3)
	})
	stage("every node upgraded", previousFormat, func() {
		s.install(n3, s.current)
		s.install(n1, s.current)
	})
	stage("the raise, with the leader killed", store.Format, func() {
		// First as it proposes the raise, which may or may not take effect. If it
		// does not, then again once it is committed, before the followers have heard so.
		for _, moment := range []string{"raising the format", "raised the format"} {
			s.lead(n1)
			format := s.killDuringRaise(n1, n2, moment)
			load.goesOn()
			s.startAll()
			if format == store.Format {
				break
			}
		}
		s.wantFormat(store.Format)
		s.wantText(s.on(n2, 0, "member", "raise-format"), fmt.Sprint("format ", store.Format))
		s.lead(n2)
		s.wantCallsRepeatedBy(n1)
	})
	load.finish()
	s.wantTurnedAway(n3)
}

// installSnapshot has a node rejoin with no data. Until the leader has first cut its log,
// that brings the node up to date instead.
func (s *site) installSnapshot(n, leader *rig.Node) {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		s.lead(leader)
		sent, received := len(leader.Log()), len(n.Log())
		rig.Check(s.t, errors.Join(n.Stop(), n.Wipe()))
		s.startAll()
		if !strings.Contains(leader.Log()[sent:], "sending the store") || !strings.Contains(n.Log()[received:], "received the whole store") {
			return fmt.Errorf("%s sent no snapshot to %s", leader.Name, n.Name)
		}
		return nil
	})
}

// killDuringRaise kills the leader when it logs a message, and returns the format on
// which the others then agree.
func (s *site) killDuringRaise(leader, follower *rig.Node, message string) int {
	s.t.Helper()
	seen := len(leader.Log())
	var asking sync.WaitGroup
	defer asking.Wait()
	asking.Go(func() { _ = follower.Call(s.t.Context(), http.MethodPut, "/v1/format", nil, nil) })
	// With pauses, the kill would come too late.
	for began := time.Now(); !strings.Contains(leader.Log()[seen:], message); {
		if time.Since(began) > rig.Patience {
			s.t.Fatalf("the leader has not logged %q", message)
		}
	}
	leader.Kill()
	next := rig.Must(s.Leader(s.t.Context()))(s.t)
	format := rig.Must(next.Status(s.t.Context()))(s.t).Format
	s.t.Logf("  a kill at %q left format %d", message, format)
	s.wantFormat(format)
	return format
}

// wantTurnedAway starts the previous release on a node's data, and then on none.
func (s *site) wantTurnedAway(n *rig.Node) {
	s.t.Helper()
	rig.Check(s.t, n.Stop())
	n.Binary = s.previous
	s.wantText(s.on(n, 1, "serve"), "install a newer dibs")

	rig.Check(s.t, errors.Join(n.Wipe(), n.Start()))
	why := fmt.Sprintf("%s supports format %d but the cluster uses %d; upgrade it first", n.Name, previousFormat, store.Format)
	rig.Eventually(s.t, func() error {
		if err := n.Ready(s.t.Context()); err == nil || !strings.Contains(err.Error(), why) {
			return errors.Join(errors.New("the node is not told why it cannot join"), err)
		}
		return nil
	})
	s.wantText(s.on(s.Others(n)[0], 1, "member", "add", n.PeerAddress), why)
	s.install(n, s.current)
	s.wantFormat(store.Format)
}

func TestFounding_WithAnOldNodeKeepsTheOldFormat(t *testing.T) {
	t.Parallel()
	for name, old := range map[string]int{"the old node founds": 0, "a new node founds": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := prepare(t, 2)
			s.Nodes[1-old].Binary = s.current
			s.startAll()
			s.wantFormat(previousFormat)
			rig.Check(t, s.SameContents(t.Context()))

			// Being upgraded, and still empty, does not make it a new cluster.
			s.install(s.Nodes[old], s.current)
			s.wantFormat(previousFormat)
			s.on(s.Nodes[old], 0, "member", "raise-format")
			s.wantFormat(store.Format)
		})
	}
}

func TestRestore_BetweenReleases(t *testing.T) {
	t.Parallel()
	newest, older := filepath.Join(t.TempDir(), "newest.backup"), filepath.Join(t.TempDir(), "older.backup")
	fresh := prepare(t, 1)
	fresh.Nodes[0].Binary = fresh.current
	fresh.startAll()
	fresh.wantFormat(store.Format)
	fresh.on(fresh.Nodes[0], 0, "backup", "--out", newest)

	s := prepare(t, 2)
	old, upgraded := s.Nodes[0], s.Nodes[1]
	upgraded.Binary = s.current
	s.startAll()
	id := rig.Must(old.Create(t.Context(), claimFor(s.team(0))))(t).ID
	s.on(upgraded, 0, "backup", "--out", older)
	for _, n := range s.Nodes { // Each release cancels the open card, and the other takes its store.
		s.wantText(s.on(n, 0, "restore", "--force", older), "1 unfinished cards were cancelled")
		rig.Check(t, s.SameContents(t.Context()))
	}
	s.wantText(s.on(upgraded, 1, "restore", "--force", newest), old.Name+" supports only format 1; upgrade it first")
	s.wantText(s.on(old, 1, "restore", "--force", newest), "install a newer dibs")
	s.wantFormat(previousFormat)

	fresh.on(fresh.Nodes[0], 0, "restore", "--force", older)
	fresh.wantFormat(store.Format)
	rig.Must(fresh.API().Card(t.Context(), id))(t)

	s.install(old, s.current)
	s.on(old, 0, "restore", "--force", newest)
	s.wantFormat(store.Format)
}
