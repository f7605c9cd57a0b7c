package store

import (
	"context"
	"fmt"
	"time"

	"dibs/internal/card"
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
type Command[R any] interface {
	apply(*Tx) R
	opcode() opcode
}

// Do commits a command and returns its result.
func Do[R any](ctx context.Context, log Log, command Command[R]) (R, error) {
	result, err := log.Commit(ctx, Encode(command))
	typed, local := result.value.(R)
	if err != nil || local {
		return typed, err
	}
	err = decode(result.encoded, &typed)
	return typed, err
}

// Encode returns a command as Log.Commit takes it: its opcode, and then its fields.
func Encode[R any](command Command[R]) []byte {
	return append([]byte{byte(command.opcode())}, encode(command)...)
}

// Validate refuses a command that Apply could not read, such as one holding
// invalid UTF-8. In the log it would stop every node.
func Validate(command []byte) error {
	if len(command) > MaxCommand {
		return fmt.Errorf("command of %d bytes is over the limit of %d", len(command), MaxCommand)
	}
	_, err := decodeCommand(command)
	return err
}

// EncodeEntry makes the data of a log entry. The leader's time travels in it,
// because Apply may not read a clock.
func EncodeEntry(now time.Time, commands [][]byte) []byte {
	return encode(batch{Now: card.At(now), Commands: commands})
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
	return encode(r.value)
}

// ResultOf is the reverse of Bytes.
func ResultOf(encoded []byte) Result { return Result{encoded: encoded} }
