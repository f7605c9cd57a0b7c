package faults

import (
	"testing"

	"github.com/anishathalye/porcupine"
)

// A release that a slow disk held up may find that the backend has refused the claim meanwhile.
func TestModel_ReleasesAClaimThatItsBackendRefused(t *testing.T) {
	history := []porcupine.Operation{
		{Call: 0, Return: 30, Input: input{action: pressing, intent: 1, user: "u1", move: "claim", round: 1}, Output: output{verdict: "won", sight: sight{"processing", "u1", 0}}},
		{Call: 1, Return: 3500, Input: input{action: ordering, move: "release"}, Output: output{verdict: "obeyed", sight: sight{"open", "", 2}}},
		{Call: 25, Return: never, Input: input{action: answering, move: "refuse", round: 1}, Output: output{unknown: true}},
		{Call: 4000, Return: 4100, Input: input{action: pressing, intent: 2, user: "u2", move: "claim", round: 2}, Output: output{verdict: "won", sight: sight{"processing", "u2", 0}}},
		{Call: 4090, Return: never, Input: input{action: answering, move: "refuse", round: 2}, Output: output{unknown: true}},
		{Call: 4200, Return: 6800, Input: input{action: reading}, Output: output{sight: sight{"failed", "u2", 2}}},
	}
	for _, hold := range []bool{true, false} {
		card := terms{rule: "claim", goal: 1, hold: hold, hasBackend: true}
		if legal := porcupine.CheckOperations(card.model(), history); legal != hold {
			t.Errorf("with hold %t, the history is legal: %t", hold, legal)
		}
	}
}
