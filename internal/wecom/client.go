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
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	// callTimeout bounds a call with its token fetch and its one repeat.
	callTimeout      = 10 * time.Second
	maxResponseBytes = 1 << 20
	// A list of the directory may have 30,000 entries of 2 KB.
	listTimeout  = time.Minute
	maxListBytes = 64 << 20
)

// Client calls WeCom's API as one app. It is safe for concurrent use.
type Client struct {
	destination string
	settings    AppSettings
	http        *http.Client
	slots       slots
	quota       *quota
	log         *slog.Logger
	errors      errorCounter
	tokens      *tokenCache
	names       *userCache
	realIDs     *userCache
	// oldSignIn is set once WeCom has turned out to lack the newer call.
	oldSignIn atomic.Bool
}

func (a *Apps) newClient(name string, s AppSettings, r route) *Client {
	slots, transport := newSlots(), a.options.Transport
	if transport == nil {
		transport = &http.Transport{
			Proxy:               r.proxy,
			TLSClientConfig:     r.tls,
			DialContext:         (&net.Dialer{Timeout: callTimeout}).DialContext,
			TLSHandshakeTimeout: callTimeout,
			MaxIdleConnsPerHost: slots.total(),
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
		slots:  slots,
		quota:  a.quotas[s.CorpID],
		log:    a.options.Logger.With("app", name),
		errors: a.errors,
	}
	c.tokens = newTokenCache(c.fetchToken)
	c.names = newUserCache(c.fetchName)
	c.realIDs = newUserCache(c.fetchRealID)
	return c
}

func (c *Client) close() {
	c.realIDs.close()
	c.names.close()
	c.http.CloseIdleConnections()
}

// request is one call of the API: a POST if it has a body.
type request struct {
	path    string
	query   url.Values
	body    any
	purpose purpose
	limit   *rate.Limiter
	// readsDirectory picks the classes NotFound and DirectoryRefused.
	readsDirectory bool
	// secret is kept out of errors, as the token and the app's secret are.
	secret string
}

func (r request) bounds() (timeout time.Duration, responseBytes int) {
	if r.purpose == forReading {
		return listTimeout, maxListBytes
	}
	return callTimeout, maxResponseBytes
}

// call makes a request with the app's token, and once more with a fresh one if
// WeCom rejects that.
func (c *Client) call(ctx context.Context, req request, response any) error {
	timeout, _ := req.bounds()
	ctx, cancel := context.WithTimeout(ctx, timeout)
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
	case c.slots[req.purpose] <- struct{}{}:
		defer func() { <-c.slots[req.purpose] }()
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
	return readResponse(req, resp, response, secrets)
}

// readResponse decodes an answer into response, which points to a struct.
func readResponse(req request, resp *http.Response, response any, secrets []string) error {
	_, limit := req.bounds()
	body, err := io.ReadAll(io.LimitReader(resp.Body, int64(limit)+1))
	if err != nil {
		return failure(req.path, Retry, err, secrets...)
	}
	var head verdictJSON
	err = json.Unmarshal(body, &head)
	v, given := head.verdict()
	switch {
	case err == nil && v.Code != 0 && req.readsDirectory:
		return refusal(req.path, v, classifyRead, secrets...)
	case err == nil && v.Code != 0:
		return refusal(req.path, v, classify, secrets...)
	case resp.StatusCode != http.StatusOK:
		return statusError(req.path, resp.StatusCode)
	case len(body) > limit:
		return &Error{Op: req.path, Class: Retry, Message: fmt.Sprintf("the answer is over %d MiB", limit>>20)}
	}
	// WeCom may leave errcode out of a success. An answer with nothing else that
	// was asked for, such as a gateway's {}, is not one.
	if err != nil || json.Unmarshal(body, response) != nil || !given && reflect.ValueOf(response).Elem().IsZero() {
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
	e := &Error{Op: op, Class: Retry, Message: fmt.Sprintf("HTTP %d %s", status, http.StatusText(status)), status: status}
	switch {
	case status == http.StatusBadGateway, status == http.StatusServiceUnavailable, status == http.StatusGatewayTimeout:
		e.Class = Gateway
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
	err := c.call(ctx, request{path: "user/get", query: url.Values{"userid": {"dibs-probe"}}, limit: c.quota.name}, &memberJSON{})
	if ClassOf(err) == Undeliverable {
		return nil
	}
	return err
}
