package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"dibs/internal/bench/fixture"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
	"dibs/store"
)

// standIn is WeCom's API and the backend. It says yes and checks nothing, since the
// simulator's strictness would cost more than the work being measured.
type standIn struct {
	*httptest.Server
	backendCalls, redraws, sends atomic.Int64

	manner atomic.Pointer[manner]

	mu       sync.Mutex
	arrivals map[string][]arrival // by task id
}

// manner is how WeCom behaves.
type manner struct {
	company company
	// delay is how long it takes over a call.
	delay time.Duration
}

// arrival is a send, as WeCom got it.
type arrival struct {
	at          time.Time
	Users       string `json:"touser"`
	Departments string `json:"toparty"`
	Card        struct {
		Task string `json:"task_id"`
	} `json:"template_card"`
}

func newStandIn() *standIn {
	s, mux := &standIn{arrivals: map[string][]arrival{}}, http.NewServeMux()
	s.behave(usualCompany(), 0)
	weCom := func(path string, fields func(*http.Request) string) {
		mux.HandleFunc("/cgi-bin/"+path, func(w http.ResponseWriter, r *http.Request) {
			answer := `{"errcode":0,` + fields(r) + `}`
			_, _ = io.Copy(io.Discard, r.Body) // a killed node may leave at any point
			time.Sleep(s.manner.Load().delay)
			_, _ = io.WriteString(w, answer)
		})
	}
	always := func(fields string) func(*http.Request) string { return func(*http.Request) string { return fields } }
	weCom("gettoken", always(`"access_token":"bench","expires_in":7200`))
	weCom("agent/get", always(fmt.Sprintf(`"allow_partys":{"partyid":[%d]}`, rootDepartment)))
	weCom("auth/getuserinfo", always(`"userid":"`+visitor+`"`))
	weCom("user/get", func(r *http.Request) string { return fmt.Sprintf(`"name":%q`, r.FormValue("userid")) })
	weCom("department/list", s.listDepartments)
	weCom("user/list", s.listMembers)
	weCom("message/send", s.send)
	weCom("message/update_template_card", func(*http.Request) string {
		s.redraws.Add(1)
		return `"errmsg":"ok"`
	})
	mux.HandleFunc("POST /backend", func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		s.backendCalls.Add(1)
	})
	s.Server = httptest.NewServer(mux)
	return s
}

// behave lasts until the end of the row.
func (s *standIn) behave(c company, delay time.Duration) { s.manner.Store(&manner{c, delay}) }

func (s *standIn) listDepartments(*http.Request) string {
	return `"department":` + jsonList(s.manner.Load().company.departments(), func(d store.Department) string {
		return fmt.Sprintf(`{"id":%d,"parentid":%d,"name":%q}`, d.ID, d.Parent, d.Name)
	})
}

func (s *standIn) listMembers(r *http.Request) string {
	id, _ := strconv.ParseInt(r.FormValue("department_id"), 10, 64) // 0 has no members
	return `"userlist":` + jsonList(s.manner.Load().company.members(id), func(m store.Member) string {
		return fmt.Sprintf(`{"userid":%q,"name":%q,"status":1,"department":[%d]}`, m.ID, m.Name, id)
	})
}

func jsonList[T any](items []T, write func(T) string) string {
	return "[" + strings.Join(view.Map(items, write), ",") + "]"
}

func (s *standIn) send(r *http.Request) string {
	a := arrival{at: time.Now()}
	if json.NewDecoder(r.Body).Decode(&a) == nil {
		s.mu.Lock()
		s.arrivals[a.Card.Task] = append(s.arrivals[a.Card.Task], a)
		s.mu.Unlock()
		s.sends.Add(1)
	}
	return fmt.Sprintf(`"response_code":%q`, rand.Text()+rand.Text())
}

// await returns a card's first message, which must come once.
func (s *standIn) await(ctx context.Context, id string) (first arrival, err error) {
	err = rig.Poll(ctx, drainWait, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if n := len(s.arrivals[id]); n != 1 {
			return fmt.Errorf("WeCom got %s %d times", id, n)
		}
		first = s.arrivals[id][0]
		return nil
	})
	return first, err
}

// jobs counts the jobs that nodes have run.
func (s *standIn) jobs() int64 { return s.backendCalls.Load() + s.redraws.Load() + s.sends.Load() }

// config is the sections that point a node here. The app's comes last, so that keys can be added to it.
func (s *standIn) config() string {
	const sections = `
[backends.%s]
url = "%s/backend"
secret = "whsec_%s"

[apps.%s]
corp_id = %q
agent_id = %d
secret = "bench"
token = %q
aes_key = %q
api_url = %[2]q
`
	secret := base64.StdEncoding.EncodeToString([]byte(fixture.AESKey[:32]))
	return fmt.Sprintf(sections, fixture.Backend, s.URL, secret, fixture.App, fixture.CorpID, fixture.AgentID, fixture.Token, fixture.AESKey)
}
