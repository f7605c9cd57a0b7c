package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"dibs/internal/config"
	"dibs/store/kv"
)

const (
	backupSuffix  = ".backup"
	partialSuffix = ".partial"
	backupStamp   = "20060102T150405Z"
	// backupRetry is the wait after a failed backup, and the longest sleep:
	// timers do not follow a clock that is set.
	backupRetry = time.Minute
)

// SaveFile has write fill a private file, which takes the name path only once
// it is whole and on disk.
func SaveFile(path string, write func(*os.File) error) error {
	f, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*"+partialSuffix)
	if err != nil {
		// Unwrapped, or it would name a file that nobody asked for.
		return fmt.Errorf("cannot write in %s: %w", filepath.Dir(path), errors.Unwrap(err))
	}
	defer os.Remove(f.Name())
	defer f.Close()
	if err := write(f); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	return kv.SyncDir(filepath.Dir(path))
}

// backups takes this node's scheduled backups. The folder is its only memory,
// so a restart neither skips a backup nor adds one. File names carry the
// node's, so nodes may share a folder, and each prunes only its own.
type backups struct {
	node string
	take func(context.Context, io.Writer) error
	// empty reports whether the store holds no cards.
	empty func() bool
	log   *slog.Logger
	wake  chan struct{}

	mu       sync.Mutex
	settings config.Backup
	newest   time.Time
	failure  error // of the latest attempt
}

func newBackups(node string, settings config.Backup, take func(context.Context, io.Writer) error, empty func() bool, log *slog.Logger) *backups {
	return &backups{node: node, settings: settings, take: take, empty: empty, log: log, wake: make(chan struct{}, 1)}
}

func (b *backups) reload(settings config.Backup) {
	b.mu.Lock()
	b.settings = settings
	b.mu.Unlock()
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

// state never touches the folder, which may be a hung network mount.
func (b *backups) state() (settings config.Backup, newest time.Time, failure error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.settings, b.newest, b.failure
}

func (b *backups) run(ctx context.Context) {
	for {
		settings, _, _ := b.state()
		var newest time.Time
		var err error
		wait := backupRetry
		if settings.Dir != "" {
			newest, err = b.takeIfDue(ctx, settings)
			if ctx.Err() != nil {
				return
			}
			if err != nil {
				b.log.Error("scheduled backup failed", "dir", settings.Dir, "error", err)
			}
			if due := time.Until(newest.Add(settings.Every)); due > 0 {
				wait = min(wait, due)
			} else {
				wait = min(wait, settings.Every)
			}
		}
		b.mu.Lock()
		b.newest, b.failure = newest, err
		b.mu.Unlock()
		select {
		case <-ctx.Done():
			return
		case <-b.wake:
		case <-time.After(wait):
		}
	}
}

// takeIfDue returns the time of the newest backup, even with an error.
func (b *backups) takeIfDue(ctx context.Context, settings config.Backup) (newest time.Time, err error) {
	now := time.Now().Truncate(time.Second)
	files, err := b.list(settings.Dir, now)
	if err != nil {
		return newest, err
	}
	if len(files) > 0 {
		newest = files[len(files)-1].taken
	}
	if time.Now().Before(newest.Add(settings.Every)) {
		return newest, nil
	}
	// A node that has lost its data must not bury the backups that hold it.
	if len(files) > 0 && b.empty() {
		return newest, nil
	}
	if err := os.MkdirAll(settings.Dir, 0o700); err != nil {
		return newest, err
	}
	path := filepath.Join(settings.Dir, b.prefix()+now.UTC().Format(backupStamp)+backupSuffix)
	if err := SaveFile(path, func(f *os.File) error { return b.take(ctx, f) }); err != nil {
		return newest, err
	}
	b.log.Info("scheduled backup taken", "file", path)
	for _, old := range files[:max(len(files)+1-settings.Keep, 0)] {
		if err := os.Remove(old.path); err != nil {
			return now, fmt.Errorf("prune: %w", err)
		}
	}
	return now, nil
}

func (b *backups) prefix() string { return "dibs-" + b.node + "-" }

type backupFile struct {
	path  string
	taken time.Time
}

// list returns this node's backups, oldest first, and removes what a crash
// left of one. A file dated after now, by a clock that was wrong, is left
// out, or it would hold up every backup until then.
func (b *backups) list(dir string, now time.Time) ([]backupFile, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var files []backupFile
	for _, entry := range entries {
		rest, ours := strings.CutPrefix(entry.Name(), b.prefix())
		stamp, tail, isBackup := strings.Cut(rest, backupSuffix)
		taken, err := time.Parse(backupStamp, stamp)
		path := filepath.Join(dir, entry.Name())
		switch {
		case !ours || !isBackup || err != nil:
		case strings.HasSuffix(tail, partialSuffix):
			if err := os.Remove(path); err != nil {
				return nil, err
			}
		case tail == "" && !taken.After(now):
			files = append(files, backupFile{path, taken})
		}
	}
	return files, nil
}
