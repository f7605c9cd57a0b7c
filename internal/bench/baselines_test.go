//go:build system && long

package main

import (
	"testing"

	"dibs/internal/e2e/rig"
)

// It needs redis-server, redis-cli, etcd and strace.
func TestRun_AgainstTheBaselines(t *testing.T) {
	report := runTiny(t, "-binary", string(rig.Built(t)), "-rows", "race,latency,failover",
		"-systems", "null,redis,durable-redis,etcd,etcd-tuned,dibs-paused,dibs-slow-disk")
	wantLines(t, report, "null", "Redis", "etcd with dibs's election timeout", "dibs, queue draining, syncs 5 ms slower",
		"10 connections, 500 presses a card: dibs-paused against durable-redis", "10 connections, 500 presses a card: dibs-paused against etcd")
}
