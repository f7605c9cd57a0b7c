package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"dibs/internal/e2e/rig"
)

// bench is what the rows share.
type bench struct {
	options
	row     string // the one being measured
	scratch string // removed at the end
	report  *report
	standIn *standIn

	dibs rig.Binary
	// gateway builds the baselines' program when it is first needed.
	gateway func() (string, error)
}

func newBench(o options, out io.Writer) (*bench, error) {
	// Nodes and builds run in other folders.
	for _, path := range []*string{&o.dir, &o.binary, &o.previous, &o.previousStore, &o.profile} {
		if *path == "" {
			continue
		}
		var err error
		if *path, err = filepath.Abs(*path); err != nil {
			return nil, err
		}
	}
	parent := cmp.Or(o.dir, os.TempDir())
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp(parent, "dibs-bench-")
	if err != nil {
		return nil, err
	}
	o.dir = cmp.Or(o.dir, scratch)
	return &bench{options: o, scratch: scratch, report: &report{out: out, showCPU: o.cpu}, standIn: newStandIn()}, nil
}

func (b *bench) build(ctx context.Context) error {
	root, err := output(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "dibs")
	if err != nil {
		return fmt.Errorf("run the bench inside a checkout of dibs: %w", err)
	}
	b.gateway = sync.OnceValues(func() (string, error) {
		log.Print("building the baselines")
		path := filepath.Join(b.scratch, "baseline")
		_, err := output(ctx, "go", "build", "-C", filepath.Join(root, "internal/bench/baseline"), "-buildvcs=false", "-o", path, ".")
		return path, err
	})
	if b.binary != "" {
		b.dibs = rig.Binary(b.binary)
		return nil
	}
	flags, err := b.profilerFlags(root)
	if err != nil {
		return err
	}
	log.Print("building dibs")
	b.dibs, err = rig.Build(ctx, b.scratch, flags...)
	return err
}

func (b *bench) close() error {
	b.standIn.Close()
	return os.RemoveAll(b.scratch)
}

// output runs a program to its end.
func output(ctx context.Context, program string, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, program, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, exit.Stderr)
	}
	return strings.TrimSpace(string(out)), err
}
