package updater

import (
	"time"

	"dibs/internal/card"
	"dibs/internal/wecom"
	"dibs/store"
)

// redraw brings every copy of one send up to date. It draws the card as it is
// now, so changes since the job was queued cost no more calls.
func (w *work) redraw(j *store.RedrawJob) error {
	var c card.Card
	var s card.Send
	// Taken before the read: "settled" must cover every reply that the read missed.
	begun := now()
	if err := w.Store.View(func(tx *store.Tx) error {
		c, _ = tx.Card(w.head.Card)
		s, _ = tx.Send(w.head.Card, j.Send)
		return nil
	}); err != nil {
		return err
	}
	c = s.Shows(c)
	possible, onceSettled := s.Redraw(c)
	settled := s.Settled(begun, w.since)
	switch {
	case !possible:
		return nil // the change that made it so also removed the job
	case onceSettled && !settled:
		return postponed(time.Until(s.SettledAt(w.since).Time()))
	}

	code := s.Codes[0].Value
	client, err := w.client()
	if err == nil {
		err = client.Update(w.lingering, code, w.setup.painter.Face(c, w.names(c)))
	}
	if err != nil && wecom.ClassOf(err) != wecom.CodeSpent {
		return w.weComSetback(err)
	}
	return commit(w.term, store.Redrawn{
		Card: c.ID, Send: j.Send, Code: code, Accepted: err == nil, Version: c.FaceVersion(), Settled: settled,
	})
}
