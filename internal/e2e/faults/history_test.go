package faults

import (
	"fmt"
	"slices"
	"testing"

	"github.com/anishathalye/porcupine"
)

func seen(state string, winners crowd, round int) sight {
	return sight{state: state, winners: winners, round: round}
}

// A release that a slow disk held up may find that the backend has refused the claim meanwhile.
func TestModel_ReleasesAClaimThatItsBackendRefused(t *testing.T) {
	history := []porcupine.Operation{
		{Call: 0, Return: 30, Input: input{action: pressing, intent: 1, user: "u1", move: "claim", round: 1}, Output: output{verdict: "won", sight: seen("processing", "u1", 0)}},
		{Call: 1, Return: 3500, Input: input{action: ordering, move: "release"}, Output: output{verdict: "obeyed", sight: seen("open", "", 2)}},
		{Call: 25, Return: never, Input: input{action: answering, move: "refuse", round: 1}, Output: output{unknown: true}},
		{Call: 4000, Return: 4100, Input: input{action: pressing, intent: 2, user: "u2", move: "claim", round: 2}, Output: output{verdict: "won", sight: seen("processing", "u2", 0)}},
		{Call: 4090, Return: never, Input: input{action: answering, move: "refuse", round: 2}, Output: output{unknown: true}},
		{Call: 4200, Return: 6800, Input: input{action: reading}, Output: output{sight: seen("failed", "u2", 2)}},
	}
	for _, hold := range []bool{true, false} {
		card := terms{rule: "claim", goal: 1, hold: hold, hasBackend: true}
		if legal := card.judge(history) == porcupine.Ok; legal != hold {
			t.Errorf("with hold %t, the history is legal: %t", hold, legal)
		}
	}
}

func TestModel_RefusesEachBrokenRule(t *testing.T) {
	steps := terms{rule: "approve", requester: "req", steps: []step{{"ann bob cy", 2}, {"ann di", 1}}}
	plain := terms{rule: "approve", requester: "req", steps: []step{{"ann req", 1}}}
	desk := terms{rule: "claim", goal: 1, hold: true, maxHeld: 1}
	press := func(user, move string, round, card int) input {
		return input{action: pressing, user: user, move: move, round: round, card: card}
	}
	order := func(verb, user, from string, card int) input {
		return input{action: ordering, move: verb, user: user, from: from, card: card}
	}
	ann, bob, open := press("ann", "approve", 1, 0), press("bob", "approve", 1, 0), seen("open", "", 1)
	passed := func(by crowd) output { return output{verdict: "approve", sight: seen("passed", by, 0)} }

	// In each, the last input must come to what is right, and may not come to what is wrong.
	for name, c := range map[string]struct {
		terms
		inputs       []input
		right, wrong output
	}{
		"somebody counts twice in a step":         {steps, []input{ann, ann}, output{verdict: "approve", sight: open}, passed("ann")},
		"a step passes one approval short":        {steps, []input{ann}, output{verdict: "approve", sight: open}, passed("ann")},
		"a press on one step counts for the next": {steps, []input{ann, bob, ann}, passed("ann bob"), output{verdict: "approve", sight: seen("completed", "ann bob", 0)}},
		"a step passes without its cosigner": {
			steps, []input{order("cosign", "ed", "", 0), ann, bob},
			output{verdict: "approve", sight: sight{state: "open", round: 1, cosigners: "ed"}}, passed("ann bob"),
		},
		"a cosigner counts towards the need": {
			steps, []input{order("cosign", "bob", "", 0), ann, bob},
			output{verdict: "approve", sight: sight{state: "open", round: 1, cosigners: "bob"}}, passed("ann bob"),
		},
		"somebody approves after handing over": {steps, []input{ann, order("assign", "ed", "bob", 0), bob}, output{verdict: "not asked", sight: open}, passed("ann bob")},
		"a requester approves": {
			plain, []input{press("req", "approve", 1, 0)},
			output{verdict: "own request", sight: open}, output{verdict: "approve", sight: seen("completed", "req", 0)},
		},
		"a requester is handed a place": {steps, []input{order("assign", "req", "bob", 0)}, output{verdict: "unfit"}, output{verdict: "obeyed", sight: open}},
		"a press exceeds a cap": {
			desk, []input{press("ann", "claim", 1, 0), press("ann", "claim", 1, 1)},
			output{verdict: "at limit", sight: open}, output{verdict: "won", sight: seen("held", "ann", 1)},
		},
		"a hand-over exceeds a cap": {
			desk, []input{press("ann", "claim", 1, 0), press("bob", "claim", 1, 1), order("assign", "ann", "", 1)},
			output{verdict: "refused"}, output{verdict: "obeyed", sight: seen("held", "ann", 1)},
		},
	} {
		var history []porcupine.Operation
		state := c.begin()
		for i, in := range c.inputs {
			in.intent = i
			history = append(history, porcupine.Operation{Call: int64(2 * i), Return: int64(2*i + 1), Input: in, Output: c.apply(&state, in)})
		}
		for want, last := range map[bool]output{true: c.right, false: c.wrong} {
			history := slices.Clone(history)
			history[len(history)-1].Output = last
			if legal := c.judge(history) == porcupine.Ok; legal != want {
				t.Errorf("%s: this history is legal: %t\n%s", name, legal, narrate(history))
			}
		}
	}
}

// A loss of the majority leaves many requests in doubt, of which any few may have counted.
func TestModel_JudgesManyUnknownOutcomes(t *testing.T) {
	card := terms{rule: "claim", goal: 2}
	var history []porcupine.Operation
	for i := range maxIntents {
		in := input{action: pressing, intent: i, user: fmt.Sprint("u", i), move: "claim", round: 1}
		history = append(history, porcupine.Operation{Call: int64(i), Return: never, Input: in, Output: output{unknown: true}})
	}
	for winners, want := range map[crowd]porcupine.CheckResult{"u31 u7": porcupine.Ok, "u31 u32": porcupine.Illegal} {
		read := porcupine.Operation{Call: 100, Return: 101, Input: input{action: reading}, Output: output{sight: seen("completed", winners, 1)}}
		if got := card.judge(append(slices.Clone(history), read)); got != want {
			t.Errorf("with the winners %s, got %s, want %s", winners, got, want)
		}
	}
}
