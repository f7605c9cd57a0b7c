package api

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/store"
)

// lookUp checks an audience's rota, and turns its mobiles, emails and manager into user
// ids. Manager stays set if nobody is found, for the caller to judge what remains.
func (s *Server) lookUp(ctx context.Context, channel card.Destination, requester, field string, to *view.Audience) error {
	if err := s.checkRota(ctx, channel, field, to.Rota); err != nil {
		return err
	}
	if s.learnTags(ctx, channel, to.Tags); !to.NeedsLookup() {
		return nil
	}
	switch {
	case channel.Kind() != card.App:
		return invalid("body."+field, "a bot posts to a chat; give only chat, or use an app to reach people")
	case to.Manager != 0 && requester == "":
		return invalid("body."+field+".manager", "needs a requester, whose manager it is")
	}
	err := s.read(ctx, func(tx *store.Tx) error {
		directory := tx.Directory(channel)
		switch {
		case tx.Format() < 2:
			return store.ErrFormat
		case to.Manager != 0 && !directory.Read():
			return invalid("body."+field+".manager", "needs the app's directory, which has not been read; run `dibs directory sync`, and see `dibs doctor`")
		}
		if manager := managerOf(directory, requester, to.Manager); manager != "" {
			to.Users, to.Manager = append(slices.Clip(to.Users), manager), 0
		}
		return nil
	})
	if err != nil || len(to.Mobiles)+len(to.Emails) == 0 {
		return err
	}
	users, err := s.contacts.Users(ctx, channel.Name(), to.Mobiles, to.Emails)
	if miss, ok := errors.AsType[*card.FieldError](err); ok {
		return invalid("body."+field+"."+miss.Field, miss.Problem)
	}
	to.Users = append(slices.Clip(to.Users), users...)
	return err
}

func (s *Server) learnTags(ctx context.Context, channel card.Destination, tags []int64) {
	if channel.Kind() == card.App && len(tags) > 0 && len(tags) <= card.MaxGroups {
		s.directories.LearnTags(ctx, channel.Name(), tags)
	}
}

// managerOf goes so many leaders up from user. It gives nobody unless it ends at someone active.
func managerOf(directory store.Directory, user string, levels int) string {
	m, _ := directory.Member(user)
	for range levels {
		m, _ = directory.Member(m.Leader)
	}
	if levels == 0 || !m.Active {
		return ""
	}
	return m.ID
}

// lookUpAll is lookUp for each audience of a new card.
func (s *Server) lookUpAll(ctx context.Context, channel card.Destination, request *view.NewCard) error {
	for field, to := range request.Audiences {
		if err := s.lookUp(ctx, channel, request.Requester, field, to); err != nil {
			return err
		}
	}
	for i, step := range request.Steps {
		// A step that is left with nobody has its fallback.
		if err := checkManager(fmt.Sprintf("steps[%d].to", i), step.To, step.Need, request.Requester); err != nil && !step.To.Stored().Empty() {
			return err
		}
	}
	return checkManager("to", request.To, request.Need, request.Requester)
}

// checkManager refuses an audience that cannot do without a manager who was not found.
func checkManager(field string, to view.Audience, need view.Need, requester string) error {
	if to.Manager == 0 || !to.Stored().Empty() && need != "all" {
		return nil
	}
	return invalid("body."+field+".manager", fmt.Sprintf(
		"finds nobody: the directory has no active leader %d above %s; name somebody, or give the manager a step with a fallback", to.Manager, requester))
}

// firstReply is for a request that cannot be made now. If it is a repeat, it was
// made when the directory or the settings were different, and its result stands.
func (s *Server) firstReply(ctx context.Context, once store.Once, cause error) (reply store.Reply, err error) {
	err = cause
	if once.Fingerprint != nil {
		_ = s.read(ctx, func(tx *store.Tx) error {
			if first := tx.Replied(once); first != nil && first.Refusal == nil {
				reply, err = *first, nil
			}
			return nil
		})
	}
	return reply, err
}
