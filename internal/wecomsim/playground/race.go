package playground

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"dibs/internal/wecomsim"
)

type raceRequest struct {
	Group   bool `json:"group"`
	English bool `json:"english"`
}

type raceResult struct {
	Presses int `json:"presses"`
	// Millis holds the time of each answered press, in ascending order.
	Millis []float64 `json:"millis"`
	// Winners are all the people whom an answer shows as having the card. It is
	// read off the phones, so a second winner would appear here.
	Winners []string `json:"winners"`
}

// race sends a claim to the crowd, and has all of them press it at once.
func (p *page) race(ctx context.Context, in raceRequest) (raceResult, error) {
	select {
	case p.racing <- struct{}{}:
		defer func() { <-p.racing }()
	default:
		return raceResult{}, errors.New("a race is already running")
	}
	kind, board := Claim, p.board(in.Group)
	if in.Group {
		kind = GroupClaim
	}
	taskID, err := p.Hooks.Send(ctx, Request{kind, p.Crowd, in.English})
	if err != nil {
		return raceResult{}, err
	}
	card, err := awaitCard(ctx, board, taskID, p.Crowd[0])
	if err != nil {
		return raceResult{}, err
	}
	presses, err := board.PrepareAll(taskID, p.Crowd, card.Keys()[0])
	if err != nil {
		return raceResult{}, err
	}
	rand.Shuffle(len(presses), func(i, j int) { presses[i], presses[j] = presses[j], presses[i] })
	for i := range presses {
		presses[i] = presses[i].Once()
	}

	result := raceResult{Presses: len(presses), Millis: []float64{}}
	var texts []string
	for _, reply := range wecomsim.Race(ctx, presses) {
		if r := resultOf(reply); r.Outcome == "answered" {
			result.Millis = append(result.Millis, r.Millis)
			texts = append(texts, reply.Text())
		}
	}
	slices.Sort(result.Millis)
	slices.Sort(texts)
	result.Winners = p.named(strings.Join(slices.Compact(texts), "\n"), card.Text())
	return result, nil
}

// named returns the people of the crowd who appear in the answers, by name or
// by id, but not on the card as it was sent.
func (p *page) named(answers, sent string) []string {
	names := []string{}
	for _, id := range p.Crowd {
		name := p.name(id)
		if slices.ContainsFunc([]string{name, id, wecomsim.OpenID(id)}, func(label string) bool {
			return mentions(answers, label) && !mentions(sent, label)
		}) {
			names = append(names, name)
		}
	}
	return names
}

// mentions reports whether text holds label other than as the start of a longer
// number, so that "user1" is not found in "user12".
func mentions(text, label string) bool {
	return slices.ContainsFunc(strings.Split(text, label)[1:], func(rest string) bool {
		return rest == "" || rest[0] < '0' || rest[0] > '9'
	})
}

func awaitCard(ctx context.Context, board *wecomsim.Board, taskID, user string) (wecomsim.Card, error) {
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	for {
		if card, ok := board.Copy(taskID, user); ok && card.Pressable() {
			return card, nil
		}
		select {
		case <-ctx.Done():
			return wecomsim.Card{}, fmt.Errorf("the card has not arrived, and may be waiting out a rate limit: %w", ctx.Err())
		case <-ticker.C:
		}
	}
}
