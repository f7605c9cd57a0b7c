package webhook

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"time"

	"dibs/internal/press"
)

// maxForwards keeps a stalled old handler from taking the places of presses.
const maxForwards = MaxInFlight / 4

// forwarder passes callbacks on to the handlers that apps had before.
type forwarder struct {
	transport *http.Transport
	outcomes  *outcomes
	inFlight  atomic.Int32
}

func newForwarder(o *outcomes) *forwarder {
	// No proxy: an old handler is on our own side of it.
	return &forwarder{outcomes: o, transport: &http.Transport{
		MaxIdleConnsPerHost: 32, IdleConnTimeout: 30 * time.Second, DisableCompression: true,
	}}
}

// forward sends the query and the body as they came, so that the old handler
// can check the signature itself, and relays whatever it answers.
func (f *forwarder) forward(w http.ResponseWriter, r *http.Request, a *app, body []byte, arrived time.Time) {
	defer f.inFlight.Add(-1)
	if f.inFlight.Add(1) > maxForwards {
		f.outcomes.refuse(w, a.name, overloaded, fmt.Errorf("over %d callbacks are waiting for forward_url", maxForwards))
		return
	}
	ctx, cancel := context.WithDeadline(r.Context(), arrived.Add(press.Patience))
	defer cancel()
	proxy := httputil.ReverseProxy{
		Transport: f.transport,
		ErrorLog:  slog.NewLogLogger(f.outcomes.log.Handler(), slog.LevelWarn),
		Rewrite: func(p *httputil.ProxyRequest) {
			target := *a.forward
			target.RawQuery = strings.TrimPrefix(target.RawQuery+"&"+p.In.URL.RawQuery, "&")
			p.Out.URL, p.Out.Host = &target, ""
			p.Out.Body, p.Out.ContentLength, p.Out.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
			// Lets the transport start over if an idle connection turns out closed.
			p.Out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
			if hops, ok := p.In.Header["X-Forwarded-For"]; ok {
				p.Out.Header["X-Forwarded-For"] = hops
			}
			p.SetXForwarded()
			if target.User != nil {
				password, _ := target.User.Password()
				p.Out.SetBasicAuth(target.User.Username(), password)
			}
		},
		ModifyResponse: func(*http.Response) error {
			f.outcomes.count(a.name, forwarded)
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			f.outcomes.refuse(w, a.name, forwardFailed, fmt.Errorf("forward_url gave no answer: %w", err))
		},
	}
	proxy.ServeHTTP(w, r.WithContext(ctx))
}
