//go:build system

package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestRun_Profiles(t *testing.T) {
	dir := t.TempDir()
	runTiny(t, "-rows", "single", "-systems", dibsPaused, "-profile", dir)
	for _, role := range []string{"leader", "follower-1", "driver"} {
		for _, kind := range []string{".cpu.prof", ".allocs.prof"} {
			if info, err := os.Stat(filepath.Join(dir, "single-dibs-paused-"+role+kind)); err != nil || info.Size() == 0 {
				t.Errorf("%s%s is missing or empty: %v", role, kind, err)
			}
		}
	}
}
