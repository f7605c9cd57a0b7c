package store

import (
	"dibs/internal/card"
	"dibs/store/kv"
)

// The keys of the bucket kv.Meta.
const (
	// From format 2 on, plainTotalsKey holds only the format, which is how the first
	// release finds out that it is too old.
	plainTotalsKey = "totals"
	totalsKey      = "totals 2"
	positionKey    = "position"
)

func cardKey(id card.ID) kv.Key { return kv.NewKey().Bytes(id[:]) }

func timeKey(t card.Time) kv.Key { return kv.NewKey().Number(uint64(t)) }

// byValue is a card's key in an index of texts. An empty text is not indexed.
func byValue(value string, id card.ID) kv.Key {
	if value == "" {
		return nil
	}
	return kv.NewKey().Text(value).Bytes(id[:])
}

// byTime is a card's key in an index of times. "Never" is not indexed.
func byTime(t card.Time, id card.ID) kv.Key {
	if t == 0 {
		return nil
	}
	return timeKey(t).Bytes(id[:])
}

func lastCard(k kv.Key) card.ID { return card.ID(k[len(k)-len(card.ID{}):]) }

func firstTime(k kv.Key) card.Time { return card.Time(k.FirstNumber()) }

// dueBy accepts the keys that begin with a time up to t.
func dueBy(t card.Time) func(kv.Key) bool {
	return func(k kv.Key) bool { return firstTime(k) <= t }
}
