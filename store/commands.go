package store

import (
	"errors"
	"fmt"
	"reflect"

	"dibs/store/kv"
)

// commands lists every command with its opcode, and the format that brought it.
// New releases replay old entries, so an opcode is never given to another command.
var commands = []commandType{
	register[Press](3, 1), // first, since it is looked up the most
	register[RaiseFormat](1, 1),
	register[Create](2, 1),
	register[GiveOrder](4, 1),
	register[ReportSeries](5, 1),
	register[Tick](6, 1),
	register[Sweep](7, 1),
	register[Control](8, 1),
	register[Defer](9, 1),
	register[Finish](10, 1),
	register[BeginSend](11, 1),
	register[Sent](12, 1),
	register[Merge](13, 1),
	register[Redrawn](14, 1),
	register[Drawn](15, 1),
	register[Answered](16, 1),
	register[Identify](17, 1),
	register[CutFeed](18, 1),
	register[UpdateDirectory](19, 2),
	register[DivideSend](20, 2),
	register[RequestReading](40, 2),
	register[AddTag](41, 2),
	register[SetAppState](42, 2),
	register[ReserveMisses](43, 2),
	register[SettleMisses](44, 2),
	register[ReportAlerts](30, 2),
	register[Checked](31, 2),
	register[SetRota](50, 2),
	register[DeleteRota](51, 2),
	register[SetCalendar](52, 2),
	register[AddOverride](53, 2),
	register[DeleteOverride](54, 2),
	register[PlanRota](55, 2),
	register[BeginShift](56, 2),
}

// commandType is a kind of command with its result type forgotten.
type commandType struct {
	reflect.Type
	opcode byte
	format int
	apply  func(tx *Tx, body []byte) any
}

func register[C Command[R], R any](opcode byte, format int) commandType {
	return commandType{reflect.TypeFor[C](), opcode, format, func(tx *Tx, body []byte) any {
		var command C
		kv.Check(kv.Decode(body, &command))
		return command.apply(tx)
	}}
}

// Encode returns a command as Log.Commit takes it: its opcode, and then its fields.
func Encode[R any](command Command[R]) []byte {
	for _, t := range commands {
		if t.Type == reflect.TypeOf(command) {
			return append([]byte{t.opcode}, kv.Encode(command)...)
		}
	}
	panic(fmt.Sprintf("%T is missing from the list of commands", command))
}

func typeOf(command []byte) (commandType, error) {
	if len(command) == 0 {
		return commandType{}, errors.New("the command is empty")
	}
	for _, t := range commands {
		if t.opcode == command[0] {
			return t, nil
		}
	}
	return commandType{}, fmt.Errorf("unknown command %d; it comes from a newer dibs, so upgrade this node", command[0])
}

// Validate refuses a command that a member at the given format could not apply,
// such as one holding invalid UTF-8. In the log it would stop that member.
func Validate(command []byte, format int) error {
	if len(command) > MaxCommand {
		return fmt.Errorf("command of %d bytes is over the limit of %d", len(command), MaxCommand)
	}
	t, err := typeOf(command)
	if err != nil {
		return err
	}
	decoded := reflect.New(t.Type)
	if err := kv.Decode(command[1:], decoded.Interface()); err != nil || format >= Format {
		return err
	}
	needs := max(t.format, formatOf(decoded))
	if special, ok := decoded.Interface().(interface{ format() int }); ok {
		needs = max(needs, special.format())
	}
	if needs > format {
		return fmt.Errorf("%w (%d, not %d)", ErrFormat, needs, format)
	}
	return nil
}

// Done is the result of a command that has nothing to report.
type Done struct{}
