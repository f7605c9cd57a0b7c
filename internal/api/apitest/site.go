// Package apitest runs real nodes in the test's own process, with a simulated
// WeCom and a backend, for tests of the API and of its clients.
//
// A site has the apps "ops" and "hr", the bot "oncall" and the backend "erp".
// Its people are zhangsan (张三), lisi (李四), wangwu (王五) and u0001 to u0020.
package apitest

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"dibs/internal/e2e/rig"
	"dibs/internal/node"
	"dibs/internal/wecomsim"
)

const (
	// Chat is the bot's group, which holds everybody.
	Chat = "wrGROUP"
	// AdminToken is that of admin.token.
	AdminToken = "token-of-admin"

	patience = 30 * time.Second
)

// Config varies a site.
type Config struct {
	// Nodes is 1 unless given.
	Nodes int
	// Keys go at the top level of each node's file, and Sections at its end.
	Keys, Sections string
	// Backend answers the calls to "erp". Without one, each gets 200.
	Backend http.HandlerFunc
}

// Site is a cluster and its company. It calls its first node as the admin.
type Site struct {
	Client
	Sim   *wecomsim.Sim
	App   *wecomsim.App // "ops"
	Bot   *wecomsim.Bot
	Nodes []*Node
}

// Node is one member of a site.
type Node struct {
	*node.Node
	Name, URL, ConfigPath string

	t    testing.TB
	stop func(cause error)
}

// Start returns a site whose nodes are ready. The test fails if the simulator
// saw anything that WeCom forbids.
func Start(t testing.TB, config Config) *Site {
	t.Helper()
	s := &Site{Sim: wecomsim.New(wecomsim.Config{})}
	t.Cleanup(func() {
		s.Sim.Close()
		for _, violation := range s.Sim.Violations() {
			t.Error(violation)
		}
	})
	sections := s.company(t, config.Backend) + config.Sections
	if config.Nodes <= 1 {
		sections += "\n[raft]\nelection_timeout = \"50ms\"\n" // alone, it cannot lose a vote
	}

	folder, places := node.Folder(t.TempDir()), make([]node.Place, max(config.Nodes, 1))
	for i := range places {
		places[i] = node.Place{Name: fmt.Sprintf("n%d", i+1), Host: "127.0.0.1", CallbackPort: rig.Port(t), APIPort: rig.Port(t), PeerPort: rig.Port(t)}
	}
	rig.Check(t, folder.Create(places))
	var callbacks []string
	for _, p := range places {
		n := &Node{t: t, Name: p.Name, URL: "http://" + p.APIAddress(), ConfigPath: folder.ConfigPath(p.Name)}
		n.edit(func(text string) string { return text + "data_dir = \"data\"\n" + config.Keys + "\n" + sections })
		rig.Check(t, os.WriteFile(filepath.Join(filepath.Dir(n.ConfigPath), "admin.token"), []byte(AdminToken), 0o600))
		n.Start()
		s.Nodes, callbacks = append(s.Nodes, n), append(callbacks, "http://"+p.CallbackAddress()+"/callback/ops")
	}
	s.App.SetCallbackURLs(callbacks...)
	for _, n := range s.Nodes {
		Eventually(t, n.Name+" is ready", func() bool { return n.Ready() == nil })
	}
	s.Client = Client{t: t, url: s.Nodes[0].URL, token: AdminToken}
	return s
}

// company sets up the simulator and the backend, and returns their sections.
func (s *Site) company(t testing.TB, backend http.HandlerFunc) string {
	people := append([]wecomsim.User{{ID: "zhangsan", Name: "张三"}, {ID: "lisi", Name: "李四"}, {ID: "wangwu", Name: "王五"}}, wecomsim.Crowd(20)...)
	s.Sim.AddUsers(people...)
	s.App, s.Bot = s.Sim.AddApp(wecomsim.AppConfig{}), s.Sim.AddBot(wecomsim.BotConfig{})
	s.Bot.AddChat(Chat, wecomsim.IDs(people)...)
	s.Bot.Activate(Chat)
	apiURL, botURL, err := s.Sim.Listen("127.0.0.1:0")
	rig.Check(t, err)
	if backend == nil {
		backend = func(http.ResponseWriter, *http.Request) {}
	}
	erp := httptest.NewServer(backend)
	t.Cleanup(erp.Close)

	var out strings.Builder
	for name, app := range map[string]*wecomsim.App{"ops": s.App, "hr": s.Sim.AddApp(wecomsim.AppConfig{})} {
		fmt.Fprintf(&out, "[apps.%s]\ncorp_id = %q\nagent_id = %d\nsecret = %q\ntoken = %q\naes_key = %q\napi_url = %q\n",
			name, s.Sim.CorpID(), app.AgentID, app.Secret, app.Token, app.AESKey, apiURL)
	}
	fmt.Fprintf(&out, "[bots.oncall]\nbot_id = %q\nsecret = %q\nurl = %q\napp = \"ops\"\n", s.Bot.ID, s.Bot.Secret, botURL)
	fmt.Fprintf(&out, "[backends.erp]\nurl = %q\nsecret = \"whsec_%s\"\nattempts = 1\n", erp.URL, base64.StdEncoding.EncodeToString(make([]byte, 24)))
	return out.String()
}

// Press presses a button of a person's copy of an "ops" card, once it has one.
func (s *Site) Press(id, user, key string, selections ...wecomsim.Selection) {
	s.t.Helper()
	var press wecomsim.Press
	Eventually(s.t, user+" can press "+key, func() bool {
		var err error
		press, err = s.App.Prepare(id, user, key, selections...)
		return err == nil
	})
	if reply := press.Deliver(s.t.Context()); reply.Status != http.StatusOK {
		s.t.Fatalf("%s pressed %s: %+v", user, key, reply)
	}
}

// Copy waits for a person's copy of an "ops" card.
func (s *Site) Copy(id, user string) (shown wecomsim.Card) {
	s.t.Helper()
	Eventually(s.t, user+" has the card", func() (ok bool) {
		shown, ok = s.App.Copy(id, user)
		return ok
	})
	return shown
}

// Start runs a node that is not running.
func (n *Node) Start() {
	n.t.Helper()
	cfg, err := node.LoadConfig(n.ConfigPath)
	rig.Check(n.t, err)
	running, err := node.Open(cfg, node.Options{Version: "test", Log: n.t.Output()})
	rig.Check(n.t, err)
	ctx, cancel := context.WithCancelCause(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() {
		if err := running.Run(ctx); err != nil {
			n.t.Errorf("%s stopped with %v", n.Name, err)
		}
	})
	n.Node, n.stop = running, func(cause error) {
		cancel(cause)
		wg.Wait()
	}
	n.t.Cleanup(n.Kill)
}

// Stop stops a node as systemd would.
func (n *Node) Stop() { n.stop(nil) }

// Kill stops a node as a crash would.
func (n *Node) Kill() { n.stop(node.ErrAbort) }

// Replace changes the node's file, and reloads it.
func (n *Node) Replace(old, new string) {
	n.t.Helper()
	n.edit(func(text string) string { return strings.Replace(text, old, new, 1) })
	rig.Check(n.t, n.Reload())
}

func (n *Node) edit(change func(string) string) {
	text, err := os.ReadFile(n.ConfigPath)
	rig.Check(n.t, err)
	rig.Check(n.t, os.WriteFile(n.ConfigPath, []byte(change(string(text))), 0o600))
}

// Eventually waits until done is true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	rig.Check(t, rig.Poll(t.Context(), patience, func() error {
		if !done() {
			return errors.New("until " + what)
		}
		return nil
	}))
}
