package playground

import (
	"context"
	"errors"
	"slices"
	"strings"

	"dibs/internal/wecomsim"
)

type raceRequest struct {
	Group   bool `json:"group"`
	English bool `json:"english"`
	// StopLeader stops the leader in the instant before the presses.
	StopLeader bool `json:"stopLeader"`
}

type raceResult struct {
	Presses []racer `json:"presses"` // in the order of the crowd
	// Winners are all the people whom an answer shows as having the card. It is
	// read off the phones, so a second winner would appear here.
	Winners []string `json:"winners"`
	// Showing counts the phones that name the first winner as the race ends.
	Showing int `json:"showing"`
}

type racer struct {
	Name string `json:"name"`
	pressResult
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
	sent, err := p.sendAndAwait(ctx, Request{kind, p.Crowd, in.English})
	if err != nil {
		return raceResult{}, err
	}
	if !sent.Arrived {
		return raceResult{}, errors.New("the card is still queued, as WeCom allows 30 a minute; try again shortly")
	}
	card, _ := board.Copy(sent.TaskID, p.Crowd[0])
	presses, err := board.PrepareCrowd(sent.TaskID, p.Crowd)
	if err == nil && in.StopLeader {
		err = p.Hooks.StopLeader(ctx)
	}
	if err != nil {
		return raceResult{}, err
	}

	result := raceResult{Presses: make([]racer, len(presses))}
	var texts []string
	for _, reply := range wecomsim.Race(ctx, presses) {
		result.Presses[slices.Index(p.Crowd, reply.User)] = racer{p.name(reply.User), resultOf(reply)}
		texts = append(texts, reply.Text())
	}
	slices.Sort(texts)
	result.Winners = p.named(strings.Join(slices.Compact(texts), "\n"), card.Text())
	if len(result.Winners) > 0 {
		result.Showing = board.Showing(sent.TaskID, result.Winners[0])
	}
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
