package cli

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"dibs/internal/view"
)

const (
	dialTimeout = 3 * time.Second
	// attemptTimeout is longer than a node holds a request through an election.
	attemptTimeout = 8 * time.Second
	// failoverTime is how long a request is repeated while the cluster cannot answer.
	failoverTime = 10 * time.Second
	retryPause   = 250 * time.Millisecond
	maxProblem   = 64 << 10
	pageSize     = 1000
)

// client talks to whichever node of a cluster answers.
type client struct {
	target
	http *http.Client
	next int // the URL to try first
	zone *time.Location
}

func (e *env) client() (*client, error) {
	t, err := e.target()
	if err != nil {
		return nil, err
	}
	return &client{target: t, http: &http.Client{
		Transport: &http.Transport{
			DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
			TLSClientConfig:     t.tls,
			TLSHandshakeTimeout: dialTimeout,
			// A command makes few requests, and leaves no connection behind.
			DisableKeepAlives: true,
			// So that a refused upload is not sent first.
			ExpectContinueTimeout: attemptTimeout,
		},
		// Following one would turn a POST into a GET that seems to succeed.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// request is one call of the API.
type request struct {
	method, path string
	body         any
	// key is a POST's Idempotency-Key. One is made up if it is empty.
	key string
	// takes is how long a healthy node may need, beyond the usual.
	takes time.Duration
}

// apiError is an answer other than success.
type apiError struct {
	Status     int
	Detail     string
	retryAfter time.Duration
}

func (e *apiError) Error() string { return plain(e.Detail) }

// outage is a failure that another node, or a later try, may not have.
type outage struct{ error }

func (o outage) Unwrap() error { return o.error }

func isOutage(err error) bool {
	_, ok := errors.AsType[outage](err)
	return ok
}

// neverConnected reports whether a request is known not to have arrived.
func neverConnected(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial" || untrusted(err)
}

func untrusted(err error) bool {
	_, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok
}

func (c *client) get(ctx context.Context, path string, out any) error {
	return c.do(ctx, request{method: http.MethodGet, path: path}, out)
}

// do tries each node in turn, under one Idempotency-Key. It goes round again
// unless no node is even listening.
func (c *client) do(ctx context.Context, r request, out any) error {
	var body []byte
	if r.body != nil {
		var err error
		if body, err = encodeJSON(r.body); err != nil {
			return err
		}
	}
	madeUp := r.method == http.MethodPost && r.key == ""
	if madeUp {
		r.key = rand.Text()
	}
	giveUp, reached := time.Now().Add(failoverTime), false
	for {
		var failures []error
		pause := retryPause
		for range c.urls {
			err := c.attempt(ctx, r, body, out)
			if !isOutage(err) || ctx.Err() != nil {
				return err
			}
			if refusal, ok := errors.AsType[*apiError](err); ok {
				pause = max(pause, refusal.retryAfter)
			}
			failures, reached = append(failures, err), reached || !neverConnected(err)
			c.next = (c.next + 1) % len(c.urls)
		}
		if !reached || time.Until(giveUp) < pause || !sleep(ctx, pause) {
			failures = slices.CompactFunc(failures, func(a, b error) bool { return a.Error() == b.Error() })
			if reached && madeUp {
				failures = append(failures, fmt.Errorf("to repeat this command and be sure that it acts only once, add --key %s", r.key))
			}
			return errors.Join(failures...)
		}
	}
}

func (c *client) attempt(ctx context.Context, r request, body []byte, out any) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout+r.takes)
	defer cancel()
	header := http.Header{"Content-Type": {"application/json"}}
	if r.key != "" {
		header.Set("Idempotency-Key", strconv.QuoteToASCII(r.key))
	}
	response, err := c.send(ctx, r.method, r.path, header, bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return outage{fmt.Errorf("read the answer of %s: %w", response.Request.URL.Host, err)}
	}
	if err := json.Unmarshal(answer, out); err != nil {
		return fmt.Errorf("%s did not answer as dibs does; is it the API port? (%w)", response.Request.URL.Host, err)
	}
	return nil
}

// stream makes a request of any size and length, on the first node that takes a
// connection. The caller closes the answer's body.
func (c *client) stream(ctx context.Context, method, path string, body io.Reader) (response *http.Response, err error) {
	header := http.Header{}
	if body != nil {
		header.Set("Content-Type", "application/octet-stream")
		header.Set("Expect", "100-continue")
		body = io.NopCloser(body) // a failed dial would close it
	}
	for range c.urls {
		if response, err = c.send(ctx, method, path, header, body); !neverConnected(err) {
			break
		}
		c.next = (c.next + 1) % len(c.urls)
	}
	return response, err
}

// send returns only a successful answer.
func (c *client) send(ctx context.Context, method, path string, header http.Header, body io.Reader) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.urls[c.next]+path, body)
	if err != nil {
		return nil, err
	}
	req.Header = header.Clone()
	req.Header.Set("Authorization", "Bearer "+c.token.Reveal())
	response, err := c.http.Do(req)
	if err != nil {
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err
		}
		if untrusted(err) {
			err = fmt.Errorf("%w; DIBS_CA_FILE names a private CA", err)
		}
		return nil, outage{fmt.Errorf("no answer from %s: %w", req.URL.Host, err)}
	}
	if response.StatusCode/100 == 2 {
		return response, nil
	}
	defer response.Body.Close()
	refusal := &apiError{}
	if json.NewDecoder(io.LimitReader(response.Body, maxProblem)).Decode(refusal) != nil || refusal.Detail == "" {
		refusal.Detail = fmt.Sprintf("%s answered %s; is it the API port of dibs?", req.URL.Host, response.Status)
	}
	if response.StatusCode == http.StatusUnauthorized {
		refusal.Detail = req.URL.Host + " does not know this token; give that of admin.token, or of a [clients.NAME] section, in DIBS_TOKEN"
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	refusal.Status, refusal.retryAfter = response.StatusCode, time.Duration(seconds)*time.Second
	if refusal.Status >= http.StatusBadGateway && refusal.Status <= http.StatusGatewayTimeout {
		return nil, outage{refusal}
	}
	return nil, refusal
}

