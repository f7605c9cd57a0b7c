package wecom

import (
	"container/list"
	"context"
	"sync"
	"time"
)

const (
	maxDirectoryEntries = 20_000
	maxLookups          = 8
	answerLife          = 12 * time.Hour
	// absenceLife is short because an administrator may widen the app's range.
	absenceLife = 10 * time.Minute
	// lookupPause spares a WeCom that is failing one call for every press.
	lookupPause = 5 * time.Second
)

// directory caches what WeCom says about users, and drops the least recently
// used. An old answer is served while a new one is fetched.
type directory struct {
	fetch  func(ctx context.Context, key string) (string, error)
	ctx    context.Context
	cancel context.CancelFunc
	wg     sync.WaitGroup

	mu       sync.Mutex
	entries  map[string]*list.Element
	byUse    list.List // of *directoryEntry, newest first
	lookups  map[string]chan struct{}
	resumeAt time.Time
}

type directoryEntry struct {
	key, value string
	expires    time.Time
}

func newDirectory(fetch func(context.Context, string) (string, error)) *directory {
	ctx, cancel := context.WithCancel(context.Background())
	return &directory{
		fetch: fetch, ctx: ctx, cancel: cancel,
		entries: map[string]*list.Element{}, lookups: map[string]chan struct{}{},
	}
}

func (d *directory) close() {
	d.mu.Lock()
	d.cancel()
	d.mu.Unlock()
	d.wg.Wait()
}

// peek returns what is known, or "", and starts a look-up if one is due. If it
// is worth asking again, the channel is closed when that time has come.
func (d *directory) peek(key string) (string, <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	var value string
	if element := d.entries[key]; element != nil {
		d.byUse.MoveToFront(element)
		entry := element.Value.(*directoryEntry)
		if value = entry.value; now.Before(entry.expires) {
			return value, nil
		}
	}
	if done := d.lookups[key]; done != nil {
		return value, done
	}
	if d.ctx.Err() != nil || now.Before(d.resumeAt) {
		return value, nil
	}
	if len(d.lookups) >= maxLookups {
		for _, anotherDone := range d.lookups {
			return value, anotherDone
		}
	}
	done := make(chan struct{})
	d.lookups[key] = done
	d.wg.Go(func() {
		defer close(done)
		d.lookUp(key)
	})
	return value, done
}

// get is peek, but waits for a first answer.
func (d *directory) get(ctx context.Context, key string) string {
	for {
		value, again := d.peek(key)
		if value != "" || again == nil {
			return value
		}
		select {
		case <-again:
		case <-ctx.Done():
			return ""
		}
	}
}

func (d *directory) lookUp(key string) {
	value, err := d.fetch(d.ctx, key)
	if err == nil || isAboutUser(err) {
		d.put(key, value)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.lookups, key)
	switch {
	case ClassOf(err) == RateLimited:
		d.resumeAt = time.Now().Add(time.Minute)
	case err != nil && !isAboutUser(err):
		d.resumeAt = time.Now().Add(lookupPause)
	}
}

// put records an answer; "" says that WeCom does not know the key.
func (d *directory) put(key, value string) {
	life := answerLife
	if value == "" {
		life = absenceLife
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if element := d.entries[key]; element != nil {
		d.byUse.Remove(element)
	}
	d.entries[key] = d.byUse.PushFront(&directoryEntry{key, value, time.Now().Add(life)})
	if len(d.entries) > maxDirectoryEntries {
		delete(d.entries, d.byUse.Remove(d.byUse.Back()).(*directoryEntry).key)
	}
}

// isAboutUser reports whether WeCom refused a look-up because of whom it named.
func isAboutUser(err error) bool { return ClassOf(err) == Undeliverable }
