package api

import (
	"context"

	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/store"
)

func (s *Server) orderRoutes() {
	order := func(verb card.Verb, summary string) route {
		r := on("POST /v1/cards/{id}/"+string(verb), string(verb)+"-card", senders(), summary)
		r.Description = "A card in a state that does not allow it gets 409."
		return r
	}
	plain := func(verb card.Verb, summary string) {
		handle(s, order(verb, summary), func(ctx context.Context, in *orderInput[view.Order]) (*body[view.Detail], error) {
			return s.giveOrder(ctx, in.CardPath, in.Keyed, card.Order{Verb: verb, By: by(ctx, orZero(in.Body))})
		})
	}
	plain(card.Cancel, "Cancel a card")
	plain(card.Close, "Close a poll, or a claim with some seats taken")
	plain(card.Release, "Take a held card from its holder, and open it again")
	plain(card.Retry, "Call the backend of a failed card again")

	handle(s, order(card.Complete, "Complete a card that is processing, held or failed"), s.completeCard)
	handle(s, order(card.Resend, "Send a card to more people, or again to those pending"), s.resendCard)
}

type orderInput[Body any] struct {
	CardPath
	Keyed
	Body *Body
}

func orZero[T any](optional *T) (value T) {
	if optional != nil {
		value = *optional
	}
	return value
}

func by(ctx context.Context, o view.Order) card.By {
	return card.By{Actor: o.Actor, Reason: o.Reason, Client: callerOf(ctx).name}
}

func (s *Server) completeCard(ctx context.Context, in *orderInput[view.Completion]) (*body[view.Detail], error) {
	given := orZero(in.Body)
	order := card.Order{Verb: card.Complete, By: by(ctx, given.Order)}
	if result := given.Stored(); result.Text != "" || result.Link != "" || len(result.Fields) > 0 {
		if err := result.Check(); err != nil {
			return nil, err
		}
		order.Result = &result
	}
	return s.giveOrder(ctx, in.CardPath, in.Keyed, order)
}

func (s *Server) resendCard(ctx context.Context, in *orderInput[view.Resend]) (*body[view.Detail], error) {
	given := orZero(in.Body)
	return s.giveOrder(ctx, in.CardPath, in.Keyed, card.Order{Verb: card.Resend, By: by(ctx, given.Order), To: card.Audience(given.To)})
}

func (s *Server) giveOrder(ctx context.Context, path CardPath, key Keyed, order card.Order) (*body[view.Detail], error) {
	if err := order.By.Check(); err != nil {
		return nil, err
	}
	// Only the spec is needed, and it never changes: any copy that has it will do.
	var c card.Card
	look := func(tx *store.Tx) (err error) {
		c, err = path.find(ctx, tx)
		return err
	}
	if s.cluster.Store().View(look) != nil {
		if err := s.read(ctx, look); err != nil {
			return nil, err
		}
	}
	if err := c.Spec.CheckAudience("to", order.To, false); err != nil {
		return nil, err
	}
	once, err := key.once(ctx, c.ID, order)
	if err != nil {
		return nil, err
	}
	reply, err := s.write(ctx, store.GiveOrder{Once: once, Card: c.ID, Order: order})
	if err != nil {
		return nil, err
	}
	return answer(s.detailOf(reply.Card), nil)
}
