package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"syscall"
	"time"

	"dibs/internal/config"
)

const (
	maxHeaderBytes = 32 << 10
	headerTimeout  = 5 * time.Second
	// Longer than nginx keeps an idle upstream connection, so that it is
	// never our side that closes one as a callback is being sent on it.
	idleTimeout = 75 * time.Second
	// lingerTime lets a request that is already on its way arrive and be
	// answered. Shutdown would drop it.
	lingerTime = 200 * time.Millisecond
)

// server is one HTTP port.
type server struct {
	name     string
	listener net.Listener
	limit    *limitListener // under any TLS
	http     *http.Server
	cert     atomic.Pointer[tls.Certificate] // nil for plain HTTP
	draining atomic.Bool
}

// listen binds the port that the config calls listen.<name>.
func listen(name, addr string, pair config.KeyPair, log *slog.Logger) (*server, error) {
	cert, err := loadCertificate(name, pair)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, listenError(name, addr, err)
	}
	limit := newLimitListener(listener, connectionLimit())
	s := &server{
		name:     name,
		listener: limit,
		limit:    limit,
		http: &http.Server{
			ConnState:         limit.track,
			ReadHeaderTimeout: headerTimeout,
			IdleTimeout:       idleTimeout,
			MaxHeaderBytes:    maxHeaderBytes,
			ErrorLog:          slog.NewLogLogger(log.With("port", name).Handler(), slog.LevelWarn),
		},
	}
	if cert != nil {
		s.cert.Store(cert)
		s.listener = tls.NewListener(s.listener, &tls.Config{
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.cert.Load(), nil },
		})
	}
	return s, nil
}

func listenError(name, addr string, err error) error {
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%w; stop the program that has %s, or set listen.%s to another port", err, addr, name)
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return fmt.Errorf("%w; is this another node's file? Behind NAT, set listen.%s to an address of this machine", err, name)
	}
	return fmt.Errorf("listen.%s: %w", name, err)
}

// CheckCertificates finds what a start or a reload would refuse in the
// certificates and keys, without opening the node.
func CheckCertificates(cfg *config.Config) error {
	_, callback := loadCertificate("callback", cfg.TLS.Callback)
	_, api := loadCertificate("api", cfg.TLS.API)
	return errors.Join(callback, api, peerTLS(cfg).Check())
}

// loadCertificate returns nil for a port without TLS.
func loadCertificate(name string, pair config.KeyPair) (*tls.Certificate, error) {
	if !pair.Enabled() {
		return nil, nil
	}
	cert, err := pair.Load()
	if err != nil {
		return nil, &config.Error{File: pair.CertFile, Key: "tls." + name, Message: err.Error()}
	}
	return &cert, nil
}

// serve returns nil after drain or close.
func (s *server) serve(handler http.Handler) error {
	s.http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.draining.Load() {
			w.Header().Set("Connection", "close")
		}
		handler.ServeHTTP(w, r)
	})
	err := s.http.Serve(s.listener)
	if s.draining.Load() {
		return nil
	}
	return fmt.Errorf("listen.%s: %w", s.name, err)
}

// drain refuses new connections, and lets requests finish until ctx ends.
func (s *server) drain(ctx context.Context) {
	s.draining.Store(true)
	_ = s.listener.Close()
	select {
	case <-time.After(lingerTime):
		_ = s.http.Shutdown(ctx) // close cuts what is left
	case <-ctx.Done():
	}
	s.close()
}

func (s *server) close() {
	s.draining.Store(true)
	_ = s.http.Close()
	_ = s.listener.Close() // in case serve never ran
}
