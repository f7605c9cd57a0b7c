//go:build system

package ops

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"dibs/internal/e2e/rig"
)

const diskSize = 32 << 20

func TestServe_FullDiskStandsAsideAndTheOthersCarryOn(t *testing.T) {
	s := prepare(t, rig.Options{})
	small := s.Nodes[0]
	rig.Check(t, os.Mkdir(small.DataDir(), 0o700))
	err := syscall.Mount("tmpfs", small.DataDir(), "tmpfs", 0, "size=32m")
	if errors.Is(err, os.ErrPermission) {
		t.Skipf("this user may not mount a tmpfs: %v", err)
	}
	rig.Check(t, err)
	t.Cleanup(func() { rig.Check(t, syscall.Unmount(small.DataDir(), syscall.MNT_DETACH)) })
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
