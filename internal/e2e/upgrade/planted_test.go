//go:build system && long

package upgrade

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"dibs/internal/e2e/rig"
)

// These changes do harm only across an upgrade.
var plants = []struct {
	rig.Patch
	caughtBy string
}{
	{rig.Patch{
		Name: "Apply writes something else at format 1", File: "store/apply.go", Before: "\ttx.setTime(data.Now)",
		Code: "data.Now++",
	}, "the members differ"},
	{rig.Patch{
		Name: "a queued call gains a field", File: "internal/view/webhook.go", Before: "\tif then.Format < 2 {",
		Code: "then.Format = 2",
	}, "one webhook-id came with two bodies"},
	{rig.Patch{
		Name: "a request's fingerprint changes", File: "internal/api/once.go", Before: "\terr := encodeJSON(digest, parts)",
		Code: `parts = append(parts, "")`,
	}, "a repeated request did not get its first result"},
	{rig.Patch{
		Name: "a follower leaves the format to the leader", File: "cluster/route.go", Before: "\tif err := r.checkFormat(ctx, command); err != nil {",
		Code: "answer := r.submit(ctx, command)\nreturn answer.result, answer.err",
	}, `no "dibs member raise-format"`},
}

func TestUpgrade_CatchesPlantedChanges(t *testing.T) {
	releases(t)
	var patches []rig.Patch
	for _, p := range plants {
		patches = append(patches, p.Patch)
	}
	binary := rig.BuildPatched(t, patches...)
	for _, p := range plants {
		t.Run(p.Name, func(t *testing.T) {
			t.Parallel()
			test := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestUpgrade_UnderLoad$")
			test.Env = append(os.Environ(), "DIBS_TEST_BINARY="+string(binary), p.Env())
			if out, err := test.CombinedOutput(); err == nil || !strings.Contains(string(out), p.caughtBy) {
				t.Errorf("the upgrade test ended with %v, and did not say %q:\n%s", err, p.caughtBy, out)
			}
		})
	}
}

// Both ways back from a panic that came with an upgrade leave the old release able to run.
func TestPanic_BeforeTheRaise(t *testing.T) {
	s, bug := prepare(t, 3), rig.PanicOn("POISON")
	s.current = rig.BuildPatched(t, bug)
	restartAll := func(release rig.Binary) {
		for _, n := range s.Nodes {
			n.Kill()
			n.Binary, n.Env = release, []string{bug.Env()}
		}
		s.startAll()
	}
	poison := func() (leader *rig.Node) {
		restartAll(s.current)
		leader = rig.Must(s.Leader(t.Context()))(t)
		request := claimFor(s.team(0))
		request.Title = "POISON"
		if _, err := leader.Create(t.Context(), request); err == nil || rig.Must(leader.Process().Wait(rig.Patience))(t) != 65 {
			t.Fatalf("the leader has not stopped: %v", err)
		}
		rig.Eventually(t, func() error { // So that all three have the entry.
			if !slices.ContainsFunc(s.Others(leader), func(n *rig.Node) bool { return !n.Running() }) {
				return errors.New("no other node has met the command")
			}
			return nil
		})
		return leader
	}
	wantCards := func(want int) {
		t.Helper()
		if cards := rig.Must(s.API().CardsByID(t.Context()))(t); len(cards) != want {
			t.Fatalf("%d cards are stored, want %d", len(cards), want)
		}
		rig.Check(t, s.SameContents(t.Context()))
	}
	s.startAll()

	poison()
	restartAll(s.previous)
	wantCards(1)

	said := strings.Fields(poison().Log())
	for _, n := range s.Nodes {
		n.Kill()
		s.on(n, 0, "skip", said[len(said)-1])
	}
	rig.Check(t, s.Nodes[0].Wipe())
	restartAll(s.previous)
	wantCards(1)
}
