package api

import (
	"cmp"
	"context"
	"fmt"

	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/store"
)

func (s *Server) orderRoutes() {
	h := cardHandlers{s}
	order := func(verb card.Verb, summary string) route {
		r := on("POST /v1/cards/{id}/"+string(verb), string(verb)+"-card", senders(), summary)
		r.Description = "A card in a state that does not allow it gets 409."
		return r
	}
	plain := func(verb card.Verb, summary string) {
		handle(s, order(verb, summary), func(ctx context.Context, in *orderInput[view.CardOrder]) (*body[view.Detail], error) {
			return h.giveOrder(ctx, in.CardPath, in.Keyed, orderOf(ctx, verb, orZero(in.Body)), view.Audience{})
		})
	}
	plain(card.Cancel, "Cancel a card")
	plain(card.Close, "Close a poll, or a claim with some seats taken")
	plain(card.Release, "Take a held card from its holder, and open it again")
	plain(card.Retry, "Call the backend of a failed card again")

	handle(s, order(card.Complete, "Complete a card that is processing, held or failed"), h.completeCard)
	handle(s, order(card.Resend, "Send a card to more people, or again to those pending"), h.resendCard)
	handle(s, order(card.Assign, "Give a claim, or somebody's place in an approval, to a person"), h.assignCard)
	handle(s, order(card.Cosign, "Make an approval, or its present step, need one more person"), h.cosignCard)

	edit := on("PATCH /v1/cards/{id}", "edit-card", senders(), "Change a card that has not ended")
	edit.Description = "On an approval, an answered poll or a template_card, only priority and expires_in can change."
	handle(s, edit, h.editCard)
}

// orderInput is for an order whose body may be left out.
type orderInput[Body any] struct {
	CardPath
	Keyed
	Body *Body
}

type fullOrderInput[Body any] struct {
	CardPath
	Keyed
	Body Body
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

func orderOf(ctx context.Context, verb card.Verb, o view.CardOrder) card.Order {
	return card.Order{Verb: verb, By: by(ctx, o.Order), IfState: o.IfState}
}

func (h cardHandlers) completeCard(ctx context.Context, in *orderInput[view.Completion]) (*body[view.Detail], error) {
	given := orZero(in.Body)
	order := orderOf(ctx, card.Complete, given.CardOrder)
	if result := given.Stored(); result.Text != "" || result.Link != "" || len(result.Fields) > 0 {
		if err := result.Check(); err != nil {
			return nil, err
		}
		order.Result = &result
	}
	return h.giveOrder(ctx, in.CardPath, in.Keyed, order, view.Audience{})
}

func (h cardHandlers) resendCard(ctx context.Context, in *orderInput[view.Resend]) (*body[view.Detail], error) {
	given := orZero(in.Body)
	return h.giveOrder(ctx, in.CardPath, in.Keyed, orderOf(ctx, card.Resend, given.CardOrder), given.To)
}

func (h cardHandlers) assignCard(ctx context.Context, in *fullOrderInput[view.Assignment]) (*body[view.Detail], error) {
	order := orderOf(ctx, card.Assign, in.Body.CardOrder)
	order.User, order.From = in.Body.User, in.Body.From
	return h.giveOrder(ctx, in.CardPath, in.Keyed, order, view.Audience{})
}

func (h cardHandlers) cosignCard(ctx context.Context, in *fullOrderInput[view.Cosigning]) (*body[view.Detail], error) {
	order := orderOf(ctx, card.Cosign, in.Body.CardOrder)
	order.User = in.Body.User
	return h.giveOrder(ctx, in.CardPath, in.Keyed, order, view.Audience{})
}

func (h cardHandlers) editCard(ctx context.Context, in *fullOrderInput[view.Edit]) (*body[view.Detail], error) {
	changes, err := in.Body.Changes()
	if err != nil {
		return nil, err
	}
	order := orderOf(ctx, card.Edit, in.Body.CardOrder)
	order.Changes = &changes
	return h.giveOrder(ctx, in.CardPath, in.Keyed, order, view.Audience{})
}

func (h cardHandlers) giveOrder(ctx context.Context, path CardPath, key Keyed, order card.Order, to view.Audience) (*body[view.Detail], error) {
	// The checks need only what no edit changes, so any copy that has the card will do.
	var c card.Card
	look := func(tx *store.Tx) (err error) {
		c, err = path.find(ctx, tx)
		return err
	}
	if h.cluster.Store().View(look) != nil {
		if err := h.read(ctx, look); err != nil {
			return nil, err
		}
	}
	order.To = to.Stored()
	request := []any{c.ID, order}
	if to.NeedsLookup() {
		request = append(request, to)
	}
	once, err := key.once(ctx, request...)
	if err != nil {
		return nil, err
	}
	var reply store.Reply
	if err = h.prepareOrder(ctx, c.Spec, &order, to); err != nil {
		reply, err = h.firstReply(ctx, once, err)
	} else {
		reply, err = h.write(ctx, store.GiveOrder{Once: once, Card: c.ID, Order: order})
	}
	if err != nil {
		return nil, err
	}
	return answer(h.detailOf(reply.Card), nil)
}

func (h cardHandlers) prepareOrder(ctx context.Context, spec *card.Spec, order *card.Order, to view.Audience) error {
	if err := h.lookUp(ctx, spec.Channel, spec.Requester, "to", &to); err != nil {
		return err
	}
	order.To = to.Stored()
	if err := cmp.Or(checkManager("to", to, "", spec.Requester), order.Check(spec)); err != nil || order.User == "" || !spec.InChat() {
		return err
	}
	return h.checkChatMember(ctx, spec.Channel, order.User)
}

// checkChatMember refuses a part in a bot's card to somebody whose press could not be
// known for theirs. The rules cannot, since only the config says which app a bot has.
func (h cardHandlers) checkChatMember(ctx context.Context, bot card.Destination, user string) error {
	app := callerOf(ctx).setup.BotApps[bot.Name()]
	if app == "" {
		return invalid("body.user", "could not be known when they press, "+blindBot(bot))
	}
	return h.read(ctx, func(tx *store.Tx) error {
		if directory := tx.Directory(card.App.Named(app)); directory.Read() && !directory.Active(user) {
			return invalid("body.user", fmt.Sprintf("%s cannot be reached: the directory of the bot's app has no such active person; check the id, and run `dibs directory sync %s`", user, app))
		}
		return nil
	})
}
