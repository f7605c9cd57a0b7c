package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/store"
)

func (n *node) backup() []byte {
	n.t.Helper()
	var file bytes.Buffer
	_, err := n.Backups.Take(n.t.Context(), &file)
	check(n.t, err)
	return file.Bytes()
}

func (n *node) restore(file []byte, force, keepOpen bool) (Restored, error) {
	return n.Backups.Restore(n.t.Context(), bytes.NewReader(file), RestoreOptions{Force: force, Rewind: store.Rewind{Now: time.Now(), KeepOpen: keepOpen}})
}

func TestBackup_HoldsWhatWasCommittedAndDoesNotWaitOnItsReader(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	leader, followers := roles(t, s.nodes...)
	leader.fill("T-", 20)
	want := agree(t, s.nodes...)

	reader, writer := io.Pipe()
	var writing sync.WaitGroup
	writing.Go(func() {
		_, err := followers[0].Backups.Take(t.Context(), writer)
		writer.CloseWithError(err)
	})
	first := make([]byte, 1)
	_, err := reader.Read(first)
	check(t, err)
	// A restore closes the store's old file, which an open transaction would block.
	_, err = followers[0].restore(leader.backup(), true, true)
	check(t, err)
	info, err := VerifyBackup(io.MultiReader(bytes.NewReader(first), reader), t.TempDir())
	check(t, err)
	writing.Wait()
	if info.Hash != want.Sum || info.Summary.Cards != 20 || info.Node != followers[0].name() || info.Unconfirmed {
		t.Errorf("got %+v, want 20 cards and %+v", info, want)
	}

	leader.kill()
	followers[1].kill()
	info, err = VerifyBackup(bytes.NewReader(followers[0].backup()), t.TempDir())
	if err != nil || !info.Unconfirmed || info.Summary.Cards != 20 {
		t.Errorf("with no leader: %+v, %v", info, err)
	}
	followers[0].wantOnlyDataFiles()
}

func TestVerifyBackup_RefusesAnyCutOrChange(t *testing.T) {
	t.Parallel()
	n := running(t, "n1").nodes[0]
	n.fill("T-", 3)
	good, dir := n.backup(), t.TempDir()
	bad := [][]byte{append(slices.Clone(good), 0), []byte("name,state\r\n"), bytes.Replace(good, []byte("backup 1"), []byte("backup 2"), 1)}
	for i := range good {
		if i < 200 || i > len(good)-50 || i%97 == 0 {
			changed := slices.Clone(good)
			changed[i] ^= 1
			bad = append(bad, changed, good[:i])
		}
	}
	for i, file := range bad {
		if _, err := VerifyBackup(bytes.NewReader(file), dir); !errors.Is(err, ErrBadBackup) {
			t.Errorf("file %d: %v", i, err)
		}
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	before := agree(t, n)
	if _, err := n.restore(good[:len(good)-1], true, false); !errors.Is(err, ErrBadBackup) || agree(t, n) != before {
		t.Errorf("restoring a cut file: %v", err)
	}
}

func TestRestore_OntoOtherNodes(t *testing.T) {
	t.Parallel()
	old := running(t, "n1").nodes[0]
	old.fill("T-", 30) // Far past the index of the new cluster.
	open := old.openCard()
	file := old.backup()

	s := running(t, "a", "b", "c")
	leader, followers := roles(t, s.nodes...)
	done, err := followers[0].restore(file, false, false)
	check(t, err)
	if done.Cancelled != 1 || done.Backup.Summary.Cards != 31 {
		t.Errorf("got %+v", done)
	}
	followers[1].wantState(open, card.Cancelled)
	leader.mustClaim("T-1", "lisi", card.VerdictTooLate)
	leader.mustClaim("new", "lisi", card.VerdictPaused)
	later := leader.openCard()
	agree(t, s.nodes...)

	// A newcomer meets the restore in the log, with no file staged.
	s.add("d", leader).start()
	healthy(t, s.nodes...)
	s.nodes[3].wantState(later, card.Open)
	for _, n := range s.nodes {
		n.kill()
	}
	s.start()
	agree(t, s.nodes...)

	_, err = leader.restore(file, false, true)
	wantRefusal(t, err, "holds 32 cards")
	_, err = leader.restore(file, true, true)
	check(t, err)
	followers[1].wantState(open, card.Open)
	followers[1].wantCards(31)

	before := agree(t, s.nodes...)
	s.nodes[3].kill()
	_, err = leader.restore(file, true, false)
	wantRefusal(t, err, "d does not answer")
	if agree(t, s.nodes[:3]...) != before {
		t.Error("a refused restore changed the store")
	}
	for _, n := range s.nodes {
		n.wantOnlyDataFiles()
	}
}

func (n *node) recover() (Recovered, error) {
	return Recover(RecoverOptions{DataFolder: n.settings.DataFolder, Address: n.settings.Address, Rewind: store.Rewind{Now: time.Now()}})
}

func TestRecover_FromOneSurvivor(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	survivor, lost := roles(t, s.nodes...)
	survivor.fill("T-", 5)
	open := survivor.openCard()
	agree(t, s.nodes...)
	_, err := survivor.recover()
	wantError(t, err, "in use by another process")

	lost[0].kill()
	lost[1].kill()
	_, _ = store.Do(within(t, 200*time.Millisecond), survivor, claim("unconfirmed", "lisi"))
	survivor.kill()
	done, err := survivor.recover()
	check(t, err)
	if !slices.Equal(done.Dropped, []string{lost[0].name(), lost[1].name()}) || done.Cancelled != 1 ||
		done.Summary.Cards != 6+done.Unconfirmed || time.Since(done.LastEntry) > time.Hour {
		t.Errorf("got %+v", done)
	}
	healthy(t, survivor.start())
	survivor.wantState(open, card.Cancelled)
	survivor.mustClaim("T-1", "lisi", card.VerdictTooLate)

	// With their old data, the two would be a majority of the old cluster.
	lost[0].start()
	lost[1].start()
	for _, n := range lost {
		n.awaitProblem("recovered without this node")
	}
	for _, n := range lost {
		n.wipe()
		_, err := n.recover()
		wantError(t, err, ErrNothingToRecover.Error())
		n.start()
	}
	healthy(t, s.nodes...)
	agree(t, s.nodes...)
	eventually(t, func() error {
		if got := lost[0].identity.Load().Lineage; !slices.Equal(got, survivor.identity.Load().Lineage) {
			return fmt.Errorf("the rejoined node has the lineage %s", got)
		}
		return nil
	})
}
