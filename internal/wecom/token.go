package wecom

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	// WeCom blocks an address for an hour after repeated tries of a bad secret,
	// which would stop every app on it.
	firstSecretBackoff = time.Minute
	maxSecretBackoff   = 15 * time.Minute
	// fetchPause lets calls that waited for one failed fetch share its error.
	fetchPause = 500 * time.Millisecond
)

type token struct {
	value   string
	renewAt time.Time
}

// tokenCache fetches an app's access token, one fetch at a time.
type tokenCache struct {
	fetch   func(context.Context) (*token, error)
	current atomic.Pointer[token]

	// turn is a lock that a context can interrupt. It guards the rest.
	turn    chan struct{}
	fetches *rate.Limiter
	err     error
	retryAt time.Time
	backoff time.Duration
}

func newTokenCache(fetch func(context.Context) (*token, error)) *tokenCache {
	// The limiter stops a WeCom that rejects every token from being asked for
	// one with each call.
	return &tokenCache{fetch: fetch, turn: make(chan struct{}, 1), fetches: rate.NewLimiter(rate.Every(10*time.Second), 20)}
}

// get returns a token other than rejected. Tokens are compared by identity,
// because WeCom may hand out the same value again.
func (c *tokenCache) get(ctx context.Context, rejected *token) (*token, error) {
	if t := c.usable(rejected); t != nil {
		return t, nil
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, failure("gettoken", Unreachable, ctx.Err())
	}
	if t := c.usable(rejected); t != nil {
		return t, nil
	}
	c.current.Store(nil)
	if time.Now().Before(c.retryAt) {
		return nil, c.err
	}
	if c.fetches.Tokens() < 1 {
		return nil, &Error{Op: "gettoken", Class: RateLimited, Message: "WeCom keeps rejecting fresh tokens"}
	}
	t, err := c.fetch(ctx)
	if err != nil {
		return nil, c.failed(ctx, err)
	}
	c.fetches.Allow()
	c.backoff = 0
	c.current.Store(t)
	return t, nil
}

func (c *tokenCache) usable(rejected *token) *token {
	if t := c.current.Load(); t != nil && t != rejected && time.Now().Before(t.renewAt) {
		return t
	}
	return nil
}

// failed decides how long err stands, and restates it for the call that wanted
// the token, which was certainly not sent.
func (c *tokenCache) failed(ctx context.Context, err error) error {
	e := Error{Op: "gettoken", Class: ClassOf(err), Code: CodeOf(err), Message: err.Error()}
	if cause, ok := errors.AsType[*Error](err); ok {
		e.Message = cause.Message
	}
	pause := fetchPause
	switch {
	case e.Class == RateLimited:
		pause = time.Minute
	case e.Class == Retry, e.Class == Gateway, e.Class == Unreachable:
		e.Class = Unreachable
	case e.Code != 0 && e.Code != codeUntrustedIP:
		c.backoff = min(max(2*c.backoff, firstSecretBackoff), maxSecretBackoff)
		e.Class, pause = Misconfigured, c.backoff
		e.Message += fmt.Sprintf(" (not tried again for %v, unless the app's settings change)", pause)
	}
	// One caller's giving up says nothing about WeCom.
	if !errors.Is(ctx.Err(), context.Canceled) {
		c.err, c.retryAt = &e, time.Now().Add(pause)
	}
	return &e
}

func (c *Client) fetchToken(ctx context.Context) (*token, error) {
	var response struct {
		Token     string `json:"access_token"`
		ExpiresIn int32  `json:"expires_in"`
	}
	query := url.Values{"corpid": {c.settings.CorpID}, "corpsecret": {c.settings.Secret}}
	if err := c.exchange(ctx, request{path: "gettoken", query: query, purpose: forToken}, &response); err != nil {
		return nil, c.errors.count(c.destination, err)
	}
	if response.Token == "" {
		return nil, &Error{Op: "gettoken", Class: Misconfigured, Message: "the answer holds no token; check api_url"}
	}
	// Renew early, but not ever more often if WeCom counts one token's life down.
	life := max(time.Duration(response.ExpiresIn)*time.Second/10*9, time.Minute)
	return &token{value: response.Token, renewAt: time.Now().Add(life)}, nil
}
