package cluster

import (
	"bytes"
	"errors"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/store"
)

func TestRoom_IsRefusedHereOrOnceAMajorityLacksIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, "n1", "n2", "n3")
	n1, n2, n3 := s.nodes[0], s.nodes[1], s.nodes[2]
	const moreThanAnyDisk = 1 << 60
	n1.settings.Reserve = moreThanAnyDisk
	s.start()
	wantIs(t, n1.Room(), ErrNoRoom)
	check(t, n3.Room())
	n1.mustClaim("T-1", "lisi", card.VerdictWon)
	if info, err := VerifyBackup(bytes.NewReader(n1.backup()), t.TempDir()); err != nil || info.Summary.Cards != 1 {
		t.Errorf("the backup holds %+v: %v", info, err)
	}

	n2.kill()
	n2.settings.Reserve = moreThanAnyDisk
	n2.start()
	eventually(t, func() error {
		if err := n3.Room(); !errors.Is(err, ErrNoRoom) || !strings.Contains(err.Error(), "n1 and n2") {
			return errors.Join(errors.New("n3 takes cards that the others have no room for"), err)
		}
		return nil
	})
	n2.kill()
	n2.settings.Reserve = 0
	n2.start()
	eventually(t, n3.Room)
}

func TestCompact_GivesBackWhatAPurgeFreed(t *testing.T) {
	t.Parallel()
	for _, via := range []string{"", t.TempDir()} {
		s := newSite(t, "n1")
		n := s.nodes[0]
		n.settings.ElectionTimeout = 100 * time.Millisecond
		s.start()

		for range 10 {
			create := newCard(t)
			create.Spec.Text = strings.Repeat("x", 240<<10)
			_, err := store.Do(within(t, patience), n, create)
			check(t, err)
			_, err = store.Do(within(t, patience), n, store.GiveOrder{Card: create.ID, Order: card.Order{Verb: card.Cancel}})
			check(t, err)
		}
		check(t, n.Store().Save())
		_, err := store.Do(within(t, patience), n, store.Control{Destination: "app:ops", Action: store.Clear})
		check(t, err)
		_, err = store.Do(within(t, patience), n, store.Sweep{Retention: -time.Second})
		check(t, err)
		open := n.openCard()
		want := agree(t, s.nodes...)
		check(t, n.Store().Save())
		if n.Store().Reusable() < 2<<20 {
			t.Errorf("the purge has freed %d bytes", n.Store().Reusable())
		}
		_, err = Compact(n.settings.DataFolder, via)
		wantError(t, err, "in use by another process")

		n.kill()
		done, err := Compact(n.settings.DataFolder, via)
		if left, _ := os.ReadDir(via); err != nil || done.After > done.Before/4 || len(left) > 0 {
			t.Fatalf("got %+v, with %v left: %v", done, left, err)
		}
		n.wantOnlyDataFiles()
		n.start().wantState(open, card.Open)
		if got := agree(t, s.nodes...); got.Sum != want.Sum {
			t.Errorf("the contents went from %+v to %+v", want, got)
		}
	}
}

func TestRestore_SaysWhenABackupIsAnotherClusters(t *testing.T) {
	t.Parallel()
	ours, theirs := newSite(t, "n1").nodes[0].start(), running(t, "n1").nodes[0]
	ours.fill("T-", 1)
	theirs.fill("T-", 1)
	_, err := ours.restore(theirs.backup(), false, false)
	wantRefusal(t, err, "with another cluster's")
	for _, from := range []*node{ours, theirs} {
		var unnamed bytes.Buffer // as the first release wrote them
		check(t, from.Backups.write(t.Context(), new(BackupInfo), &unnamed))
		for _, file := range [][]byte{from.backup(), unnamed.Bytes()} {
			if done, err := ours.restore(file, true, false); err != nil || done.OtherCluster != (from == theirs) {
				t.Errorf("got %+v: %v", done, err)
			}
		}
	}
}

func TestPeerPort_SilentConnectionsGiveWay(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2")
	n1, n2 := s.nodes[0], s.nodes[1]
	for range maxHandshakes + 10 {
		conn, err := net.Dial("tcp", n1.settings.Address)
		check(t, err)
		defer conn.Close()
	}
	check(t, n2.calls.greet(t.Context(), servers{n1.self})[0].Err)
}
