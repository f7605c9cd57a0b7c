package rig

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
)

// Node is one "dibs serve". Its fields may be changed while it is stopped.
type Node struct {
	// Client calls this node's API as the admin.
	Client
	Name                                     string
	Dir                                      string // holds its config, certificates, data and log
	CallbackAddress, APIAddress, PeerAddress string

	Binary Binary
	// Prefix is a command that runs the binary. Give strace -D, so that the
	// node stays this process's own child.
	Prefix []string
	Env    []string

	process atomic.Pointer[Process]
}

// ConfigPath is the node's dibs.toml.
func (n *Node) ConfigPath() string { return filepath.Join(n.Dir, "dibs.toml") }

// DataDir is where the node keeps its data unless its config says otherwise.
func (n *Node) DataDir() string { return filepath.Join(n.Dir, "data") }

// CallbackURL is where WeCom reaches the company's app on this node.
func (n *Node) CallbackURL() string { return "http://" + n.CallbackAddress + "/callback/" + AppName }

func (n *Node) logPath() string { return filepath.Join(n.Dir, "serve.log") }

// Log is all that the node has written, through every restart.
func (n *Node) Log() string {
	text, _ := os.ReadFile(n.logPath()) // there is none before the first start
	return string(text)
}

// EditConfig rewrites the node's file.
func (n *Node) EditConfig(edit func(text string) string) error {
	text, err := os.ReadFile(n.ConfigPath())
	if err != nil {
		return err
	}
	return os.WriteFile(n.ConfigPath(), []byte(edit(string(text))), 0o600)
}

// AppendConfig adds sections to the end of the node's file.
func (n *Node) AppendConfig(sections string) error {
	return n.EditConfig(func(text string) string { return text + sections + "\n" })
}

// Set gives a top-level or dotted key a value, which is TOML.
func (n *Node) Set(key, value string) error {
	return n.EditConfig(func(text string) string {
		lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.HasPrefix(line, key+" = ") })
		return key + " = " + value + "\n" + strings.Join(lines, "\n")
	})
}

// Start starts the node, and does not wait for it to be ready.
func (n *Node) Start() error {
	if n.Running() {
		return fmt.Errorf("%s is already running", n.Name)
	}
	log, err := os.OpenFile(n.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	args := slices.Concat(n.Prefix, []string{string(n.Binary), "serve", "--config", n.ConfigPath()})
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(CleanEnv(), n.Env...), log, log
	p, err := Spawn(cmd)
	if err != nil {
		return fmt.Errorf("start %s: %w", n.Name, err)
	}
	n.process.Store(p)
	return nil
}

// Process is the node's latest process, or nil before the first start.
func (n *Node) Process() *Process { return n.process.Load() }

// Running reports whether the node has a process, even a frozen one.
func (n *Node) Running() bool { return n.Process().Running() }

// Ready is nil if /readyz says so.
func (n *Node) Ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeWait)
	defer cancel()
	if err := n.Call(ctx, http.MethodGet, "/readyz", nil, nil); err != nil {
		return fmt.Errorf("%s is not ready: %w", n.Name, err)
	}
	return nil
}

// Stop sends SIGTERM, and expects a clean exit.
func (n *Node) Stop() error {
	if !n.Running() {
		return fmt.Errorf("%s is not running", n.Name)
	}
	n.Process().Signal(syscall.SIGTERM)
	code, err := n.Process().Wait(Patience)
	if err == nil && code != 0 {
		err = fmt.Errorf("%s exited with %d", n.Name, code)
	}
	return err
}

// Kill is kill -9, and returns once the process has gone.
func (n *Node) Kill() { n.Process().Kill() }

// Freeze sends SIGSTOP.
func (n *Node) Freeze() { n.Process().Signal(syscall.SIGSTOP) }

// Thaw sends SIGCONT.
func (n *Node) Thaw() { n.Process().Signal(syscall.SIGCONT) }

// Reload sends SIGHUP.
func (n *Node) Reload() { n.Process().Signal(syscall.SIGHUP) }

// Wipe kills the node and removes its data.
func (n *Node) Wipe() error {
	n.Kill()
	return os.RemoveAll(n.DataDir())
}

// Run runs a command with this node's --config.
func (n *Node) Run(ctx context.Context, args ...string) Result {
	return n.Binary.Run(ctx, append([]string{"--config", n.ConfigPath()}, args...)...)
}
