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
func (b *bench) profileStem() string { return filepath.Join(b.scratch, "profile") }

// beginProfiles returns the function that ends them, and saves each in the place
// of the last round's.
func (b *bench) beginProfiles(processes []process) (finish func(ctx context.Context, label string) error) {
	nodes := slices.DeleteFunc(slices.Clone(processes), func(p process) bool { return !p.profiled })
	signal := func(s syscall.Signal) {
		for _, n := range nodes {
			// Not the whole group, which may hold strace. A dead node shows as a missing file.
			_ = syscall.Kill(n.PID(), s)
		}
	}
	signal(syscall.SIGUSR1)
	return func(ctx context.Context, label string) error {
		signal(syscall.SIGUSR2)
		for _, n := range nodes {
			for _, kind := range []string{"cpu", "allocs"} {
				from := fmt.Sprintf("%s-%d.%s", b.profileStem(), n.PID(), kind)
				to := filepath.Join(b.profile, fmt.Sprintf("%s-%s-%s.%s.prof", b.row, label, n.role, kind))
				if err := rig.Poll(ctx, rig.Patience, func() error { return copyFile(to, from) }); err != nil {
					return fmt.Errorf("collect a profile: %w", err)
				}
				os.Remove(from)
			}
		}
		return nil
	}
}
