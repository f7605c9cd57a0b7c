package cluster

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"dibs/internal/card"
	"dibs/store"
)

const patience = 30 * time.Second

// TestMain runs more tests at once than there are processors, since they spend
// their time waiting for elections.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	m.Run()
}

// site is a set of machines that share a certificate authority.
type site struct {
	t         testing.TB
	authority *Authority
	nodes     []*node
}

// node is one machine. It keeps its port while its Cluster comes and goes.
type node struct {
	*Cluster
	t        testing.TB
	settings Settings
	port     atomic.Pointer[inbox]
	inbound  sync.Map // of every net.Conn accepted
	registry *prometheus.Registry
	logged   lockedBuffer
}

type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one that says %q", err, text)
	}
}

func wantRefusal(t testing.TB, err error, text string) {
	t.Helper()
	wantError(t, err, text)
	if !isRefusal(err) {
		t.Fatalf("%v is not a refusal", err)
	}
}

func eventually(t testing.TB, condition func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func within(t testing.TB, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

// newSite prepares nodes that list each other, and starts none.
func newSite(t testing.TB, names ...string) *site {
	authority, err := NewAuthority(time.Now())
	check(t, err)
	s := &site{t: t, authority: authority}
	for _, name := range names {
		s.add(name)
	}
	for _, n := range s.nodes {
		n.list(s.nodes...)
	}
	return s
}

// running returns a healthy cluster.
func running(t testing.TB, names ...string) *site {
	return newSite(t, names...).start()
}

func (s *site) start() *site {
	s.t.Helper()
	for _, n := range s.nodes {
		n.start()
	}
	healthy(s.t, s.nodes...)
	return s
}

func (s *site) add(name string, peers ...*node) *node {
	dir := s.t.TempDir()
	n := &node{t: s.t, settings: Settings{DataFolder: DataFolder{Name: name, Dir: filepath.Join(dir, "data")}, Version: "test", TLS: writeTLS(s.t, s.authority, name, time.Now())}}
	n.listen()
	n.list(peers...)
	s.t.Cleanup(func() {
		n.kill()
		if s.t.Failed() {
			s.t.Logf("log of %s:\n%s", name, n.logged.String())
		}
	})
	s.nodes = append(s.nodes, n)
	return n
}

func writeTLS(t testing.TB, authority *Authority, name string, now time.Time) TLSFiles {
	dir := t.TempDir()
	files := TLSFiles{CA: filepath.Join(dir, "ca.pem"), Cert: filepath.Join(dir, "cert.pem"), Key: filepath.Join(dir, "key.pem")}
	cert, key, err := authority.Issue(name, now)
	check(t, err)
	for path, data := range map[string][]byte{files.CA: authority.CertPEM, files.Cert: cert, files.Key: key} {
		check(t, os.WriteFile(path, data, 0o600))
	}
	return files
}

// listen gives the node a new address.
func (n *node) listen() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(n.t, err)
	address := listener.Addr().String()
	n.settings.Address = address
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			n.inbound.Store(conn, nil)
			if port := n.port.Load(); port == nil || string(port.address) != address || !port.deliver(conn) {
				conn.Close()
			}
		}
	})
	n.t.Cleanup(func() {
		listener.Close()
		accepting.Wait()
	})
}

func (n *node) list(peers ...*node) {
	n.settings.Peers = nil
	for _, peer := range peers {
		n.settings.Peers = append(n.settings.Peers, Peer{Name: peer.name(), Address: peer.settings.Address})
	}
}

func (n *node) name() string { return n.settings.Name }

func (n *node) open() (err error) {
	ctx, cancel := context.WithCancel(context.Background())
	port := &inbox{address: peerAddr(n.settings.Address), conns: make(chan net.Conn), ctx: ctx, cancel: cancel}
	n.port.Store(port)
	n.settings.Listener, n.registry = port, prometheus.NewRegistry()
	n.Cluster, err = Open(n.settings, slog.New(slog.NewTextHandler(&n.logged, nil)), n.registry)
	return err
}

func (n *node) start() *node {
	n.t.Helper()
	check(n.t, n.open())
	return n
}

// kill stops the node with no word to its peers.
func (n *node) kill() {
	if n.Cluster != nil {
		n.Abort()
		check(n.t, n.Close())
	}
}

func (n *node) wipe() {
	n.kill()
	check(n.t, os.RemoveAll(n.settings.Dir))
}

