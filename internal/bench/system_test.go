//go:build system

package main

import (
	"os"
	"path/filepath"
	"testing"

	"dibs/internal/e2e/rig"
)

// It needs redis-server, redis-cli, etcd and strace.
func TestRun_AgainstTheBaselines(t *testing.T) {
	report := runTiny(t, "-binary", string(rig.Built(t)), "-rows", "race,latency,failover",
		"-systems", "null,redis,durable-redis,etcd,etcd-tuned,dibs-paused,dibs-slow-disk")
	wantLines(t, report, "null", "Redis", "etcd with dibs's election timeout", "dibs, queue draining, syncs 5 ms slower",
		"10 connections, 500 presses a card: against durable Redis", "10 connections, 500 presses a card: against etcd")
}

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
