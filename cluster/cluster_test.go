package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"dibs/internal/card"
	"dibs/store"
)

func TestCommit_OneWinnerAcrossNodes(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	const people = 500
	var winners atomic.Int32
	var presses sync.WaitGroup
	for i := range people {
		presses.Go(func() {
			pressed, err := store.Do(within(t, patience), s.nodes[i%3], claim("T-1", fmt.Sprint("user", i)))
			if err != nil || len(pressed.Card.Winners) != 1 {
				t.Errorf("press %d: %+v, %v", i, pressed, err)
			} else if won := pressed.Verdict == card.VerdictWon; won != (pressed.Card.Winners[0] == fmt.Sprint("user", i)) {
				t.Errorf("press %d got another's answer: %+v", i, pressed)
			} else if won {
				winners.Add(1)
			}
		})
	}
	presses.Wait()
	if winners.Load() != 1 {
		t.Errorf("%d people won", winners.Load())
	}
	if index := agree(t, s.nodes...).Index; index > people/2 {
		t.Errorf("%d presses at once took %d entries", people, index)
	}
}

func TestCommit_RefusesWhatCouldNotBeApplied(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	for _, n := range s.nodes {
		for _, command := range [][]byte{nil, []byte("rubbish"), store.Encode(claim("T-1", "\xff")), make([]byte, store.MaxCommand+1)} {
			_, err := n.Commit(within(t, patience), command)
			wantRefusal(t, err, "command")
		}
	}
	s.nodes[0].mustClaim("T-1", "lisi", card.VerdictWon)
	agree(t, s.nodes...)
}

func TestCommit_IsHeldThroughTheLossOfTheLeader(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*testing.T, *node) (back func()){
		"killed": func(_ *testing.T, n *node) func() {
			n.kill()
			return func() { n.start() }
		},
		// Heartbeats and writes all pass this lock, and no connection is reset.
		"frozen": func(_ *testing.T, n *node) func() {
			n.disk.mu.Lock()
			return n.disk.mu.Unlock
		},
		"hung disk": func(t *testing.T, n *node) func() {
			hung := make(chan struct{})
			var writing sync.WaitGroup
			writing.Go(func() { _ = n.disk.write(logFile, func() error { <-hung; return nil }) })
			eventually(t, func() error {
				if n.IsLeader() || !errors.Is(n.Ready(), errDiskStalled) {
					return errors.New("the node with the hung disk has not stood aside")
				}
				return nil
			})
			return func() { close(hung); writing.Wait() }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := running(t, "n1", "n2", "n3")
			leader, followers := roles(t, s.nodes...)
			leader.mustClaim("before", "lisi", card.VerdictWon)
			func() {
				defer lose(t, leader)()
				followers[0].mustClaim("during", "lisi", card.VerdictWon)
				followers[1].mustClaim("before", "wangwu", card.VerdictTooLate)
			}()
			leader.mustClaim("during", "wangwu", card.VerdictTooLate)
			agree(t, s.nodes...)
		})
	}
}

func TestCommit_WithoutAMajority(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	leader, followers := roles(t, s.nodes...)
	leader.mustClaim("T-1", "lisi", card.VerdictWon)
	followers[0].kill()
	followers[1].kill()
	if _, err := store.Do(within(t, time.Second), leader, claim("T-2", "lisi")); !errors.Is(err, ErrUnavailable) {
		t.Errorf("Commit: %v", err)
	}
	if err := leader.Sync(within(t, 100*time.Millisecond)); !errors.Is(err, ErrUnavailable) {
		t.Errorf("Sync: %v", err)
	}
	wantError(t, leader.Ready(), "not in touch with a leader")
	if status := leader.Status(t.Context()); status.Healthy || len(status.Members) != 3 {
		t.Errorf("status: %+v", status)
	}

	leader.kill()
	s.start().nodes[0].mustClaim("T-1", "wangwu", card.VerdictTooLate)
	agree(t, s.nodes...)
}

