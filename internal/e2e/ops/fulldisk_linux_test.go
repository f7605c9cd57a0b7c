//go:build system

package ops

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"dibs/internal/card"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
)

const diskSize = 32 << 20

func mountSmallDisk(t *testing.T, n *rig.Node) {
	rig.Check(t, os.Mkdir(n.DataDir(), 0o700))
	err := syscall.Mount("tmpfs", n.DataDir(), "tmpfs", 0, fmt.Sprint("size=", diskSize))
	if errors.Is(err, os.ErrPermission) {
		t.Skipf("this user may not mount a tmpfs: %v", err)
	}
	rig.Check(t, err)
	t.Cleanup(func() { rig.Check(t, syscall.Unmount(n.DataDir(), syscall.MNT_DETACH)) })
}

func freeBytes(t *testing.T, n *rig.Node) uint64 {
	var disk syscall.Statfs_t
	rig.Check(t, syscall.Statfs(n.DataDir(), &disk))
	return disk.Bavail * uint64(disk.Bsize)
}

func TestServe_FullDiskStandsAsideAndTheOthersCarryOn(t *testing.T) {
	s := prepare(t, rig.Options{})
	small := s.Nodes[0]
	mountSmallDisk(t, small)
	s.startAll()
	s.dibs(0, "member", "transfer", small.Name)
	// A press that is inside a node as it exits needs WeCom's repeat or a proxy's.
	s.Company.CallBack(s.Others(small)...)
	load := s.load()

	filler := filepath.Join(small.DataDir(), "filler")
	if err := os.WriteFile(filler, make([]byte, diskSize), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	if code := rig.Must(small.Process().Wait(rig.Patience))(t); code != 1 {
		t.Errorf("exit code %d, want 1 so that systemd tries again", code)
	}
	rig.Check(t, contains(small.Log(), "stands aside", "is full; free some space"))
	load.goesOn()
	s.on(small, 1, "serve").says("too full")

	rig.Check(t, os.Remove(filler))
	s.startAll()
	s.holds(load.finish())
}

func TestServe_DisksThatFillTogetherRefuseNewCardsFirst(t *testing.T) {
	s := prepare(t, rig.Options{Config: shortLog})
	for _, n := range s.Nodes {
		mountSmallDisk(t, n)
	}
	s.startAll()
	open := s.openCard()
	bulky := view.NewCard{App: rig.AppName, Rule: card.RuleNotice, Title: "通知", To: view.Audience{Users: s.Company.Users[len(s.Company.Users)-1:]}}
	bulky.Metadata = fmt.Appendf(nil, `{"bulk": %q}`, strings.Repeat("x", card.MaxMetadata-20))
	fill := func() (made int) {
		for ; ; made++ {
			bulky.To.Users = s.Company.Users[teamSize*2+made%500:][:1]
			if _, err := s.Nodes[made%3].Create(t.Context(), bulky); err != nil {
				rig.Check(t, contains(err.Error(), "503", "nearly full"))
				return made
			}
		}
	}
	for _, n := range s.Nodes {
		rig.Check(t, os.WriteFile(filepath.Join(n.DataDir(), "other"), make([]byte, diskSize/2), 0o600))
	}
	made := fill()

	told := winners{open.id: rig.Must(s.raceFor(t.Context(), open))(t)}
	s.holds(told)
	file := filepath.Join(t.TempDir(), "dibs.backup")
	if saved := decode[view.BackupInfo](s.dibs(0, "backup", "--json", "--out", file)); saved.Cards.Stored != made+1 {
		t.Errorf("of %d cards, the backup holds %d", made+1, saved.Cards.Stored)
	}
	purged := 0
	rig.Eventually(t, func() error {
		if purged += decode[view.Purged](s.dibs(0, "purge", "--json", "--older-than", "1s")).Cards; purged < made {
			return fmt.Errorf("%d of %d cards are purged", purged, made)
		}
		return nil
	})
	s.claim(1)

	for _, n := range s.Nodes {
		rig.Check(t, n.Stop())
		before := freeBytes(t, n)
		filler := filepath.Join(n.DataDir(), "filler")
		rig.Check(t, os.WriteFile(filler, make([]byte, before-100<<10), 0o600))
		s.on(n, 1, "compact").says("no room", "--via")
		s.on(n, 0, "compact", "--via", t.TempDir())
		rig.Check(t, os.Remove(filler))
		if after := freeBytes(t, n); after < before+2<<20 {
			t.Errorf("the free bytes of %s went from %d to %d", n.Name, before, after)
		}
		s.startAll()
	}
	rig.Check(t, s.SameContents(t.Context()))
	s.claim(1)
}
