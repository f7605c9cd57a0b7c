package kv

import (
	"fmt"

	"github.com/fxamacker/cbor/v2"
)

// Records are CBOR with sorted integer keys, so that equal values are equal
// bytes on every node. An unknown field is an error: a node that skipped one
// would diverge without a word.
var (
	encoding = must(cbor.EncOptions{Sort: cbor.SortCoreDeterministic}.UserBufferEncMode())
	decoding = must(cbor.DecOptions{ExtraReturnErrors: cbor.ExtraDecErrorUnknownField}.DecMode())
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Encode is for plain structs, on which it cannot fail.
func Encode(v any) []byte { return must(encoding.Marshal(v)) }

// Decode refuses a field that into does not have.
func Decode(data []byte, into any) error {
	if err := decoding.Unmarshal(data, into); err != nil {
		return fmt.Errorf("decode %T: %w", into, err)
	}
	return nil
}

// DecodePart passes over the fields that into does not have.
func DecodePart(data []byte, into any) error { return cbor.Unmarshal(data, into) }
