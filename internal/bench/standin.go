package main

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"dibs/internal/bench/fixture"
)

// standIn is WeCom's API and the backend. It says yes at once and checks nothing,
// since the simulator's strictness would cost more than the work being measured.
type standIn struct {
	*httptest.Server
	backendCalls, redraws atomic.Int64
}

func newStandIn() *standIn {
	s, mux := &standIn{}, http.NewServeMux()
	answer := func(pattern string, body func(*http.Request) string) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body) // a killed node may leave at any point
			_, _ = io.WriteString(w, body(r))
		})
	}
	answer("GET /cgi-bin/gettoken", func(*http.Request) string { return `{"errcode":0,"access_token":"bench","expires_in":7200}` })
	answer("GET /cgi-bin/user/get", func(r *http.Request) string { return fmt.Sprintf(`{"errcode":0,"name":%q}`, r.FormValue("userid")) })
	answer("POST /cgi-bin/message/update_template_card", func(*http.Request) string {
		s.redraws.Add(1)
		return `{"errcode":0}`
	})
	answer("POST /backend", func(*http.Request) string {
		s.backendCalls.Add(1)
		return ""
	})
	s.Server = httptest.NewServer(mux)
	return s
}

// jobs counts the jobs that nodes have run.
func (s *standIn) jobs() int64 { return s.backendCalls.Load() + s.redraws.Load() }

// config is the sections that point a node here.
func (s *standIn) config() string {
	const sections = `
[apps.%s]
corp_id = %q
agent_id = %d
secret = "bench"
token = %q
aes_key = %q
api_url = %q

[backends.%s]
url = "%[6]s/backend"
secret = "whsec_%[8]s"
`
	secret := base64.StdEncoding.EncodeToString([]byte(fixture.AESKey[:32]))
	return fmt.Sprintf(sections, fixture.App, fixture.CorpID, fixture.AgentID, fixture.Token, fixture.AESKey, s.URL, fixture.Backend, secret)
}
