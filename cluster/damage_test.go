package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/store"
)

// flip changes one bit wherever a text lies in one of the node's files, open or not.
func (n *node) flip(name diskFile, text string) {
	n.t.Helper()
	if n.Cluster != nil {
		check(n.t, n.Store().Save())
	}
	file, err := os.OpenFile(filepath.Join(n.settings.Dir, string(name)), os.O_RDWR, 0)
	check(n.t, err)
	defer file.Close()
	contents, err := io.ReadAll(file)
	check(n.t, err)
	if !bytes.Contains(contents, []byte(text)) {
		n.t.Fatalf("%s of %s does not hold %q", name, n.name(), text)
	}
	for at := 0; ; {
		i := bytes.Index(contents[at:], []byte(text))
		if i < 0 {
			return
		}
		at += i + len(text)
		_, err := file.WriteAt([]byte{contents[at-1] ^ 1}, int64(at-1))
		check(n.t, err)
	}
}

func wantDamaged(t testing.TB, err error, file diskFile) {
	t.Helper()
	if damaged, ok := errors.AsType[*DamagedError](err); !ok || filepath.Base(damaged.Path) != string(file) {
		t.Fatalf("got %v, want %s damaged", err, file)
	}
}

// Had the look-up merely missed, the task would be adopted again, with a second winner.
func TestDamage_AChangedKeyStopsTheLeaderAndTheOthersDecide(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	leader, followers := roles(t, s.nodes...)
	leader.mustClaim("T-4711", "lisi", card.VerdictWon)
	agree(t, s.nodes...)
	leader.flip(storeFile, "app:opsT-4711")

	followers[0].mustClaim("T-4711", "wangwu", card.VerdictTooLate)
	wantDamaged(t, leader.awaitFailure(), storeFile)
	followers[0].awaitFault(Damaged, "a record in foreign")
	for _, m := range followers[0].Status(t.Context()).Members {
		if m.Name == leader.name() && !strings.Contains(m.Problem, "dibs.db is damaged") {
			t.Errorf("the status says %q", m.Problem)
		}
	}
	leader.kill()
	followers[1].faults.clearStops(leader.name())
	wantDamaged(t, leader.open(), storeFile)
	followers[1].awaitFault(Damaged, "a record in foreign")
}

func TestDamage_IsNeitherBackedUpNorSentToAFollower(t *testing.T) {
	t.Parallel()
	for name, use := range map[string]func(*site, *node){
		"a backup": func(_ *site, n *node) {
			var file bytes.Buffer
			if _, err := n.Backups.Take(t.Context(), &file); err == nil || file.Len() > 0 {
				t.Errorf("%d bytes were written: %v", file.Len(), err)
			}
		},
		"a backup with no room for a copy": func(_ *site, n *node) {
			var file bytes.Buffer
			if err := n.Backups.write(t.Context(), new(BackupInfo), &file); err == nil || file.Len() > 0 {
				t.Errorf("%d bytes were written: %v", file.Len(), err)
			}
		},
		"a snapshot": func(s *site, n *node) {
			newcomer := s.add("n2", n).start()
			_ = n.awaitFailure()
			if newcomer.applied() > 0 {
				t.Error("the newcomer has taken the store")
			}
		},
	} {
		s := newSite(t, "n1")
		n := s.nodes[0]
		n.settings.KeepEntries, n.settings.ElectionTimeout = 4, 100*time.Millisecond
		s.start().nodes[0].mustClaim("T-4711", "only-here", card.VerdictWon)
		n.fill("T-", 20)
		n.awaitLogCutPast(10)
		n.flip(storeFile, "only-here")
		t.Log(name)
		use(s, n)
		wantDamaged(t, n.awaitFailure(), storeFile)
	}
}

func TestDamage_InTheLogIsNotPassedOn(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	leader, followers := roles(t, s.nodes...)
	behind := followers[0]
	behind.kill()
	leader.fill("before-", 1)
	leader.mustClaim("T-4711", "only-here", card.VerdictWon)
	leader.fill("T-", appendEntries+1) // to push it out of the cache
	leader.flip(logFile, "only-here")

	behind.start()
	wantDamaged(t, leader.awaitFailure(), logFile)
	agree(t, followers...)
	leader.kill()
	wantDamaged(t, leader.open(), logFile)
}

func TestDamage_InTheMemoryOfPeersStopsOnlyItsHolder(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2")
	s.killAll()
	s.nodes[0].flip(logFile, `"start":1`)
	wantDamaged(t, s.nodes[0].open(), logFile)
}

