package wecom

import (
	"container/list"
	"context"
	"sync"
	"time"
)

const (
	maxCacheEntries = 20_000
	maxLookups      = 8
	answerLife      = 12 * time.Hour
	// absenceLife is short because an administrator may widen the app's range.
	absenceLife = 10 * time.Minute
	// lookupPause spares a WeCom that is failing one call for every press.
	lookupPause = 5 * time.Second
)

// userCache holds what WeCom says about users, and drops the least recently
// used. An old answer is served while a new one is fetched.
type userCache struct {
	fetch  func(ctx context.Context, key string) (string, error)
	ctx    context.Context
	cancel context.CancelFunc
	wg     sync.WaitGroup

	mu       sync.Mutex
	entries  map[string]*list.Element
	byUse    list.List // of *cacheEntry, newest first
	lookups  map[string]chan struct{}
	resumeAt time.Time
}

type cacheEntry struct {
	key, value string
	expires    time.Time
}

func newUserCache(fetch func(context.Context, string) (string, error)) *userCache {
	ctx, cancel := context.WithCancel(context.Background())
	return &userCache{
		fetch: fetch, ctx: ctx, cancel: cancel,
		entries: map[string]*list.Element{}, lookups: map[string]chan struct{}{},
	}
}

func (c *userCache) close() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.wg.Wait()
}

// peek returns what is known, or "", and starts a look-up if one is due. If it
// is worth asking again, the channel is closed when that time has come. A
// look-up that it starts gives its answer to then, unless that is nil.
func (c *userCache) peek(key string, then func(value string)) (string, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	var value string
	if element := c.entries[key]; element != nil {
		c.byUse.MoveToFront(element)
		entry := element.Value.(*cacheEntry)
		if value = entry.value; now.Before(entry.expires) {
			return value, nil
		}
	}
	if done := c.lookups[key]; done != nil {
		return value, done
	}
	if c.ctx.Err() != nil || now.Before(c.resumeAt) {
		return value, nil
	}
	if len(c.lookups) >= maxLookups {
		for _, anotherDone := range c.lookups {
			return value, anotherDone
		}
	}
	done := make(chan struct{})
	c.lookups[key] = done
	c.wg.Go(func() {
		defer close(done)
		if value := c.lookUp(key); value != "" && then != nil {
			then(value)
		}
	})
	return value, done
}

// get is peek, but waits for a first answer.
func (c *userCache) get(ctx context.Context, key string) string {
	for {
		value, again := c.peek(key, nil)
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

func (c *userCache) lookUp(key string) string {
	value, err := c.fetch(c.ctx, key)
	if err == nil || isAboutUser(err) {
		c.put(key, value)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.lookups, key)
	switch {
	case ClassOf(err) == RateLimited:
		c.resumeAt = time.Now().Add(time.Minute)
	case err != nil && !isAboutUser(err):
		c.resumeAt = time.Now().Add(lookupPause)
	}
	return value
}

// put records an answer; "" says that WeCom does not know the key.
func (c *userCache) put(key, value string) {
	life := answerLife
	if value == "" {
		life = absenceLife
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if element := c.entries[key]; element != nil {
		c.byUse.Remove(element)
	}
	c.entries[key] = c.byUse.PushFront(&cacheEntry{key, value, time.Now().Add(life)})
	if len(c.entries) > maxCacheEntries {
		delete(c.entries, c.byUse.Remove(c.byUse.Back()).(*cacheEntry).key)
	}
}

// isAboutUser reports whether WeCom refused a look-up because of whom it named.
func isAboutUser(err error) bool { return ClassOf(err) == Undeliverable }
