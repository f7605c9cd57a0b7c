package page

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"dibs/internal/card"
	"dibs/internal/oncall"
	"dibs/internal/press"
	"dibs/internal/rota"
	"dibs/store"
)

const (
	coverPath  = "cover"
	coverField = "rota"
	// A person sees up to maxShifts of those that begin within shiftsAhead.
	shiftsAhead, maxShifts = 8 * 7 * 24 * time.Hour, 12
	// inputLayout is that of a datetime-local input.
	inputLayout = "2006-01-02T15:04"
)

type shift struct {
	Rota, From, Until string
	// Zone is the rota's, if that is not the cluster's.
	Zone string
	Now  bool
	// Covers are the addresses of the open cards that ask for cover of it.
	Covers []string

	// Start and End fill the form that asks for cover. There is no Token once all of it is asked for.
	Start, End, Token string
	start             card.Time
}

// shifts lists the user's on the app's rotas.
func (v *visit) shifts(tx *store.Tx) (all []shift, err error) {
	now := card.At(time.Now())
	for stored := range tx.Rotas().All() {
		if stored.Definition.App != v.channel.Name() || !takesPart(stored, v.user) {
			continue
		}
		r, err := oncall.Get(tx, stored.Name, now)
		if err != nil {
			return nil, err
		}
		own, covers := r.ShiftsOf(v.user, r.Now, r.Now.Add(shiftsAhead)), tx.Rotas().Covers(r.Name, v.user)
		for _, s := range own[:min(len(own), maxShifts)] {
			all = append(all, v.shiftOf(r, s, covers))
		}
	}
	slices.SortStableFunc(all, func(a, b shift) int { return cmp.Compare(a.start, b.start) })
	return all[:min(len(all), maxShifts)], nil
}

func takesPart(r store.Rota, user string) bool {
	return rota.Shift{Users: slices.Concat(r.Definition.TurnTakers(), r.Definition.Fallback)}.Has(user) ||
		slices.ContainsFunc(r.Overrides, func(o rota.Override) bool { return card.SameUser(o.User, user) })
}

func (v *visit) shiftOf(r *oncall.Rota, s rota.Shift, covers []card.Card) shift {
	painter := v.painter
	painter.Zone = r.Zone
	// An input has whole minutes, and must leave no second of the shift out.
	input := func(t card.Time) string { return t.Time().In(r.Zone).Format(inputLayout) }
	shown := shift{
		Rota: r.Name, From: painter.DayAndTime(s.Start), Until: painter.DayAndTime(s.End), Now: s.Start <= r.Now, start: s.Start,
		Start: input(max(s.Start, r.Now)), End: input(s.End.Add(time.Minute - time.Millisecond)),
		Token: v.token(coverPath, 0, []offer{{coverField, r.Name}}),
	}
	if v.painter.Zone != nil && r.Zone.String() != v.painter.Zone.String() {
		shown.Zone = r.Zone.String()
	}
	for _, c := range covers {
		if c.Spec.Cover.Overlaps(s.Start, s.End) {
			shown.Covers = append(shown.Covers, v.base+cardPath(c.ID))
		}
		if c.Spec.Cover.Start <= max(s.Start, r.Now) && c.Spec.Cover.End >= s.End {
			shown.Token = ""
		}
	}
	return shown
}

// askForCover sends the card that asks for it, and leads there.
func (v *visit) askForCover() error {
	chosen, err := v.readForm()
	if err != nil {
		return err
	}
	var create store.Create
	var already card.ID
	err = v.read(func(tx *store.Tx) (err error) {
		if reply := tx.Replied(v.once(chosen)); reply != nil && reply.Card != nil {
			already = reply.Card.Card.ID
			return nil
		}
		create, already, err = v.cover(tx, chosen.Value)
		return err
	})
	mistake, mistaken := errors.AsType[*card.FieldError](err)
	switch {
	case mistaken && mistake.Field == "end":
		return v.tell("", news{Text: v.say("时间不对：结束时间要晚于开始时间和现在，且最长一年", "The end must come after the start and after now, within a year")})
	case mistaken, errors.Is(err, oncall.ErrNoSuchRota):
		return v.tell("", news{Text: v.say("这段时间没有你的班次，或者值班表里没有别人可问", "You have no shift in that time, or the rota has nobody else to ask")})
	case err != nil:
		return err
	case !already.IsZero():
		return v.tell(cardPath(already), news{v.say("这段时间你已经求过替班", "You have already asked for cover of that time"), true})
	}

	create.Once, create.MaxBacklog = v.once(chosen), v.settings.Load().MaxBacklog
	ctx, cancel := context.WithTimeout(context.WithoutCancel(v.ctx), press.Patience)
	defer cancel()
	switch reply, err := store.Do(ctx, v.Cluster, create); {
	case err != nil:
		return v.problemOf(err, undecided)
	case reply.Refusal != nil:
		return unavailable
	default:
		return v.tell(cardPath(reply.Card.Card.ID), news{v.say("已发给值班表里的其他人", "The rota's other people have been asked"), true})
	}
}

// cover returns the command for the posted times, or an open card that already asks for some of them.
func (v *visit) cover(tx *store.Tx, name string) (create store.Create, already card.ID, err error) {
	r, err := oncall.Get(tx, name, card.At(time.Now()))
	if err == nil && r.Channel() != v.channel {
		err = oncall.ErrNoSuchRota
	}
	if err != nil {
		return create, already, err
	}
	start, startErr := time.ParseInLocation(inputLayout, v.r.PostForm.Get("start"), r.Zone)
	end, endErr := time.ParseInLocation(inputLayout, v.r.PostForm.Get("end"), r.Zone)
	if startErr != nil || endErr != nil {
		return create, already, &card.FieldError{Field: "end"}
	}
	for _, c := range tx.Rotas().Covers(name, v.user) {
		if c.Spec.Cover.Overlaps(card.At(start), card.At(end)) {
			return create, c.ID, nil
		}
	}
	create, err = r.Cover(v.user, card.At(start), card.At(end), v.painter, v.names(tx))
	if comment := v.comment(); comment != "" && err == nil {
		create.Spec.Text += "\n" + comment
		create.Spec.Text = strings.ToValidUTF8(create.Spec.Text[:min(len(create.Spec.Text), card.MaxText)], "")
	}
	return create, already, err
}
