package api

import (
	"context"
	"slices"
	"strings"
	"time"

	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/store"
	"dibs/store/queue"
)

// maxNamesakes bounds the people whom one name is taken to mean.
const maxNamesakes = 50

type whyInput struct {
	CardPath
	User string `query:"user" required:"true" maxLength:"256" doc:"A user id, or a name in full."`
}

func (s *Server) explainCard(ctx context.Context, in *whyInput) (*body[view.Explanations], error) {
	who := strings.TrimSpace(in.User)
	if who == "" {
		return nil, invalid("query.user", "is empty; give a user id or a name")
	}
	var c card.Card
	var all view.Explanations
	waits := map[uint64]*view.Wait{}
	err := s.read(ctx, func(tx *store.Tx) (err error) {
		if c, err = in.find(ctx, tx); err != nil {
			return err
		}
		for _, user := range s.meantOn(callerOf(ctx), tx, c, who) {
			x := tx.Explain(c.ID, user, now())
			shown := view.ExplanationOf(user, x)
			shown.Name, shown.OtherName = s.nameIn(tx, c.Spec, user), s.nameIn(tx, c.Spec, x.Other)
			if h := tx.Queue.Header(queue.Ref{Destination: c.Spec.Channel, ID: x.Job}); h != nil {
				if waits[x.Job] == nil {
					waits[x.Job] = view.WaitOf(tx, h, time.Now())
				}
				shown.Waiting = waits[x.Job]
			}
			all.Items = append(all.Items, shown)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	s.refineWaits(ctx, c.Spec.Channel, waits)
	return answer(all, nil)
}

// meantOn returns the user ids that some text means on a card. Of those who share
// a name, it prefers the ones whom the card concerns.
func (s *Server) meantOn(asker caller, tx *store.Tx, c card.Card, who string) []string {
	if _, known := tx.Person(c.ID, who); known {
		return []string{who}
	}
	namesakes := asker.called(tx, who)
	concerned := slices.DeleteFunc(slices.Clone(namesakes), func(user string) bool {
		x := tx.Explain(c.ID, user, now())
		return x.LastPress.Type == "" && (x.Why == card.WhyNotAsked || x.Why == card.WhyUnlisted)
	})
	if len(namesakes) == 0 {
		concerned = s.pressersCalled(tx, c, who)
	}
	switch {
	case len(concerned) > 0:
		return concerned
	case len(namesakes) > 0 && asker.Role != RoleSend: // which may not search the directory
		return namesakes
	}
	return []string{who}
}

// pressersCalled is for an app without a directory, whose names are known only as they are met.
func (s *Server) pressersCalled(tx *store.Tx, c card.Card, name string) (users []string) {
	if tx.Directory(c.Spec.Channel).Read() {
		return nil
	}
	for e := range tx.Timeline(c.ID, 0) {
		if e.Type == card.EventPressed && !slices.Contains(users, e.Actor) && strings.EqualFold(s.nameIn(tx, c.Spec, e.Actor), name) {
			users = append(users, e.Actor)
		}
	}
	return users[:min(len(users), maxNamesakes)]
}

// called returns the ids of those who have a name, unless it is somebody's id. It
// looks in every directory, since a bot's people are in that of some app.
func (c caller) called(tx *store.Tx, name string) (users []string) {
	var directories []store.Directory
	for _, d := range c.setup.Destinations {
		if d.Kind() != card.App || !c.mayUse(d) && len(c.Bots) == 0 {
			continue
		}
		if _, isID := tx.Directory(d).Member(name); isID {
			return nil
		}
		directories = append(directories, tx.Directory(d))
	}
	for _, directory := range directories {
		users = append(users, directory.Called(name)...)
	}
	slices.Sort(users)
	users = slices.Compact(users)
	return users[:min(len(users), maxNamesakes)]
}
