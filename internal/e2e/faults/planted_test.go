//go:build system && long

package faults

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dibs/internal/e2e/rig"
)

// A plant is a bug that the checks must catch. Plants exist only in a binary that
// this test builds, where $PLANT chooses one.
type plant struct {
	name     string
	file     string
	before   string // the text in the file that the bug goes in front of
	bug      string // runs only when the plant is chosen
	fault    string // the kind that brings it out
	caughtBy check
}

func plants() []plant {
	const commitPress = "\tresult, err := store.Do(ctx, p.log, store.Press{"
	const localCard = `var local card.Card
		id, _, _ := card.ParseTaskID(r.TaskID)
		_ = p.log.(interface{ Store() *store.Store }).Store().View(func(tx *store.Tx) error { local, _ = tx.Card(id); return nil })
		`
	return []plant{{
		// The usual shortcut, which is wrong only if the card has been released since.
		name: "decision from a local read", file: "internal/press/press.go", before: commitPress,
		bug: localCard + `if local.State == card.Held && r.Key == "claim" && !local.HasWinner(r.User) {
			return store.Pressed{Verdict: card.VerdictTooLate, Card: &local}, nil
		}`,
		fault: "partition", caughtBy: linearizable,
	}, {
		name: "read from local state", file: "internal/api/server.go", before: "\tif err := s.cluster.Sync(ctx); err != nil {\n\t\treturn err\n\t}\n\treturn s.cluster.Store().View(look)",
		bug:   `if s.cluster.Store().View(look) == nil { return nil }`,
		fault: "partition", caughtBy: linearizable,
	}, {
		name: "reply before the commit", file: "internal/press/press.go", before: commitPress,
		bug: localCard + `if local.State == card.Open && r.Key == "claim" && local.Seats() == 1 && ctx.Value(r.Key) == nil {
			go p.Decide(context.WithValue(context.Background(), r.Key, true), r)
			local.State, local.Outcome, local.Winners = card.Completed, card.Claimed, []string{r.User}
			return store.Pressed{Verdict: card.VerdictWon, Card: &local}, nil
		}`,
		fault: "kill -9 of all nodes", caughtBy: winsStored,
	}, {
		name: "apply reads the node's own clock", file: "store/apply.go", before: "\ttx.setTime(data.Now)",
		bug: `data.Now = data.Now.Add(time.Duration(time.Now().UnixMilli()%7) * time.Millisecond)`, fault: "SIGTERM", caughtBy: sameHash,
	}, {
		name: "Idempotency-Key is forgotten", file: "store/receipts.go", before: "\tif o.Key == \"\" {",
		bug: `o.Key = ""`, fault: "SIGTERM", caughtBy: oneEffect,
	}, {
		name: "a new webhook-id for a retry", file: "updater/call.go", before: "\tdata := view.CallOf(",
		bug: `event.Seq += uint64(w.job.Head().Attempts) << 32`, fault: "backend loses responses", caughtBy: backendTold,
	}, {
		name: "a failed call is dropped", file: "updater/call.go", before: "\tswitch {\n\tcase err != nil:",
		bug:   `if a.status == 500 { a.status = 200 }`,
		fault: "backend fails", caughtBy: backendTold,
	}, {
		name: "a failed redraw counts as drawn", file: "updater/redraw.go", before: "\tif err != nil && wecom.ClassOf(err) != wecom.CodeSpent {",
		bug: `if err != nil { err, settled = nil, true }`, fault: "WeCom fails", caughtBy: copiesTrue,
	}, {
		name: "a press waits too long", file: "internal/press/press.go", before: "\tctx, cancel := context.WithDeadline(ctx, r.Arrived.Add(Patience))",
		bug: `r.Arrived = r.Arrived.Add(time.Second)`, fault: "loss of the majority", caughtBy: inTime,
	}, {
		name: "a press gives up at an election", file: "cluster/route.go", before: "\t\tif answer.err == nil || isRefusal(answer.err) {",
		bug:   `if answer.err != nil && len(command) > 0 { return reply{err: ErrUnavailable} }`,
		fault: "kill -9 of one node", caughtBy: decided,
	}}
}

// buildPlanted lays patched files over the source, which stays as it is.
func buildPlanted(t *testing.T) rig.Binary {
	dir, root := t.TempDir(), rig.Must(filepath.Abs("../../.."))(t)
	files := map[string]string{}
	for _, p := range plants() {
		path := filepath.Join(root, p.file)
		if files[path] == "" {
			files[path] = string(rig.Must(os.ReadFile(path))(t))
			files[path] = strings.Replace(files[path], "\nimport (", "\nimport (\n\tplanted \"os\"", 1)
		}
		if strings.Count(files[path], p.before) != 1 {
			t.Fatalf("%s has changed: find the new place for %q", p.file, p.name)
		}
		bug := fmt.Sprintf("if planted.Getenv(\"PLANT\") == %q {\n%s\n}\n", p.name, p.bug)
		files[path] = strings.Replace(files[path], p.before, bug+p.before, 1)
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for path, text := range files {
		overlay.Replace[path] = filepath.Join(dir, fmt.Sprint(len(overlay.Replace), ".go"))
		rig.Check(t, os.WriteFile(overlay.Replace[path], []byte(text), 0o600))
	}
	list := filepath.Join(dir, "overlay.json")
	rig.Check(t, os.WriteFile(list, rig.Must(json.Marshal(overlay))(t), 0o600))
	return rig.Must(rig.Build(t.Context(), dir, "-overlay", list))(t)
}

func TestChecks_CatchPlantedBugs(t *testing.T) {
	t.Parallel()
	binary := buildPlanted(t)
	for _, p := range plants() {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			kinds := slices.DeleteFunc(allFaults(), func(f fault) bool { return f.name != p.fault })
			r := newRun(t, *seedFlag, binary, "PLANT="+p.name)
			// A bug shows only if a fault meets it at the right moment, so go on until one does.
			r.perRound = 8
			r.promptly = p.caughtBy == linearizable // which would catch most bugs first
			err := r.rounds(deal(kinds, *seedFlag, 10*r.perRound))
			if !errors.Is(err, p.caughtBy) {
				t.Fatalf("got %v, want %q", err, p.caughtBy)
			}
			first, _, _ := strings.Cut(err.Error(), "\n")
			t.Log(first)
		})
	}
}
