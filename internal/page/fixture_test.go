package page_test

import (
	"context"
	"html"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/page"
	"dibs/internal/people"
	"dibs/internal/press/presstest"
	"dibs/internal/wecom"
	"dibs/internal/wecomsim"
	"dibs/store"
)

const (
	host = "127.0.0.1:8470"
	site = "http://" + host
	home = site + "/me/ops/"
)

// fixture is two nodes that take turns, all in memory. Its apps, ops and hr, have the
// same keys. 张三, 李四 and 王五 are in the root, and 赵六 and 孙七 in department 2.
type fixture struct {
	*presstest.Rig
	t         *testing.T
	nodes     [2]*page.Handler
	turn      atomic.Int32
	directory *people.People
}

func settings(secrets ...string) page.Settings {
	app := page.App{URL: site, OAuthURL: "http://127.0.0.1:1" + wecomsim.AuthorizePath, Secrets: secrets}
	return page.Settings{Apps: map[string]page.App{"ops": app, "hr": app}, Proofs: map[string]string{"WW_verify_Ab1.txt": "Ab1"}}
}

// atFormat1 runs a test in a bubble, on a cluster that has no directory.
func atFormat1(t *testing.T, test func(*fixture)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{Rig: presstest.New(t, presstest.Config{}), t: t}
		f.Sim.PutDepartments(wecomsim.Department{ID: 2, Name: "财务部"})
		f.Sim.AddUsers(wecomsim.User{ID: "zhaoliu", Name: "赵六", Departments: []int{2}}, wecomsim.User{ID: "SunQi", Name: "孙七", Departments: []int{2}})
		f.SimApp.SetTrustedDomain(host)
		app := wecom.AppSettings{CorpID: f.Sim.CorpID(), AgentID: int64(f.SimApp.AgentID), Secret: f.SimApp.Secret, APIURL: "http://127.0.0.1"}
		f.must(f.Names.Apps.Reload(map[string]wecom.AppSettings{"ops": app, "hr": app}))
		for i := range f.nodes {
			f.nodes[i] = page.New(settings("key"), page.Options{Cluster: cluster{f.Log, f.Store}, Presses: f.Presses, Apps: f.Names.Apps, Logger: slog.New(slog.DiscardHandler)})
		}
		test(f)
	})
}

func withoutDirectory(t *testing.T, test func(*fixture)) {
	atFormat1(t, func(f *fixture) {
		presstest.Do(f.Rig, store.RaiseFormat{To: store.Format})
		test(f)
	})
}

func run(t *testing.T, test func(*fixture)) {
	withoutDirectory(t, func(f *fixture) {
		app := people.App{CorpID: f.Sim.CorpID(), Secret: f.SimApp.Secret, Directory: true, Every: 1000 * time.Hour}
		f.directory = people.New(map[string]people.App{"ops": app}, people.Options{Cluster: cluster{f.Log, f.Store}, Apps: f.Names.Apps, Logger: slog.New(slog.DiscardHandler)})
		var leading sync.WaitGroup
		leading.Go(func() { f.directory.Run(f.t.Context()) })
		f.t.Cleanup(leading.Wait)
		time.Sleep(time.Second)
		test(f)
	})
}

type cluster struct {
	*presstest.Log
	store *store.Store
}

func (c cluster) Store() *store.Store { return c.store }

func (c cluster) Sync(ctx context.Context) error {
	if c.NoMajority.Load() {
		<-ctx.Done()
	}
	return ctx.Err()
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) speak(language face.Language) { f.Presses.Reload(face.Painter{Language: language}) }

func to(users ...string) card.Audience { return card.Audience{Users: users} }

// create makes a card of the app ops, unless the spec has a channel.
func (f *fixture) create(spec card.Spec, to card.Audience) card.ID {
	f.t.Helper()
	time.Sleep(time.Second)
	if spec.Channel == "" {
		spec.Channel = presstest.App
	}
	if spec.Title == "" {
		spec.Title = "工单"
	}
	f.must(spec.Prepare(to))
	reply := presstest.Do(f.Rig, store.Create{ID: card.NewID(time.Now()), Spec: spec, To: to})
	if reply.Refusal != nil {
		f.t.Fatal(reply.Refusal.Cause)
	}
	return reply.Card.Card.ID
}

func (f *fixture) card(id card.ID) card.Card { return f.Detail(id).Card }

func (f *fixture) events(id card.ID, of card.EventType) (events []store.Event) {
	f.must(f.Store.View(func(tx *store.Tx) error {
		for e := range tx.Timeline(id, 0) {
			if e.Type == of {
				events = append(events, e)
			}
		}
		return nil
	}))
	return events
}

// phone is WeCom's browser on one person's phone.
type phone struct {
	*fixture
	user    string
	client  *http.Client
	signIns atomic.Int32
}

