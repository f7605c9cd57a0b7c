package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"

	"dibs/internal/view"
)

// Client calls one node's API, once: it never retries.
type Client struct {
	URL, Token string
	HTTP       *http.Client
	header     http.Header
}

// StatusError is an answer other than 2xx.
type StatusError struct {
	Status int
	Header http.Header
	Body   string
}

func (e *StatusError) Error() string { return fmt.Sprintf("%d %s", e.Status, e.Body) }

// StatusOf returns the status of a StatusError, and 0 for anything else.
func StatusOf(err error) int {
	if e, ok := errors.AsType[*StatusError](err); ok {
		return e.Status
	}
	return 0
}

// WithKey returns a client that sends an Idempotency-Key.
func (c Client) WithKey(key string) Client {
	c.header = http.Header{"Idempotency-Key": {key}}
	return c
}

// Call sends in as JSON, unless it is nil, and decodes the answer into out,
// unless that is nil. A string is sent as it is, and a *string is given the
// answer as it is.
func (c Client) Call(ctx context.Context, method, path string, in, out any) error {
	var body []byte
	var err error
	if text, ok := in.(string); ok {
		body = []byte(text)
	} else if in != nil {
		if body, err = json.Marshal(in); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, commandWait)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	maps.Copy(request.Header, c.header)
	request.Header.Set("Authorization", "Bearer "+c.Token)
	request.Header.Set("Content-Type", "application/json")
	response, err := c.HTTP.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return err
	}
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("%s %s: %w", method, path, &StatusError{response.StatusCode, response.Header, strings.TrimSpace(string(body))})
	}
	if text, ok := out.(*string); ok {
		*text = string(body)
	} else if out != nil {
		return json.Unmarshal(body, out)
	}
	return nil
}

// Get is a GET whose answer is a T.
func Get[T any](ctx context.Context, c Client, path string) (out T, err error) {
	err = c.Call(ctx, http.MethodGet, path, nil, &out)
	return out, err
}

// Post is a POST whose answer is a T.
func Post[T any](ctx context.Context, c Client, path string, in any) (out T, err error) {
	err = c.Call(ctx, http.MethodPost, path, in, &out)
	return out, err
}

// Create asks for a card.
func (c Client) Create(ctx context.Context, card view.NewCard) (view.Detail, error) {
	return Post[view.Detail](ctx, c, "/v1/cards", card)
}

// Card reads a card.
func (c Client) Card(ctx context.Context, id string) (view.Detail, error) {
	return Get[view.Detail](ctx, c, "/v1/cards/"+id)
}

// Status reads the cluster's status.
func (c Client) Status(ctx context.Context) (view.Status, error) {
	return Get[view.Status](ctx, c, "/v1/status")
}
