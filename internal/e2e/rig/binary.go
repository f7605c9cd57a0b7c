// Package rig runs the built dibs binary as a customer would: real processes,
// from files that "dibs init" wrote, against a simulated WeCom on loopback.
//
// Only testing.go knows of tests, so a benchmark can use the rest.
package rig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// commandWait bounds a command whose context has no earlier deadline.
const commandWait = 2 * time.Minute

// Binary is the path of a dibs executable.
type Binary string

// Build compiles dibs into dir, with extra flags for "go build". The working
// directory must be inside the module.
func Build(ctx context.Context, dir string, flags ...string) (Binary, error) {
	path, err := filepath.Abs(filepath.Join(dir, "dibs"))
	if err != nil {
		return "", err
	}
	args := slices.Concat([]string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", path}, flags, []string{"dibs"})
	if out, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build dibs: %w\n%s", err, out)
	}
	return Binary(path), nil
}

// Result is what came of a command.
type Result struct {
	Stdout, Stderr string
	// Code is -1 if the command could not start or was killed.
	Code int
	// Err is nil only for code 0, and quotes standard error.
	Err error
}

// Command prepares a command that sees none of the caller's own dibs, proxy or
// systemd settings.
func (b Binary) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, string(b), args...)
	cmd.Env = CleanEnv()
	return cmd
}

// Run runs a command to its end.
func (b Binary) Run(ctx context.Context, args ...string) Result {
	return Run(b.Command(ctx, args...))
}

// Run runs a prepared command to its end, and collects its output.
func Run(cmd *exec.Cmd) Result {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	p, err := Spawn(cmd)
	if err != nil {
		return Result{Code: -1, Err: err}
	}
	code, err := p.Wait(commandWait)
	if err != nil {
		p.Kill()
	}
	r := Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: code}
	if code != 0 {
		r.Err = errors.Join(err, fmt.Errorf("%s exited with %d: %s", strings.Join(cmd.Args, " "), code, r.Stderr))
	}
	return r
}

// CleanEnv is this process's environment, less whatever would configure dibs.
func CleanEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		return strings.HasPrefix(name, "DIBS_") || strings.HasSuffix(name, "_PROXY") ||
			slices.Contains([]string{"STATE_DIRECTORY", "CREDENTIALS_DIRECTORY", "NOTIFY_SOCKET", "WATCHDOG_USEC"}, name)
	})
}
