package updater

import (
	"time"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/wecom"
	"dibs/store"
)

// summaryWindow is how long a summary collects the alerts that found no room.
const summaryWindow = 30 * time.Second

// send posts one message. Every attempt uses the same task id, so WeCom itself
// refuses a second copy when the first one's response was lost.
func (w work) send(j *store.SendJob) error {
	c, err := w.card(j.Note)
	if err != nil {
		return err
	}
	slot, wait := w.pacer.reserve(w.job.Destination, j.To, c.Spec.Alert != nil)
	if wait > 0 {
		return w.outOfRoom(j, c, wait)
	}
	drawn, err := store.Do(w.ctx, w.Log, store.BeginSend{Job: w.job.Ref()})
	if err != nil || drawn == nil {
		slot.release()
		return err
	}

	sent, err := w.post(j, *drawn)
	class := wecom.ClassOf(err)
	if err == nil || class == wecom.Retry || class == wecom.Gateway {
		slot.use()
	} else {
		slot.release()
	}
	result := store.Sent{Job: w.job.Ref(), Card: c.ID, Send: j.Send}
	switch {
	case err == nil:
		result.Delivery, result.Version = card.Accepted, drawn.FaceVersion()
		result.Code, result.Unreachable = sent.Code, sent.Unreachable
	case class == wecom.DuplicateTask:
		result.Delivery = card.Unconfirmed
	case class == wecom.Undeliverable:
		result.Unreachable = j.To.Users
		fallthrough
	case class == wecom.Permanent:
		result.Delivery, result.Error = card.NotSent, errorText(err)
		w.Logger.Warn("WeCom refused a card", "destination", w.job.Destination, "card", c.ID, "error", err)
	default:
		s := w.weComSetback(err)
		s.notSent = class != wecom.Retry && class != wecom.Gateway
		return s
	}
	return commit(w.term, result)
}

// outOfRoom makes a send wait for its turn. An alert cannot: by then it would be
// old news, with a storm's worth behind it.
func (w work) outOfRoom(j *store.SendJob, c card.Card, wait time.Duration) error {
	var s card.Send
	w.view(func(tx *store.Tx) { s, _ = tx.Send(c.ID, j.Send) })
	if c.Spec.Alert == nil || s.Note || s.MayExist() {
		return postponed(w.pacer.queue(w.job.Destination, j.To, wait))
	}
	return commit(w.term, store.Merge{
		Job: w.job.Ref(), Summary: card.NewID(time.Now()), Window: summaryWindow, Only: w.pacer.swamped(w.job.Destination, j.To),
	})
}

func (w work) post(j *store.SendJob, c card.Card) (wecom.Sent, error) {
	var f face.Face
	if j.Note != nil {
		f = w.setup.painter.Note(c, w.names(c))
	} else {
		f = w.setup.painter.Face(c, w.names(c))
	}
	name, task := w.job.Destination.Name(), c.ID.TaskID(j.Send)
	if c.Spec.InChat() {
		return wecom.Sent{}, w.Bots.Send(w.ctx, name, j.To.Chat, task, f)
	}
	client, err := w.client()
	if err != nil {
		return wecom.Sent{}, err
	}
	return client.Send(w.ctx, j.To, task, f)
}

// client fails only in the moment between the reloads of the apps and of the updater.
func (w work) client() (*wecom.Client, error) {
	client, ok := w.Apps.Client(w.job.Destination.Name())
	if !ok {
		return nil, &wecom.Error{Op: string(w.job.Destination), Class: wecom.Misconfigured, Message: "the app is not in the leader's config"}
	}
	return client, nil
}
