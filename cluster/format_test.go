package cluster

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"dibs/internal/card"
	"dibs/store"
)

// foundAtFormat1 leaves the nodes' folders as the first release does on founding a cluster.
func (s *site) foundAtFormat1() *site {
	var founders servers
	var folders []*files
	for _, n := range s.nodes {
		f, err := openFiles(n.settings.DataFolder)
		check(s.t, err)
		founders, folders = append(founders, server{Name: n.name(), ID: f.identity.ID, Address: n.settings.Address}), append(folders, f)
	}
	for _, f := range folders {
		f.identity.Lineage = []string{"first"}
		first := &raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(founders.allVoting())}
		check(s.t, errors.Join(f.identity.save(f.log), f.log.SetUint64([]byte(termKey), 1), f.log.StoreLog(first), f.close()))
	}
	return s
}

// urgentCard needs format 2.
func urgentCard(t testing.TB) store.Create {
	create := newCard(t)
	create.Spec.Priority = card.High
	return create
}

func (n *node) wantFormat(want int) {
	n.t.Helper()
	if got := read(n, (*store.Tx).Format); got != want {
		n.t.Fatalf("%s is at format %d, want %d", n.name(), got, want)
	}
}

// holdable lets a test stop a node's store, while its log goes on.
func (n *node) holdable() *sync.Mutex {
	held := new(sync.Mutex)
	n.settings.apply = func(st *store.Store, entries []store.Entry) ([][]store.Result, error) {
		held.Lock()
		defer held.Unlock()
		return st.Apply(entries)
	}
	return held
}

func TestFormat_NewClusterHasTheNewestFromItsFirstRequest(t *testing.T) {
	t.Parallel()
	for _, names := range [][]string{{"n1"}, {"n1", "n2", "n3"}} {
		s := newSite(t, names...)
		for _, n := range s.nodes {
			n.start()
		}
		_, err := store.Do(within(t, patience), s.nodes[len(names)-1], urgentCard(t))
		check(t, err)
		s.add("n4", s.nodes[0]).start().wantFormat(store.Format)
		agree(t, s.nodes...)
	}
}

func TestFormat_KeepsLaterCommandsOutOfTheLogUntilRaised(t *testing.T) {
	t.Parallel()
	s := newSite(t, "n1", "n2", "n3").foundAtFormat1().start()
	leader, followers := roles(t, s.nodes...)
	before := agree(t, s.nodes...)
	for _, n := range s.nodes {
		if _, err := store.Do(within(t, patience), n, urgentCard(t)); !errors.Is(err, store.ErrFormat) {
			t.Errorf("on %s: %v", n.name(), err)
		}
		// The leader does not rely on the check of the node that sends it.
		wantRefusal(t, n.submit(within(t, patience), store.Encode(urgentCard(t))).err, store.ErrFormat.Error())
	}
	if after := agree(t, s.nodes...); after != before {
		t.Errorf("the store went from %+v to %+v", before, after)
	}

	followers[0].kill()
	_, err := leader.Membership.RaiseFormat(t.Context())
	wantRefusal(t, err, followers[0].name()+" does not answer")
	leader.wantFormat(1)
	followers[0].start()
	healthy(t, s.nodes...)
	_, err = askLeader[none](t.Context(), followers[1].replica, callRaiseFormat, store.Format+1)
	wantRefusal(t, err, "upgrade it first")

	if format, err := followers[1].Membership.RaiseFormat(t.Context()); format != store.Format || err != nil {
		t.Fatalf("RaiseFormat: %d, %v", format, err)
	}
	for _, n := range s.nodes {
		if got := n.Store().Format(); got != store.Format {
			t.Errorf("the raise returned while %s was at format %d", n.name(), got)
		}
		_, err := store.Do(within(t, patience), n, urgentCard(t))
		check(t, err)
	}
}

