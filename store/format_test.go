package store

import (
	"errors"
	"reflect"
	"testing"

	"dibs/internal/card"
)

// fieldsAtFormat1 counts the fields that the first release's commands reach.
const fieldsAtFormat1 = 146

// A field without its tag would reach a member of the first release, and stop it.
func TestCommands_TagEveryFieldThatCameAfterFormat1(t *testing.T) {
	seen, fields := map[reflect.Type]bool{}, 0
	var count func(reflect.Type)
	count = func(of reflect.Type) {
		switch kind := of.Kind(); {
		case kind == reflect.Pointer || kind == reflect.Slice:
			count(of.Elem())
		case kind == reflect.Struct && !seen[of]:
			seen[of] = true
			for field := range of.Fields() {
				if field.Tag.Get("since") == "" {
					fields++
					count(field.Type)
				}
			}
		}
	}
	for _, command := range commands {
		if command.format == 1 {
			count(command.Type)
		}
	}
	if fields != fieldsAtFormat1 {
		t.Errorf(`the commands of format 1 have %d untagged fields, not %d; tag a new one as in since:"%d"`, fields, fieldsAtFormat1, Format)
	}
}

func TestValidate_HoldsACommandToTheFormatInForce(t *testing.T) {
	groups := card.Audience{Departments: []int64{2}}
	for name, command := range map[string][]byte{
		"a new command":           Encode(DivideSend{}),
		"a new field":             Encode(BeginSend{Attempt: 1}),
		"one deep inside":         Encode(ReportSeries{Create: &Create{Spec: card.Spec{Priority: card.Low}}}),
		"old fields in a new way": Encode(Create{Spec: card.Spec{NeedAll: true}, To: groups}),
	} {
		if err := Validate(command, 1); !errors.Is(err, ErrFormat) || Validate(command, 2) != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	if err := Validate(Encode(Create{To: groups}), 1); err != nil {
		t.Error(err)
	}
}

func TestCommands_EachHaveAnOpcodeOfTheirOwn(t *testing.T) {
	owners := map[byte]string{}
	for _, command := range commands {
		if owner, taken := owners[command.opcode]; taken {
			t.Errorf("%s and %s share the opcode %d", owner, command.Name(), command.opcode)
		}
		owners[command.opcode] = command.Name()
	}
}