// eachPage reads a listing, up to limit items or all of it if limit is 0. It
// reports whether it stopped short of the end.
func eachPage[T any](ctx context.Context, c *client, path string, query url.Values, limit int, take func([]T) error) (more bool, err error) {
	for taken := 0; limit == 0 || taken < limit; {
		size := pageSize
		if limit > 0 {
			size = min(size, limit-taken)
		}
		query.Set("limit", strconv.Itoa(size))
		var page view.Page[T]
		if err := c.get(ctx, path+"?"+query.Encode(), &page); err != nil {
			return false, err
		}
		if err := take(page.Items); err != nil || !page.More {
			return false, err
		}
		taken += len(page.Items)
		query.Set("cursor", page.NextCursor)
	}
	return true, nil
}

// encodeJSON writes one line, and leaves & and < as they are.
func encodeJSON(v any) ([]byte, error) {
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return out.Bytes(), err
}

// sleep reports whether it slept the whole time.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// plain keeps users' text from controlling the terminal or breaking a table.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			return ' '
		}
		return r
	}, text)
}

// outageNotice says once, of each outage, that a long command is riding it out.
type outageNotice struct {
	stderr io.Writer
	told   bool
}

func (n *outageNotice) note(err error) {
	if err != nil && !n.told {
		fmt.Fprintf(n.stderr, "Still trying: %v\n", err)
	}
	n.told = err != nil
}

// withClient makes the body of a command that talks to the cluster.
func (e *env) withClient(body func(ctx context.Context, c *client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := checkFlags(cmd, "text", "link", "actor", "reason"); err != nil {
			return err
		}
		if slices.Contains(args, "") {
			return usageErrorf("an argument is empty")
		}
		c, err := e.client()
		if err != nil {
			return err
		}
		if err := c.learnZone(cmd.Context()); err != nil {
			return err
		}
		return body(cmd.Context(), c, args)
	}
}

// learnZone asks for the zone of the times on cards, so that output agrees with
// them. Any node can answer, with or without a leader.
func (c *client) learnZone(ctx context.Context) error {
	var caller view.Caller
	err := c.get(ctx, "/v1/whoami", &caller)
	if err == nil {
		c.zone, err = time.LoadLocation(caller.TimeZone)
	}
	return err
}

// clock writes a time in the form that people and spreadsheets read.
func (c *client) clock(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.In(c.zone).Format(time.DateTime)
}
