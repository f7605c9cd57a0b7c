package store

import (
	"encoding/binary"
	"fmt"

	"github.com/fxamacker/cbor/v2"

	"dibs/internal/card"
)

// Records are CBOR with sorted integer keys, so that equal values are equal
// bytes on every node. An unknown field is an error: a node that skipped one
// would diverge without a word.
var (
	encoding = must(cbor.EncOptions{Sort: cbor.SortCoreDeterministic}.EncMode())
	decoding = must(cbor.DecOptions{ExtraReturnErrors: cbor.ExtraDecErrorUnknownField}.DecMode())
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// encode cannot fail on this package's plain structs.
func encode(v any) []byte { return must(encoding.Marshal(v)) }

func decode(data []byte, into any) error {
	if err := decoding.Unmarshal(data, into); err != nil {
		return fmt.Errorf("decode %T: %w", into, err)
	}
	return nil
}

// key is a bucket key. Its parts sort as their values do.
type key []byte

// text appends a string with its length first, so that no value, whatever
// bytes it holds, is a prefix of another.
func (k key) text(s string) key { return append(binary.AppendUvarint(k, uint64(len(s))), s...) }

func (k key) number(n uint64) key { return binary.BigEndian.AppendUint64(k, n) }

func (k key) time(t card.Time) key { return k.number(uint64(t)) }

func (k key) card(id card.ID) key { return append(k, id[:]...) }

func (k key) send(n int) key { return binary.BigEndian.AppendUint16(k, uint16(n)) }

func (k key) bytes(b []byte) key { return append(k, b...) }

// newKey has room for most keys, which saves growing them part by part.
func newKey() key { return make(key, 0, 48) }

// The readers take their value from the end of a key, or time from its start.

func (k key) lastNumber() uint64 { return binary.BigEndian.Uint64(k[len(k)-8:]) }

func (k key) lastCard() card.ID { return card.ID(k[len(k)-len(card.ID{}):]) }

func (k key) firstTime() card.Time { return card.Time(binary.BigEndian.Uint64(k)) }
