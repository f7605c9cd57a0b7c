package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sys/unix"

	"dibs/store/kv"
)

const (
	// A leader whose write has taken stallAfter stops sending heartbeats, which
	// leaves the others time to elect and still answer a waiting press.
	stallAfter = 1500 * time.Millisecond
	// A node whose write has taken hungAfter gives up.
	hungAfter = 20 * time.Second
	// spareBytes is the room needed to start, and to be left after copying the store.
	spareBytes = 4 << 20
	// defaultReserve is days of presses. A small disk reserves a quarter of itself instead.
	defaultReserve = 256 << 20
)

// diskFile is one of the two files that a node cannot work without writing.
type diskFile string

const (
	logFile   diskFile = "raft.db"
	storeFile diskFile = "dibs.db"
)

// disk watches the writes that raft depends on.
type disk struct {
	dir         string
	syncSeconds *prometheus.HistogramVec
	fail        func(error)
	reserve     int64        // zero means the default
	reusable    func() int64 // the room inside the store's file

	mu      sync.Mutex
	writing map[*time.Time]struct{} // when each write in progress began
	latency time.Duration           // moving average of log writes
}

// write is use for a synced write, which it times.
func (d *disk) write(file diskFile, write func() error) error {
	began := time.Now()
	err := d.use(file, write)
	took := time.Since(began)
	d.syncSeconds.WithLabelValues(string(file)).Observe(took.Seconds())
	if file == logFile {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.latency = cmp.Or(d.latency, took)
		d.latency += (took - d.latency) / 8
	}
	return err
}

// use runs work that may wait for the disk, and fails the node if it fails. A slow write is
// never abandoned with an error, since it could still land later (hashicorp/raft#503).
func (d *disk) use(file diskFile, work func() error) error {
	began := time.Now()
	d.mu.Lock()
	d.writing[&began] = struct{}{}
	d.mu.Unlock()

	err := work()

	d.mu.Lock()
	delete(d.writing, &began)
	d.mu.Unlock()
	return d.check(file, err)
}

// check fails the node if a write has failed, in words that say what to do.
func (d *disk) check(file diskFile, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(*PanicError)), errors.Is(err, kv.ErrDamaged): // The write is not at fault.
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), needRoom(d.dir, 0) != nil:
		err = fmt.Errorf("the disk that holds %s is full; free some space and start this node again: %w", d.dir, err)
	default:
		err = fmt.Errorf("cannot write %s in %s: %w", file, d.dir, err)
	}
	d.fail(err)
	return err
}

// waiting is the age of the oldest write in progress.
func (d *disk) waiting() (longest time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for began := range d.writing {
		longest = max(longest, time.Since(*began))
	}
	return longest
}

func (d *disk) stalled() bool { return d.waiting() > stallAfter }

func (d *disk) syncLatency() time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.latency
}

// watch fails the node when a write hangs. It counts its own ticks rather than
// trusting the clock, so that a paused process is not taken for a hung disk.
func (d *disk) watch(ctx context.Context) {
	const tick = 500 * time.Millisecond
	var stalledFor time.Duration
	for sleep(ctx, tick) {
		stalledFor = min(stalledFor+tick, d.waiting())
		if stalledFor >= hungAfter {
			d.fail(fmt.Errorf("the disk that holds %s is hung: a write has not finished in %s; check the disk and start this node again", d.dir, hungAfter))
			return
		}
	}
}

// needRoom refuses to begin a file that would fill the disk under the node.
func needRoom(dir string, size int64) error {
	free, err := freeBytes(dir)
	if err != nil {
		return err
	}
	if free-spareBytes < size {
		return refuse("the disk that holds %s is too full: %d MiB are free and %d MiB are needed", dir, free>>20, size>>20+spareBytes>>20)
	}
	return nil
}

// short reports whether the disk is below its reserve. The room that a purge has made inside
// the store counts, but not for all of it, since the log cannot grow there.
func (d *disk) short() bool {
	free, reserve, err := d.room()
	return err == nil && free < reserve && (free < reserve/4 || free+d.reusable() < reserve)
}

// hasRoomFor reports whether a file would leave the reserve whole.
func (d *disk) hasRoomFor(size int64) bool {
	free, reserve, err := d.room()
	return err == nil && free-size >= max(reserve, spareBytes)
}

func (d *disk) room() (free, reserve int64, err error) {
	free, total, err := measure(d.dir)
	return free, cmp.Or(d.reserve, min(defaultReserve, total/4)), err
}

func freeBytes(dir string) (int64, error) {
	free, _, err := measure(dir)
	return free, err
}

func measure(dir string) (free, total int64, err error) {
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err != nil {
		return 0, 0, fmt.Errorf("measure the free space in %s: %w", dir, err)
	}
	return int64(fs.Bavail * uint64(fs.Bsize)), int64(fs.Blocks * uint64(fs.Bsize)), nil
}
