package bot

import (
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/press"
	"dibs/internal/wecom"
	"dibs/store"
)

const (
	// MaxInFlight bounds the events that one bot handles at once.
	MaxInFlight = 4096
	// mentionInterval keeps answers to mentions within the share of a chat's 30
	// messages a minute that the updater leaves free.
	mentionInterval = time.Minute
	recordTimeout   = 5 * time.Second
)

// desk answers one bot's events for one term.
type desk struct {
	*link
	slots  chan struct{}
	wg     sync.WaitGroup
	boards boards
	// warnings keeps one outage from logging a line for each of 500 presses.
	warnings *rate.Limiter
	// greeted is when each chat was last told its id. Only take uses it.
	greeted map[string]time.Time
}

func newDesk(l *link) *desk {
	return &desk{
		link: l, slots: make(chan struct{}, MaxInFlight), boards: boards{byTask: map[string]*board{}},
		warnings: rate.NewLimiter(rate.Every(10*time.Second), 10), greeted: map[string]time.Time{},
	}
}

func (d *desk) wait() { d.wg.Wait() }

// take runs on the socket's reader, so it must not block.
func (d *desk) take(ctx context.Context, s *wecom.Socket, event wecom.BotEvent) {
	arrived := time.Now()
	if event.Kind == wecom.BotMentioned && !d.mayGreet(event.Chat, arrived) {
		return
	}
	// A card that another program posted as this bot is not ours to redraw.
	if event.Kind == wecom.BotPressed && !strings.HasPrefix(event.Press.TaskID, card.Prefix) {
		return
	}
	select {
	case d.slots <- struct{}{}:
	default:
		d.dropped.Inc()
		return
	}
	d.wg.Go(func() {
		defer func() { <-d.slots }()
		var err error
		if event.Kind == wecom.BotPressed {
			err = d.answer(ctx, s, event, arrived)
		} else {
			d.log.Info("the bot was mentioned", "chat", event.Chat)
			err = s.Respond(ctx, event, d.Presses.Painter().ChatID(event.Chat))
		}
		if err != nil && ctx.Err() == nil && d.warnings.Allow() {
			d.log.Warn("could not answer in a chat", "chat", event.Chat, "error", err)
		}
	})
}

func (d *desk) mayGreet(chat string, now time.Time) bool {
	maps.DeleteFunc(d.greeted, func(_ string, at time.Time) bool { return now.Sub(at) >= mentionInterval })
	if _, lately := d.greeted[chat]; lately || chat == "" || len(d.greeted) >= MaxInFlight {
		return false
	}
	d.greeted[chat] = now
	return true
}

func (d *desk) answer(ctx context.Context, s *wecom.Socket, event wecom.BotEvent, arrived time.Time) error {
	request := press.Request{Press: event.Press, Channel: d.channel, Arrived: arrived}
	if d.app != "" && wecom.LooksEncrypted(request.User) {
		request.Directory = card.App.Named(d.app)
	}
	// Taken before the commit, so that it knows of every result after this one.
	board := d.boards.open(request.TaskID)
	defer d.boards.close(board)

	result, err := d.Presses.Decide(ctx, request)
	if err != nil {
		d.Presses.Answered(request)
		return err
	}
	if result.Card == nil {
		d.Presses.Answered(request)
		return s.Update(ctx, event, d.Presses.Reply(request, result, d.nameOf), false)
	}

	turn := board.await(ctx, result, arrived.Add(press.Patience), d.namesOn)
	var answer face.Face
	if turn.everybody {
		answer = d.Presses.Painter().Face(*turn.Card, d.nameOf)
	} else {
		answer = d.Presses.Reply(request, turn.Pressed, d.nameOf)
	}
	d.Presses.Answered(request)
	err = s.Update(ctx, event, answer, turn.everybody)
	if version := board.finish(turn, err == nil); version != 0 {
		d.record(ctx, board, request.TaskID, version)
	}
	return err
}

// record stores that everybody's copy shows version. If that fails, the card
// reads stale until another press has it tried again.
func (d *desk) record(ctx context.Context, b *board, task string, version uint32) {
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	if _, err := store.Do(ctx, d.Log, store.Drawn{Task: task, Version: version}); err != nil {
		b.unrecord()
	}
}

// nameOf never waits.
func (d *desk) nameOf(user string) string {
	if client, ok := d.Apps.Client(d.app); ok {
		return client.CachedBotName(user)
	}
	return wecom.ShortID(user)
}

// namesOn returns the names that c's face would show now.
func (d *desk) namesOn(c card.Card) string {
	names := face.People(c)
	for i, user := range names {
		names[i] = d.nameOf(user)
	}
	return strings.Join(names, "\n")
}
