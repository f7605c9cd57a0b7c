//go:build system

package ops

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"testing"

	"dibs/internal/card"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
)

func TestSkip_IsTheWayBackFromAPanic(t *testing.T) {
	t.Parallel()
	bug := rig.PanicOn("POISON")
	s := start(t, rig.Options{Binary: rig.BuildPatched(t, bug), Prepare: func(_ *rig.Cluster, n *rig.Node) error {
		n.Env = []string{bug.Env()}
		return nil
	}})
	told, open := s.claim(3), s.openCard()
	leader := s.leader()
	up, down := s.Others(leader)[0], s.Others(leader)[1]
	rig.Check(t, down.Stop())

	_, err := up.Create(t.Context(), view.NewCard{App: rig.AppName, Rule: card.RuleClaim, Title: "POISON", To: view.Audience{Users: open.users}})
	if rig.StatusOf(err) != http.StatusServiceUnavailable {
		t.Errorf("the request got %v", err)
	}
	s.wantStoppedForGood(leader, "(Create) of entry", "panicked: a planted bug", `msg="a command panicked"`, "store/apply.go")
	advice := regexp.MustCompile(`\n  dibs skip --config '.*' (\S+)\n`).FindStringSubmatch(leader.Log())
	if advice == nil {
		t.Fatal("the node does not say what to run")
	}
	ref := advice[1]
	recovery := s.Binary.Command(t.Context(), "recover", "--force", "--config", leader.ConfigPath())
	recovery.Env = append(recovery.Env, bug.Env())
	expect(t, 65, rig.Run(recovery)).says("Nothing was recovered", ref)

	s.on(up, 1, "skip", ref).says("stop that one first")
	up.Kill()
	for _, n := range []*rig.Node{leader, up} {
		s.on(n, 0, "skip", ref).says(n.Name + " has skipped command")
		rig.Check(t, n.Start())
	}
	s.leader()
	told[open.id] = rig.Must(s.raceFor(t.Context(), open))(t)

	// The node that was down comes back in a release that is cured.
	down.Env = nil
	rig.Check(t, down.Start())
	s.wantStoppedForGood(down, "has not skipped the same commands", "run the same command here")
	s.on(down, 1, "skip", ref).says("never reached this node", "Set the data aside")
	rig.Check(t, down.Wipe())
	s.startAll()

	for _, n := range s.Nodes {
		n.Kill()
	}
	s.startAll()
	s.holds(told)
	if cards := s.cards(down); len(cards) != len(told) {
		t.Errorf("%d cards are stored, and %d were made", len(cards), len(told))
	}
	s.claim(1)
}

// wantStoppedForGood waits for a node to exit with a status after which systemd leaves it alone.
func (s *site) wantStoppedForGood(n *rig.Node, logged ...string) {
	s.t.Helper()
	code := rig.Must(n.Process().Wait(rig.Patience))(s.t)
	unit := rig.Must(os.ReadFile("../../../deploy/dibs.service"))(s.t)
	if !regexp.MustCompile(fmt.Sprintf(`(?m)^RestartPreventExitStatus=.*\b%d\b`, code)).Match(unit) {
		s.t.Errorf("%s exited with %d, so systemd would start it again", n.Name, code)
	}
	rig.Check(s.t, contains(n.Log(), logged...))
}
