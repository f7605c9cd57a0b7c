// Package ops tests the operator's procedures on the built binary.
package ops

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"dibs/internal/card"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	won = "抢单成功"
	// Each card goes to the next team, since a person is sent only 30 a minute.
	teams, teamSize = 200, 3
)

// site is a cluster, the company that it serves, and the company's backend.
type site struct {
	*rig.Cluster
	t      *testing.T
	erp    *rig.Backend
	offers atomic.Int64
}

// prepare fills in a company, unless options has one, and starts nothing.
func prepare(t *testing.T, options rig.Options) *site {
	t.Helper()
	if options.Company == nil {
		options.Company = rig.StartCompany(t, wecomsim.Config{NoRateLimits: true}, teams*teamSize)
	}
	erp := rig.StartBackend(t, nil)
	options.Config += "\n" + erp.Section("backends.erp")
	return &site{Cluster: rig.Prepare(t, options), t: t, erp: erp}
}

func start(t *testing.T, options rig.Options) *site {
	t.Helper()
	s := prepare(t, options)
	s.startAll()
	return s
}

func (s *site) startAll() {
	s.t.Helper()
	rig.Check(s.t, s.Start(s.t.Context()))
	s.dibs(0, "status", "--wait-healthy")
}

func (s *site) leader() *rig.Node {
	s.t.Helper()
	return rig.Must(s.Leader(s.t.Context()))(s.t)
}

// dibs runs a command against the cluster, and wants an exit code.
func (s *site) dibs(code int, args ...string) output {
	s.t.Helper()
	return expect(s.t, code, s.Run(s.t.Context(), args...))
}

// on runs a command with a node's own file, and wants an exit code.
func (s *site) on(n *rig.Node, code int, args ...string) output {
	s.t.Helper()
	return expect(s.t, code, n.Run(s.t.Context(), args...))
}

// output is what a command printed.
type output struct {
	t *testing.T
	rig.Result
}

func expect(t *testing.T, code int, result rig.Result) output {
	t.Helper()
	if result.Code != code {
		t.Fatalf("exit code %d, want %d: %v\n%s", result.Code, code, result.Err, result.Stdout)
	}
	return output{t, result}
}

func (o output) says(parts ...string) {
	o.t.Helper()
	if err := contains(o.Stdout+o.Stderr, parts...); err != nil {
		o.t.Error(err)
	}
}

func decode[T any](o output) (value T) {
	o.t.Helper()
	rig.Check(o.t, json.Unmarshal([]byte(o.Stdout), &value))
	return value
}

func contains(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("no %q in:\n%s", part, text)
		}
	}
	return nil
}

func (s *site) awaitLog(n *rig.Node, parts ...string) {
	s.t.Helper()
	rig.Eventually(s.t, func() error { return contains(n.Log(), parts...) })
}

// reload returns once the node has taken its file or refused it.
func (s *site) reload(n *rig.Node, verdict string) {
	s.t.Helper()
	seen := len(n.Log())
	n.Reload()
	rig.Eventually(s.t, func() error { return contains(n.Log()[seen:], verdict) })
}

func (s *site) replace(n *rig.Node, old, with string) {
	s.t.Helper()
	rig.Check(s.t, n.EditConfig(func(text string) string {
		rig.Check(s.t, contains(text, old))
		return strings.Replace(text, old, with, 1)
	}))
}

// offer is a claim, and the people who were asked.
type offer struct {
	id    string
	users []string
}

// create asks for a claim as a careful caller would: of any node, under one key.
func (s *site) create(ctx context.Context, nodes []*rig.Node) (o offer, err error) {
	key, team := rand.Text(), s.offers.Add(1)%teams
	o.users = s.Company.Users[team*teamSize:][:teamSize]
	request := view.NewCard{App: rig.AppName, Rule: card.RuleClaim, Title: "工单", Backend: "erp", To: view.Audience{Users: o.users}}
	attempt := 0
	err = rig.Poll(ctx, rig.Patience, func() error {
		attempt++
		created, err := nodes[attempt%len(nodes)].WithKey(key).Create(ctx, request)
		o.id = created.ID
		return err
	})
	return o, err
}

func (s *site) race(ctx context.Context, nodes []*rig.Node) (id, winner string, err error) {
	o, err := s.create(ctx, nodes)
	if err != nil {
		return "", "", err
	}
	winner, err = s.raceFor(ctx, o)
	return o.id, winner, err
}

func (s *site) raceFor(ctx context.Context, o offer) (winner string, err error) {
	return s.Company.RaceFor(ctx, o.id, o.users)
}

// winners maps a card's id to the person who was told that they won it.
type winners map[string]string

func (s *site) claim(count int) winners {
	s.t.Helper()
	told := winners{}
	for range count {
		id, winner, err := s.race(s.t.Context(), s.Nodes)
		rig.Check(s.t, err)
		told[id] = winner
	}
	return told
}

// openCard returns a card that has reached the phones and that nobody has pressed.
func (s *site) openCard() offer {
	s.t.Helper()
	o := rig.Must(s.create(s.t.Context(), s.Nodes))(s.t)
	rig.Must(rig.Await(s.t.Context(), &s.Company.App.Board, o.id, o.users[0]))(s.t)
	return o
}

// cards lists every card as one node has it.
func (s *site) cards(n *rig.Node) map[string]view.Card {
	s.t.Helper()
	return rig.Must(n.CardsByID(s.t.Context()))(s.t)
}

// holds wants every member to hold the same contents, these winners among them.
func (s *site) holds(told winners) {
	s.t.Helper()
	stored := s.cards(s.leader())
	for id, winner := range told {
		if got := stored[id].Winners; len(got) != 1 || got[0] != winner {
			s.t.Errorf("%s was told that they won %s, whose winners are %v", winner, id, got)
		}
	}
	rig.Check(s.t, s.SameContents(s.t.Context()))
}

// load races for new cards in the background. Any failed press fails the test.
type load struct {
	t    *testing.T
	stop func()
	mu   sync.Mutex
	told winners
}

func (s *site) load() *load {
	l, nodes := &load{t: s.t, told: winners{}}, s.Nodes
	running, cancel := context.WithCancel(s.t.Context())
	var workers sync.WaitGroup
	for range 2 {
		workers.Go(func() {
			for running.Err() == nil {
				id, winner, err := s.race(s.t.Context(), nodes)
				if err != nil {
					s.t.Errorf("under load: %v", err)
					return
				}
				l.mu.Lock()
				l.told[id] = winner
				l.mu.Unlock()
			}
		})
	}
	l.stop = func() { cancel(); workers.Wait() }
	s.t.Cleanup(l.stop)
	l.goesOn()
	return l
}

func (l *load) sofar() winners {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.told)
}

// goesOn waits for more cards to be won.
func (l *load) goesOn() {
	l.t.Helper()
	want := len(l.sofar()) + 10
	rig.Eventually(l.t, func() error {
		if got := len(l.sofar()); got < want && !l.t.Failed() {
			return fmt.Errorf("%d cards were won, want %d", got, want)
		}
		return nil
	})
}

func (l *load) finish() winners {
	l.t.Helper()
	l.goesOn()
	l.stop()
	return l.sofar()
}