func (f *fixture) phone(user string) *phone {
	jar, _ := cookiejar.New(nil)
	p := &phone{fixture: f, user: user}
	p.client = &http.Client{Jar: jar, Transport: p}
	return p
}

func (p *phone) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	if r.URL.Path == wecomsim.AuthorizePath {
		p.signIns.Add(1)
		back, err := p.Sim.Authorize(r.URL.String(), p.user)
		if err != nil {
			return nil, err
		}
		http.Redirect(w, r, back, http.StatusFound)
	} else {
		behindProxy := r.Clone(r.Context())
		behindProxy.Host = "dibs_callback"
		p.nodes[p.turn.Add(1)%2].Before(http.NotFoundHandler()).ServeHTTP(w, behindProxy)
	}
	response := w.Result()
	response.Request = r
	return response, nil
}

// screen is a page that a phone has loaded.
type screen struct {
	*phone
	status    int
	header    http.Header
	url, html string
}

func (p *phone) do(method, address string, body io.Reader, headers ...string) screen {
	p.t.Helper()
	r, err := http.NewRequestWithContext(p.t.Context(), method, address, body)
	p.must(err)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	response, err := p.client.Do(r)
	p.must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	p.must(err)
	return screen{p, response.StatusCode, response.Header, response.Request.URL.String(), string(text)}
}

func (p *phone) get(address string) screen { return p.do(http.MethodGet, address, nil) }

func (p *phone) open(id card.ID) screen { return p.get(home + "cards/" + id.String()) }

// stopAtRedirects lets a test see each step.
func (p *phone) stopAtRedirects() *phone {
	p.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return p
}

var (
	tags    = regexp.MustCompile(`(?s)<style>.*</style>|<[^>]*>`)
	forms   = regexp.MustCompile(`(?s)<form [^>]*method="post" action="(.*?)">(.*?)</form>`)
	inputs  = regexp.MustCompile(`<input type="(?:hidden|datetime-local)" name="(.*?)" value="(.*?)"`)
	buttons = regexp.MustCompile(`<button(?:[^>]*? name="(.*?)" value="(.*?)")?[^>]*>(.*?)</button>`)
)

func (s screen) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(s.html, " "))), " ")
}

func (s screen) shows(status int, texts ...string) screen {
	s.t.Helper()
	for _, text := range append(texts, "") {
		if s.status != status || !strings.Contains(s.text(), text) {
			s.t.Fatalf("%s got %d, and should have got %d and %q:\n%s", s.user, s.status, status, text, s.text())
		}
	}
	return s
}

func (s screen) reads(texts ...string) screen {
	s.t.Helper()
	return s.shows(http.StatusOK, texts...)
}

// lacks looks in the markup too.
func (s screen) lacks(texts ...string) screen {
	s.t.Helper()
	for _, text := range texts {
		if strings.Contains(s.html, text) {
			s.t.Fatalf("%s was shown %q:\n%s", s.user, text, s.text())
		}
	}
	return s
}

// offers checks the buttons that post.
func (s screen) offers(want string) screen {
	s.t.Helper()
	var labels []string
	for _, form := range forms.FindAllStringSubmatch(s.html, -1) {
		for _, button := range buttons.FindAllStringSubmatch(form[2], -1) {
			labels = append(labels, html.UnescapeString(button[3]))
		}
	}
	if got := strings.Join(labels, " "); got != want || s.status != http.StatusOK {
		s.t.Fatalf("%s is offered %q, and not %q:\n%s", s.user, got, want, s.text())
	}
	return s
}

// filled is a form as it would be sent.
type filled struct {
	*phone
	action string
	values url.Values
}

// form is what the first button with a label sends.
func (s screen) form(label string) filled {
	s.t.Helper()
	for _, form := range forms.FindAllStringSubmatch(s.html, -1) {
		for _, button := range buttons.FindAllStringSubmatch(form[2], -1) {
			if html.UnescapeString(button[3]) != label {
				continue
			}
			f := filled{s.phone, site + form[1], url.Values{}}
			for _, field := range append(inputs.FindAllStringSubmatch(form[2], -1), button) {
				if field[1] != "" {
					f.values.Add(field[1], html.UnescapeString(field[2]))
				}
			}
			return f
		}
	}
	s.t.Fatalf("%s has no button %q:\n%s", s.user, label, s.text())
	return filled{}
}

func (f filled) with(name string, values ...string) filled {
	f.values = maps.Clone(f.values)
	f.values[name] = values
	return f
}

func (f filled) send(headers ...string) screen {
	return f.do(http.MethodPost, f.action, strings.NewReader(f.values.Encode()), headers...)
}

func (s screen) tap(label string) screen {
	s.t.Helper()
	return s.form(label).send()
}

func (s screen) search(query string) screen {
	address, _, _ := strings.Cut(s.url, "?")
	return s.get(address + "?q=" + url.QueryEscape(query))
}
