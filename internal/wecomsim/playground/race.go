package playground

import (
	"context"
	"slices"
	"strings"

	"dibs/internal/wecomsim"
)

type raceRequest struct {
	language
	Group bool `json:"group"`
	// StopLeader stops the leader in the instant before the presses.
	StopLeader bool `json:"stopLeader"`
}

type raceResult struct {
	// Queued reports that there was no race, since the card has yet to arrive.
	Queued  bool    `json:"queued"`
	Presses []racer `json:"presses"` // in the order of the crowd
	// Winners are the ids of all whom an answer shows as having the card. It is
	// read off the phones, so a second winner would appear here.
	Winners []string `json:"winners"`
	// Showing counts the phones that name the winner as the race ends.
	Showing int `json:"showing"`
}

type racer struct {
	User string `json:"user"`
	Name string `json:"name"`
	pressResult
}

// race sends a claim to the crowd, and has all of them press it at once.
func (p *page) race(ctx context.Context, in raceRequest) (raceResult, error) {
	select {
	case p.racing <- struct{}{}:
		defer func() { <-p.racing }()
	default:
		return raceResult{}, in.error("上一轮抢单还没结束", "a race is already running")
	}
	kind, board := Claim, p.board(in.Group)
	if in.Group {
		kind = GroupClaim
	}
	sent, err := p.sendAndAwait(ctx, Request{kind, p.Crowd})
	if err != nil {
		return raceResult{}, err
	}
	if !sent.Arrived {
		return raceResult{Queued: true}, nil
	}
	presses, err := board.PrepareCrowd(sent.TaskID, p.Crowd)
	if err == nil && in.StopLeader {
		err = p.Hooks.StopLeader(ctx)
	}
	if err != nil {
		return raceResult{}, err
	}

	result := raceResult{Presses: make([]racer, len(presses)), Winners: []string{}}
	var texts []string
	for _, reply := range wecomsim.Race(ctx, presses) {
		result.Presses[slices.Index(p.Crowd, reply.User)] = racer{reply.User, p.name(reply.User), resultOf(reply)}
		texts = append(texts, reply.Text())
	}
	slices.Sort(texts)
	answers := strings.Join(slices.Compact(texts), "\n")
	for _, id := range p.Crowd {
		if user, _ := p.Sim.User(id); user.AppearsIn(answers) {
			result.Winners = append(result.Winners, id)
			result.Showing = board.Showing(sent.TaskID, id)
		}
	}
	for i, press := range result.Presses {
		result.Presses[i].InVain = !slices.Contains(result.Winners, press.User)
	}
	return result, nil
}
