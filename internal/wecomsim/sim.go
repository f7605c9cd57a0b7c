// Package wecomsim is a strict stand-in for WeCom: the API and callbacks of
// self-built apps, the company's directory, signing in, the smart bot's
// WebSocket, and every person's phone.
//
// It is written from WeCom's documents and has never been compared with the
// live service. It shares no code with the product, so the two cannot share a
// mistake. Whatever the documents forbid or leave undefined is refused and
// recorded as a [Violation]; where they leave WeCom's own behaviour open,
// [Switches] choose an answer.
//
// All waiting goes through the time package, and a [Sim] is an
// [http.RoundTripper] as well as an [http.Handler], so it runs without sockets
// inside a testing/synctest bubble. One lock guards all state and is never
// held while waiting.
package wecomsim

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"
)

// DefaultCorpID is the company's id unless [Config] names another.
const DefaultCorpID = "ww0123456789abcdef"

// answerLimit is how long WeCom waits for the answer to a callback or a click.
const answerLimit = 5 * time.Second

// Config describes the simulated company. The zero value is ready for use.
type Config struct {
	CorpID string
	// Transport carries callbacks. The default dials directly, without a proxy.
	Transport http.RoundTripper
	Switches  Switches
	// NoRateLimits lifts the limits on messages to a person or a chat and on the
	// company's calls, and an app's daily quota unless Limits sets one.
	NoRateLimits bool
	Limits       Limits
	// Seed fixes the simulator's random choices, such as the lag of a reply.
	Seed uint64
}

// Sim is one company on WeCom. It is safe for concurrent use.
type Sim struct {
	corpID       string
	transport    http.RoundTripper
	noRateLimits bool
	limits       Limits

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	workers sync.WaitGroup

	hookMu sync.Mutex // serialises the fault hook, which runs outside mu

	mu       sync.Mutex
	switches Switches
	random   *rand.Rand
	serial   uint64
	directory
	journal
	faults
	meters map[Endpoint]*meter
	apps   map[int]*App
	bots   map[string]*Bot
	tokens map[string]*token
	codes  map[string]*responseCode
}

// New returns a company with no people, apps or bots. Call Close when done.
func New(cfg Config) *Sim {
	s := &Sim{
		corpID:       cmp.Or(cfg.CorpID, DefaultCorpID),
		transport:    cfg.Transport,
		noRateLimits: cfg.NoRateLimits,
		limits:       cfg.Limits,
		meters:       map[Endpoint]*meter{},
		switches:     cfg.Switches,
		random:       rand.New(rand.NewPCG(cfg.Seed, 0)),
		directory:    newDirectory(),
		journal:      journal{counts: map[Endpoint]int{}},
		faults:       faults{queued: map[Endpoint][]Fault{}, latency: map[Endpoint]time.Duration{}},
		apps:         map[int]*App{},
		bots:         map[string]*Bot{},
		tokens:       map[string]*token{},
		codes:        map[string]*responseCode{},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	if s.transport == nil {
		// Room for a whole crowd's connections, so that a second race reuses them.
		direct := &http.Transport{MaxIdleConnsPerHost: 1024, IdleConnTimeout: answerLimit}
		s.transport = direct
		s.onClose(direct.CloseIdleConnections)
	}
	return s
}

// CorpID returns the company's id.
func (s *Sim) CorpID() string { return s.corpID }

// Close stops listeners and sockets, abandons delayed calls and late replies,
// and waits for all of them.
func (s *Sim) Close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.workers.Wait()
}

// spawn runs work in a goroutine that Close waits for, and reports false if it
// is too late for that. The caller must not hold mu.
func (s *Sim) spawn(work func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.workers.Go(work)
	return true
}

// onClose arranges for Close to call release.
func (s *Sim) onClose(release func()) {
	if !s.spawn(func() { <-s.ctx.Done(); release() }) {
		release()
	}
}

// sleep reports whether d passed before ctx ended or the simulator closed.
func (s *Sim) sleep(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return true
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
	case <-s.ctx.Done():
	}
	return false
}

// newID returns a unique id that starts with prefix. The caller holds mu.
func (s *Sim) newID(prefix string) string {
	s.serial++
	return fmt.Sprintf("%s%016x%x", prefix, s.random.Uint64(), s.serial)
}