func TestSync_SeesWritesMadeThroughOtherNodes(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	for i := range 30 {
		s.nodes[i%3].mustClaim(fmt.Sprint("T-", i), "lisi", card.VerdictWon)
		s.nodes[(i+1)%3].wantCards(i + 1)
	}
}

// Barriers advance the log but not the store, and the log must not be cut past it.
func TestSync_AloneKeepsTheLogShortAndUsable(t *testing.T) {
	t.Parallel()
	s := newSite(t, "n1")
	n := s.nodes[0]
	n.settings.KeepEntries = 4
	s.start()
	n.fill("T-", 1)
	for range maxBarriers + 40 {
		check(t, n.Sync(within(t, patience)))
	}
	n.awaitLogCutPast(maxBarriers)
	n.kill()
	n.start().wantCards(1)
}

func (n *node) awaitLogCutPast(index uint64) {
	n.t.Helper()
	eventually(n.t, func() error {
		if first, err := n.files.log.FirstIndex(); err != nil || first <= index {
			return errors.Join(fmt.Errorf("the log of %s begins at %d, not past %d", n.name(), first, index), err)
		}
		return nil
	})
}

func TestSnapshot_BringsUpAFollowerThatTheLogCannot(t *testing.T) {
	t.Parallel()
	s := newSite(t, "n1", "n2", "n3")
	for _, n := range s.nodes {
		n.settings.KeepEntries = 8
	}
	leader, followers := roles(t, s.start().nodes...)
	// The leader leaves with an entry that nobody else has.
	followers[0].kill()
	followers[1].kill()
	_, _ = store.Do(within(t, 200*time.Millisecond), leader, claim("lost", "lisi"))
	behind := leader.raft.LastIndex()
	leader.kill()

	followers[0].start()
	followers[1].start().fill("T-", 40)
	followers[0].awaitLogCutPast(behind + 4)
	followers[1].awaitLogCutPast(behind + 4)
	leader.start().wantCards(40)
	if leader.metric("dibs_raft_snapshot_installs_total") == 0 {
		t.Error("it caught up with no snapshot")
	}
	leader.awaitLogCutPast(behind)
	leader.kill()
	leader.start().mustClaim("lost", "wangwu", card.VerdictWon)
	agree(t, s.nodes...)
	for _, n := range s.nodes {
		n.wantOnlyDataFiles()
	}
}

func TestTrim_BoundsAnAppendAndItsCommitIndex(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		sizes []int
		kept  int
	}{{nil, 0}, {[]int{1, 1, 1}, 3}, {[]int{appendBytes + 1, 1}, 1}, {[]int{1, appendBytes - 1, 1}, 2}} {
		req := raft.AppendEntriesRequest{PrevLogEntry: 10, LeaderCommitIndex: 99}
		for _, size := range c.sizes {
			req.Entries = append(req.Entries, &raft.Log{Data: make([]byte, size)})
		}
		if trimAppend(&req); len(req.Entries) != c.kept || req.LeaderCommitIndex != uint64(10+c.kept) {
			t.Errorf("%v: kept %d entries and the commit index %d", c.sizes, len(req.Entries), req.LeaderCommitIndex)
		}
	}
}

func (n *node) wantOnlyDataFiles() {
	n.t.Helper()
	eventually(n.t, func() error {
		if entries, err := os.ReadDir(n.settings.Dir); err != nil || len(entries) != 2 {
			return errors.Join(fmt.Errorf("the data folder of %s holds %v", n.name(), entries), err)
		}
		return nil
	})
}

