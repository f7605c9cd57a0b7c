package wecom

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	// callTimeout bounds a call with its token fetch and its one repeat.
	callTimeout = 10 * time.Second
	// WeCom limits concurrent calls (error 45033) and does not say to how many.
	maxConcurrentCalls = 32
	maxResponseBytes   = 1 << 20
)

// Client calls WeCom's API as one app. It is safe for concurrent use.
type Client struct {
	destination string
	settings    AppSettings
	http        *http.Client
	slots       chan struct{}
	quota       *quota
	log         *slog.Logger
	errors      errorCounter
	tokens      *tokenCache
	names       *directory
	realIDs     *directory
}

func (a *Apps) newClient(name string, s AppSettings, r route) *Client {
	transport := a.options.Transport
	if transport == nil {
		transport = &http.Transport{
			Proxy:               r.proxy,
			TLSClientConfig:     r.tls,
			DialContext:         (&net.Dialer{Timeout: callTimeout}).DialContext,
			TLSHandshakeTimeout: callTimeout,
			MaxIdleConnsPerHost: maxConcurrentCalls,
			IdleConnTimeout:     30 * time.Second,
		}
	}
	c := &Client{
		destination: "app:" + name,
		settings:    s,
		http: &http.Client{
			Transport: transport,
			// A redirect would hand the secret to another host.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		slots:  make(chan struct{}, maxConcurrentCalls),
		quota:  a.quotas[s.CorpID],
		log:    a.options.Logger.With("app", name),
		errors: a.errors,
	}
	c.tokens = newTokenCache(c.fetchToken)
	c.names = newDirectory(c.fetchName)
	c.realIDs = newDirectory(c.fetchRealID)
	return c
}

func (c *Client) close() {
	c.realIDs.close()
	c.names.close()
	c.http.CloseIdleConnections()
}

// request is one call of the API: a POST if it has a body.
type request struct {
	path  string
	query url.Values
	body  any
	limit *rate.Limiter
	// secret is kept out of errors, as the token and the app's secret are.
	secret string
}

// call makes a request with the app's token, and once more with a fresh one if
// WeCom rejects that.
func (c *Client) call(ctx context.Context, req request, response any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if req.limit != nil && req.limit.Wait(ctx) != nil {
		return &Error{Op: req.path, Class: RateLimited, Message: "held back to stay within WeCom's limit of calls"}
	}
	var rejected *token
	for {
		t, err := c.tokens.get(ctx, rejected)
		if err != nil {
			return err
		}
		query := url.Values{"access_token": {t.value}}
		maps.Copy(query, req.query)
		attempt := req
		attempt.query = query
		err = c.errors.count(c.destination, c.exchange(ctx, attempt, response))
		if rejected != nil || !rejectsToken(CodeOf(err)) {
			return err
		}
		rejected = t
	}
}

// exchange is one HTTP round trip.
func (c *Client) exchange(ctx context.Context, req request, response any) error {
	secrets := []string{c.settings.Secret, req.query.Get("access_token"), req.secret}
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return failure(req.path, Unreachable, fmt.Errorf("waiting behind other calls: %w", ctx.Err()))
	}

	var sought, connected atomic.Bool
	httpReq, err := c.httpRequest(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { sought.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}), req)
	if err != nil {
		return failure(req.path, Misconfigured, err, secrets...)
	}
	resp, err := c.http.Do(httpReq)
	if err != nil {
		if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" || sought.Load() && !connected.Load() {
			return failure(req.path, Unreachable, err, secrets...)
		}
		return failure(req.path, Retry, err, secrets...)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxResponseBytes))
	if err != nil {
		return failure(req.path, Retry, err, secrets...)
	}

	var v verdict
	err = json.Unmarshal(body, &v)
	switch {
	case err == nil && v.Code != 0:
		return refusal(req.path, v, secrets...)
	case resp.StatusCode != http.StatusOK:
		return statusError(req.path, resp.StatusCode)
	case err != nil || json.Unmarshal(body, response) != nil:
		return &Error{Op: req.path, Class: Retry, Message: "the answer is not WeCom's JSON; check api_url and proxy"}
	}
	return nil
}

func (c *Client) httpRequest(ctx context.Context, req request) (*http.Request, error) {
	base := strings.TrimRight(cmp.Or(c.settings.APIURL, DefaultAPIURL), "/")
	target := base + "/cgi-bin/" + req.path + "?" + req.query.Encode()
	if req.body == nil {
		return http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	}
	body, err := encodeJSON(req.body)
	if err != nil {
		return nil, err
	}
	httpReq, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	httpReq.Header.Set("Content-Type", "application/json; charset=utf-8")
	return httpReq, nil
}

// statusError is for an HTTP failure, which comes from something in front of
// WeCom: its own errors arrive as JSON.
func statusError(op string, status int) *Error {
	e := &Error{Op: op, Class: Retry, Message: fmt.Sprintf("HTTP %d %s", status, http.StatusText(status))}
	switch {
	case status == http.StatusTooManyRequests:
		e.Class = RateLimited
	case status >= 300 && status < 500 && status != http.StatusRequestTimeout:
		e.Class = Misconfigured
		e.Message += "; check api_url and proxy"
	}
	return e
}

// Probe checks the app's credentials, and that WeCom trusts this node's
// address. A token alone proves only the first, so Probe also asks for a user:
// to be told that there is none is to have been let in.
func (c *Client) Probe(ctx context.Context) error {
	_, err := c.fetchName(ctx, "dibs-probe")
	if isAboutUser(err) {
		return nil
	}
	return err
}
