package page

import (
	"context"
	"fmt"
	"slices"
	"time"

	"dibs/internal/card"
	"dibs/internal/press"
	"dibs/internal/wecom"
	"dibs/store"
)

// move makes the move of a card's form, and leads back to the card with its result.
func (v *visit) move() error {
	chosen, err := v.readForm()
	if err != nil {
		return err
	}
	var c card.Card
	var name string
	err = v.read(func(tx *store.Tx) (err error) {
		if c, _, err = v.find(tx); chosen.Name != pressField {
			name = v.names(tx)(chosen.Value)
		}
		return err
	})
	if err != nil {
		return err
	}
	var result news
	if chosen.Name == pressField {
		result, err = v.press(c, chosen.Value)
	} else {
		result, err = v.order(c, chosen, name)
	}
	if err != nil {
		return v.problemOf(err, undecided)
	}
	return v.tell(cardPath(c.ID), result)
}

func (v *visit) press(c card.Card, key string) (news, error) {
	move := &store.PageMove{Comment: v.comment()}
	if c.Step() > 0 {
		move.Step = int(v.posted.Round)
	}
	result, err := v.Presses.Decide(context.WithoutCancel(v.ctx), press.Request{
		Press:   wecom.Press{TaskID: c.ID.String(), User: v.user, Time: v.posted.Nonce, Key: key, Selections: v.selections(c)},
		Channel: v.channel, Arrived: time.Now(), Page: move,
	})
	switch {
	case err != nil:
		return news{}, err
	case result.Card == nil:
		return news{}, noSuchPage
	case result.Verdict == card.VerdictRefreshed:
		return v.overtaken(), nil
	}
	return news{v.painter.Told(*result.Card, result.Verdict), result.Verdict.Counted()}, nil
}

func (v *visit) overtaken() news {
	return news{Text: v.say("卡片已有变化，本次未计入", "The card has moved on, so that was not counted")}
}

// selections keeps only what the card's questions offer. The rules trust WeCom to have done the same.
func (v *visit) selections(c card.Card) (all []card.Selection) {
	for i, q := range v.painter.Questions(c) {
		s := card.Selection{Question: q.Key}
		for _, o := range q.Options {
			if slices.Contains(v.r.PostForm[questionField(i)], o.ID) && (len(s.Options) == 0 || q.Widget != card.Dropdown) {
				s.Options = append(s.Options, o.ID)
			}
		}
		if len(s.Options) > 0 {
			all = append(all, s)
		}
	}
	return all
}

// order hands the card over, or adds a cosigner. name is the newcomer's.
func (v *visit) order(c card.Card, chosen offer, name string) (news, error) {
	order := card.Order{Verb: card.Verb(chosen.Name), User: chosen.Value, Personal: true, Round: v.posted.Round, By: card.By{Actor: v.user, Reason: v.comment()}}
	done := v.say("已加签：还需 %s 同意", "%s must now approve too")
	if order.Verb == card.Assign {
		order.From, done = v.user, v.say("已转交给 %s", "Handed over to %s")
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(v.ctx), press.Patience)
	defer cancel()
	reply, err := store.Do(ctx, v.Cluster, store.GiveOrder{Once: v.once(chosen), Card: c.ID, Order: order})
	if err != nil || reply.Refusal == nil {
		return news{fmt.Sprintf(done, name), true}, err
	}
	if why, known := refusals()[reply.Refusal.Cause.Code]; known {
		return news{Text: fmt.Sprintf(why.in(v.painter.Language), name)}, nil
	}
	return v.overtaken(), nil
}

// refusals words those that concern the newcomer.
func refusals() map[card.RefusalCode]words {
	full := words{"这张卡片不能再加人，%s 未加入", "This card can take nobody more, so %s was not added"}
	return map[card.RefusalCode]words{
		card.AlreadyAnswered:  {"%s 已经处理过这张卡片，请选别人", "%s has already answered; choose somebody else"},
		card.AlreadyAsked:     {"%s 本来就需要审批，请选别人", "%s is already needed; choose somebody else"},
		card.OwnRequest:       {"%s 是发起人，不能审批自己的申请", "%s asked for this, and cannot approve it"},
		card.CannotBeReached:  {"卡片无法送达 %s，请选别人", "The card cannot reach %s; choose somebody else"},
		card.AtLimit:          {"%s 手上的单已满，请选别人", "%s holds too many already; choose somebody else"},
		card.TooManyCosigners: full, card.TooManyPeople: full, card.TooManySends: full,
	}
}
