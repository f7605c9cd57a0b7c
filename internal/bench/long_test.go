//go:build system && long

package main

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"dibs/internal/e2e/rig"
)

// It needs redis-server, redis-cli, etcd and strace.
func TestRun_AgainstTheBaselines(t *testing.T) {
	report := runTiny(t, "-binary", string(rig.Built(t)), "-rows", "race,single,latency,failover,frozen",
		"-systems", "null,redis,durable-redis,etcd,etcd-tuned,dibs-paused,dibs-unraised,dibs-slow-disk")
	wantLines(t, report, "null", "Redis", "etcd with dibs's election timeout", "dibs, queue draining, syncs 5 ms slower",
		"10 connections, 500 presses a card: dibs-paused against durable-redis", "10 connections, 500 presses a card: dibs-paused against etcd",
		"10 connections, one press a card: dibs-paused against dibs-unraised")
}

func TestRun_TheOtherRows(t *testing.T) {
	for rows, lines := range map[string][]string{
		"frozen":      {"Leader frozen 1 times, worst"},
		"answers":     {"Cost of an answer: 50 answers on the card"},
		"jobs":        {"Cost of a press: 50 older jobs waiting", "Cost of a backend call: 50 older jobs waiting"},
		"capped":      {"Cost of a claim: a cap, and 1,000 held in the pool"},
		"steps":       {"Cost of an approval: step 10"},
		"urgent":      {"A high card behind 1,000 notices and 1,000 redraws, worst"},
		"departments": {"10 cards to 2 departments, all sent"},
		"roster":      {"Bytes of a card to a department of 50"},
		"directory":   {"1,501 people in 22 departments: the log of an unchanged reading"},
		"alerts":      {"100 alerts in 10 groups: taken in", "Cost against a press: an unchanged report"},
		"shifts":      {"A year of shifts: days and nights", "A year of shifts: hourly turns"},
		"compare,report,inbox": {
			"50 stored cards: p99 during a comparison", "50 stored cards: a month's report", "50 stored cards: a person's lists against 1,000",
		},
	} {
		t.Run(rows, func(t *testing.T) {
			t.Parallel()
			wantLines(t, runTiny(t, "-binary", string(rig.Built(t)), "-rows", rows, "-systems", dibsDraining), lines...)
		})
	}
}

// This release stands in for the previous one, whose format it can run.
func TestRun_BesideThePreviousRelease(t *testing.T) {
	binary, history := string(rig.Built(t)), filepath.Join(t.TempDir(), "history.db")
	rig.Check(t, fill(t.Context(), history, dibsSetup{previous: true}.format(), usualCompany(), time.Now(), func(f *filler) { f.history(50) }))
	report := runTiny(t, "-binary", binary, "-previous", binary, "-previous-store", history, "-rows", "single,backup", "-systems", dibsDraining)
	wantLines(t, report, "10 connections, one press a card: dibs against previous-dibs", "50 stored cards: a backup's time against the previous release's")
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
