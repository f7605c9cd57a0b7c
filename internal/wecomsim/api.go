package wecomsim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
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

// ServeHTTP serves the app API under /cgi-bin/, and the pages that sign people
// in. A lost call aborts the handler with [http.ErrAbortHandler], so use
// RoundTrip where there is no server.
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
	maps.Copy(w.Header(), response.Header)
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
	if isSignInPage(r.URL.Path) {
		return o.sim.serveSignInPage(r), nil
	}
	endpoint := Endpoint(strings.TrimPrefix(r.URL.Path, "/cgi-bin/"))
	if endpoint == SignIn && o.sim.currentSwitches().OnlyOldSignIn {
		return newResponse(r, http.StatusNotFound, nil), nil
	}
	act := o.sim.route(endpoint, r.Method, r.URL.Query(), body, o.ip)
	if act == nil {
		o.sim.reportViolation(r.URL.Path, errors.New("no such endpoint"))
		return newResponse(r, http.StatusNotFound, nil), nil
	}

	// The call has its own goroutine so that it can outlive an impatient caller.
	answers := make(chan httpAnswer, 1)
	call := Call{Endpoint: endpoint, At: time.Now(), From: o.ip, Body: string(body)}
	if !o.sim.spawn(func() { answers <- o.sim.serveCall(call, act) }) {
		return nil, errConnectionLost
	}
	select {
	case <-r.Context().Done():
		return nil, r.Context().Err()
	case answer := <-answers:
		if answer.status == 0 {
			return nil, errConnectionLost
		}
		return newResponse(r, answer.status, answer.body), nil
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

// A handler is an endpoint's method, and what it does for the calling app.
type handler struct {
	method string
	act    func(*App) (any, *refusal)
}

// handlerFor returns the zero handler if there is no such endpoint.
func handlerFor(endpoint Endpoint, query url.Values, body []byte) handler {
	switch endpoint {
	case GetToken:
		return handler{method: http.MethodGet}
	case Send:
		return withRequest(body, (*App).send)
	case Update:
		return withRequest(body, (*App).update)
	case ConvertIDs:
		return withRequest(body, (*App).convertIDs)
	case GetAgent:
		return withQuery(query, (*App).getAgent)
	case ListDepartmentIDs:
		return withQuery(query, (*App).listDepartmentIDs)
	case ListDepartments:
		return withQuery(query, (*App).listDepartments)
	case GetDepartment:
		return withQuery(query, (*App).getDepartment)
	case GetTag:
		return withQuery(query, (*App).getTag)
	case ListUserNames:
		return withQuery(query, (*App).listUserNames)
	case ListUsers:
		return withQuery(query, (*App).listUsers)
	case GetUser:
		return withQuery(query, (*App).getUser)
	case UserByMobile:
		return withRequest(body, (*App).userByMobile)
	case UserByEmail:
		return withRequest(body, (*App).userByEmail)
	case ListUserIDs:
		return handler{http.MethodPost, func(*App) (any, *refusal) {
			return nil, malformed(48002, "api forbidden: it needs the contacts-sync secret")
		}}
	case SignIn:
		return withQuery(query, (*App).signIn)
	case OldSignIn:
		return withQuery(query, (*App).oldSignIn)
	}
	return handler{}
}

// route returns the action for a request, or nil if there is no such endpoint.
func (s *Sim) route(endpoint Endpoint, method string, query url.Values, body []byte, from string) action {
	h := handlerFor(endpoint, query, body)
	if h.method == "" {
		return nil
	}
	return func() (any, *refusal) {
		switch {
		case method != h.method:
			return nil, malformed(40058, "the method must be %s", h.method)
		case len(body) > maxBody:
			return nil, malformed(40206, "the body is over %d bytes", maxBody)
		case endpoint == GetToken:
			return s.getToken(query.Get("corpid"), query.Get("corpsecret"))
		}
		app, verdict := s.authenticate(query.Get("access_token"), from)
		if verdict == nil {
			verdict = app.admit(endpoint, query, from)
		}
		if verdict != nil {
			return nil, verdict
		}
		return h.act(app)
	}
}

// admit refuses a call that the app may not make just now.
func (a *App) admit(endpoint Endpoint, query url.Values, from string) *refusal {
	if a.closed && endpoint != GetAgent {
		return refuse(48006, "api permission withdrawn: the app was not used for a long time")
	}
	free := endpoint == Send || (endpoint == SignIn || endpoint == OldSignIn) && a.visit(query.Get("code")) != nil
	if !free && !a.sim.countCall(endpoint) {
		a.sim.throttled++
		return injected(45009, from)
	}
	return a.sim.failDirectory(endpoint, from)
}

func withQuery[Response any](query url.Values, handle func(*App, url.Values) (Response, *refusal)) handler {
	return handler{http.MethodGet, func(app *App) (any, *refusal) { return handle(app, query) }}
}

// withRequest decodes the body at once, so that mu is not held meanwhile.
func withRequest[Request, Response any](body []byte, handle func(*App, Request) (Response, *refusal)) handler {
	var request Request
	verdict := decodeRequest(body, &request)
	return handler{http.MethodPost, func(app *App) (any, *refusal) {
		if verdict != nil {
			return nil, verdict
		}
		return handle(app, request)
	}}
}

// An httpAnswer is zero if the caller gets none.
type httpAnswer struct {
	status int
	body   []byte
}

func (s *Sim) serveCall(call Call, act action) httpAnswer {
	running := s.countRunning(call.Endpoint, 1)
	defer s.countRunning(call.Endpoint, -1)
	if s.limits.Concurrent > 0 && running > s.limits.Concurrent {
		act = func() (any, *refusal) {
			s.throttled++
			return nil, refuse(45033, "api concurrent out of limit")
		}
	}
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
	case call.Fault.Status != 0:
		return httpAnswer{call.Fault.Status, []byte("{}")}
	case !answered:
		return httpAnswer{}
	case answer.Errcode != 0:
		return httpAnswer{http.StatusOK, mustJSON(answer)}
	default:
		return httpAnswer{http.StatusOK, mustJSON(response)}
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
