package updater

import (
	"context"
	"time"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/people"
)

// urgentNamesWait is how long an urgent card waits for a name before it shows the id.
const urgentNamesWait = 500 * time.Millisecond

// names looks up the people on a card's face.
func (w *work) names(c card.Card) func(user string) string {
	namer := people.Names{Store: w.Store, Apps: w.Apps}.For(c.Spec.Channel, w.target.directory)
	ctx := w.ctx
	if w.pool == sendPool && c.Urgency() == card.High {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, urgentNamesWait)
		defer cancel()
	}
	namer.Await(ctx, face.People(c))
	return namer.Name
}
