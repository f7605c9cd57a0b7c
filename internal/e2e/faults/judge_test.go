package faults

import (
	"hash/maphash"
	"math"
	"time"

	"github.com/anishathalye/porcupine"
)

// never is when an operation returns if its outcome is unknown.
const never = math.MaxInt64

// ending comes after all that was seen. What has not taken effect by then never does.
const ending action = "the end"

// over is the state after the ending.
type over struct{}

// An unseen input is a press, an order or a happening whose result nobody learnt.
type unseen input

// judge looks for an order of a history's operations that the model agrees with.
func (t terms) judge(history []porcupine.Operation) porcupine.CheckResult {
	seed := maphash.MakeSeed()
	model := porcupine.Model{Init: func() any { return t.begin() }, Step: t.step, Hash: func(state any) uint64 {
		game, _ := state.(gameState)
		return maphash.Comparable(seed, game.cards)
	}}
	return porcupine.CheckOperationsTimeout(model, untangle(history), time.Minute)
}

func (t terms) step(state, given, out any) (legal bool, after any) {
	next, running := state.(gameState)
	if !running {
		return true, state
	}
	if in, ok := given.(unseen); ok {
		// To have no effect is the same as to wait for the ending, and need not be tried too.
		before, receipts := next.cards, next.receipts
		if t.apply(&next, input(in)); next.cards == before {
			return false, state
		}
		next.receipts = receipts
		return true, next
	}
	in, got := given.(input), out.(output)
	if in.action == ending {
		return true, over{}
	}
	want := t.apply(&next, in)
	if got.untold {
		want.untold, want.verdict = true, ""
	}
	if !got.unknown && got != want {
		return false, state
	}
	return true, next
}

// untangle leaves one operation of unknown outcome for each press or order, since the
// search grows with their permutations. It takes effect at some moment between its first
// try and its first result. That holds of a press with a single try too: a node sends it
// again when its leader changes, so the verdict may be from one moment and the face from a later.
func untangle(history []porcupine.Operation) (simpler []porcupine.Operation) {
	var effects [maxIntents]*porcupine.Operation
	for _, op := range history {
		in, out := op.Input.(input), op.Output.(output)
		if !out.unknown {
			simpler = append(simpler, op)
		}
		switch {
		case in.action == answering, in.action == expiring:
			op.Input = unseen(in)
			simpler = append(simpler, op)
		case in.action == reading, out.verdict == "unfit": // These leave no trace.
		case effects[in.intent] == nil:
			op.Output = output{unknown: true}
			effects[in.intent] = &op
		default:
			effect := effects[in.intent]
			effect.Call, effect.Return = min(effect.Call, op.Call), min(effect.Return, op.Return)
		}
	}
	for _, effect := range effects {
		if effect == nil {
			continue
		}
		if effect.Return == never {
			effect.Input = unseen(effect.Input.(input))
		}
		simpler = append(simpler, *effect)
	}
	return append(simpler, porcupine.Operation{Input: input{action: ending}, Output: output{}, Call: never - 1, Return: never - 1})
}
