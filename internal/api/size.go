package api

import (
	"bytes"
	"context"
	"dibs/internal/card"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// size bounds a JSON body by what it holds. Decoded, a small value takes many
// times its bytes, so a limit on those alone does not bound the memory.
type size struct {
	// items is for one list or object, and values for the whole body.
	items, values int
}

var (
	// requestSize holds a card for card.MaxUsers people, and lets one for somewhat
	// more through to a clearer error.
	requestSize = size{items: card.MaxUsers * 5 / 4, values: 50_000}
	// alertSize holds any real report of MaxAlertBody.
	alertSize = size{items: card.MaxAlerts, values: 400_000}
)

// checkSize stops at the first value past a limit. It leaves bad syntax to the decoder.
func checkSize(body []byte, limit size) error {
	// Every value but the first of its list follows a comma.
	if bytes.Count(body, []byte(","))+bytes.Count(body, []byte("["))+bytes.Count(body, []byte("{")) < limit.items {
		return nil
	}
	type level struct {
		name     string
		tokens   int
		isObject bool
	}
	open, values := []level{{}}, 0
	dec := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\ufeff"))))
	for len(open) <= maxDepth {
		token, err := dec.Token()
		if err != nil {
			return nil
		}
		in := &open[len(open)-1]
		if token == json.Delim(']') || token == json.Delim('}') {
			open = open[:len(open)-1]
			continue
		}
		in.tokens++
		if name, _ := token.(string); in.isObject && in.tokens%2 == 1 {
			in.name = name
			continue
		}
		if values++; values > limit.values {
			return &card.FieldError{Problem: fmt.Sprintf("the body holds more than %d values; send less at a time", limit.values)}
		}
		if in.tokens > limit.items && (!in.isObject || in.tokens > 2*limit.items) {
			var path []string
			for _, outer := range open[:len(open)-1] {
				if outer.isObject {
					path = append(path, fmt.Sprintf("%.64s", outer.name))
				}
			}
			return &card.FieldError{Field: strings.Join(path, "."), Problem: fmt.Sprintf("has more than %d items, which is over the limit; send less at a time", limit.items)}
		}
		if opens, ok := token.(json.Delim); ok {
			open = append(open, level{isObject: opens == '{'})
		}
	}
	return &card.FieldError{Problem: fmt.Sprintf("the body is nested more than %d deep", maxDepth)}
}

// maxDepth is encoding/json's own limit.
const maxDepth = 10_000

const (
	// smallBody is the size up to which a body takes no turn.
	smallBody = 32 << 10
	// largeBodyBytes is how much of larger bodies a node handles at once.
	largeBodyBytes = 4 * MaxAlertBody
)

// awaitRoom makes a large body wait its turn, before it is read. One of unknown
// length counts as the largest that its route takes.
func (s *Server) awaitRoom(r *http.Request, limit int64) (done func(), ok bool) {
	length := r.ContentLength
	if length < 0 || length > limit {
		length = limit
	}
	if length <= smallBody {
		return func() {}, true
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	return func() { s.largeBodies.Release(length) }, s.largeBodies.Acquire(ctx, length) == nil
}
