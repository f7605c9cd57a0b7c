// Package wecom is the wire: the callback cipher, card events and their
// replies, a face as JSON or XML within WeCom's length limits, the API client
// of an app, and the socket of a bot.
//
// No error, log line or metric of this package holds a secret, an access token
// or a response code. Every call is bounded, and ClassOf tells from its error
// whether it may have taken effect.
package wecom

import (
	"context"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// DefaultAPIURL is public WeCom.
const DefaultAPIURL = "https://qyapi.weixin.qq.com"

// AppSettings is what the API client of one self-built app needs.
type AppSettings struct {
	CorpID  string
	AgentID int64
	Secret  string
	APIURL  string
	// Proxy overrides the proxy that the environment names.
	Proxy string
	// Roots are the authorities to trust; nil means the system's.
	Roots *x509.CertPool
}

func (s AppSettings) equal(other AppSettings) bool {
	if s.Roots.Equal(other.Roots) {
		s.Roots = other.Roots
	}
	return s == other
}

// Options is what the clients of a node share.
type Options struct {
	Logger *slog.Logger
	// Metrics may be nil.
	Metrics prometheus.Registerer
	// Transport, if set, carries every call in place of the network.
	Transport http.RoundTripper
	// Dial, if set, does the same for bots' sockets.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Apps holds a node's client for each app.
type Apps struct {
	options Options
	errors  errorCounter

	mu      sync.RWMutex
	clients map[string]*Client
	quotas  map[string]*quota // by corp id
}

// NewApps makes a client for each app, by name. It calls nobody.
func NewApps(settings map[string]AppSettings, options Options) (*Apps, error) {
	a := &Apps{options: options, errors: newErrorCounter(options.Metrics), quotas: map[string]*quota{}}
	return a, a.Reload(settings)
}

// Client returns the client of the named app.
func (a *Apps) Client(name string) (*Client, bool) {
	a.mu.RLock()
	defer a.mu.RUnlock()
	c, ok := a.clients[name]
	return c, ok
}

// Reload applies all of the settings or none. An unchanged app keeps its token,
// its names and any back-off; calls in flight finish on the old settings.
func (a *Apps) Reload(settings map[string]AppSettings) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	next := make(map[string]*Client, len(settings))
	for name, s := range settings {
		r, err := newRoute(s.Proxy, s.Roots)
		if err != nil {
			return fmt.Errorf("apps.%s: %w", name, err)
		}
		if old := a.clients[name]; old != nil && old.settings.equal(s) {
			next[name] = old
			continue
		}
		if a.quotas[s.CorpID] == nil {
			a.quotas[s.CorpID] = newQuota()
		}
		next[name] = a.newClient(name, s, r)
	}
	for name, old := range a.clients {
		if next[name] != old {
			old.close()
		}
	}
	a.clients = next
	return nil
}

// Close ends the background look-ups and waits for them.
func (a *Apps) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, c := range a.clients {
		c.close()
	}
}
