package wecomsim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// Why a press could not be made, or came to nothing.
var (
	ErrNoCopy     = errors.New("the card has not reached this person")
	ErrNoButton   = errors.New("the card has no such live button")
	ErrUnanswered = errors.New("no answer within 5 seconds")
	ErrNoSocket   = errors.New("the bot is not connected, so the event is lost")
)

// Selection is the answer to one question on a card.
type Selection struct {
	Question string   `json:"question"`
	Options  []string `json:"options"`
}

// Select is shorthand for a Selection.
func Select(question string, options ...string) Selection { return Selection{question, options} }

// Press is a tap that has happened on a phone. Deliver hands it to the server,
// and delivering it again is a repeat of the same event.
type Press struct {
	User       string
	TaskID     string
	Key        string
	Selections []Selection
	At         time.Time
	// Code is the event's ResponseCode or, in a chat, its msgid.
	Code string

	board     *Board
	task      *task
	person    person
	cardType  string
	menu      bool
	updates   int // that the task had had at the time
	url       string
	once      bool
	loseReply bool
}

// Reply is what came of delivering a press or another event.
type Reply struct {
	User string
	// Card is what the answer draws, or nil if it draws nothing. The button-only
	// form gives the presser's copy with ReplaceText set.
	Card *Card
	// Took runs from the start of the first attempt to the end of the last.
	Took time.Duration
	// Err is why there is no well-formed answer. A status other than 200 is an
	// answer, and leaves it nil.
	Err error

	// Of an app's callback:
	Attempts int
	URL      string // that gave the answer
	Status   int
	Body     []byte // as received
	Plain    []byte // decrypted

	// Everybody reports that a bot's update named no userids.
	Everybody bool
}

// Text returns all text of the card in the answer, if there is one.
func (r Reply) Text() string {
	if r.Card == nil {
		return ""
	}
	return r.Card.Text()
}

// Prepare makes a press without delivering it. The key must be that of a live
// button or menu item on the person's own copy. Questions that selections
// leave out are answered as the card has them preset.
func (b *Board) Prepare(taskID, user, key string, selections ...Selection) (Press, error) {
	return b.prepare(taskID, user, nil, key, selections)
}

// PrepareOn is Prepare for a phone that still shows an earlier face of its copy,
// since a redraw takes a moment to arrive.
func (b *Board) PrepareOn(shown Card, user, key string, selections ...Selection) (Press, error) {
	return b.prepare(shown.TaskID, user, &shown, key, selections)
}

func (b *Board) prepare(taskID, user string, shown *Card, key string, selections []Selection) (Press, error) {
	b.sim.mu.Lock()
	defer b.sim.mu.Unlock()
	t, p, ok := b.lookUp(taskID, user)
	if !ok {
		return Press{}, fmt.Errorf("%s pressing %s: %w", user, taskID, ErrNoCopy)
	}
	card := t.faceFor(p).card()
	if shown != nil {
		card = *shown
	}
	position := slices.Index(card.Keys(), key)
	if position < 0 {
		return Press{}, fmt.Errorf("%s pressing %q among %q: %w", user, key, card.Keys(), ErrNoButton)
	}
	press := Press{
		User: b.sim.users[p].ID, TaskID: taskID, Key: key, At: time.Now(),
		board: b, task: t, person: p, cardType: card.Type, updates: t.updates,
		menu: position >= len(card.liveButtons()),
	}
	if !press.menu {
		var err error
		if press.Selections, err = fillIn(card, selections); err != nil {
			return Press{}, fmt.Errorf("%s pressing %s: %w", user, taskID, err)
		}
	}
	press.Code = b.channel.issue(t)
	return press, nil
}

// PrepareAll prepares the same press for each of the users.
func (b *Board) PrepareAll(taskID string, users []string, key string, selections ...Selection) ([]Press, error) {
	presses := make([]Press, len(users))
	for i, user := range users {
		var err error
		if presses[i], err = b.Prepare(taskID, user, key, selections...); err != nil {
			return nil, err
		}
	}
	return presses, nil
}

