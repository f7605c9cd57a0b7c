package api

import (
	"context"
	"strings"
	"time"

	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/store"
)

type listInput struct {
	Ref       string       `query:"ref" maxLength:"256"`
	User      string       `query:"user" maxLength:"256" doc:"Cards that asked this person, or that they pressed. Like the next three, it takes a user id, or a name in full."`
	Pending   string       `query:"pending" maxLength:"256" doc:"Open cards that wait for this person."`
	Winner    string       `query:"winner" maxLength:"256"`
	Requester string       `query:"requester" maxLength:"256"`
	App       string       `query:"app" maxLength:"256"`
	Bot       string       `query:"bot" maxLength:"256"`
	Rule      card.Rule    `query:"rule" enum:"claim,approve,poll,notice"`
	Outcome   card.Outcome `query:"outcome" enum:"claimed,approved,rejected,closed"`
	Pool      string       `query:"pool" maxLength:"256"`
	Stuck     bool         `query:"stuck" doc:"Only the cards that are stuck."`
	State     card.State   `query:"state" enum:"open,processing,held,completed,expired,cancelled,failed"`
	Since     string       `query:"since" example:"2026-01-02T03:04:05Z" doc:"Cards made at or after this time."`
	Until     string       `query:"until" doc:"Cards made before this time."`
	Search    string       `query:"q" maxLength:"256" doc:"Cards whose title, text or ref holds this text, in any case. It has no index, so pages may be short."`
	Paging
}

func (s *Server) listCards(ctx context.Context, in *listInput) (*body[view.Page[view.Detail]], error) {
	c := callerOf(ctx)
	filter := store.Filter{
		Ref: in.Ref, User: in.User, Pending: in.Pending, Winner: in.Winner, Requester: in.Requester,
		Rule: in.Rule, State: in.State, Outcome: in.Outcome, Pool: in.Pool, Stuck: in.Stuck,
	}
	if c.Role == RoleSend {
		filter.Client = c.name
	}
	var err error
	if filter.Channel, err = channelOf(in.App, in.Bot); err != nil {
		return nil, err
	}
	if filter.Since, err = parseTime("query.since", in.Since); err != nil {
		return nil, err
	}
	if filter.Until, err = parseTime("query.until", in.Until); err != nil {
		return nil, err
	}
	var page view.Page[view.Detail]
	var details []*store.Detail
	err = s.read(ctx, func(tx *store.Tx) error {
		place, err := cardListing.place(tx, in.Cursor)
		if err != nil {
			return err
		}
		before, ok := card.ParseID(place)
		if !ok && place != "" {
			return badCursor()
		}
		filter.Called = map[string][]string{}
		for _, who := range []string{in.User, in.Pending, in.Winner, in.Requester} {
			if who != "" {
				filter.Called[who] = c.called(tx, who)
			}
		}
		words := strings.ToLower(in.Search)
		ids, next := findCards(tx, filter, before, in.Limit, func(spec *card.Spec) bool { return c.sees(spec) && mentions(spec, words) })
		details = view.Map(ids, tx.Detail)
		if page.More = !next.IsZero(); page.More {
			page.NextCursor = cardListing.cursor(tx, next.String())
		}
		return nil
	})
	page.Items = view.Map(details, s.detailOf) // outside the transaction, as nameOf needs
	return answer(page, err)
}

// channelOf reads the filters app and bot. It is empty if neither is given.
func channelOf(app, bot string) (card.Destination, error) {
	switch {
	case app != "" && bot != "":
		return "", invalid("query.bot", "cannot go with app, since a card has one or the other")
	case app != "":
		return card.App.Named(app), nil
	case bot != "":
		return card.Bot.Named(bot), nil
	}
	return "", nil
}

// findCards is tx.Cards with a further test, which no index serves.
func findCards(tx *store.Tx, f store.Filter, before card.ID, limit int, wanted func(*card.Spec) bool) (found []card.ID, next card.ID) {
	next = before
	for scanned := 0; len(found) < limit && scanned < maxScan; {
		var ids []card.ID
		room := limit - len(found)
		ids, next = tx.Cards(f, next, room)
		for _, id := range ids {
			if c, _ := tx.Card(id); wanted(c.Spec) {
				found = append(found, id)
			}
		}
		// A short batch has reached the store's own bound on work.
		if scanned += room; next.IsZero() || len(ids) < room {
			break
		}
	}
	return found, next
}

func mentions(spec *card.Spec, lower string) bool {
	return lower == "" || strings.Contains(strings.ToLower(spec.Title+"\n"+spec.Text+"\n"+spec.Ref), lower)
}

func parseTime(location, text string) (card.Time, error) {
	if text == "" {
		return 0, nil
	}
	// A bare + in a query, as in +08:00, arrives as a space.
	t, err := time.Parse(time.RFC3339, strings.ReplaceAll(text, " ", "+"))
	if err != nil {
		return 0, invalid(location, "must be a time such as 2026-01-02T15:04:05+08:00")
	}
	return max(card.At(t), 1), nil
}
