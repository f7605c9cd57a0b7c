package wecomsim

import (
	"context"
	"encoding/json"
	"slices"
	"time"
)

// A face is a card in JSON. It is immutable, shared between copies, and far
// smaller than the decoded card, which matters with a million of them.
type face string

func faceOf(card Card) face { return face(mustJSON(card)) }

func (f face) card() Card {
	var card Card
	if err := json.Unmarshal([]byte(f), &card); err != nil {
		panic(err) // faceOf wrote it
	}
	return card
}

// A task is one sent card with everybody's copy of it.
type task struct {
	id         string
	sentAt     time.Time
	recipients []person // sorted, and may be shared with other tasks
	shared     face
	personal   map[person]face // the copies that differ from shared
	hasButtons bool            // as first sent
	updates    int             // accepted so far
	chat       *chat           // nil for an app's card
}

func (t *task) reached(p person) bool {
	_, ok := slices.BinarySearch(t.recipients, p)
	return ok
}

func (t *task) faceFor(p person) face {
	if f, ok := t.personal[p]; ok {
		return f
	}
	return t.shared
}

// A redraw turns the face of a copy into its next one.
type redraw func(face) face

func (t *task) redrawFor(p person, next redraw) {
	if t.personal == nil {
		t.personal = map[person]face{}
	}
	t.personal[p] = next(t.faceFor(p))
}

func (t *task) redrawAll(next redraw) {
	t.shared = next(t.shared)
	for p, old := range t.personal {
		if t.personal[p] = next(old); t.personal[p] == t.shared {
			delete(t.personal, p)
		}
	}
	if len(t.personal) == 0 {
		t.personal = nil
	}
}

// replaceCard is the redraw that shows card. The caller holds mu.
func (s *Sim) replaceCard(t *task, card Card) redraw {
	card.TaskID = t.id
	next := faceOf(card)
	if !s.switches.GreyIsFinal || card.ReplaceText != "" {
		return func(face) face { return next }
	}
	return func(old face) face { return replaceButtons(old.card().ReplaceText)(next) }
}

// replaceButtons is the redraw that leaves one grey button with text.
func replaceButtons(text string) redraw {
	var from, to face // most copies are alike, so remember the last
	return func(old face) face {
		if old != from {
			card := old.card()
			if card.interactive() {
				card.ReplaceText = text
			}
			from, to = old, faceOf(card)
		}
		return to
	}
}

// A channel is how presses leave WeCom: an app's callback or a bot's socket.
type channel interface {
	// issue returns what tells one delivery of a press from a new one: a
	// response code or a message id. The caller holds mu.
	issue(t *task) string
	deliver(ctx context.Context, press Press) Reply
}

// Board holds the cards of one app or bot, and is the same for both.
type Board struct {
	sim     *Sim
	channel channel
	tasks   []*task
	byID    map[string]*task
}

// post adds a card. The caller holds mu.
func (b *Board) post(card Card, recipients []person) *task {
	if n := len(b.tasks); n > 0 && slices.Equal(b.tasks[n-1].recipients, recipients) {
		recipients = b.tasks[n-1].recipients
	}
	t := &task{id: card.TaskID, sentAt: time.Now(), recipients: recipients, shared: faceOf(card), hasButtons: card.interactive()}
	b.tasks = append(b.tasks, t)
	if t.id != "" {
		b.byID[t.id] = t
	}
	return t
}

// checkUnused refuses a task_id that has served before. The caller holds mu.
func (b *Board) checkUnused(taskID string) *refusal {
	if _, used := b.byID[taskID]; used {
		return refuse(42014, "taskid has existed or empty or exceed max len")
	}
	return nil
}

// Sent returns how many cards have been accepted.
func (b *Board) Sent() int {
	b.sim.mu.Lock()
	defer b.sim.mu.Unlock()
	return len(b.tasks)
}

// TaskIDs returns the task_id of every accepted card, oldest first. That of a
// notice sent without one is empty.
func (b *Board) TaskIDs() []string {
	b.sim.mu.Lock()
	defer b.sim.mu.Unlock()
	ids := make([]string, len(b.tasks))
	for i, t := range b.tasks {
		ids[i] = t.id
	}
	return ids
}

// Recipients returns the ids of the people whom a card reached.
func (b *Board) Recipients(taskID string) []string {
	b.sim.mu.Lock()
	defer b.sim.mu.Unlock()
	var ids []string
	if t := b.byID[taskID]; t != nil {
		for _, p := range t.recipients {
			ids = append(ids, b.sim.users[p].ID)
		}
	}
	return ids
}

// Copy returns a card as one person now sees it, if it reached them.
func (b *Board) Copy(taskID, user string) (Card, bool) {
	b.sim.mu.Lock()
	defer b.sim.mu.Unlock()
	t, p, ok := b.lookUp(taskID, user)
	if !ok {
		return Card{}, false
	}
	return t.faceFor(p).card(), true
}

func (b *Board) lookUp(taskID, user string) (*task, person, bool) {
	t := b.byID[taskID]
	p, known := b.sim.find(user)
	return t, p, t != nil && known && t.reached(p)
}

// Copies returns everybody's copy of a card by user id, and none if it has not
// arrived. Copies that look alike share their parts: do not change them.
func (b *Board) Copies(taskID string) map[string]Card {
	b.sim.mu.Lock()
	defer b.sim.mu.Unlock()
	t := b.byID[taskID]
	if t == nil {
		return nil
	}
	copies := make(map[string]Card, len(t.recipients))
	shared := t.shared.card()
	for _, p := range t.recipients {
		card := shared
		if f, ok := t.personal[p]; ok {
			card = f.card()
		}
		copies[b.sim.users[p].ID] = card
	}
	return copies
}

// Showing returns how many copies of a card show a person, by name or by id.
func (b *Board) Showing(taskID, userID string) (n int) {
	user, _ := b.sim.User(userID)
	for _, card := range b.Copies(taskID) {
		if user.AppearsIn(card.Text()) {
			n++
		}
	}
	return n
}

// Await reports whether a card reached a person before ctx ended.
func (b *Board) Await(ctx context.Context, taskID, user string) bool {
	for {
		if _, ok := b.Copy(taskID, user); ok {
			return true
		}
		if !b.sim.sleep(ctx, 20*time.Millisecond) {
			return false
		}
	}
}

// Inbox returns a person's copy of every card that reached them, oldest first.
func (b *Board) Inbox(user string) []Card { return b.Latest(user, b.Sent()) }

// Latest returns the last n cards of a person's Inbox.
func (b *Board) Latest(user string, n int) []Card {
	b.sim.mu.Lock()
	defer b.sim.mu.Unlock()
	p, known := b.sim.find(user)
	var cards []Card
	for i := len(b.tasks) - 1; known && i >= 0 && len(cards) < n; i-- {
		if t := b.tasks[i]; t.reached(p) {
			cards = append(cards, t.faceFor(p).card())
		}
	}
	slices.Reverse(cards)
	return cards
}