// upgraded is a cluster at format 2 whose first cards have no checksums. They fill several stretches.
func upgraded(t *testing.T, names ...string) *site {
	s := newSite(t, names...).foundAtFormat1().start()
	for i := range 10 {
		create := newCard(t)
		create.Spec.Text = fmt.Sprintf("card %02d ", i) + strings.Repeat("x", 240<<10)
		_, err := store.Do(within(t, patience), s.nodes[0], create)
		check(t, err)
	}
	if _, err := s.nodes[0].Comparer.Compare(t.Context()); !errors.Is(err, ErrNotComparable) {
		t.Fatalf("at format 1: %v", err)
	}
	_, err := s.nodes[0].Membership.RaiseFormat(t.Context())
	check(t, err)
	agree(t, s.nodes...)
	return s
}

func (n *node) compare() (found Comparison) {
	n.t.Helper()
	began := time.Now()
	eventually(n.t, func() error {
		compared, err := n.Comparer.Compare(n.t.Context())
		if found = compared.Latest; err == nil && found.Began.Before(began) {
			return errors.New("no comparison has ended")
		}
		return err
	})
	return found
}

func TestCompare_AgreesUnderLoadAndStopsTheOddOneOut(t *testing.T) {
	t.Parallel()
	s := upgraded(t, "n1", "n2", "n3")
	leader, followers := roles(t, s.nodes...)
	pressing, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	load.Go(func() {
		for i := 0; pressing.Err() == nil; i++ {
			_, _ = store.Do(pressing, followers[0], claim(fmt.Sprint(i), "lisi"))
		}
	})
	found := followers[0].compare()
	stop()
	load.Wait()
	if len(found.Agreed) != 3 || followers[1].metric("dibs_data_compared_timestamp_seconds") == 0 {
		t.Fatalf("found %+v", found)
	}

	leader.flip(storeFile, "card 09")
	_, _ = followers[0].Comparer.Compare(t.Context()) // The leader may not live to answer.
	wantDismissed(t, leader.awaitFailure(), "differ from those on which")
	followers[0].awaitFault(Damaged, leader.name()+" has stopped")
	leader.kill()
	wantDismissed(t, leader.open(), "differ from those on which")
	if found := followers[0].compare(); len(found.Agreed) != 2 || len(found.Missed) != 1 {
		t.Errorf("without it: %+v", found)
	}
}

// In any one stretch, two of the three agree.
func TestCompare_WithNoMajorityForOneVersionStopsNobody(t *testing.T) {
	t.Parallel()
	s := upgraded(t, "n1", "n2", "n3")
	s.nodes[0].flip(storeFile, "card 00")
	s.nodes[1].flip(storeFile, "card 09")
	if found := s.nodes[2].compare(); len(found.Agreed) > 0 || found.DifferedNames() != "n1, n2, n3" {
		t.Fatalf("found %+v", found)
	}
	for _, n := range s.nodes {
		n.awaitFault(Differs, "no majority")
	}
	healthy(t, s.nodes...)
}

func TestCompare_OnItsScheduleFindsWhatNobodyReads(t *testing.T) {
	t.Parallel()
	s := newSite(t, "n1")
	n := s.nodes[0]
	n.settings.CompareEvery = 50 * time.Millisecond
	held := n.holdable()
	s.start().nodes[0].mustClaim("T-1", "only-here", card.VerdictWon)
	held.Lock() // A commit would move the record.
	n.flip(storeFile, "only-here")
	held.Unlock()
	wantDamaged(t, n.awaitFailure(), storeFile)
}

func TestComparison_NeedsAMajorityOfAllVoters(t *testing.T) {
	t.Parallel()
	// A capital is a voter's version, a small letter a newcomer's, and a dash a voter that was missed.
	for versions, want := range map[string]int{"AAB": 2, "AB-": 0, "AA-": 2, "A--": 1, "AAB--": 0, "AAABC": 3, "AaaB-": 0, "AAAb": 3} {
		var members, taking servers
		sums := map[string][32]byte{}
		for i, version := range versions {
			members = append(members, server{Name: fmt.Sprint(i), Voter: version < 'a'})
			if sums[fmt.Sprint(i)] = [32]byte{byte(version) | 0x20}; version != '-' {
				taking = append(taking, members[i])
			}
		}
		var found Comparison
		if found.judge(members, slices.Clone(taking), sums); len(found.Agreed) != want || len(found.Differed) != len(taking)-want {
			t.Errorf("%s: %+v", versions, found)
		}
	}
}
