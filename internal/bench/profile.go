package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"dibs/internal/bench/profiler"
	"dibs/internal/e2e/rig"
)

// profilerFlags are those that build testdata/profiler.go into dibs, if profiles
// are wanted. root is the module's folder.
func (b *bench) profilerFlags(root string) (flags []string, err error) {
	if b.profile == "" {
		return nil, nil
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{
		filepath.Join(root, "profiler.go"): filepath.Join(root, "internal/bench/testdata/profiler.go"),
	}})
	if err != nil {
		return nil, err
	}
	path := filepath.Join(b.scratch, "overlay.json")
	return []string{"-overlay", path}, errors.Join(os.WriteFile(path, overlay, 0o600), os.MkdirAll(b.profile, 0o755))
}

// profileStem begins the names of the files that nodes write.
func (b *bench) profileStem() string { return filepath.Join(b.profile, "node") }

// beginProfiles profiles the dibs nodes among the processes, and the driver with
// them. finish saves each profile in the place of the last round's.
func (b *bench) beginProfiles(processes []process) (finish func(ctx context.Context, label string) error, err error) {
	nodes := slices.DeleteFunc(slices.Clone(processes), func(p process) bool { return !p.profiled })
	if len(nodes) == 0 {
		return func(context.Context, string) error { return nil }, nil
	}
	stopDriver, err := profiler.Start()
	if err != nil {
		return nil, err
	}
	signal := func(s syscall.Signal) {
		for _, n := range nodes {
			// Not the whole group, which may hold strace. A dead node shows as a missing file.
			_ = syscall.Kill(n.PID(), s)
		}
	}
	signal(syscall.SIGUSR1)
	return func(ctx context.Context, label string) error {
		signal(syscall.SIGUSR2)
		stem := filepath.Join(b.profile, b.row+"-"+label+"-")
		err := stopDriver(stem + "driver")
		for _, n := range nodes {
			err = errors.Join(err, collectProfiles(ctx, stem+n.role, fmt.Sprintf("%s-%d", b.profileStem(), n.PID())))
		}
		return err
	}, nil
}

func collectProfiles(ctx context.Context, to, from string) error {
	for _, kind := range []string{".cpu.prof", ".allocs.prof"} { // the first is written last
		if err := rig.Poll(ctx, rig.Patience, func() error { return os.Rename(from+kind, to+kind) }); err != nil {
			return fmt.Errorf("collect a profile: %w", err)
		}
	}
	return nil
}
