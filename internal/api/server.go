// Package api serves /v1, its description and the console.
//
// Any node takes any request. A write goes through the log and is safe to
// repeat; a read first waits for everything already committed, so it is
// linearizable. Without a majority both get 503, never a guess. Every body,
// wait and stream is bounded, and no transaction stays open during a write to
// a client.
package api

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/semaphore"

	"dibs/cluster"
	"dibs/internal/card"
	"dibs/internal/people"
	"dibs/internal/view"
	"dibs/store"
)

// Limits of one node.
const (
	// MaxBody holds a card for card.MaxUsers people with the longest ids.
	MaxBody = 2 << 20
	// MaxAlertBody holds a group of about ten thousand alerts.
	MaxAlertBody = 8 << 20
	// MaxWait is the longest ?wait.
	MaxWait = 5 * time.Minute

	maxRequests  = 1024
	maxWaits     = 1024
	maxStreams   = 128
	maxStrangers = 128
	maxTransfers = 2 // backups, restores and hashes, which each read the whole store

	// patience outlasts an election, because Grafana does not send an alert twice.
	patience = 4 * time.Second
	// stallTimeout is how long a client may take to send a body, or leave a
	// stream, a backup or a restore standing still.
	stallTimeout = 30 * time.Second
	// lookInterval keeps a burst of commits from waking every watcher each time.
	lookInterval = 50 * time.Millisecond
)

// Node is what only the running node knows.
type Node interface {
	// Doctor runs the checks on every member.
	Doctor(ctx context.Context) []view.Finding
	// Report describes this node alone, without waiting.
	Report() view.Report
	// Namer names the people on a channel's cards.
	Namer(channel card.Destination) people.Namer
}

// Options is what a server works with.
type Options struct {
	Cluster *cluster.Cluster
	Node    Node
	Pacing  Pacing
	People  *people.People
	Logger  *slog.Logger
	// Metrics may be nil.
	Metrics prometheus.Registerer
}

// Server is the handler of the API port.
type Server struct {
	cluster *cluster.Cluster
	node    Node
	pacing  Pacing
	log     *slog.Logger
	setup   atomic.Pointer[setup]

	directories *people.Directories
	contacts    *people.Contacts
	appStates   *people.AppStates

	mux *http.ServeMux
	api huma.API

	requests, waits, streams, transfers *gate
	// strangers bounds the large bodies that are read to find their token.
	strangers   *gate
	largeBodies *semaphore.Weighted
	answered    *prometheus.CounterVec

	draining chan struct{}
	drain    sync.Once
}

// New returns a server. A cluster can have only one.
func New(settings Settings, options Options) (*Server, error) {
	s := &Server{
		cluster: options.Cluster, node: options.Node, pacing: options.Pacing, log: options.Logger,
		directories: options.People.Directories, contacts: options.People.Contacts, appStates: options.People.AppStates,
		mux: http.NewServeMux(), draining: make(chan struct{}),
		requests:  newGate("requests", maxRequests),
		waits:     newGate("requests with ?wait", maxWaits),
		streams:   newGate("event streams", maxStreams),
		transfers: newGate("backups, restores or hashes", maxTransfers),
		strangers: newGate("events", maxStrangers), largeBodies: semaphore.NewWeighted(largeBodyBytes),
		answered: promauto.With(options.Metrics).NewCounterVec(prometheus.CounterOpts{
			Name: "dibs_api_requests_total",
			Help: "Requests to /v1, by operation and status code.",
		}, []string{"operation", "code"}),
	}
	if err := s.Reload(settings); err != nil {
		return nil, err
	}
	s.api = newAPI(s.mux)
	s.cardRoutes()
	s.orderRoutes()
	s.eventRoutes()
	s.reportRoutes()
	s.alertRoutes()
	s.rotaRoutes()
	s.queueRoutes()
	s.directoryRoutes()
	s.statusRoutes()
	s.operatorRoutes()
	if err := s.serveDescription(); err != nil {
		return nil, fmt.Errorf("describe the API: %w", err)
	}
	if err := s.serveConsole(); err != nil {
		return nil, fmt.Errorf("read the console: %w", err)
	}
	cluster.Handle(s.cluster, waitsCall, s.answerWaits)
	cluster.Handle(s.cluster, reportCall, func(context.Context, struct{}) (view.Report, error) { return s.node.Report(), nil })
	return s, nil
}

// Reload applies all of the settings or none.
func (s *Server) Reload(settings Settings) error {
	next, err := newSetup(settings, s.log)
	if err == nil {
		s.setup.Store(next)
	}
	return err
}

// Drain ends streams and waits, which would hold up a shutdown. Their clients
// go on at another node.
func (s *Server) Drain() { s.drain.Do(func() { close(s.draining) }) }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-store")
	// Every body is JSON, though `curl -d` calls it a form.
	r.Header.Set("Content-Type", "application/json")

	control := http.NewResponseController(w)
	if r.ContentLength != 0 {
		// Even the body of a refused request is read, to keep the connection.
		_ = control.SetReadDeadline(time.Now().Add(stallTimeout))
	}
	w = impatientWriter{w, control}
	if _, pattern := s.mux.Handler(r); pattern == "" {
		s.noRoute(w, r)
		return
	}
	s.mux.ServeHTTP(w, r)
}

func (s *Server) noRoute(w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if _, pattern := s.mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		writeProblem(w, huma.Error404NotFound("there is no such route; /openapi.json lists them"))
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	writeProblem(w, huma.Error405MethodNotAllowed("this route takes "+strings.Join(allowed, " or ")))
}

// impatientWriter gives up on a client that has stopped reading.
type impatientWriter struct {
	http.ResponseWriter
	control *http.ResponseController
}

func (w impatientWriter) Write(p []byte) (int, error) {
	_ = w.control.SetWriteDeadline(time.Now().Add(stallTimeout))
	return w.ResponseWriter.Write(p)
}

func (w impatientWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// read is a linearizable view of the store.
func (s *Server) read(ctx context.Context, look func(*store.Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := s.cluster.Sync(ctx); err != nil {
		return err
	}
	return s.cluster.Store().View(look)
}

// write commits a command, and turns a refusal into an error.
func (s *Server) write(ctx context.Context, command store.Command[store.Reply]) (store.Reply, error) {
	if err := s.checkRoom(command); err != nil {
		return store.Reply{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	reply, err := store.Do(ctx, s.cluster, command)
	if err == nil && reply.Refusal != nil {
		err = refused(reply.Refusal)
	}
	return reply, err
}

// await waits for the commit that closes changed, and reports whether the
// caller should look at the store again.
func (s *Server) await(ctx context.Context, changed <-chan struct{}) bool {
	rested := time.After(lookInterval)
	select {
	case <-changed:
		<-rested
		return ctx.Err() == nil && !s.isDraining()
	case <-ctx.Done():
	case <-s.draining:
	}
	return false
}

func (s *Server) isDraining() bool {
	select {
	case <-s.draining:
		return true
	default:
		return false
	}
}
