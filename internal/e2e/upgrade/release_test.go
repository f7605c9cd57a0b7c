// Package upgrade runs this release beside the previous one, built from its own commit.
package upgrade

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"dibs/internal/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// The previous release.
const (
	previousCommit = "65c820f384d2de2e39e4bab5bd9011f70e01c736"
	previousFormat = 1
)

var errNoHistory = errors.New("git, or the commit of the previous release, is not here")

var buildPrevious = sync.OnceValues(func() (rig.Binary, error) {
	if out, err := exec.Command("git", "cat-file", "-e", previousCommit).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %w %s", errNoHistory, err, out)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "dibs-releases")
	binary := filepath.Join(dir, fmt.Sprintf("dibs-%s-%s-%s", previousCommit, runtime.GOOS, runtime.GOARCH))
	if _, err := os.Stat(binary); err == nil {
		return rig.Binary(binary), nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	source, err := os.MkdirTemp(dir, "building-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(source)
	if err := checkOut(previousCommit, source); err != nil {
		return "", err
	}
	build := exec.Command("go", "build", "-C", source, "-buildvcs=false", "-ldflags=-s -w", "-o", "dibs", ".")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the previous release: %w\n%s", err, out)
	}
	// It gets its name only once it is whole, since tests of other checkouts share the cache.
	return rig.Binary(binary), os.Rename(filepath.Join(source, "dibs"), binary)
})

func checkOut(commit, dir string) error {
	archive, err := exec.Command("git", "-C", "../../..", "archive", "--format=zip", "-0", commit).Output()
	if err != nil {
		return fmt.Errorf("git archive %s: %w", commit, err)
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	return os.CopyFS(dir, files)
}

// releases returns the previous binary and this one, or skips the test.
func releases(t *testing.T) (previous, current rig.Binary) {
	t.Helper()
	current = rig.Built(t)
	previous, err := buildPrevious()
	if errors.Is(err, errNoHistory) {
		t.Skip(err)
	}
	rig.Check(t, err)
	return previous, current
}
