package updater

import (
	"time"

	"dibs/internal/card"
	"dibs/store"
)

const (
	// sweepGap lets one sweep take many expired records.
	sweepGap = time.Minute
	// choreGap keeps a stream of commits from having the timers and rotas looked at after each.
	choreGap = 20 * time.Millisecond
)

// dispatchChores commits the commands that are due by the clock alone.
func (t *term) dispatchChores(tx *store.Tx) {
	setup := t.settings
	for name, target := range setup.targets {
		if name.Kind() == card.Feed {
			t.dispatchFeed(tx, name, target.window)
		}
	}
	if t.choresAt <= t.now.Add(choreGap) && !t.due(t.choresAt) { // A later time means that the clock was set back.
		return
	}
	t.choresAt = t.now.Add(choreGap)
	if at := tx.NextTick(); at != 0 && t.due(at) {
		t.chore("timers", func() error { return commit(t, store.Tick{}) })
	}
	if at := tx.NextSweep(setup.retention); at != 0 && t.due(max(at, t.sweptAt.Add(min(sweepGap, setup.retention)))) {
		t.sweptAt = t.now
		t.chore("retention", func() error { return t.sweep(setup.retention) })
	}
	t.dispatchRotas(tx)
}

func (t *term) chore(name card.Destination, do func() error) {
	t.spawn(task{Destination: name}, nil, do)
}

func (t *term) sweep(retention time.Duration) (err error) {
	for more := true; more && err == nil; {
		more, err = store.Do(t.ctx, t.Log, store.Sweep{Retention: retention})
	}
	return err
}

// commit is for a command whose result says nothing.
func commit(t *term, command store.Command[store.Done]) error {
	_, err := store.Do(t.lingering, t.Log, command)
	return err
}