func TestFormat_StoreThatLagsBehindTheRaiseRefusesNothing(t *testing.T) {
	t.Parallel()
	for _, lagging := range []string{"follower", "leader"} {
		t.Run(lagging, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, "n1", "n2", "n3").foundAtFormat1()
			stores := map[*node]*sync.Mutex{}
			for _, n := range s.nodes {
				stores[n] = n.holdable()
			}
			leader, followers := roles(t, s.start().nodes...)
			caller, held := followers[0], stores[followers[0]]
			if lagging == "leader" {
				held = stores[leader]
			}
			held.Lock()
			release := sync.OnceFunc(held.Unlock)
			defer release()
			leader.raft.Apply(raiseCommands(time.Now(), store.Format), 0)
			eventually(t, func() error {
				if followers[1].Store().Format() == 1 || lagging == "leader" && caller.Store().Format() == 1 {
					return errors.New("the raise has not been applied")
				}
				return nil
			})
			if _, err := store.Do(within(t, 200*time.Millisecond), caller, urgentCard(t)); !errors.Is(err, ErrUnavailable) {
				t.Errorf("while the store lags: %v", err)
			}
			release()
			_, err := store.Do(within(t, patience), caller, urgentCard(t))
			check(t, err)
		})
	}
}

func TestFormat_AfterARestoreIsTheHigherOfTheTwo(t *testing.T) {
	t.Parallel()
	old := newSite(t, "n1", "n2", "n3").foundAtFormat1().start()
	old.nodes[0].fill("T-", 3)
	atFormat1 := old.nodes[0].backup()
	_, err := old.nodes[1].restore(atFormat1, true, true)
	check(t, err)
	old.nodes[2].wantFormat(1)

	s := running(t, "a", "b", "c")
	done, err := s.nodes[0].restore(atFormat1, false, true)
	if err != nil || done.Backup.Format != 1 {
		t.Fatalf("restored %+v: %v", done, err)
	}
	s.nodes[1].wantFormat(store.Format)
	s.nodes[1].wantCards(3)
	agree(t, s.nodes...)

	_, err = old.nodes[1].restore(s.nodes[0].backup(), true, true)
	check(t, err)
	old.nodes[2].wantFormat(store.Format)
	old.nodes[2].wantCards(3)
	agree(t, old.nodes...)
}

// The survivor has the raise and then the restore of an older backup only in its log.
func TestFormat_OutlastsARecovery(t *testing.T) {
	t.Parallel()
	s := newSite(t, "n1").foundAtFormat1().start()
	n := s.nodes[0]
	n.fill("T-", 1)
	staged, err := newScratch(n.dir)
	check(t, err)
	snapshot, err := n.Store().Snapshot()
	check(t, err)
	_, err = snapshot.WriteTo(staged)
	check(t, errors.Join(err, snapshot.Close(), staged.finish(), n.staging.stage(t.Context(), n.servers(), "older", staged.path())))
	n.fill("later-", 1)
	n.kill()
	n.appendToLog(&raft.Log{Data: raiseCommands(time.Now(), store.Format)}, &raft.Log{Extensions: []byte("older")})

	done, err := n.recover()
	check(t, err)
	if done.Summary.Format != store.Format || done.Summary.Cards != 1 || done.Unconfirmed != 2 {
		t.Errorf("got %+v", done)
	}
}

// appendToLog gives a stopped node entries that it has not applied.
func (n *node) appendToLog(entries ...*raft.Log) {
	f, err := openFiles(n.settings.DataFolder)
	check(n.t, err)
	last, err := f.log.LastIndex()
	check(n.t, err)
	var previous raft.Log
	check(n.t, f.log.GetLog(last, &previous))
	for i, entry := range entries {
		entry.Index, entry.Term = last+1+uint64(i), previous.Term
	}
	check(n.t, errors.Join(f.log.StoreLogs(entries), f.close()))
}

func TestAskLeader_SaysWhenTheLeaderDoesNotKnowTheCall(t *testing.T) {
	t.Parallel()
	n := running(t, "n1").nodes[0]
	_, err := askLeader[none](t.Context(), n.replica, "cluster.later", none{})
	wantRefusal(t, err, `n1 does not know the call "cluster.later"`)

	// A later release may say more, in a request or in an answer.
	h, err := ask[server](t.Context(), n.calls, n.self, callHello, admission{Invited: true})
	if err != nil || h != n.self {
		t.Errorf("got %+v, %v", h, err)
	}
}