func TestWhileLeader_RunsOnceForEachTerm(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	leader, followers := roles(t, s.nodes...)
	events := make(chan string, 64)
	ctx, cancel := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	defer callers.Wait()
	defer cancel()
	for _, n := range s.nodes {
		callers.Go(func() {
			n.WhileLeader(ctx, func(term context.Context) {
				events <- "began " + n.name()
				<-term.Done()
				events <- "ended " + n.name()
			})
		})
	}
	want := func(want ...string) {
		t.Helper()
		for len(want) > 0 {
			select {
			case event := <-events:
				if !slices.Contains(want, event) {
					t.Fatalf("got %q, want %q", event, want)
				}
				want = slices.DeleteFunc(want, func(w string) bool { return w == event })
			case <-time.After(patience):
				t.Fatalf("no %q", want)
			}
		}
	}
	want("began " + leader.name())
	check(t, followers[1].Membership.TransferLeadership(t.Context(), followers[0].name()))
	want("ended "+leader.name(), "began "+followers[0].name())
	check(t, followers[0].Membership.TransferLeadership(t.Context(), leader.name()))
	want("ended "+followers[0].name(), "began "+leader.name())
	cancel()
	want("ended " + leader.name())
}

func TestClose_HandsOverTheLead(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	leader, followers := roles(t, s.nodes...)
	check(t, leader.Close())
	if !followers[0].IsLeader() && !followers[1].IsLeader() && followers[0].Leader() == leader.name() {
		t.Error("the others still follow the node that stopped")
	}
	if !strings.Contains(leader.logged.String(), "handing over the lead") || strings.Contains(leader.logged.String(), "without handing") {
		t.Error("the leader did not hand over")
	}
	if _, err := store.Do(t.Context(), leader, claim("T-1", "lisi")); !errors.Is(err, ErrUnavailable) {
		t.Errorf("Commit after Close: %v", err)
	}
}

func TestStatus_NamesAnAbsentMemberAndLogsItOnce(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	leader, followers := roles(t, s.nodes...)
	followers[0].kill()
	before := len(leader.logged.String())
	leader.fill("T-", 50)
	eventually(t, func() error {
		if leader.metric("dibs_raft_members_unreachable") != 1 {
			return errors.New("the leader does not miss its follower")
		}
		return nil
	})
	status := followers[1].Status(t.Context())
	if status.Healthy || status.Leader != leader.name() || status.Format != store.Format {
		t.Errorf("status: %+v", status)
	}
	for _, m := range status.Members {
		up := m.Name != followers[0].name()
		if m.Reachable != up || (m.Problem == "") != up || (m.Version == "test") != up || (m.FreeBytes > 0) != up ||
			(m.SyncLatency > 0) != up || (m.Role == RoleLeader) != (m.Name == leader.name()) || m.Skew != 0 {
			t.Errorf("member: %+v", m)
		}
	}
	if lines := leader.logged.String()[before:]; strings.Count(lines, "\n") > 2 {
		t.Errorf("one absent member caused:\n%s", lines)
	}
	_, err := leader.Membership.RaiseFormat(t.Context())
	wantRefusal(t, err, followers[0].name()+" does not answer")

	followers[0].start()
	healthy(t, s.nodes...)
	if format, err := leader.Membership.RaiseFormat(t.Context()); format != store.Format || err != nil {
		t.Errorf("RaiseFormat: %d, %v", format, err)
	}
}

func TestAskAll_ReturnsEachAnswerOrFailure(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	Handle(s.nodes[0].Cluster, "echo", func(_ context.Context, text string) (string, error) { return text + "!", nil })
	Handle(s.nodes[1].Cluster, "echo", func(context.Context, string) (string, error) { return "", errors.New("no voice") })
	answers := AskAll[string](t.Context(), s.nodes[0].Cluster, "echo", "你好")
	if answers[0] != (Answer[string]{Member: "n1", Value: "你好!"}) {
		t.Errorf("n1: %+v", answers[0])
	}
	wantError(t, answers[1].Err, "no voice")
	wantError(t, answers[2].Err, "does not know the call")
}

