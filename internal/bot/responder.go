package bot

import (
	"context"
	"maps"
	"strings"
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

// responder answers one bot's events for one term.
type responder struct {
	*link
	slots      chan struct{}
	sequencers sequencers
	// warnings keeps one outage from logging a line for each of 500 presses.
	warnings *rate.Limiter
	// greeted is when each chat was last told its id. Only take uses it.
	greeted map[string]time.Time
}

func newResponder(l *link) *responder {
	return &responder{
		link: l, slots: make(chan struct{}, MaxInFlight), sequencers: sequencers{byTask: map[string]*sequencer{}},
		warnings: rate.NewLimiter(rate.Every(10*time.Second), 10), greeted: map[string]time.Time{},
	}
}

// take runs on the socket's reader, so it must not block.
func (r *responder) take(ctx context.Context, s *wecom.Socket, event wecom.BotEvent) {
	arrived := time.Now()
	if event.Kind == wecom.BotMentioned && !r.mayGreet(event.Chat, arrived) {
		return
	}
	// A card that another program posted as this bot is not ours to redraw.
	if event.Kind == wecom.BotPressed && !strings.HasPrefix(event.Press.TaskID, card.Prefix) {
		return
	}
	select {
	case r.slots <- struct{}{}:
	default:
		r.dropped.Inc()
		return
	}
	if !r.begin() {
		<-r.slots
		return
	}
	go func() {
		defer r.busy.Done()
		defer func() { <-r.slots }()
		var err error
		if event.Kind == wecom.BotPressed {
			err = r.answer(ctx, s, event, arrived)
		} else {
			r.log.Info("the bot was mentioned", "chat", event.Chat)
			err = s.Respond(ctx, event, r.Presses.Painter().ChatID(event.Chat))
		}
		if err != nil && ctx.Err() == nil && r.warnings.Allow() {
			r.log.Warn("could not answer in a chat", "chat", event.Chat, "error", err)
		}
	}()
}

func (r *responder) mayGreet(chat string, now time.Time) bool {
	maps.DeleteFunc(r.greeted, func(_ string, at time.Time) bool { return now.Sub(at) >= mentionInterval })
	if _, lately := r.greeted[chat]; lately || chat == "" || len(r.greeted) >= MaxInFlight {
		return false
	}
	r.greeted[chat] = now
	return true
}

func (r *responder) answer(ctx context.Context, s *wecom.Socket, event wecom.BotEvent, arrived time.Time) error {
	request := press.Request{Press: event.Press, Channel: r.channel, Arrived: arrived}
	if r.app != "" && wecom.LooksEncrypted(request.User) {
		request.Directory = card.App.Named(r.app)
	}
	// Taken before the commit, so that it knows of every result after this one.
	sequencer := r.sequencers.open(request.TaskID)
	defer r.sequencers.close(sequencer)

	result, err := r.Presses.Decide(ctx, request)
	if err != nil {
		r.Presses.Answered(request)
		return err
	}
	if result.Card == nil {
		r.Presses.Answered(request)
		return s.Update(ctx, event, r.Presses.Reply(request, result, r.nameOf), false)
	}

	turn := sequencer.await(ctx, result, arrived.Add(press.Patience), r.namesOn)
	var answer face.Face
	if turn.everybody {
		answer = r.Presses.Painter().Announce(*turn.Card, turn.Verdict, r.nameOf)
	} else {
		answer = r.Presses.Reply(request, turn.Pressed, r.nameOf)
	}
	r.Presses.Answered(request)
	err = s.Update(ctx, event, answer, turn.everybody)
	if version := sequencer.finish(turn, err == nil); version != 0 {
		r.record(ctx, sequencer, request.TaskID, version)
	}
	return err
}

// record stores that everybody's copy shows version. If that fails, the card
// reads stale until another press has it tried again.
func (r *responder) record(ctx context.Context, q *sequencer, task string, version uint32) {
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	if _, err := store.Do(ctx, r.Log, store.Drawn{Task: task, Version: version}); err != nil {
		q.unrecord()
	}
}

// nameOf never waits.
func (r *responder) nameOf(user string) string { return r.Names.For(r.channel, r.app).Name(user) }

// namesOn returns the names that c's face would show now.
func (r *responder) namesOn(c card.Card) string {
	names := face.People(c)
	for i, user := range names {
		names[i] = r.nameOf(user)
	}
	return strings.Join(names, "\n")
}
