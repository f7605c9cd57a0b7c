package updater

import (
	"math/rand/v2"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/wecom"
	"dibs/store"
)

// sending is the part of a run that only a send has.
type sending struct {
	// The scheduler sets one of these.
	slot   slot
	divide *store.DivideSend
	merge  *store.Merge

	// arrived is by when the message arrived, if it may have, and unsure says that it may not.
	arrived     card.Time
	unsure      bool
	indivisible bool
}

func (w *work) send(j *store.SendJob) error {
	switch {
	case w.merge != nil:
		return commit(w.term, *w.merge)
	case w.divide != nil:
		divided, err := store.Do(w.ctx, w.Log, *w.divide)
		w.indivisible = err == nil && !divided
		return err
	}
	begin := store.BeginSend{Job: j.Ref()}
	if w.Store.Format() >= 2 {
		begin.Attempt = rand.Uint64()
	}
	drawn, err := store.Do(w.ctx, w.Log, begin)
	if err != nil || drawn == nil {
		return err
	}
	return w.attempt(j, *drawn)
}

// attempt posts one message. Every attempt uses the same task id, so WeCom itself
// refuses a second copy when the first one's response was lost.
func (w *work) attempt(j *store.SendJob, c card.Card) error {
	sent, err := w.post(j, c)
	class := wecom.ClassOf(err)
	if w.unsure = class == wecom.Retry || class == wecom.Gateway; w.unsure || err == nil {
		w.arrived = now()
	}
	result := store.Sent{Job: j.Ref(), Card: c.ID, Send: j.Send}
	switch {
	case err == nil:
		result.Delivery, result.Version = card.Accepted, c.FaceVersion()
		result.Code, result.Unreachable = sent.Code, sent.Unreachable
	case class == wecom.DuplicateTask:
		result.Delivery = card.Unconfirmed
	case class == wecom.Undeliverable:
		result.Unreachable = j.To.Users
		fallthrough
	case class == wecom.Permanent:
		result.Delivery, result.Error = card.NotSent, errorText(err)
		w.Logger.Warn("WeCom refused a card", "destination", w.head.Destination, "card", c.ID, "error", err)
	default:
		s := w.weComSetback(err)
		s.notSent = w.arrived == 0
		return s
	}
	return commit(w.term, result)
}

func (w *work) post(j *store.SendJob, c card.Card) (wecom.Sent, error) {
	var f face.Face
	if j.Note != nil {
		f = w.setup.painter.Note(c, w.names(c))
	} else {
		f = w.setup.painter.Face(c, w.names(c))
	}
	name, task := w.head.Destination.Name(), c.ID.TaskID(j.Send)
	if c.Spec.InChat() {
		return wecom.Sent{}, w.Bots.Send(w.ctx, name, j.To.Chat, task, f)
	}
	client, err := w.client()
	if err != nil {
		return wecom.Sent{}, err
	}
	return client.Send(w.lingering, j.To, task, f)
}

// client fails only in the moment between the reloads of the apps and of the updater.
func (w *work) client() (*wecom.Client, error) {
	client, ok := w.Apps.Client(w.head.Destination.Name())
	if !ok {
		return nil, &wecom.Error{Op: string(w.head.Destination), Class: wecom.Misconfigured, Message: "the app is not in the leader's config"}
	}
	return client, nil
}
