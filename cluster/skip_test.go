package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/hashicorp/raft"

	"dibs/internal/card"
	"dibs/store"
)

// poison is the user whose presses panic in a faulty release.
const poison = "poison"

func faultyApply(st *store.Store, entries []store.Entry) ([][]store.Result, error) {
	for _, entry := range entries {
		var data struct {
			Commands [][]byte `cbor:"2,keyasint"`
		}
		_ = cbor.Unmarshal(entry.Data, &data) // A change of members has none.
		for i, command := range data.Commands {
			if entry.Index > st.Position().Index && bytes.Contains(command, []byte(poison)) && !slices.Contains(entry.Skip, i) {
				return nil, &store.PanicError{Index: entry.Index, Position: i, Command: "Press", Panic: "planted", Stack: "the stack"}
			}
		}
	}
	return st.Apply(entries)
}

func faultySite(t *testing.T, names ...string) *site {
	s := newSite(t, names...)
	for _, n := range s.nodes {
		n.settings.apply = faultyApply
	}
	return s.start()
}

// presses is an entry in which each user presses a card of their own name.
func presses(users ...string) *raft.Log {
	var commands [][]byte
	for _, user := range users {
		commands = append(commands, store.Encode(claim(user, user)))
	}
	return &raft.Log{Data: store.EncodeEntry(time.Now(), commands)}
}

func (n *node) awaitFailure() error {
	n.t.Helper()
	select {
	case <-n.Failed():
	case <-time.After(patience):
		n.t.Fatalf("%s carries on", n.name())
	}
	return n.Err()
}

func wantPanic(t testing.TB, err error) *PanicError {
	t.Helper()
	p, ok := errors.AsType[*PanicError](err)
	if !ok {
		t.Fatalf("got %v, want a panic", err)
	}
	return p
}

func wantIs(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func (n *node) skip(ref string) (Skipped, error) {
	n.kill()
	return Skip(n.settings.DataFolder, ref)
}

func (n *node) mustSkip(ref string, positions ...int) *node {
	n.t.Helper()
	done, err := n.skip(ref)
	if err != nil || !slices.Equal(done.Positions, positions) {
		n.t.Fatalf("%s skipped %+v, want the commands %v: %v", n.name(), done, positions, err)
	}
	return n
}

// meetPanic gives every node the same further entries, and returns the panic that
// follows, with every node stopped.
func (s *site) meetPanic(entries ...*raft.Log) *PanicError {
	eventually(s.t, func() error {
		if slices.ContainsFunc(s.nodes, func(n *node) bool { return n.raft.LastIndex() != s.nodes[0].raft.LastIndex() }) {
			return errors.New("the logs are not level")
		}
		return nil
	})
	s.killAll()
	for _, n := range s.nodes {
		n.appendToLog(entries...)
	}
	for _, n := range s.nodes {
		n.start()
	}
	var stopped *node
	eventually(s.t, func() error {
		for _, stopped = range s.nodes {
			if stopped.Err() != nil {
				return nil
			}
		}
		return errors.New("no node has stopped")
	})
	s.killAll()
	p := wantPanic(s.t, stopped.Err())
	want := fmt.Sprintf(`entry=%d position=%d command=Press ref=%s panic=planted stack="the stack"`, entries[0].Index, p.Position, p.Ref)
	if !strings.Contains(stopped.logged.String(), want) {
		s.t.Errorf("the log of %s lacks %s", stopped.name(), want)
	}
	return p
}

// killAll leaves no time for an election between one node and the next.
func (s *site) killAll() {
	for _, n := range s.nodes {
		n.Abort()
	}
	for _, n := range s.nodes {
		n.kill()
	}
}

func TestSkip_LosesOnlyTheCommandsThatPanic(t *testing.T) {
	t.Parallel()
	s := faultySite(t, "n1", "n2", "n3")
	// It changes nothing, but records the members under their old ids.
	members := &raft.Log{Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(s.nodes[0].servers().allVoting())}
	p := s.meetPanic(presses("before", poison+"1", "between", poison+"2", "after"), presses("later"), members)

	n1, n2, late := s.nodes[0], s.nodes[1], s.nodes[2]
	_, err := n1.skip("4711")
	wantRefusal(t, err, "does not name a command")
	_, err = n1.skip(strings.Replace(p.Ref, "-1-", "-2-", 1))
	wantIs(t, err, ErrCannotSkip)
	n1.mustSkip(p.Ref, 1, 3).mustSkip(p.Ref, 1, 3).start()
	n2.mustSkip(p.Ref, 1, 3).start()
	for _, user := range []string{"before", "between", "after", "later"} {
		n2.mustClaim(user, "lisi", card.VerdictTooLate)
	}
	n1.wantCards(4)

	// A release in which the command works must not get to apply it now.
	late.settings.apply = nil
	wantIs(t, late.start().awaitFailure(), ErrSkipMismatch)
	late.settings.apply = faultyApply
	late.mustSkip(p.Ref, 1, 3).start()
	healthy(t, s.nodes...)

	// Neither a restart nor a newcomer meets the command again.
	s.killAll()
	check(t, os.RemoveAll(n1.settings.Dir))
	s.start().nodes[0].wantCards(4)
	agree(t, s.nodes...)
}

// The caller sends the command again to each new leader.
func TestSkip_IsNeededOnceHoweverManyLeadersFall(t *testing.T) {
	t.Parallel()
	s := faultySite(t, "n1", "n2", "n3")
	leader, followers := roles(t, s.nodes...)
	open := leader.openCard()
	var callers sync.WaitGroup
	callers.Go(func() { _, _ = store.Do(within(t, patience), followers[0], claim("T-1", poison)) })
	p := wantPanic(t, leader.awaitFailure())
	select {
	case <-followers[0].Failed():
	case <-followers[1].Failed():
	case <-time.After(patience):
		t.Fatal("no other node met the command")
	}
	s.killAll()
	callers.Wait()
	for _, n := range s.nodes {
		n.mustSkip(p.Ref, 0)
	}
	s.start().nodes[0].mustClaim("T-1", "lisi", card.VerdictWon)
	leader.wantState(open, card.Open)
	agree(t, s.nodes...)
}

func TestSkip_KeepsOutANodeThatWasDown(t *testing.T) {
	t.Parallel()
	s := faultySite(t, "n1", "n2", "n3")
	leader, followers := roles(t, s.nodes...)
	up, down := followers[0], followers[1]
	down.kill()
	leader.raft.Apply(presses(poison, "lisi").Data, 0)
	p := wantPanic(t, leader.awaitFailure())
	up.mustSkip(p.Ref, 0).start() // It has the entry, though it may not have met it.
	leader.mustSkip(p.Ref, 0).start().wantCards(1)

	down.settings.apply = nil
	wantIs(t, down.start().awaitFailure(), ErrSkipMismatch)
	_, err := down.skip(p.Ref)
	wantIs(t, err, ErrCannotSkip)
	wantRefusal(t, leader.Membership.checkNewcomer(hello{identity: *down.identity.Load(), Format: store.Format}, true), "empty data folder")

	down.wipe()
	down.start().wantCards(1)
	healthy(t, s.nodes...)
	agree(t, s.nodes...)
}

// The command works in the release that some of the nodes run.
func TestSkip_NeverLetsNodesDiffer(t *testing.T) {
	t.Parallel()
	for name, skippers := range map[string]int{"a majority skips": 2, "a minority skips": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := faultySite(t, "n1", "n2", "n3")
			p := s.meetPanic(presses(poison))
			skipping, applying := s.nodes[:skippers], s.nodes[skippers:]
			for _, n := range applying {
				f, err := openFiles(DataFolder{Name: n.name(), Dir: n.settings.Dir})
				check(t, err)
				entries, err := f.unapplied(p.Index)
				check(t, errors.Join(err, f.replay(entries, nil), f.close()))
				n.settings.apply = nil
				_, err = n.skip(p.Ref)
				wantError(t, err, "already applied")
			}
			for _, n := range skipping {
				n.mustSkip(p.Ref, 0)
			}
			for _, n := range s.nodes {
				n.start()
			}
			majority, odd, cards := skipping, applying[0], 0
			if skippers == 1 {
				majority, odd, cards = applying, skipping[0], 1
			}
			wantIs(t, odd.awaitFailure(), ErrSkipMismatch)
			majority[0].wantCards(cards)
			agree(t, majority...)
		})
	}
}

