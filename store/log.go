package store

import (
	"context"

	"dibs/store/kv"
)

// MaxCommand bounds one encoded command. The largest real one is a card for
// card.MaxUsers people.
const MaxCommand = 2 << 20

// Log puts commands in order and applies them to every copy of the store.
type Log interface {
	// Commit returns the command's result once a majority has it on disk. After
	// an error the command may or may not take effect.
	Commit(ctx context.Context, command []byte) (Result, error)
}

// Command is a change to the store, typed with its result. Every command is
// safe to repeat, and a refusal is a result.
type Command[R any] interface{ apply(*Tx) R }

// Do commits a command and returns its result.
func Do[R any](ctx context.Context, log Log, command Command[R]) (R, error) {
	result, err := log.Commit(ctx, Encode(command))
	typed, local := result.value.(R)
	if err != nil || local {
		return typed, err
	}
	// A leader of a later release may say more than this one knows.
	err = kv.DecodePart(result.encoded, &typed)
	return typed, err
}

// Result is a command's result. It is encoded only if it has to leave the node,
// so followers and local callers pay nothing for it.
type Result struct {
	value   any
	encoded []byte
}

// Bytes encodes the result for another node.
func (r Result) Bytes() []byte {
	if r.encoded != nil {
		return r.encoded
	}
	return kv.Encode(r.value)
}

// ResultOf is the reverse of Bytes.
func ResultOf(encoded []byte) Result { return Result{encoded: encoded} }
