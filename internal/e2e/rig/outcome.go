package rig

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"

	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

// RaceFor has the users press an app's claim at once, with no repeats from WeCom.
// Each press must be answered, and one must win.
func (c *Company) RaceFor(ctx context.Context, cardID string, users []string) (winner string, err error) {
	mine, err := Await(ctx, &c.App.Board, cardID, users[0])
	if err != nil {
		return "", err
	}
	presses, err := c.App.PrepareAll(cardID, users, mine.Keys()[0])
	if err != nil {
		return "", err
	}
	for i, press := range presses {
		presses[i] = press.Once()
	}
	var winners []string
	for _, reply := range wecomsim.Race(ctx, presses) {
		if strings.Contains(reply.Text(), "抢单成功") {
			winners = append(winners, reply.User)
		} else if !strings.Contains(reply.Text(), "手慢了") {
			return "", fmt.Errorf("%s pressed %s and got %d %q from %s: %v", reply.User, cardID, reply.Status, reply.Text(), reply.URL, reply.Err) //nolint:errorlint // may be nil
		}
	}
	if len(winners) != 1 {
		return "", fmt.Errorf("%s was won by %v", cardID, winners)
	}
	return winners[0], nil
}

// CardsByID lists every card.
func (c Client) CardsByID(ctx context.Context) (map[string]view.Card, error) {
	all := map[string]view.Card{}
	for page := (view.Page[view.Card]{More: true}); page.More; {
		var err error
		if page, err = Get[view.Page[view.Card]](ctx, c, "/v1/cards?limit=1000&cursor="+url.QueryEscape(page.NextCursor)); err != nil {
			return nil, err
		}
		for _, card := range page.Items {
			all[card.ID] = card
		}
	}
	return all, nil
}

// SameContents waits until every member is at one index, where their hashes must agree.
func (c *Cluster) SameContents(ctx context.Context) error {
	var differ error
	err := Poll(ctx, Patience, func() error {
		hashes, err := Get[view.Hashes](ctx, c.API(), "/v1/hash")
		for _, m := range hashes.Members {
			if first := hashes.Members[0]; m.Error != "" || m.Index != first.Index {
				return fmt.Errorf("the members are not level: %+v", hashes)
			} else if m.Hash != first.Hash {
				differ = fmt.Errorf("the members differ: %+v", hashes)
				break
			}
		}
		return err
	})
	return cmp.Or(differ, err)
}
