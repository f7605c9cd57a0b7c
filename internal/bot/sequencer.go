package bot

import (
	"context"
	"maps"
	"sync"
	"time"

	"dibs/internal/card"
	"dibs/store"
)

const (
	// ackPatience is how long answers wait for an update to everybody to be
	// acknowledged before one of them is spent on another. Acknowledgements
	// have been reported to take under half a second.
	ackPatience = time.Second
	// maxSequencers is when the idle ones are forgotten, which costs at most a
	// winner's name that was not known in time.
	maxSequencers = 2 * MaxInFlight
)

// sequencer orders the answers to presses on one message. WeCom does not say in
// which order it applies updates that overlap, so only those of one version may:
// a newer version waits for the acknowledgements of older ones, and an answer
// that was overtaken shows the newer card in place of its own.
type sequencer struct {
	users int // guarded by sequencers.mu

	mu     sync.Mutex
	newest *card.Card
	// flying counts the updates that await their acknowledgement, by version.
	flying map[uint32]int
	// announcing is the update to everybody that others are waiting for.
	announcing *turn
	// changed is closed, and replaced, when a waiting answer may be able to go.
	changed chan struct{}
	// shown is the version that everybody is known to see, with shownNames.
	shown      uint32
	shownNames string
	recorded   uint32
}

// turn is leave to send one update.
type turn struct {
	store.Pressed
	everybody bool
	began     time.Time
	names     string
	// raced is set if time ran out while an older update could still land.
	raced bool
}

// await returns once the answer to a press may be sent, and by the deadline at
// the latest: an answer that may be overwritten is better than none, provided
// that it is not taken as drawn.
func (q *sequencer) await(ctx context.Context, result store.Pressed, deadline time.Time, namesOn func(card.Card) string) *turn {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.newest == nil || result.Card.Version > q.newest.Version {
		q.newest = result.Card
	}
	for {
		t := q.plan(result, namesOn)
		until := t.began
		if t.raced {
			until = deadline
		} else if t.everybody && q.announcing != nil {
			until = q.announcing.began.Add(ackPatience)
		}
		wait := min(until.Sub(t.began), deadline.Sub(t.began))
		if wait <= 0 || ctx.Err() != nil {
			q.flying[t.Card.Version]++
			if t.everybody {
				q.announcing = t
			}
			return t
		}
		changed := q.changed
		q.mu.Unlock()
		select {
		case <-changed:
		case <-time.After(wait):
		case <-ctx.Done():
		}
		q.mu.Lock()
	}
}

// plan says what the answer would be if it went now.
func (q *sequencer) plan(result store.Pressed, namesOn func(card.Card) string) *turn {
	t := &turn{Pressed: result, began: time.Now()}
	if q.newest.Version > t.Card.Version {
		if q.newest.Round != t.Card.Round {
			t.Verdict = card.VerdictRefreshed
		}
		t.Card, t.Behind = q.newest, true
	}
	version := t.Card.Version
	for flying := range q.flying {
		t.raced = t.raced || flying < version
	}
	// No copy can be behind the first version, and a note is never redrawn.
	if version == 1 || t.Note {
		return t
	}
	t.names = namesOn(*t.Card)
	if q.shown == version {
		t.everybody = t.names != q.shownNames
	} else {
		t.everybody = t.Behind
	}
	return t
}

// finish ends a turn. It returns the version to record as drawn, or 0.
func (q *sequencer) finish(t *turn, acknowledged bool) (record uint32) {
	q.mu.Lock()
	defer q.mu.Unlock()
	version := t.Card.Version
	if q.flying[version]--; q.flying[version] == 0 {
		delete(q.flying, version)
	}
	if q.announcing == t {
		q.announcing = nil
	}
	if t.everybody && acknowledged && !t.raced && version >= q.shown {
		q.shown, q.shownNames = version, t.names
	}
	if t.everybody || q.flying[version] == 0 {
		close(q.changed)
		q.changed = make(chan struct{})
	}
	if q.shown <= q.recorded {
		return 0
	}
	q.recorded = q.shown
	return q.shown
}

// unrecord takes back what finish returned, because it was not stored.
func (q *sequencer) unrecord() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.recorded = 0
}

// sequencers holds a sequencer for each message that was pressed lately.
type sequencers struct {
	mu     sync.Mutex
	byTask map[string]*sequencer
}

func (all *sequencers) open(task string) *sequencer {
	all.mu.Lock()
	defer all.mu.Unlock()
	q := all.byTask[task]
	if q == nil {
		if len(all.byTask) >= maxSequencers {
			maps.DeleteFunc(all.byTask, func(_ string, q *sequencer) bool { return q.users == 0 })
		}
		q = &sequencer{flying: map[uint32]int{}, changed: make(chan struct{})}
		all.byTask[task] = q
	}
	q.users++
	return q
}

func (all *sequencers) close(q *sequencer) {
	all.mu.Lock()
	defer all.mu.Unlock()
	q.users--
}
