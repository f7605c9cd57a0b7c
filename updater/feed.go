package updater

import (
	"time"

	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/store"
)

// eventsPerRequest keeps a request at a few hundred kilobytes.
const eventsPerRequest = 1000

// dispatchFeed opens a window at a feed's first new event, and queues a batch
// when the window closes or a whole batch is waiting.
func (t *term) dispatchFeed(tx *store.Tx, name card.Destination, window time.Duration) {
	q, d := tx.Queue.State(name), t.destination(name)
	if q.Paused || q.Cursor >= tx.LastEvent() || t.running[task{Destination: name}] {
		return
	}
	if d.cutAt == 0 {
		d.cutAt = t.now.Add(window)
	}
	if q.Waiting == 0 && (tx.LastEvent()-q.Cursor >= eventsPerRequest || t.due(d.cutAt)) {
		d.cutAt = 0
		t.chore(name, func() error { return commit(t, store.CutFeed{Feed: name, MaxEvents: eventsPerRequest}) })
	}
}

// feed sends one batch of events.
func (w *work) feed(j *store.FeedJob) error {
	var data view.Feed
	err := w.Store.View(func(tx *store.Tx) error {
		data = view.FeedOf(tx, j.Batch)
		return nil
	})
	if err != nil {
		return err
	}
	if len(data.Events) > 0 { // else retention took them while the job waited
		latest := card.At(data.Events[len(data.Events)-1].Timestamp)
		a, err := postSigned(w.ctx, w.target.endpoint, j.Batch.ID(), "feed.events", latest, data)
		if err != nil {
			return err
		}
		if !a.ok() {
			return a.setback()
		}
	}
	return commit(w.term, store.Finish{Job: w.head.Ref()})
}
