package api

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/store"
)

const (
	// WeCom gives one name a call, so a page that waits for them must be short.
	namedPage   = 100
	namesWait   = 3 * time.Second
	namesAtOnce = 8
)

type peopleInput struct {
	CardPath
	Status card.Standing `query:"status" enum:"answered,pending,unreachable"`
	Names  bool          `query:"names" doc:"Wait up to 3 s for the names that this node has not looked up yet. A page then holds at most 100 people."`
	Paging
}

func (s *Server) listPeople(ctx context.Context, in *peopleInput) (*body[view.Page[view.Person]], error) {
	if in.Names {
		in.Limit = min(in.Limit, namedPage)
	}
	var c card.Card
	var page view.Page[view.Person]
	err := s.read(ctx, func(tx *store.Tx) (err error) {
		if c, err = in.find(ctx, tx); err != nil {
			return err
		}
		after, err := peopleListing.place(tx, in.Cursor)
		if err != nil {
			return err
		}
		page = fill(tx, peopleListing, in.Limit, tx.People(c.ID, after), func(p card.Person) (view.Person, bool) {
			person := view.PersonOf(p, c.Round)
			return person, in.Status == "" || person.Status == in.Status
		})
		return nil
	})
	if err != nil {
		return nil, err
	}
	if in.Names {
		s.lookUpNames(ctx, c.Spec.Channel, page.Items)
	}
	for i, p := range page.Items {
		page.Items[i].Name = s.nameOf(c.Spec, p.User)
	}
	return answer(page, nil)
}

// lookUpNames fills this node's cache.
func (s *Server) lookUpNames(ctx context.Context, channel card.Destination, people []view.Person) {
	ctx, cancel := context.WithTimeout(ctx, namesWait)
	defer cancel()
	var asking errgroup.Group
	asking.SetLimit(namesAtOnce)
	for _, p := range people {
		asking.Go(func() error {
			s.node.AwaitUserName(ctx, channel, p.User)
			return nil
		})
	}
	_ = asking.Wait()
}
