//go:build system

package faults

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"dibs/internal/e2e/rig"
)

func systemFaults() []fault { return []fault{{name: "slow disk", strike: slowDisk, fromHealth: true}} }

func TestSlowDisk_BreaksNoPromise(t *testing.T) {
	t.Parallel()
	holdUnder(t, rig.Built(t), systemFaults(), 4, 1)
}

// slowDisk has strace delay each sync of a running node, from a little to so
// much that a leader must give way.
func slowDisk(b *blow) error {
	delay := pick(b.rnd, 20*time.Millisecond, 150*time.Millisecond, 500*time.Millisecond, 3*time.Second)
	trace := filepath.Join(b.victim.Dir, "strace.log")
	cmd := exec.Command("strace", "-f", "-qq", "-o", trace, "-p", strconv.Itoa(b.victim.Process().PID()),
		"-e", "trace=fdatasync", "-e", fmt.Sprintf("inject=fdatasync:delay_exit=%d", delay.Microseconds()))
	var complaints strings.Builder
	cmd.Stderr = &complaints
	strace, err := rig.Spawn(cmd)
	if err != nil {
		return err
	}
	defer strace.Kill()
	rig.Pause(b.ctx, delay)
	b.linger(time.Second, 2*time.Second)
	strace.Signal(syscall.SIGTERM)
	if _, err := strace.Wait(rig.Patience); err != nil {
		return err
	}
	if text, _ := os.ReadFile(trace); !strings.Contains(string(text), "(DELAYED)") {
		return fmt.Errorf("strace delayed no sync; it needs the right to attach to a process: %s", &complaints)
	}
	return nil
}
