package api

import (
	"context"

	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/store"
)

// WeCom gives one name a call, so a page that waits for them must be short.
const namedPage = 100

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
		s.node.Namer(c.Spec.Channel).Await(ctx, view.Map(page.Items, func(p view.Person) string { return p.User }))
	}
	for i, p := range page.Items {
		page.Items[i].Name = s.nameOf(c.Spec, p.User)
	}
	return answer(page, nil)
}
