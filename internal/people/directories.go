package people

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"dibs/internal/card"
	"dibs/store"
)

const (
	// readingsAtOnce bounds the memory that readings take, however many apps there are.
	readingsAtOnce = 2
	// changeDelay lets the events of one change of the range share a reading.
	changeDelay = 2 * time.Second
	// tagsWait is how long a new card is worth delaying for its tags.
	tagsWait = 2 * time.Second
)

// Directories reads the apps' directories on the leader, and takes requests for
// that on any node.
type Directories struct {
	*shared
	states *AppStates
	turns  chan struct{}

	mu      sync.Mutex
	reading map[string]*progress
}

// progress counts the calls of a reading. The total grows as it learns of more.
type progress struct{ done, total atomic.Int64 }

func newDirectories(s *shared, states *AppStates) *Directories {
	return &Directories{shared: s, states: states, turns: make(chan struct{}, readingsAtOnce), reading: map[string]*progress{}}
}

// run also gives a keeper to each app that has left the config, to remove its directory.
func (d *Directories) run(term context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	var apps []card.Destination
	_ = d.view(func(tx *store.Tx) { apps = tx.Directories() }) // A store that cannot be read stops the node.
	kept := map[card.Destination]bool{}
	for {
		current := d.settings.Load()
		for name := range current.apps {
			apps = append(apps, card.App.Named(name))
		}
		for _, app := range apps {
			if !kept[app] {
				kept[app] = true
				wg.Go(func() { (&keeper{Directories: d, app: app, log: d.Logger.With("app", app.Name())}).run(term) })
			}
		}
		select {
		case <-current.replaced:
			apps = nil
		case <-term.Done():
			return
		}
	}
}

func (d *Directories) begin(app string) *progress {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.reading[app] = &progress{}
	return d.reading[app]
}

func (d *Directories) end(app string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.reading, app)
}

// Progress counts the calls of the reading that this node has under way, if any.
func (d *Directories) Progress(app string) (done, total int, reading bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if p := d.reading[app]; p != nil {
		return int(p.done.Load()), int(p.total.Load()), true
	}
	return 0, 0, false
}

// Sync returns once this node's store has the outcome of a reading that began
// after the call. If that failed, the error is a *Problem.
func (d *Directories) Sync(ctx context.Context, app string) error {
	if err := d.needFormat(ctx); err != nil {
		return err
	}
	if !d.settings.Load().apps[app].Directory {
		return turnedOff(app)
	}
	asked, err := commit(ctx, d.shared, store.RequestReading{App: card.App.Named(app)})
	if err != nil {
		return err
	}
	var last store.Reading
	if err := d.await(ctx, card.App.Named(app), func(stored store.Directory) bool {
		last = stored.Readings().Last
		return last.Requests >= asked.Requests
	}); err != nil || last.Failure == "" {
		return err
	}
	return problemOf(app, last)
}

// await watches this node's store until done is true.
func (d *Directories) await(ctx context.Context, app card.Destination, done func(store.Directory) bool) error {
	for {
		changed, finished := d.Cluster.Store().Changed(), false
		if err := d.view(func(tx *store.Tx) { finished = done(tx.Directory(app)) }); err != nil || finished {
			return err
		}
		select {
		case <-changed:
			sleep(ctx, lookInterval)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// hasten asks for a reading soon, unless one is already wanted that has yet to begin.
func (d *Directories) hasten(ctx context.Context, app string) error {
	if !d.canStore() || !d.settings.Load().apps[app].Directory {
		return nil
	}
	var wantedAt card.Time
	err := d.view(func(tx *store.Tx) { wantedAt = tx.Directory(card.App.Named(app)).Readings().WantedAt })
	if err == nil && wantedAt <= card.At(time.Now()) {
		_, err = commit(ctx, d.shared, store.RequestReading{App: card.App.Named(app), After: changeDelay})
	}
	return err
}

// LearnTags adds to the directory those of tags that it lacks, and later readings
// keep them up to date. A reading finds only the tags that the range names, but a
// card can go to any. One that cannot be had in a moment stays unknown.
func (d *Directories) LearnTags(ctx context.Context, app string, tags []int64) {
	client, ok := d.Apps.Client(app)
	if !ok || len(tags) == 0 {
		return
	}
	name := card.App.Named(app)
	var unknown []int64
	_ = d.view(func(tx *store.Tx) { // The card's own command will meet any failure.
		stored := tx.Directory(name)
		unknown = slices.DeleteFunc(sorted(tags), func(id int64) bool {
			_, known := stored.Tag(id)
			return known || !stored.Read()
		})
		if len(unknown) > 0 {
			_, have := stored.Size()
			unknown = unknown[:min(len(unknown), max(0, MaxTags-have))]
		}
	})
	ctx, cancel := context.WithTimeout(ctx, tagsWait)
	defer cancel()
	err := each(ctx, &progress{}, unknown, func(ctx context.Context, id int64) error {
		tag, err := readTag(ctx, client, id)
		if err != nil {
			return unlessNotFound(err)
		}
		if err := d.view(func(tx *store.Tx) {
			tag = withinRange(tag, func(id int64) bool {
				_, visible := tx.Directory(name).Department(id)
				return visible
			})
		}); err != nil {
			return err
		}
		_, err = commit(ctx, d.shared, store.AddTag{App: name, Tag: tag})
		return err
	})
	if len(unknown) > 0 {
		err = errors.Join(err, d.Cluster.Sync(ctx))
	}
	if err != nil {
		d.Logger.Debug("a card names a tag that could not be read", "app", app, "error", err)
	}
}
