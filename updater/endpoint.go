package updater

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"dibs/internal/card"
	"dibs/internal/view"
)

const (
	connectTimeout = 5 * time.Second
	// idleTimeout is below most servers' own, so a call seldom meets a closed connection.
	idleTimeout = 4 * time.Second
	// maxAnswer is as much of a webhook's answer as is read.
	maxAnswer = 64 << 10
)

// Endpoint is an HTTP server of the user's.
type Endpoint struct {
	Retry
	URL string
	// Secrets each sign every request, so that a receiver can change over.
	Secrets []string
	Timeout time.Duration
	// Roots are the authorities to trust; nil means the system's.
	Roots *x509.CertPool
}

type endpoint struct {
	url     string
	signers []*standardwebhooks.Webhook
	client  *http.Client
}

func newEndpoint(e Endpoint) (*endpoint, error) {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:     &tls.Config{RootCAs: e.Roots},
		TLSHandshakeTimeout: connectTimeout,
		MaxIdleConnsPerHost: endpointPool.workers(0),
		IdleConnTimeout:     idleTimeout,
	}
	ready := &endpoint{url: e.URL, client: &http.Client{
		Transport: transport,
		Timeout:   e.Timeout,
		// A signed body goes only where it was meant to.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for _, secret := range e.Secrets {
		signer, err := standardwebhooks.NewWebhook(secret)
		if err != nil {
			return nil, errors.New("secret: must be whsec_ followed by base64")
		}
		ready.signers = append(ready.signers, signer)
	}
	return ready, nil
}

// answer is what an endpoint said.
type answer struct {
	status int
	header http.Header
	body   []byte
}

func (a answer) ok() bool { return a.status/100 == 2 }

// setback is for an answer that asks for another attempt.
func (a answer) setback() *setback {
	s := failed(fmt.Errorf("answered %d %s", a.status, http.StatusText(a.status)))
	s.gateway = a.status >= http.StatusBadGateway && a.status <= http.StatusGatewayTimeout
	after := a.header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(after, 10, 32); err == nil {
		s.wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(after); err == nil {
		s.wait = time.Until(at)
	}
	return s
}

// postSigned sends a message as a Standard Webhook.
func postSigned[Data any](ctx context.Context, e *endpoint, id, kind string, at card.Time, data Data) (answer, error) {
	body, err := json.Marshal(view.Webhook[Data]{Type: kind, Timestamp: at.Time(), Data: data})
	if err != nil {
		return answer{}, hopeless(err)
	}
	stamp, signatures := time.Now(), make([]string, len(e.signers))
	for i, signer := range e.signers {
		if signatures[i], err = signer.Sign(id, stamp, body); err != nil {
			return answer{}, hopeless(err)
		}
	}
	header := http.Header{}
	header.Set(standardwebhooks.HeaderWebhookID, id)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(stamp.Unix(), 10))
	header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	return e.do(ctx, http.MethodPost, e.url, header, body, maxAnswer)
}

// do makes one request. Its error is a setback: the endpoint's trouble if no
// connection was made, and otherwise the job's own failure.
func (e *endpoint) do(ctx context.Context, method, address string, header http.Header, body []byte, limit int64) (answer, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return answer{}, blocked(withoutURL(err))
	}
	request.Header = header
	header.Set("Content-Type", "application/json")
	header.Set("User-Agent", "dibs")

	response, err := e.client.Do(request)
	if err != nil && !connected.Load() {
		return answer{}, blocked(withoutURL(err))
	} else if err != nil {
		return answer{}, failed(withoutURL(err))
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(response.Body, limit)); err != nil {
		return answer{}, failed(fmt.Errorf("read the answer: %w", err))
	}
	return answer{response.StatusCode, response.Header, bytes.TrimPrefix(body, []byte("\uFEFF"))}, nil
}

// withoutURL drops the address from an error, because a query may hold a key.
func withoutURL(err error) error {
	if u, ok := errors.AsType[*url.Error](err); ok {
		return u.Err
	}
	return err
}