func (n *node) metric(name string) float64 {
	families, err := n.registry.Gather()
	check(n.t, err)
	for _, family := range families {
		if family.GetName() == name {
			m := family.GetMetric()[0]
			return m.GetGauge().GetValue() + m.GetCounter().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	n.t.Fatalf("no metric %s", name)
	return 0
}

// healthy waits until the nodes are all the members, and all are ready.
func healthy(t testing.TB, nodes ...*node) {
	t.Helper()
	eventually(t, func() error {
		for _, n := range nodes { // This costs nothing, and a status a handshake with each node.
			if err := n.Ready(); err != nil {
				return fmt.Errorf("%s is not ready: %w", n.name(), err)
			}
		}
		for _, n := range nodes {
			if status := n.Status(t.Context()); !status.Healthy || len(status.Members) != len(nodes) {
				return fmt.Errorf("%s is not healthy: %+v", n.name(), status)
			}
		}
		return nil
	})
}

// roles returns the leader and the others.
func roles(t testing.TB, nodes ...*node) (leader *node, followers []*node) {
	t.Helper()
	eventually(t, func() error {
		leader, followers = nil, nil
		for _, n := range nodes {
			if n.IsLeader() && n.Ready() == nil && leader == nil {
				leader = n
			} else {
				followers = append(followers, n)
			}
		}
		if leader == nil {
			return fmt.Errorf("no leader among %d nodes", len(nodes))
		}
		return nil
	})
	return leader, followers
}

// agree waits until the nodes are at one index, where they must hold the same.
func agree(t testing.TB, nodes ...*node) Hash {
	t.Helper()
	var first Hash
	eventually(t, func() error {
		for i, n := range nodes {
			check(t, n.Sync(within(t, patience)))
			hash, err := n.Hash()
			check(t, err)
			switch {
			case i == 0:
				first = hash
			case hash.Index != first.Index:
				return fmt.Errorf("%s is at %d, not %d", n.name(), hash.Index, first.Index)
			case hash != first:
				t.Fatalf("%s holds %+v, but %s holds %+v", n.name(), hash, nodes[0].name(), first)
			}
		}
		return nil
	})
	return first
}

// claim is a press on another system's card, which the first press adopts.
func claim(task, user string) store.Press {
	return store.Press{Channel: "app:ops", Task: task, User: user, Key: "claim", Adopt: &store.Adopt{ID: card.NewID(time.Now())}}
}

func (n *node) mustClaim(task, user string, want card.Verdict) {
	n.t.Helper()
	pressed, err := store.Do(within(n.t, patience), n, claim(task, user))
	check(n.t, err)
	if pressed.Verdict != want {
		n.t.Fatalf("%s pressed %s on %s and got %q, want %q", user, task, n.name(), pressed.Verdict, want)
	}
}

// fill writes cards one after another, each in an entry of its own.
func (n *node) fill(prefix string, cards int) {
	n.t.Helper()
	for i := range cards {
		n.mustClaim(fmt.Sprint(prefix, i), "zhangsan", card.VerdictWon)
	}
}

func newCard(t testing.TB) store.Create {
	create := store.Create{
		ID:   card.NewID(time.Now()),
		Spec: card.Spec{Channel: "app:ops", Rule: card.RuleClaim, Title: "工单 4711"},
		To:   card.Audience{Users: []string{"zhangsan"}},
	}
	check(t, create.Spec.Prepare(create.To))
	return create
}

func (n *node) openCard() card.ID {
	n.t.Helper()
	create := newCard(n.t)
	_, err := store.Do(within(n.t, patience), n, create)
	check(n.t, err)
	return create.ID
}

// read looks at the store after a Sync.
func read[T any](n *node, look func(*store.Tx) T) (value T) {
	n.t.Helper()
	check(n.t, n.Sync(within(n.t, patience)))
	check(n.t, n.Store().View(func(tx *store.Tx) error {
		value = look(tx)
		return nil
	}))
	return value
}

func (n *node) wantCards(want int) {
	n.t.Helper()
	if got := read(n, (*store.Tx).Summary).Cards; got != want {
		n.t.Fatalf("%s holds %d cards, want %d", n.name(), got, want)
	}
}

func (n *node) wantState(id card.ID, want card.State) {
	n.t.Helper()
	got := read(n, func(tx *store.Tx) card.State {
		c, _ := tx.Card(id)
		return c.State
	})
	if got != want {
		n.t.Fatalf("on %s the card is %q, want %q", n.name(), got, want)
	}
}
