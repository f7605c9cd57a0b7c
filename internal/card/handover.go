package card

import "slices"

// assign gives a claim to somebody, or one person's place in an approval to another.
func (o Order) assign(ch *change) {
	switch {
	case ch.Spec.Adopted():
		ch.refuse(ContentUnknown, "")
	case ch.Spec.Rule == RuleApprove && ch.State == Open:
		o.replaceApprover(ch)
	case ch.Spec.Rule != RuleClaim || ch.State != Open && ch.State != Held:
		ch.refuseInState(Assign)
	case ch.among(ch.Winners, o.User):
		ch.refuse(AlreadyAnswered, o.User)
	case o.From != "" && (ch.State != Held || !ch.among(ch.Winners, o.From)):
		ch.refuse(NotPending, o.From)
	case !ch.reachable(o.User):
		ch.refuse(CannotBeReached, o.User)
	case ch.atLimit(o.User):
		ch.Refusal = &Refusal{Code: AtLimit, Subject: o.User, Count: ch.Spec.MaxHeld}
	case ch.State == Open:
		o.giveSeat(ch)
	default:
		o.handOver(ch)
	}
}

func (ch *change) reachable(user string) bool {
	return ch.world.Reachable(user) && !ch.person(user).Unreachable
}

// askNewcomer sends the card to somebody who has just been given a part in it.
func (ch *change) askNewcomer(user string) {
	if ch.Spec.InChat() {
		ch.askOrAbandon(Audience{Chat: ch.Spec.Chat})
	} else {
		ch.askOrAbandon(Audience{Users: []string{user}})
	}
}

func (o Order) announce(ch *change, t EventType) {
	ch.emit(t, o.By)
	event := &ch.Events[len(ch.Events)-1]
	event.User, event.From, event.Step = o.User, o.From, ch.Step()
}

func (o Order) giveSeat(ch *change) {
	o.announce(ch, EventAssigned)
	if ch.Spec.Hold {
		ch.askNewcomer(o.User)
	} else if !ch.Spec.InChat() {
		ch.name([]string{o.User})
		ch.tell(Audience{Users: []string{o.User}}) // There is nothing left for them to press.
	}
	p := ch.person(o.User)
	ch.Assigned = p.User
	ch.takeSeat(p, nil, By{Actor: p.User, Reason: o.By.Reason})
}

func (o Order) handOver(ch *change) {
	holder := ch.person(ch.Winners[0])
	holder.Answer, o.From = nil, ch.world.RealUser(holder.User)
	ch.setPerson(holder)
	ch.askNewcomer(o.User)

	p := ch.person(o.User)
	ch.Answers--
	ch.count(p, MoveClaim, nil)
	ch.Winners, ch.Assigned = []string{p.User}, p.User
	ch.hold()
	o.announce(ch, EventAssigned)
}

// admitApprover reports whether user may join an approval, and refuses if not.
func (ch *change) admitApprover(user string) bool {
	switch {
	case SameUser(user, ch.Spec.Requester):
		ch.refuse(OwnRequest, user)
	case ch.among(ch.Approvers(), user):
		ch.refuse(AlreadyAnswered, user)
	case hasUser(ch.Cosigners, user):
		ch.refuse(AlreadyAsked, user)
	case !ch.reachable(user):
		ch.refuse(CannotBeReached, user)
	}
	return ch.Refusal == nil
}

// hasPlace reports whether user was asked and has not answered. They need not be
// reachable: replacing someone who has left is how a stuck card is freed.
func (ch *change) hasPlace(user string) bool {
	p := ch.person(user)
	asked := ch.names(p) || !p.HandedOver && ch.world.InGroup(user)
	return asked && !ch.answered(p) && !SameUser(user, ch.Spec.Requester)
}

// indispensable reports whether an approval could not reach its Need without user.
func (ch *change) indispensable(user string) bool {
	return ch.world.KnowsEverybody() && ch.tooFewWithout(user)
}

func (o Order) replaceApprover(ch *change) {
	if !ch.hasPlace(o.From) {
		ch.refuse(NotPending, o.From)
		return
	}
	if !ch.admitApprover(o.User) {
		return
	}
	cosigned := hasUser(ch.Cosigners, o.From)
	// If the newcomer has a place already, two become one, since nobody counts twice.
	lost := o.From
	if cosigned {
		lost = o.User
	}
	if SameUser(o.User, o.From) || ch.hasPlace(o.User) && ch.indispensable(lost) {
		ch.refuse(AlreadyAsked, o.User)
		return
	}
	from := ch.person(o.From)
	from.HandedOver = true
	ch.setPerson(from)
	if cosigned {
		ch.Cosigners = append(withoutUser(ch.Cosigners, o.From), o.User)
		ch.enter(Open)
	}
	o.announce(ch, EventAssigned)
	ch.askNewcomer(o.User)
}

func (o Order) cosign(ch *change) {
	switch {
	case ch.State != Open || ch.Spec.Rule != RuleApprove:
		ch.refuseInState(Cosign)
	case !ch.admitApprover(o.User):
	case ch.hasPlace(o.User) && ch.indispensable(o.User):
		ch.refuse(AlreadyAsked, o.User)
	case len(ch.Cosigners) == MaxCosigners:
		ch.refuse(TooManyCosigners, "")
	default:
		ch.Cosigners = append(slices.Clip(ch.Cosigners), o.User)
		ch.enter(Open)
		o.announce(ch, EventCosigned)
		ch.askNewcomer(o.User)
	}
}

// isOwnPart holds an order from a person's own page to their own part in the card.
func (o Order) isOwnPart(ch *change) bool {
	actor := o.By.Actor
	if o.Round != 0 && o.Round != ch.Round {
		return false
	}
	if ch.Spec.Rule == RuleClaim {
		return o.Verb == Assign && ch.State == Held && ch.HasWinner(actor)
	}
	return ch.hasPlace(actor) && (o.Verb == Cosign || o.Verb == Assign && SameUser(o.From, actor))
}
