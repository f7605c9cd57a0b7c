package cluster

import (
	"errors"
	"os"
	"path/filepath"
	"time"
)

// scratchPattern names the files that no later start has a use for.
const scratchPattern = "scratch-*.db"

// scratch is a copy of the store being written. It is synced as it grows: a
// gigabyte of dirty pages, flushed at once, would hold up the log's own syncs.
type scratch struct {
	file     *os.File
	unsynced int
	failed   error // of a write, so that a copy can tell it from an error of its source
}

func newScratch(dir string) (*scratch, error) {
	file, err := os.CreateTemp(dir, scratchPattern)
	return &scratch{file: file}, err
}

func (s *scratch) path() string { return s.file.Name() }
func (s *scratch) dir() string  { return filepath.Dir(s.path()) }

func (s *scratch) Write(p []byte) (int, error) {
	n, err := s.file.Write(p)
	if s.unsynced += n; err == nil && s.unsynced >= 512<<10 {
		s.unsynced = 0
		err = s.file.Sync()
	}
	s.failed = err
	return n, err
}

func (s *scratch) finish() error { return errors.Join(s.file.Sync(), s.file.Close()) }

// discard is harmless once the file has been renamed.
func (s *scratch) discard() {
	s.file.Close()
	os.Remove(s.path())
}

// removeOlder deletes the files in dir that match pattern and are older than age.
func removeOlder(dir, pattern string, age time.Duration) {
	entries, _ := os.ReadDir(dir) // What is missed only takes up room.
	for _, entry := range entries {
		if match, _ := filepath.Match(pattern, entry.Name()); !match {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) >= age {
			os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
