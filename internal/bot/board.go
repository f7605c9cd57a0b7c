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
	// maxBoards is when the idle ones are forgotten, which costs at most a
	// winner's name that was not known in time.
	maxBoards = 2 * MaxInFlight
)

// board orders the answers to presses on one message. WeCom does not say in
// which order it applies updates that overlap, so only those of one version may:
// a newer version waits for the acknowledgements of older ones, and an answer
// that was overtaken shows the newer card in place of its own.
type board struct {
	users int // guarded by boards.mu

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
func (b *board) await(ctx context.Context, result store.Pressed, deadline time.Time, namesOn func(card.Card) string) *turn {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.newest == nil || result.Card.Version > b.newest.Version {
		b.newest = result.Card
	}
	for {
		t := b.plan(result, namesOn)
		until := t.began
		if t.raced {
			until = deadline
		} else if t.everybody && b.announcing != nil {
			until = b.announcing.began.Add(ackPatience)
		}
		wait := min(until.Sub(t.began), deadline.Sub(t.began))
		if wait <= 0 || ctx.Err() != nil {
			b.flying[t.Card.Version]++
			if t.everybody {
				b.announcing = t
			}
			return t
		}
		changed := b.changed
		b.mu.Unlock()
		select {
		case <-changed:
		case <-time.After(wait):
		case <-ctx.Done():
		}
		b.mu.Lock()
	}
}

// plan says what the answer would be if it went now.
func (b *board) plan(result store.Pressed, namesOn func(card.Card) string) *turn {
	t := &turn{Pressed: result, began: time.Now()}
	if b.newest.Version > t.Card.Version {
		if b.newest.Round != t.Card.Round {
			t.Verdict = card.VerdictRefreshed
		}
		t.Card, t.Behind = b.newest, true
	}
	version := t.Card.Version
	for flying := range b.flying {
		t.raced = t.raced || flying < version
	}
	// No copy can be behind the first version, and a note is never redrawn.
	if version == 1 || t.Note {
		return t
	}
	t.names = namesOn(*t.Card)
	if b.shown == version {
		t.everybody = t.names != b.shownNames
	} else {
		t.everybody = t.Behind
	}
	return t
}

// finish ends a turn. It returns the version to record as drawn, or 0.
func (b *board) finish(t *turn, acknowledged bool) (record uint32) {
	b.mu.Lock()
	defer b.mu.Unlock()
	version := t.Card.Version
	if b.flying[version]--; b.flying[version] == 0 {
		delete(b.flying, version)
	}
	if b.announcing == t {
		b.announcing = nil
	}
	if t.everybody && acknowledged && !t.raced && version >= b.shown {
		b.shown, b.shownNames = version, t.names
	}
	if t.everybody || b.flying[version] == 0 {
		close(b.changed)
		b.changed = make(chan struct{})
	}
	if b.shown <= b.recorded {
		return 0
	}
	b.recorded = b.shown
	return b.shown
}

// unrecord takes back what finish returned, because it was not stored.
func (b *board) unrecord() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.recorded = 0
}

// boards holds a board for each message that was pressed lately.
type boards struct {
	mu     sync.Mutex
	byTask map[string]*board
}

func (bs *boards) open(task string) *board {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	b := bs.byTask[task]
	if b == nil {
		if len(bs.byTask) >= maxBoards {
			maps.DeleteFunc(bs.byTask, func(_ string, b *board) bool { return b.users == 0 })
		}
		b = &board{flying: map[uint32]int{}, changed: make(chan struct{})}
		bs.byTask[task] = b
	}
	b.users++
	return b
}

func (bs *boards) close(b *board) {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	b.users--
}
