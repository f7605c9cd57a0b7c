package rig

import (
	"fmt"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

// Process is a child in a process group of its own. On Linux it dies with this
// process, however that ends.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
}

// Spawn starts any program as a Process.
func Spawn(cmd *exec.Cmd) (*Process, error) {
	cmd.SysProcAttr = childAttributes()
	p, started := &Process{cmd: cmd, done: make(chan struct{})}, make(chan error)
	go func() {
		// Linux kills the child when the thread that started it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.done)
		err := cmd.Start()
		if started <- err; err == nil {
			_ = cmd.Wait() // Process.Wait gives the exit code
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Running reports whether the process has started and not yet exited.
func (p *Process) Running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Signal signals the process and its children, if it is running.
func (p *Process) Signal(signal syscall.Signal) {
	if p.Running() {
		_ = syscall.Kill(-p.PID(), signal) // fails only if it has just exited
	}
}

// Kill is kill -9, and returns once the process has gone.
func (p *Process) Kill() {
	if p != nil {
		p.Signal(syscall.SIGKILL)
		<-p.done
	}
}

// Wait returns the exit code, which is -1 after a fatal signal.
func (p *Process) Wait(patience time.Duration) (int, error) {
	select {
	case <-p.done:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-time.After(patience):
		return -1, fmt.Errorf("%s is still running after %v", p.cmd.Path, patience)
	}
}
