package apitest

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"

	"dibs/internal/e2e/rig"
	"dibs/internal/view"
)

// Client calls one node with one token.
type Client struct {
	t          testing.TB
	url, token string
	header     http.Header
}

// As is the client with another token.
func (c Client) As(token string) Client {
	c.token = token
	return c
}

// At is the client of another node.
func (c Client) At(n *Node) Client {
	c.url = n.URL
	return c
}

// With is the client with one more header.
func (c Client) With(name, value string) Client {
	header := http.Header{}
	maps.Copy(header, c.header)
	header.Set(name, value)
	c.header = header
	return c
}

// Open makes a request, such as "GET /v1/cards". The caller closes the body.
func (c Client) Open(route, body string) *http.Response {
	c.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body))
	rig.Check(c.t, err)
	request.Header.Set("Authorization", "Bearer "+c.token)
	maps.Copy(request.Header, c.header)
	// A connection that is kept could be one to a node that has stopped since.
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 2 * patience}).Do(request)
	rig.Check(c.t, err)
	return response
}

// Answer is a whole answer of the API.
type Answer struct {
	Status int
	Header http.Header
	Body   string

	t     testing.TB
	asked string
}

// Do makes a request, and reads its answer.
func (c Client) Do(route, body string) Answer {
	c.t.Helper()
	response := c.Open(route, body)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	rig.Check(c.t, err)
	return Answer{response.StatusCode, response.Header, string(data), c.t, route + " " + body}
}

// Get reads a path.
func (c Client) Get(path string) Answer {
	c.t.Helper()
	return c.Do("GET "+path, "")
}

// Post posts to a path.
func (c Client) Post(path, body string) Answer {
	c.t.Helper()
	return c.Do("POST "+path, body)
}

// Want checks the status, and that the body has each of parts.
func (a Answer) Want(status int, parts ...string) Answer {
	a.t.Helper()
	if a.Status != status {
		a.t.Fatalf("%.300s: status %d, want %d: %.1000s", a.asked, a.Status, status, a.Body)
	}
	if kind := a.Header.Get("Content-Type"); status >= http.StatusBadRequest && kind != "application/problem+json" && !strings.Contains(a.Body, `"invalid event"`) {
		a.t.Errorf("%.300s: an error of type %s", a.asked, kind)
	}
	for _, part := range parts {
		if !strings.Contains(a.Body, part) {
			a.t.Errorf("%.300s: no %s in %.1000s", a.asked, part, a.Body)
		}
	}
	return a
}

// Read decodes an answer that has the given status.
func Read[T any](a Answer, status int) (value T) {
	a.t.Helper()
	rig.Check(a.t, json.Unmarshal([]byte(a.Want(status).Body), &value))
	return value
}

// Card is the body of a claim from "ops" to the three named people, with the
// given members, such as `"rule": "poll"`, in place of its own.
func Card(members string) string {
	fields := map[string]json.RawMessage{}
	for _, object := range []string{`{"app": "ops", "rule": "claim", "title": "工单", "to": {"users": ["zhangsan", "lisi", "wangwu"]}}`, "{" + members + "}"} {
		if err := json.Unmarshal([]byte(object), &fields); err != nil {
			panic(err)
		}
	}
	var body strings.Builder
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(fields) // they have just been decoded
	return body.String()
}

// Create makes Card(members), and returns its id.
func (c Client) Create(members string) string {
	c.t.Helper()
	return Read[view.Detail](c.Post("/v1/cards", Card(members)), http.StatusCreated).ID
}

// Detail reads a card.
func (c Client) Detail(id string) view.Detail {
	c.t.Helper()
	return Read[view.Detail](c.Get("/v1/cards/"+id), http.StatusOK)
}

// Await reads a path until its answer has part.
func (c Client) Await(path, part string) {
	c.t.Helper()
	Eventually(c.t, path+" has "+part, func() bool { return strings.Contains(c.Get(path).Body, part) })
}
