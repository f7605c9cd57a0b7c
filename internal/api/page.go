package api

import (
	"encoding/base64"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/store"
)

// maxScan bounds the work of a page whose filter matches little.
const maxScan = 10_000

// Paging selects a page of a listing.
type Paging struct {
	Cursor string `query:"cursor" doc:"The next_cursor of the page before. One from before a restore gets 410."`
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}

// listing is a kind of list. One's cursor is refused by another.
type listing string

const (
	cardListing   listing = "cards"
	peopleListing listing = "people"
	eventListing  listing = "events"
	jobListing    listing = "jobs"
)

// cursor names a place in the present history of the store. It is the same on
// every node.
func (l listing) cursor(tx *store.Tx, place string) string {
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%s:%d:%s", l, tx.Summary().Epoch, place))
}

// place reads a cursor. An empty one gives an empty place.
func (l listing) place(tx *store.Tx, cursor string) (string, error) {
	if cursor == "" {
		return "", nil
	}
	decoded, err := base64.RawURLEncoding.DecodeString(cursor)
	parts := strings.SplitN(string(decoded), ":", 3)
	if err != nil || len(parts) != 3 || parts[0] != string(l) {
		return "", badCursor()
	}
	epoch, err := strconv.ParseInt(parts[1], 10, 64)
	if err != nil {
		return "", badCursor()
	}
	// An empty store has no epoch yet, and its one place begins every history.
	if epoch != 0 && card.Time(epoch) != tx.Summary().Epoch {
		return "", huma.Error410Gone("the cursor is from before a restore, so what it has seen may no longer be true; start again without it")
	}
	return parts[2], nil
}

// number is place for a listing whose places are numbers.
func (l listing) number(tx *store.Tx, cursor string) (uint64, error) {
	place, err := l.place(tx, cursor)
	if err != nil || place == "" {
		return 0, err
	}
	n, err := strconv.ParseUint(place, 10, 63)
	if err != nil {
		return 0, badCursor()
	}
	return n, nil
}

func badCursor() error {
	return invalid("query.cursor", "is not one that this listing gave; pass next_cursor unchanged")
}

// fill makes a page of the entries that show lets through. Each comes with its place.
func fill[Stored, Shown any](tx *store.Tx, l listing, limit int, entries iter.Seq2[string, Stored], show func(Stored) (Shown, bool)) view.Page[Shown] {
	page := view.Page[Shown]{Items: []Shown{}}
	scanned, last := 0, ""
	for place, entry := range entries {
		if len(page.Items) == limit || scanned == maxScan {
			page.More, page.NextCursor = true, l.cursor(tx, last)
			break
		}
		scanned, last = scanned+1, place
		if shown, ok := show(entry); ok {
			page.Items = append(page.Items, shown)
		}
	}
	return page
}

// numbered gives each entry its number as its place.
func numbered[T any](entries iter.Seq[T], number func(T) uint64) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for entry := range entries {
			if !yield(strconv.FormatUint(number(entry), 10), entry) {
				return
			}
		}
	}
}
