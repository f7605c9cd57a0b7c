package updater

import (
	"errors"
	"time"

	"dibs/internal/card"
	"dibs/internal/oncall"
	"dibs/internal/people"
	"dibs/store"
)

// rotaRest bounds the time between two looks at the rotas, since a timer does not
// notice a clock that is set.
const rotaRest = time.Minute

// rotaLook is what the last look at the rotas found.
type rotaLook struct {
	revision uint64
	at, next card.Time
}

// dispatchRotas looks at the rotas when one has changed, or a shift ends.
func (t *term) dispatchRotas(tx *store.Tx) {
	revision := tx.Rotas().Revisions().Latest
	last := t.rotaLook.Load()
	if revision != 0 && (last == nil || last.revision != revision || t.now < last.at || t.due(last.next)) {
		t.chore("rotas", t.keepRotas)
	}
}

// keepRotas gives each rota the command that it is owed, until none is. A rota
// that fails holds up no other.
func (t *term) keepRotas() (failures error) {
	look := &rotaLook{at: now()}
	look.next = look.at.Add(rotaRest)
	var names []string
	err := t.Store.View(func(tx *store.Tx) error {
		look.revision = tx.Rotas().Revisions().Latest
		for r := range tx.Rotas().All() {
			names = append(names, r.Name)
		}
		return nil
	})
	failures = err
	for _, name := range names {
		due, err := t.keepRota(name)
		look.next, failures = card.Earliest(look.next, due), errors.Join(failures, err)
	}
	if failures == nil {
		t.rotaLook.Store(look)
	}
	return failures
}

func (t *term) keepRota(name string) (due card.Time, err error) {
	for setup := t.setup.Load(); err == nil; {
		var command store.Command[store.Done]
		err = t.Store.View(func(tx *store.Tx) error {
			r, err := oncall.Get(tx, name, now())
			if err != nil {
				return err
			}
			painter, namer := &setup.painter, people.Names{Store: t.Store, Apps: t.Apps}.For(r.Channel(), "")
			if _, configured := setup.targets[r.Channel()]; !configured {
				painter = nil
			}
			command, due = r.Upkeep(painter, func(user string) string { return namer.NameIn(tx, user) })
			return nil
		})
		if command == nil {
			break
		}
		_, err = store.Do(t.ctx, t.Log, command)
	}
	if errors.Is(err, oncall.ErrNoSuchRota) {
		return 0, nil
	}
	return due, err
}