func TestDisk_FailedWriteMakesTheNodeStandAside(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3", "n4", "n5")
	leader, followers := roles(t, s.nodes...)
	_ = leader.disk.write(logFile, func() error { return syscall.ENOSPC })
	check(t, followers[0].Store().Close())
	followers[1].mustClaim("T-1", "lisi", card.VerdictWon)
	for n, want := range map[*node]string{leader: "is full; free some space", followers[0]: "cannot write dibs.db"} {
		select {
		case <-n.Failed():
		case <-time.After(patience):
			t.Fatalf("%s carries on", n.name())
		}
		wantError(t, n.Ready(), want)
		_, err := store.Do(t.Context(), n, claim("T-2", "lisi"))
		wantError(t, err, want)
		n.kill()
		n.start()
	}
	agree(t, s.nodes...)
}

func TestOpen_RefusesDamagedData(t *testing.T) {
	t.Parallel()
	s := newSite(t, "n1")
	n := s.nodes[0]
	n.settings.KeepEntries = 4
	s.start().nodes[0].fill("T-", 60)
	n.awaitLogCutPast(10)
	wantError(t, s.add("n1").withDir(n.settings.Dir).open(), "in use by another process")
	n.kill()
	wantError(t, s.add("n2").withDir(n.settings.Dir).open(), "holds the data of node n1")

	page := int64(os.Getpagesize())
	overwrite := func(from, size int64) func(string) error {
		return func(path string) error {
			file, err := os.OpenFile(path, os.O_WRONLY, 0)
			if err == nil {
				_, err = file.WriteAt([]byte(strings.Repeat("\xa5", int(size))), from)
			}
			return errors.Join(err, file.Close())
		}
	}
	for name, damage := range map[string]func(path string) error{
		"missing":     os.Remove,
		"emptied":     func(path string) error { return os.Truncate(path, 0) },
		"cut short":   func(path string) error { return os.Truncate(path, 3*page) },
		"no header":   overwrite(0, 2*page),
		"overwritten": overwrite(2*page, 256*page),
	} {
		for _, file := range []diskFile{logFile, storeFile} {
			dir := filepath.Join(t.TempDir(), "data")
			check(t, os.CopyFS(dir, os.DirFS(n.settings.Dir)))
			path := filepath.Join(dir, string(file))
			check(t, damage(path))
			err := s.add("n1").withDir(dir).open()
			if damaged := new(DamagedError); !errors.As(err, &damaged) || damaged.Path != path || !damaged.Alone {
				t.Errorf("%s %s: %v", file, name, err)
			}
			check(t, os.RemoveAll(dir))
		}
	}
	n.start().wantCards(60)
}

func (n *node) withDir(dir string) *node {
	n.settings.Dir = dir
	return n
}

// BenchmarkCommit presses through all three nodes from 500 callers.
func BenchmarkCommit(b *testing.B) {
	for _, pressesPerCard := range []int64{500, 1} {
		b.Run(fmt.Sprint(pressesPerCard, " a card"), func(b *testing.B) {
			s := running(b, "n1", "n2", "n3")
			var next atomic.Int64
			var callers sync.WaitGroup
			b.ResetTimer()
			for caller := range 500 {
				callers.Go(func() {
					for i := next.Add(1); i <= int64(b.N); i = next.Add(1) {
						if _, err := store.Do(b.Context(), s.nodes[caller%3], claim(fmt.Sprint(i/pressesPerCard), fmt.Sprint(i))); err != nil {
							b.Error(err)
						}
					}
				})
			}
			callers.Wait()
		})
	}
}

// BenchmarkFailover times a press that is sent as the leader dies.
func BenchmarkFailover(b *testing.B) {
	s := running(b, "n1", "n2", "n3")
	var took []time.Duration
	for i := 0; b.Loop(); i++ {
		leader, followers := roles(b, s.nodes...)
		leader.fill(fmt.Sprint("before", i, "-"), 1)
		began := time.Now()
		leader.kill()
		followers[0].fill(fmt.Sprint("after", i, "-"), 1)
		took = append(took, time.Since(began))
		leader.start()
		healthy(b, s.nodes...)
	}
	slices.Sort(took)
	b.ReportMetric(took[len(took)/2].Seconds(), "median-s")
	b.ReportMetric(took[len(took)-1].Seconds(), "worst-s")
}
