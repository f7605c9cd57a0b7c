package view

import (
	"time"

	"dibs/internal/card"
)

// TimeOf converts a stored time. "Never" becomes the zero time, which is left out.
func TimeOf(t card.Time) time.Time {
	if t == 0 {
		return time.Time{}
	}
	return t.Time()
}

// List returns items, or an empty list in place of nil.
func List[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// Map converts each item. The result is never nil.
func Map[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
