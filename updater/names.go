package updater

import (
	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/people"
)

// names looks up the people on a card's face.
func (w *work) names(c card.Card) func(user string) string {
	namer := people.Names{Store: w.Store, Apps: w.Apps}.For(c.Spec.Channel, w.target.directory)
	namer.Await(w.ctx, face.People(c))
	return namer.Name
}
