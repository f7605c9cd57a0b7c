//go:build system && long

package faults

import (
	"errors"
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
	}, {
		// Its peers have heard of more than it then has, or its file is torn.
		name: "the log is not synced", file: "cluster/files.go", before: "\tf.log = &sealedLog{",
		bug: `bolt.Close()
		bolt, _ = raftboltdb.New(raftboltdb.Options{Path: filepath.Join(dir, string(logFile)), NoSync: true, MsgpackUseNewTimeFormat: true})`,
		fault: "power cut of all nodes", caughtBy: recovers,
	}, {
		name: "the store is not synced", file: "store/kv/file.go", before: "\tf := &File{path: path, db: db}",
		bug: `db.NoSync = true`, fault: "power cut of one node", caughtBy: recovers,
	}, {
		// While the clocks agree, this changes nothing.
		name: "apply lets no entry come from the future", file: "store/apply.go", before: "\ttx.setTime(data.Now)",
		bug: `data.Now = min(data.Now, card.At(time.Now()))`, fault: "jumping clock", caughtBy: sameHash,
	}, {
		name: "a node has reached every mark", file: "cluster/starts.go", before: "\ti := slices.IndexFunc(s, func(own mark)",
		bug: `return true`, fault: "old copy", caughtBy: stopped,
	}, {
		name: "a running node never doubts itself", file: "cluster/introduce.go", before: "\tif m, met := peer.Remembers[",
		bug: `if own.Sure { return "" }`, fault: "twin", caughtBy: stopped,
	}, {
		name: "a checksum is taken on trust", file: "store/kv/seal.go", before: "\treturn len(stored) >= sealSize &&",
		bug: `if len(stored) >= sealSize && stored[0] == sealMark { return true }`, fault: "flipped bit", caughtBy: stopped,
	}, {
		name: "a chat's new face reaches the presser alone", file: "internal/bot/responder.go", before: "\terr = s.Update(ctx, event, answer,",
		bug: `err = s.Update(ctx, event, r.Presses.Reply(request, turn.Pressed, r.nameOf), false)
		if version := sequencer.finish(turn, err == nil); version != 0 { r.record(ctx, sequencer, request.TaskID, version) }
		return err`,
		fault: "kill -9 of one node", caughtBy: copiesTrue,
	}, {
		name: "a second press is a second approval", file: "internal/card/approve.go", before: "\tif ch.answered(p.Person) {",
		bug: `if ch.Step() > 0 && ch.State == Open && move == MoveApprove { p.Person.Answer = nil }`, fault: "SIGTERM", caughtBy: linearizable,
	}, {
		name: "a requester may be handed a place", file: "internal/card/handover.go", before: "\tswitch {\n\tcase SameUser(user, ch.Spec.Requester):",
		bug: `if SameUser(user, ch.Spec.Requester) { return true }`, fault: "SIGTERM", caughtBy: linearizable,
	}, {
		name: "a cosigner counts towards the need", file: "internal/card/approve.go", before: "\treturn len(ch.Approvers()) - len(ch.Cosigners)",
		bug: `return len(ch.Approvers())`, fault: "SIGTERM", caughtBy: linearizable,
	}, {
		name: "a hand-over leaves the count with the old holder", file: "store/pools.go", before: "\toldHolder, oldAssignee := keys(before)",
		bug: `if before.Holder() != "" && c.card().Holder() != "" { return }`, fault: "SIGTERM", caughtBy: linearizable,
	}, {
		name: "each step is a decision", file: "internal/card/steps.go", before: "\tch.nextRound()",
		bug: `ch.emit(EventType(Approved), by)`, fault: "SIGTERM", caughtBy: backendTold,
	}}
}

func buildPlanted(t *testing.T) rig.Binary {
	overlay := tapped(t)
	for _, p := range plants() {
		overlay.Plant(t, rig.Patch{Name: p.name, File: p.file, Before: p.before, Code: p.bug})
	}
	return overlay.Build(t)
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
			err := r.rounds(deal(kinds, *seedFlag, 30*r.perRound))
			if !errors.Is(err, p.caughtBy) {
				t.Fatalf("got %v, want %q", err, p.caughtBy)
			}
			first, _, _ := strings.Cut(err.Error(), "\n")
			t.Log(first)
		})
	}
}