// Two nodes pass over different commands of the entry, as different releases might.
func TestSkip_JoinsOnlyNodesWithTheSameContents(t *testing.T) {
	t.Parallel()
	s := faultySite(t, "n1", "n2", "n3")
	p := s.meetPanic(presses(poison+"1", poison+"2"))
	odd := s.nodes[0]
	odd.settings.apply = nil
	odd.mustSkip(p.Ref, 0).start()
	s.nodes[1].mustSkip(p.Ref, 0, 1).start()
	s.nodes[2].mustSkip(p.Ref, 0, 1).start().wantCards(0)
	wantIs(t, odd.awaitFailure(), ErrSkipMismatch)
}

func TestSkip_ThatIsInterruptedIsFinishedAtTheNextStart(t *testing.T) {
	t.Parallel()
	s := faultySite(t, "n1", "n2", "n3")
	p := s.meetPanic(presses(poison, "lisi"))
	for i, interrupted := range []func(*files, *skipRecord) error{
		func(f *files, skip *skipRecord) error { return f.saveSkip(*skip) },
		(*files).applyWithout,
		func(f *files, skip *skipRecord) error {
			before := *skip
			return errors.Join(f.skip(skip), f.saveSkip(before))
		},
	} {
		f, err := openFiles(s.nodes[i].settings.DataFolder)
		check(t, err)
		skip, err := f.findCommand(p.Ref)
		check(t, errors.Join(err, interrupted(f, &skip), f.close()))
	}
	s.start().nodes[0].wantCards(1)
	agree(t, s.nodes...)
}

func TestRecover_ChangesNothingUntilACommandThatPanicsIsSkipped(t *testing.T) {
	t.Parallel()
	s := faultySite(t, "n1", "n2", "n3")
	p := s.meetPanic(presses("lisi", poison))
	for _, n := range s.nodes {
		if _, err := n.recover(); wantPanic(t, err).Ref != p.Ref {
			t.Errorf("%s names another command: %v", n.name(), err)
		}
	}
	survivor, lost := s.nodes[0], s.nodes[1:]
	survivor.mustSkip(p.Ref, 1).start()
	lost[0].mustSkip(p.Ref, 1).start().wantCards(1) // They are still members of one cluster.

	lost[0].kill()
	survivor.kill()
	_, err := survivor.recover()
	check(t, err)
	survivor.start().wantCards(1)
	for _, n := range lost { // One has skipped, and one has not.
		n.start().awaitProblem("recovered without this node")
	}
}