// PrepareCrowd has each of the users press the card's first button, in a random
// order and without WeCom's repeats, which would hide a late answer.
func (b *Board) PrepareCrowd(taskID string, users []string) ([]Press, error) {
	card, _ := b.Copy(taskID, users[0])
	if !card.Pressable() {
		return nil, fmt.Errorf("%s has nothing to press on %s", users[0], taskID)
	}
	presses, err := b.PrepareAll(taskID, users, card.Keys()[0])
	rand.Shuffle(len(presses), func(i, j int) { presses[i], presses[j] = presses[j], presses[i] })
	for i := range presses {
		presses[i].once = true
	}
	return presses, err
}

// Press prepares a press and delivers it. The error is Prepare's, or else the
// reply's Err.
func (b *Board) Press(ctx context.Context, taskID, user, key string, selections ...Selection) (Reply, error) {
	press, err := b.Prepare(taskID, user, key, selections...)
	if err != nil {
		return Reply{User: user, Err: err}, err
	}
	reply := press.Deliver(ctx)
	return reply, reply.Err
}

// To returns the press aimed at one callback URL, past the load balancer.
func (p Press) To(url string) Press {
	p.url = url
	return p
}

// Once returns the press without WeCom's repeats.
func (p Press) Once() Press {
	p.once = true
	return p
}

// LosingReply returns the press such that its passive reply is returned to the
// caller, but never reaches the phone.
func (p Press) LosingReply() Press {
	p.loseReply = true
	return p
}

// WithFreshCode returns the same event with another Code.
func (p Press) WithFreshCode() Press {
	p.board.sim.mu.Lock()
	defer p.board.sim.mu.Unlock()
	p.Code = p.board.channel.issue(p.task)
	return p
}

// Deliver hands the press to the server as WeCom would, waits for the answer,
// and applies it to the card.
func (p Press) Deliver(ctx context.Context) Reply {
	reply := p.board.channel.deliver(ctx, p)
	reply.User = p.User
	return reply
}

// Race delivers the presses in the same instant, and returns their replies in
// the same order.
func Race(ctx context.Context, presses []Press) []Reply {
	replies := make([]Reply, len(presses))
	start := make(chan struct{})
	var racers sync.WaitGroup
	for i, press := range presses {
		racers.Go(func() {
			<-start
			replies[i] = press.Deliver(ctx)
		})
	}
	close(start)
	racers.Wait()
	return replies
}

// A question is a drop-down or a checkbox, as the person meets it.
type question struct {
	key     string
	options []Option
	preset  []string
	several bool
	locked  bool
}

func (q question) offers(id string) bool {
	return slices.ContainsFunc(q.options, func(option Option) bool { return option.ID == id })
}

func questionsOf(card Card) []question {
	var questions []question
	for _, dropdown := range card.allDropdowns() {
		q := question{key: dropdown.Key, options: dropdown.Options, preset: []string{dropdown.Selected}, locked: dropdown.Disable}
		if !q.offers(dropdown.Selected) && len(dropdown.Options) > 0 {
			q.preset = []string{dropdown.Options[0].ID}
		}
		questions = append(questions, q)
	}
	if box := card.Checkbox; box != nil {
		q := question{key: box.Key, options: box.Options, several: box.Mode == 1, locked: box.Disable}
		for _, option := range box.Options {
			if option.Checked != nil && *option.Checked {
				q.preset = append(q.preset, option.ID)
			}
		}
		questions = append(questions, q)
	}
	return questions
}

// fillIn returns an answer to each of the card's questions, refusing choices
// that a phone would not allow. Whether it allows an empty vote is not
// documented, so that passes.
func fillIn(card Card, chosen []Selection) ([]Selection, error) {
	questions := questionsOf(card)
	var answers []Selection
	for _, q := range questions {
		answers = append(answers, Selection{q.key, q.preset})
	}
	for _, choice := range chosen {
		i := slices.IndexFunc(questions, func(q question) bool { return q.key == choice.Question })
		if i < 0 || questions[i].locked {
			return nil, fmt.Errorf("the card has no open question %q", choice.Question)
		}
		if len(choice.Options) > 1 && !questions[i].several {
			return nil, fmt.Errorf("question %q takes one option", choice.Question)
		}
		for _, id := range choice.Options {
			if !questions[i].offers(id) {
				return nil, fmt.Errorf("question %q has no option %q", choice.Question, id)
			}
		}
		answers[i].Options = choice.Options
	}
	return answers, nil
}
