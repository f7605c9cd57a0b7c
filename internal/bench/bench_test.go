package main

import (
	"strings"
	"sync"
	"testing"

	"dibs/internal/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// runTiny runs the bench at the smallest sizes, and returns what it printed. That
// it ends without an error means that every answer was right.
func runTiny(t *testing.T, args ...string) string {
	t.Helper()
	const tiny = "-rounds 1 -connections 10 -presses 40 -rate 20 -duration 300ms -kills 1 -stored 50 -answers 50 -jobs 50 -shrink 100 -cpu"
	var out strings.Builder
	if err := run(t.Context(), append(strings.Fields(tiny), args...), &out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	return out.String()
}

func wantLines(t *testing.T, report string, firstCells ...string) {
	t.Helper()
	for _, cell := range firstCells {
		if !strings.Contains(report, "\n| "+cell+" | ") {
			t.Errorf("no line for %q in:\n%s", cell, report)
		}
	}
}

func TestRun_TheMainRowsOnDibs(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the built binary")
	}
	want := map[string][]string{
		"race":     {"dibs, queue draining"},
		"latency":  {"20 presses a second, open loop, p99: dibs"},
		"failover": {"Leader killed 1 times, worst"},
		"backup":   {"50 stored cards: the same during backups", "50 stored cards: ready after a restart"},
	}
	binary := string(rig.Built(t))
	// Rows mostly wait for elections, so more can run at once than t.Parallel allows.
	var running sync.WaitGroup
	for name, lines := range want {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				wantLines(t, runTiny(t, "-binary", binary, "-rows", name, "-systems", dibsDraining), lines...)
			})
		})
	}
	running.Wait()
}
