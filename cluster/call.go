package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// maxCallBytes bounds the JSON of a call and of its answer.
	maxCallBytes = 4 << 20
	// callTimeout bounds a call whose context has no deadline.
	callTimeout = 30 * time.Second
)

// calls are requests between nodes, outside raft: HTTP over the peer port. They pass
// between releases, so a message may gain fields, and a call never changes its meaning.
type calls struct {
	network  *network
	handlers *http.ServeMux
}

// none is the request or answer of a call that has none.
type none struct{}

// Answer is what one member said to a call, or why it said nothing.
type Answer[T any] struct {
	Member string
	Value  T
	Err    error
}

// Handle makes this node answer the named call. Requests and answers travel as
// JSON, between releases too. A name may be registered once.
func Handle[Request, Response any](c *Cluster, name string, answer func(context.Context, Request) (Response, error)) {
	handle(c.calls, name, answer)
}

func handle[Request, Response any](c *calls, name string, answer func(context.Context, Request) (Response, error)) {
	c.handleStream(name, func(w http.ResponseWriter, r *http.Request) error {
		var request Request
		if err := json.NewDecoder(io.LimitReader(r.Body, maxCallBytes)).Decode(&request); err != nil {
			return fmt.Errorf("read the request: %w", err)
		}
		response, err := answer(r.Context(), request)
		if err != nil {
			return err
		}
		return json.NewEncoder(w).Encode(response)
	})
}

// AskAll makes the named call on every member at once, this node included, and
// returns the answers in order of name.
func AskAll[Response, Request any](ctx context.Context, c *Cluster, name string, request Request) []Answer[Response] {
	return eachAtOnce(c.serversAndSelf(), func(s server) (Response, error) { return ask[Response](ctx, c.calls, s, name, request) })
}

// AskLeader makes the named call on the node that this one takes for the leader.
// It waits a few seconds for there to be one.
func AskLeader[Response, Request any](ctx context.Context, c *Cluster, name string, request Request) (Response, error) {
	return askLeader[Response](ctx, c.replica, name, request)
}

func eachAtOnce[T any](list servers, call func(server) (T, error)) []Answer[T] {
	answers := make([]Answer[T], len(list))
	var asking sync.WaitGroup
	for i, s := range list {
		asking.Go(func() {
			value, err := call(s)
			answers[i] = Answer[T]{Member: s.Name, Value: value, Err: err}
		})
	}
	asking.Wait()
	return answers
}

func ask[Response, Request any](ctx context.Context, c *calls, to server, name string, request Request) (response Response, err error) {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, callTimeout)
		defer cancel()
	}
	data, err := json.Marshal(request)
	if err != nil {
		return response, err
	}
	body, err := c.stream(ctx, to, name, bytes.NewReader(data))
	if err != nil {
		return response, err
	}
	defer body.Close()
	if err := json.NewDecoder(io.LimitReader(body, maxCallBytes)).Decode(&response); err != nil {
		return response, fmt.Errorf("read the answer of %s: %w", to.Name, err)
	}
	return response, nil
}

var errNoConnection = errors.New("no connection")

// handleStream registers a call whose bodies are not JSON.
func (c *calls) handleStream(name string, serve func(http.ResponseWriter, *http.Request) error) {
	c.handlers.HandleFunc("POST /"+name, func(w http.ResponseWriter, r *http.Request) {
		err := serve(w, r)
		switch {
		case err == nil:
		case isRefusal(err):
			http.Error(w, err.Error(), http.StatusConflict)
		case errors.Is(err, errNotLeader):
			http.Error(w, err.Error(), http.StatusMisdirectedRequest)
		default:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
}

// stream makes one call on a connection of its own: calls are rare, and a
// fresh connection shows whether the peer can be reached now.
func (c *calls) stream(ctx context.Context, to server, name string, body io.Reader) (io.ReadCloser, error) {
	conn, err := c.connect(ctx, to)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoConnection, err)
	}
	release := context.AfterFunc(ctx, func() { conn.Close() })
	hangUp := func() error { release(); return conn.Close() }

	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://peer/"+name, body)
	if err != nil {
		return nil, errors.Join(err, hangUp())
	}
	client := &http.Transport{
		DialContext:        func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		DisableKeepAlives:  true,
		DisableCompression: true,
	}
	response, err := client.RoundTrip(request) //nolint:bodyclose // hangUp closes the connection under it.
	if err != nil {
		_ = hangUp()
		return nil, fmt.Errorf("no answer from %s: %w", to.Address, err)
	}
	answer := callBody{response.Body, hangUp}
	if response.StatusCode == http.StatusOK {
		return answer, nil
	}
	defer answer.Close()
	text, _ := io.ReadAll(io.LimitReader(answer, maxCallBytes)) // Part of a reason is better than none.
	reason := string(bytes.TrimSpace(text))
	switch response.StatusCode {
	case http.StatusConflict:
		return nil, &RefusedError{Reason: reason}
	case http.StatusMisdirectedRequest:
		return nil, errNotLeader
	case http.StatusNotFound:
		return nil, refuse("%s does not know the call %q: it is still starting, or needs to be upgraded", to.Name, name)
	}
	return nil, errors.New(reason)
}

// connect reaches this node through a pipe, since it may be unable to dial the
// address by which others know it.
func (c *calls) connect(ctx context.Context, to server) (net.Conn, error) {
	if to.ID != c.network.id {
		return c.network.dial(ctx, to, protoCall)
	}
	near, far := net.Pipe()
	if !c.network.inboxes[protoCall].deliver(far) {
		return nil, errStopped
	}
	return near, nil
}

type callBody struct {
	io.ReadCloser
	hangUp func() error
}

func (b callBody) Close() error {
	_ = b.hangUp() // The transport may have closed it first.
	return b.ReadCloser.Close()
}

// serve answers calls until the network is cut, and waits for the answers.
func (c *calls) serve(ctx context.Context, log *slog.Logger) {
	server := &http.Server{
		Handler:           c.handlers,
		ReadHeaderTimeout: peerTimeout,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	_ = server.Serve(c.network.inboxes[protoCall]) // It ends only when the inbox closes.
	grace, cancel := context.WithTimeout(context.Background(), peerTimeout)
	defer cancel()
	if server.Shutdown(grace) != nil {
		server.Close()
	}
}
