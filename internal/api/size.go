package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"dibs/internal/alert"
	"dibs/internal/card"
)

// size bounds a JSON body by what it holds. Decoded, a small value takes many
// times its bytes, so a limit on those alone does not bound the memory.
type size struct {
	// items is for one list, members for one object, and values for the whole body.
	items, members, values int
}

var (
	// requestSize holds a card for card.MaxUsers people, and lets one for somewhat
	// more through to a clearer error.
	requestSize = size{items: card.MaxUsers * 5 / 4, members: 10_000, values: 50_000}
	// alertSize holds any real report of MaxAlertBody.
	alertSize = size{items: alert.MaxAlerts, members: 10_000, values: 600_000}
)

// maxDepth is encoding/json's own limit.
const maxDepth = 10_000

// checkSize stops at the first value past a limit. It leaves bad syntax to the decoder.
func checkSize(body []byte, limit size) error {
	// level is a list or an object that has begun, with the name of its present member.
	type level struct {
		items, most int
		name        []byte
	}
	open, values := []level{{most: limit.items}}, 0
	var text []byte
	for i := 0; i < len(body); i++ {
		switch body[i] {
		case '"':
			start := i + 1
			for i++; i < len(body) && body[i] != '"'; i++ {
				if body[i] == '\\' {
					i++
				}
			}
			text = body[start:min(i, len(body))]
		case ':':
			open[len(open)-1].name = text
		case ']', '}':
			open = open[:max(len(open)-1, 1)]
		case '[':
			open, values = append(open, level{items: 1, most: limit.items}), values+1
		case '{':
			open, values = append(open, level{items: 1, most: limit.members}), values+1
		case ',':
			open[len(open)-1].items++
			values++
		}
		switch in := &open[len(open)-1]; {
		case values > limit.values:
			return &card.FieldError{Problem: fmt.Sprintf("the body holds more than %d values; send less at a time", limit.values)}
		case len(open) > maxDepth:
			return &card.FieldError{Problem: fmt.Sprintf("the body is nested more than %d deep", maxDepth)}
		case in.items > in.most:
			var path []string
			for _, outer := range open[:min(len(open)-1, 8)] {
				if outer.name != nil {
					path = append(path, fmt.Sprintf("%.64s", outer.name))
				}
			}
			return &card.FieldError{Field: strings.Join(path, "."), Problem: fmt.Sprintf("has more than %d items, which is over the limit; send less at a time", in.most)}
		}
	}
	return nil
}

const (
	// smallBody is the size up to which a body takes no turn.
	smallBody = 8 << 10
	// largeBodyBytes is how much of larger bodies a node handles at once.
	largeBodyBytes = 4 * MaxAlertBody
	// densest is how many times its length a body counts for, since one that is
	// all small values takes as much memory as a far longer one.
	densest = 32
	// maxDiscarded is how much is read of a refused body.
	maxDiscarded = 8 * MaxAlertBody
)

// awaitRoom makes a large body wait its turn, before it is read. One of unknown
// length counts as the largest that its route takes.
func (s *Server) awaitRoom(r *http.Request, limit int64) (done func(), ok bool) {
	body, weight := r.Body, limit
	r.Body = io.NopCloser(body) // Once closed, the rest could not be discarded.
	switch {
	case r.ContentLength > limit:
		r.Body = io.NopCloser(tooLarge{limit})
		return func() { discard(r, body) }, true
	case r.ContentLength > smallBody:
		weight = min(densest*r.ContentLength, limit)
	case r.ContentLength >= 0:
		return func() {}, true
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	if s.largeBodies.Acquire(ctx, weight) != nil {
		discard(r, body)
		return nil, false
	}
	relax := func() {}
	if weight == limit {
		relax = collectSooner()
	}
	return func() {
		relax()
		s.largeBodies.Release(weight)
		discard(r, body)
	}, true
}

// collector belongs to the process, as the setting that it guards does.
var collector struct {
	sync.Mutex
	requests, usualPercent int
}

// collectSooner lasts until relax is called. Left to itself, the collector would let
// the garbage of one large body grow as large as the node's whole heap, floor and all.
func collectSooner() (relax func()) {
	const percent = 25
	collector.Lock()
	defer collector.Unlock()
	if collector.requests++; collector.requests == 1 {
		collector.usualPercent = debug.SetGCPercent(percent)
	}
	return func() {
		collector.Lock()
		defer collector.Unlock()
		if collector.requests--; collector.requests == 0 {
			debug.SetGCPercent(collector.usualPercent)
		}
	}
}

// tooLarge stands for a body that need not be read to be refused.
type tooLarge struct{ limit int64 }

func (t tooLarge) Read([]byte) (int, error) { return 0, &http.MaxBytesError{Limit: t.limit} }

// discard reads what is left of a body. Many senders read no answer until they
// have sent it all, and would see only a broken connection.
func discard(r *http.Request, body io.Reader) {
	if r.Header.Get("Expect") == "" { // That sender is listening.
		_, _ = io.CopyN(io.Discard, body, maxDiscarded)
	}
}

// peek returns the beginning of a body, and leaves it to be read again.
func peek(r *http.Request, limit int64) []byte {
	head, _ := io.ReadAll(io.LimitReader(r.Body, limit)) // The handler meets any error again.
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(head), r.Body))
	return head
}

// readBody answers as huma does, whose buffers come to four times a large body.
func readBody(r *http.Request, limit int64) ([]byte, error) {
	var body bytes.Buffer
	if r.ContentLength > 0 && r.ContentLength <= limit {
		body.Grow(int(r.ContentLength) + bytes.MinRead)
	}
	_, err := body.ReadFrom(http.MaxBytesReader(nil, r.Body, limit))
	switch _, over := errors.AsType[*http.MaxBytesError](err); {
	case over:
		return nil, huma.NewError(http.StatusRequestEntityTooLarge, "")
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, huma.NewError(http.StatusRequestTimeout, "request body read timeout")
	case err != nil:
		return nil, huma.Error400BadRequest("the body was cut short; send it again")
	case body.Len() == 0:
		return nil, huma.Error400BadRequest("request body is required")
	}
	return body.Bytes(), nil
}
