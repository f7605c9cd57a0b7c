package wecomsim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
)

// maxHead bounds how much of a connection's start is kept for the handshake check.
const maxHead = 8 << 10

// Listen serves the simulator on a TCP address, such as "127.0.0.1:0", until
// Close. It returns the apps' base URL and the bots' WebSocket URL.
func (s *Sim) Listen(address string) (apiURL, botURL string, err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", "", fmt.Errorf("starting the simulator: %w", err)
	}
	s.Serve(listener)
	return "http://" + listener.Addr().String(), "ws://" + listener.Addr().String(), nil
}

// Serve serves the app API and, at "/", the bots' WebSocket on a listener, in
// the background until Close. The WebSocket is to be had only here, because
// an ordinary handler never sees how the handshake was spelt.
func (s *Sim) Serve(listener net.Listener) {
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.URL.Path, "/cgi-bin/") || isSignInPage(r.URL.Path) {
				s.ServeHTTP(w, r)
			} else {
				s.serveSocket(w, r)
			}
		}),
		ReadHeaderTimeout: 2 * answerLimit,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, tappedKey{}, conn)
		},
	}
	s.spawn(func() { _ = server.Serve(tappedListener{listener}) }) // ends only by Close
	s.onClose(func() {
		server.Close()
		listener.Close()
	})
}

// Dial returns an in-memory connection to what Serve serves, whatever the
// address, so that a bot's socket works inside a testing/synctest bubble.
func (s *Sim) Dial(_ context.Context, _, _ string) (net.Conn, error) {
	if s.ctx.Err() != nil {
		return nil, errConnectionLost
	}
	client, server := net.Pipe()
	listener := &pipeListener{conns: make(chan net.Conn, 1), closed: s.ctx.Done(), addr: server.LocalAddr()}
	listener.conns <- server
	s.Serve(listener)
	return client, nil
}

// A pipeListener offers one connection.
type pipeListener struct {
	conns  chan net.Conn
	closed <-chan struct{}
	addr   net.Addr
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error   { return nil }
func (l *pipeListener) Addr() net.Addr { return l.addr }

type tappedKey struct{}

type tappedListener struct{ net.Listener }

func (l tappedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &tappedConn{Conn: conn}, nil
}

// A tappedConn remembers the first bytes that it read.
type tappedConn struct {
	net.Conn
	mu   sync.Mutex // net/http reads ahead while a handler runs
	head []byte
}

func (c *tappedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.head = append(c.head, p[:min(n, maxHead-len(c.head))]...)
	return n, err
}

// checkHandshake insists on the one spelling that WeCom's gateway knows.
func checkHandshake(r *http.Request) error {
	if r.RequestURI != "/" {
		return errors.New("the bot's URL has no path or query")
	}
	conn := r.Context().Value(tappedKey{}).(*tappedConn)
	conn.mu.Lock()
	defer conn.mu.Unlock()
	for _, name := range []string{"Upgrade", "Connection", "Sec-WebSocket-Key", "Sec-WebSocket-Version"} {
		if !bytes.Contains(conn.head, []byte("\r\n"+name+":")) {
			return fmt.Errorf("no header is spelt exactly %s", name)
		}
	}
	return nil
}
