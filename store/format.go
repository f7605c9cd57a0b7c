package store

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"

	"dibs/store/kv"
)

// Format is the highest stored format that this release reads and writes.
const Format = 2

// ErrFormat marks a command that the cluster's format cannot hold yet.
var ErrFormat = errors.New("the request needs a later stored format than the cluster uses")

var errTooOld = errors.New("install a newer dibs")

// Format is the format in force. A new store starts at 1 under every release,
// so that mixed releases agree on it.
func (tx *Tx) Format() int { return max(tx.total().Format, 1) }

// RaiseFormat puts a later format in force, and returns the one in force. Only
// commit it once every member supports To: one that does not will stop.
type RaiseFormat struct {
	To int `cbor:"1,keyasint"`
}

func (cmd RaiseFormat) apply(tx *Tx) int {
	if cmd.To > Format {
		kv.Check(fmt.Errorf("the cluster moved to format %d, and this release knows only up to %d; %w", cmd.To, Format, errTooOld))
	}
	if cmd.To > tx.Format() {
		tx.total().Format = cmd.To
		tx.kv.PutPlain(kv.Meta, kv.Key(plainTotalsKey), formatOnly{cmd.To})
		tx.kv.Seal()
	}
	return tx.Format()
}

// formatOf is the lowest format that can hold a value. A field that came with a
// later format says so in a tag, such as since:"2", and counts once it is set.
func formatOf(v reflect.Value) int {
	format := 1
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			format = formatOf(v.Elem())
		}
	case reflect.Slice:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() == reflect.Struct; i++ {
			format = max(format, formatOf(v.Index(i)))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); !field.IsZero() {
				since, _ := strconv.Atoi(v.Type().Field(i).Tag.Get("since")) // 0 without the tag
				format = max(format, since, formatOf(field))
			}
		}
	default:
	}
	return format
}
