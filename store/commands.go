package store

import (
	"errors"
	"fmt"
)

// opcode names a command in the log. New releases replay old entries, so a
// number and its command's meaning are fixed once released.
type opcode uint8

func (RaiseFormat) opcode() opcode { return 1 }
func (Create) opcode() opcode      { return 2 }
func (Press) opcode() opcode       { return 3 }
func (Steer) opcode() opcode       { return 4 }
func (Track) opcode() opcode       { return 5 }
func (Tick) opcode() opcode        { return 6 }
func (Sweep) opcode() opcode       { return 7 }
func (Control) opcode() opcode     { return 8 }
func (Defer) opcode() opcode       { return 9 }
func (Finish) opcode() opcode      { return 10 }
func (BeginSend) opcode() opcode   { return 11 }
func (Sent) opcode() opcode        { return 12 }
func (Merge) opcode() opcode       { return 13 }
func (Redrawn) opcode() opcode     { return 14 }
func (Drawn) opcode() opcode       { return 15 }
func (Answered) opcode() opcode    { return 16 }
func (Identify) opcode() opcode    { return 17 }
func (CutFeed) opcode() opcode     { return 18 }

// applier is a decoded command with its result type forgotten.
type applier func(*Tx) any

type decoder struct {
	op     opcode
	decode func(body []byte) (applier, error)
}

var decoders = []decoder{
	decoderOf[Press](), decoderOf[Create](), decoderOf[Steer](), decoderOf[Track](), decoderOf[Tick](),
	decoderOf[Sweep](), decoderOf[Control](), decoderOf[Defer](), decoderOf[Finish](), decoderOf[BeginSend](),
	decoderOf[Sent](), decoderOf[Merge](), decoderOf[Redrawn](), decoderOf[Drawn](), decoderOf[Answered](),
	decoderOf[Identify](), decoderOf[CutFeed](), decoderOf[RaiseFormat](),
}

func decoderOf[C Command[R], R any]() decoder {
	var zero C
	return decoder{zero.opcode(), func(body []byte) (applier, error) {
		var command C
		err := decode(body, &command)
		return func(tx *Tx) any { return command.apply(tx) }, err
	}}
}

func decodeCommand(data []byte) (applier, error) {
	if len(data) == 0 {
		return nil, errors.New("the command is empty")
	}
	for _, d := range decoders {
		if d.op == opcode(data[0]) {
			return d.decode(data[1:])
		}
	}
	return nil, fmt.Errorf("unknown command %d; it comes from a newer dibs, so upgrade this node", data[0])
}

// Done is the result of a command that has nothing to report.
type Done struct{}
