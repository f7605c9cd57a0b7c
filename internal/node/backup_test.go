package node

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"dibs/internal/config"
)

func wantFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("files (-want +got):\n%s", diff)
	}
}

// runBackups runs a schedule in a synctest bubble, whose clock starts at
// midnight on 1 January 2000, for the given time.
func runBackups(t *testing.T, settings config.Backup, d time.Duration, take func(context.Context, io.Writer) error) *backups {
	b := newBackups("n1", settings, take, func() bool { return false }, slog.New(slog.DiscardHandler))
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()
	b.run(ctx)
	return b
}

func writeBackup(_ context.Context, w io.Writer) error {
	_, err := io.WriteString(w, "backup")
	return err
}

func TestBackups_KeepsTheNewestOfItsOwnAcrossRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := config.Backup{Dir: t.TempDir(), Every: time.Hour, Keep: 2}
		for _, name := range []string{"dibs-n1-19991231T000000Z.backup.1.partial", "dibs-n1-20300101T000000Z.backup", "dibs-n2-19990101T000000Z.backup", "notes"} {
			if err := os.WriteFile(filepath.Join(settings.Dir, name), nil, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		runBackups(t, settings, 150*time.Minute, writeBackup)
		runBackups(t, settings, 45*time.Minute, writeBackup)
		wantFiles(t, settings.Dir, "dibs-n1-20000101T020000Z.backup", "dibs-n1-20000101T030000Z.backup",
			"dibs-n1-20300101T000000Z.backup", "dibs-n2-19990101T000000Z.backup", "notes")
	})
}

func TestBackups_AnEmptyStoreReplacesNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := config.Backup{Dir: t.TempDir(), Every: time.Hour, Keep: 1}
		var restored atomic.Bool
		b := newBackups("n1", settings, writeBackup, func() bool { return !restored.Load() }, slog.New(slog.DiscardHandler))
		go b.run(t.Context())
		time.Sleep(5*time.Hour + time.Second)
		wantFiles(t, settings.Dir, "dibs-n1-20000101T000000Z.backup")
		restored.Store(true)
		time.Sleep(time.Minute)
		wantFiles(t, settings.Dir, "dibs-n1-20000101T050100Z.backup")
	})
}

func TestBackups_FailureKeepsTheOldOneAndIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := config.Backup{Dir: t.TempDir(), Every: time.Hour, Keep: 1}
		start := time.Now()
		full := errors.New("disk full")
		var calls atomic.Int32
		b := runBackups(t, settings, 62*time.Minute+time.Second, func(ctx context.Context, w io.Writer) error {
			if err := writeBackup(ctx, w); calls.Add(1) == 1 {
				return err
			}
			return full
		})
		wantFiles(t, settings.Dir, "dibs-n1-20000101T000000Z.backup")
		if _, newest, failure := b.state(); !newest.Equal(start) || !errors.Is(failure, full) || calls.Load() != 4 {
			t.Errorf("newest %v, failure %v, %d calls; want the start, %v and 4", newest, failure, calls.Load(), full)
		}
	})
}
