package wecomsim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// maxBody bounds requests, replies and frames. WeCom does not publish its own.
const maxBody = 1 << 20

var errConnectionLost = errors.New("wecomsim: connection lost")

// Origin is the simulator as reached from one source address.
type Origin struct {
	sim *Sim
	ip  string
}

// From returns a way in whose calls seem to come from ip, so that nodes which
// share the loopback address can be told apart.
func (s *Sim) From(ip string) Origin { return Origin{s, ip} }

// ServeHTTP serves the app API under /cgi-bin/. A lost call aborts the handler
// with [http.ErrAbortHandler], so use RoundTrip where there is no server.
func (s *Sim) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ip, _, _ := net.SplitHostPort(r.RemoteAddr)
	s.From(ip).ServeHTTP(w, r)
}

// RoundTrip serves the app API in memory, whatever host the request names.
func (s *Sim) RoundTrip(r *http.Request) (*http.Response, error) {
	return s.From("127.0.0.1").RoundTrip(r)
}

// ServeHTTP is [Sim.ServeHTTP] for this address.
func (o Origin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	response, err := o.RoundTrip(r)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer response.Body.Close()
	w.Header().Set("Content-Type", response.Header.Get("Content-Type"))
	w.WriteHeader(response.StatusCode)
	_, _ = io.Copy(w, response.Body) // a caller that has left needs no answer
}

// RoundTrip is [Sim.RoundTrip] for this address.
func (o Origin) RoundTrip(r *http.Request) (*http.Response, error) {
	var body []byte
	if r.Body != nil {
		defer r.Body.Close()
		var err error
		if body, err = io.ReadAll(io.LimitReader(r.Body, maxBody+1)); err != nil {
			return nil, fmt.Errorf("wecomsim: reading the request: %w", err)
		}
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	endpoint := Endpoint(strings.TrimPrefix(r.URL.Path, "/cgi-bin/"))
	act := o.sim.route(endpoint, r.Method, r.URL.Query(), body, o.ip)
	if act == nil {
		o.sim.reportViolation(r.URL.Path, errors.New("no such endpoint"))
		return newResponse(r, http.StatusNotFound, nil), nil
	}

	// The call has its own goroutine so that it can outlive an impatient caller.
	answers := make(chan []byte, 1)
	call := Call{Endpoint: endpoint, At: time.Now(), From: o.ip, Body: string(body)}
	if !o.sim.spawn(func() { answers <- o.sim.serveCall(call, act) }) {
		return nil, errConnectionLost
	}
	select {
	case <-r.Context().Done():
		return nil, r.Context().Err()
	case answer := <-answers:
		if answer == nil {
			return nil, errConnectionLost
		}
		return newResponse(r, http.StatusOK, answer), nil
	}
}

func newResponse(r *http.Request, code int, body []byte) *http.Response {
	return &http.Response{
		StatusCode:    code,
		Status:        fmt.Sprint(code, " ", http.StatusText(code)),
		Header:        http.Header{"Content-Type": {"application/json; charset=UTF-8"}},
		Body:          io.NopCloser(bytes.NewReader(body)),
		ContentLength: int64(len(body)),
		Request:       r,
	}
}

// An action carries a call out under mu, and returns the response to encode.
type action func() (any, *refusal)

// route returns the action for a request, or nil if there is no such endpoint.
func (s *Sim) route(endpoint Endpoint, method string, query url.Values, body []byte, from string) action {
	var act func(*App) (any, *refusal)
	wanted := http.MethodPost
	switch endpoint {
	case GetToken:
		wanted = http.MethodGet
	case GetUser:
		wanted = http.MethodGet
		act = func(*App) (any, *refusal) { return s.getUser(query.Get("userid")) }
	case Send:
		act = withRequest(body, (*App).send)
	case Update:
		act = withRequest(body, (*App).update)
	case ConvertIDs:
		act = withRequest(body, (*App).convertIDs)
	default:
		return nil
	}
	return func() (any, *refusal) {
		switch {
		case method != wanted:
			return nil, malformed(40058, "the method must be %s", wanted)
		case len(body) > maxBody:
			return nil, malformed(40206, "the body is over %d bytes", maxBody)
		case endpoint == GetToken:
			return s.getToken(query.Get("corpid"), query.Get("corpsecret"))
		}
		app, verdict := s.authenticate(query.Get("access_token"), from)
		if verdict != nil {
			return nil, verdict
		}
		return act(app)
	}
}

// withRequest decodes the body at once, so that mu is not held meanwhile.
func withRequest[Request, Response any](body []byte, handle func(*App, Request) (Response, *refusal)) func(*App) (any, *refusal) {
	var request Request
	verdict := decodeRequest(body, &request)
	return func(app *App) (any, *refusal) {
		if verdict != nil {
			return nil, verdict
		}
		return handle(app, request)
	}
}

// serveCall returns the response's body, or nil if the caller gets none.
func (s *Sim) serveCall(call Call, act action) []byte {
	s.identify(&call)
	call.Fault = s.chooseFault(call)
	var response any
	answer, answered := s.perform(call, func() (verdict *refusal) {
		if response, verdict = act(); verdict != nil {
			s.spendOnFailure(call.Code, verdict)
		}
		return verdict
	})
	switch {
	case !answered:
		return nil
	case answer.Errcode != 0:
		return mustJSON(answer)
	default:
		return mustJSON(response)
	}
}

// identify notes which card a call is about.
func (s *Sim) identify(call *Call) {
	var subject struct {
		Code string `json:"response_code"`
		Card struct {
			TaskID string `json:"task_id"`
		} `json:"template_card"`
	}
	_ = json.Unmarshal([]byte(call.Body), &subject) // the action reports a bad body
	call.Code, call.TaskID = subject.Code, subject.Card.TaskID
	s.mu.Lock()
	defer s.mu.Unlock()
	if code := s.codes[call.Code]; code != nil {
		call.TaskID = code.task.id
	}
}
