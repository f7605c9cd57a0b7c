package node

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"dibs/internal/e2e/rig"
	"dibs/internal/transcript"
	"dibs/internal/wecomsim"
)

// testNode is a real node on loopback, run from a real file.
type testNode struct {
	*Node
	t     *testing.T
	place Place
	path  string
	log   transcript.Buffer
	stop  func()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestMain(m *testing.M) {
	os.Unsetenv("STATE_DIRECTORY")
	os.Unsetenv("NOTIFY_SOCKET")
	rig.Parallel(4)
	m.Run()
}

func newNodes(t *testing.T, count int) []*testNode {
	if os.Getenv("NOTIFY_SOCKET") == "" { // a test that sets it must run alone
		t.Parallel()
	}
	folder := Folder(t.TempDir())
	var nodes []*testNode
	var places []Place
	for i := range count {
		p := Place{fmt.Sprintf("n%d", i+1), "127.0.0.1", rig.Port(t), rig.Port(t), rig.Port(t)}
		places, nodes = append(places, p), append(nodes, &testNode{t: t, place: p, path: folder.ConfigPath(p.Name)})
	}
	if err := folder.Create(places); err != nil {
		t.Fatal(err)
	}
	return nodes
}

func startAll(nodes ...*testNode) {
	for _, n := range nodes {
		n.start()
	}
	for _, n := range nodes {
		n.t.Helper()
		eventually(n.t, n.Ready)
	}
}

func (n *testNode) start() {
	running := must(Open(must(LoadConfig(n.path)), Options{Version: "test", Log: &n.log}))
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- running.Run(ctx) }()
	n.Node, n.stop = running, sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			n.t.Errorf("%s stopped with %v", n.place.Name, err)
		}
	})
	n.t.Cleanup(n.stop)
}

func (n *testNode) write(text string) {
	if err := os.WriteFile(n.path, []byte(text), 0o600); err != nil {
		n.t.Fatal(err)
	}
}

func (n *testNode) append(text string) { n.write(string(must(os.ReadFile(n.path))) + text + "\n") }

func (n *testNode) replace(old, new string) {
	n.write(strings.Replace(string(must(os.ReadFile(n.path))), old, new, 1))
}

func (n *testNode) adminToken() string { return n.config.Load().AdminTokens[0].Reveal() }

// call makes a request of the API port: a POST if it has a body.
func (n *testNode) call(token, path, body string) (int, string) {
	request := must(http.NewRequest(http.MethodGet, "http://"+n.place.APIAddress()+path, strings.NewReader(body)))
	if body != "" {
		request.Method = http.MethodPost
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Close = true
	return fetch(n.t, request)
}

func fetch(t *testing.T, request *http.Request) (int, string) {
	t.Helper()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

// addApp gives the nodes the app "ops" of a simulator, which sees node nI
// call from 192.0.2.I.
func addApp(t *testing.T, nodes []*testNode) (*wecomsim.Sim, *wecomsim.App) {
	sim := wecomsim.New(wecomsim.Config{NoRateLimits: true})
	t.Cleanup(sim.Close)
	sim.AddUsers(wecomsim.Crowd(20)...)
	app := sim.AddApp(wecomsim.AppConfig{})
	var callbacks []string
	for i, n := range nodes {
		server := httptest.NewServer(sim.From(fmt.Sprintf("192.0.2.%d", i+1)))
		t.Cleanup(server.Close)
		n.append(fmt.Sprintf("[apps.ops]\ncorp_id = %q\nagent_id = %d\nsecret = %q\ntoken = %q\naes_key = %q\napi_url = %q",
			sim.CorpID(), app.AgentID, app.Secret, app.Token, app.AESKey, server.URL))
		callbacks = append(callbacks, "http://"+n.place.CallbackAddress()+"/callback/ops")
	}
	app.SetCallbackURLs(callbacks...)
	return sim, app
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	rig.Check(t, rig.Poll(t.Context(), 30*time.Second, check))
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}
