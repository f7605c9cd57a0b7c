package cli

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"dibs/internal/api/apitest"
	"dibs/internal/transcript"
	"dibs/internal/view"
)

// shell runs client commands against a site.
type shell struct {
	*apitest.Site
	t     *testing.T
	vars  map[string]string
	stdin string
}

func newShell(t *testing.T, config apitest.Config) shell {
	t.Parallel()
	site := apitest.Start(t, config)
	urls := view.Map(site.Nodes, func(n *apitest.Node) string { return n.URL })
	return shell{Site: site, t: t, vars: map[string]string{"DIBS_URL": strings.Join(urls, ","), "DIBS_TOKEN": apitest.AdminToken}}
}

// running is a command that has been started.
type running struct {
	t              *testing.T
	line           string
	stdout, stderr transcript.Buffer
	interrupt      context.CancelFunc
	code           chan int
}

// start runs the words of line, followed by args.
func (s shell) start(line string, args ...string) *running {
	ctx, interrupt := context.WithCancel(s.t.Context())
	r := &running{t: s.t, line: line, interrupt: interrupt, code: make(chan int, 1)}
	e := &env{stdin: strings.NewReader(s.stdin), stdout: &r.stdout, stderr: &r.stderr, getenv: func(name string) string { return s.vars[name] }}
	go func() { r.code <- e.run(ctx, append(strings.Fields(line), args...)) }()
	return r
}

// exits wants an exit code, and output that has each of parts. It returns
// standard output.
func (r *running) exits(code int, parts ...string) string {
	r.t.Helper()
	apitest.Eventually(r.t, "dibs "+r.line+" ends", func() bool { return len(r.code) > 0 })
	got, output := <-r.code, r.stdout.String()+r.stderr.String()
	if got != code {
		r.t.Fatalf("dibs %s: exit code %d, want %d:\n%s", r.line, got, code, output)
	}
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), part) {
			r.t.Errorf("dibs %s: no %q in:\n%s", r.line, part, output)
		}
	}
	return r.stdout.String()
}

// says waits for output that matches a pattern, and returns the match.
func (r *running) says(pattern string) (match string) {
	r.t.Helper()
	apitest.Eventually(r.t, "dibs "+r.line+" says "+pattern, func() bool {
		match = regexp.MustCompile(pattern).FindString(r.stdout.String() + r.stderr.String())
		return match != ""
	})
	return match
}

func (s shell) file(name, text string) string {
	path := filepath.Join(s.t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return path
}

// jsonValues decodes one JSON value after another.
func jsonValues[T any](t *testing.T, text string) (all []T) {
	t.Helper()
	for decoder := json.NewDecoder(strings.NewReader(text)); decoder.More(); {
		all = append(all, *new(T))
		if err := decoder.Decode(&all[len(all)-1]); err != nil {
			t.Fatalf("%v in:\n%s", err, text)
		}
	}
	return all
}

const sendClaim = "send --app ops --rule claim --title 工单 --to zhangsan,lisi"

// proxy stands before a node, and lets change see each answer.
func (s shell) proxy(change func(*http.Response) error) *httptest.Server {
	target, _ := url.Parse(s.Nodes[0].URL)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = change
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	server := httptest.NewUnstartedServer(proxy)
	s.t.Cleanup(server.Close)
	return server
}

func TestClient_RidesOutDeadNodes(t *testing.T) {
	s := newShell(t, apitest.Config{Nodes: 3})
	s.start("status --wait-healthy").exits(exitOK, "Healthy:")
	gate := s.start(sendClaim + " --wait")
	id := gate.says(`dibs_\w+`)

	s.Nodes[0].Kill()
	s.start(sendClaim).exits(exitOK, "dibs_")
	s.start("status").exits(exitOK, "n1", "Cards: 2 stored")
	s.start("status --wait-healthy --timeout 300ms").exits(exitTimeout, "not healthy")

	s.Nodes[1].Kill()
	s.Nodes[2].Kill()
	s.start("card list").exits(exitFailure, view.Map(s.Nodes, func(n *apitest.Node) string { return strings.TrimPrefix(n.URL, "http://") })...)
	gate.says("Still trying")
	s.Nodes[2].Start()
	s.start("status").exits(exitOK, "NO LEADER")
	s.Nodes[1].Start()
	s.start("card cancel " + id).exits(exitOK)
	gate.exits(exitCancelled)
}

func TestClient_RepeatsALostAnswerWithoutActingTwice(t *testing.T) {
	s := newShell(t, apitest.Config{})
	var posts atomic.Int32
	lossy := s.proxy(func(r *http.Response) error {
		if r.Request.Method == http.MethodPost && posts.Add(1) == 1 {
			return io.ErrUnexpectedEOF
		}
		return nil
	})
	lossy.Start()
	s.vars["DIBS_URL"] = lossy.URL + "/"
	s.start(sendClaim).exits(exitOK)
	if cards := jsonValues[view.Detail](t, s.start("card export").exits(exitOK)); len(cards) != 1 || posts.Load() != 2 {
		t.Errorf("%d requests made %d cards", posts.Load(), len(cards))
	}
}

func TestClient_GivesTheKeyOfARequestThatItGivesUp(t *testing.T) {
	s := newShell(t, apitest.Config{})
	failing := s.proxy(func(r *http.Response) error {
		if r.Request.Method == http.MethodPost {
			r.StatusCode = http.StatusServiceUnavailable
			r.Header.Set("Retry-After", "30")
		}
		return nil
	})
	failing.Start()
	s.vars["DIBS_URL"] = failing.URL
	first := s.start(sendClaim)
	first.exits(exitFailure)

	s.vars["DIBS_URL"] = s.Nodes[0].URL
	s.start(sendClaim + " " + first.says(`--key \w+`)).exits(exitOK)
	s.start("status").exits(exitOK, "Cards: 1 stored")
}

func TestClient_SaysWhyItCannotReachTheCluster(t *testing.T) {
	s := newShell(t, apitest.Config{})
	other, private := httptest.NewServer(http.NotFoundHandler()), s.proxy(nil)
	t.Cleanup(other.Close)
	private.StartTLS()
	ca := s.file("ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: private.Certificate().Raw})))
	for _, tc := range []struct {
		url, token, ca string
		code           int
		says           string
	}{
		{"", "", "", exitUsage, "say which cluster"},
		{s.Nodes[0].URL, "", "", exitUsage, "DIBS_TOKEN"},
		{"127.0.0.1:1", "t", "", exitUsage, "DIBS_URL must hold URLs"},
		{s.Nodes[0].URL, "wrong", "", exitFailure, "does not know this token"},
		{s.Nodes[0].URL, apitest.AdminToken + "\r\n", "", exitOK, "app:ops"},
		{other.URL, "t", "", exitFailure, "is it the API port"},
		{private.URL, apitest.AdminToken, "", exitFailure, "DIBS_CA_FILE"},
		{private.URL, apitest.AdminToken, ca, exitOK, "app:ops"},
	} {
		s.vars = map[string]string{"DIBS_URL": tc.url, "DIBS_TOKEN": tc.token, "DIBS_CA_FILE": tc.ca}
		s.start("queue").exits(tc.code, tc.says)
	}
	s.vars = nil
	s.start("queue --config", s.Nodes[0].ConfigPath).exits(exitOK, "app:ops")
}
