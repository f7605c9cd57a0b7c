package updater

import (
	"context"
	"time"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/wecom"
)

// namesWait is how long a face waits for names before it makes do with ids.
const namesWait = 3 * time.Second

// names looks up the people on a card's face.
func (w work) names(c card.Card) func(user string) string {
	client, ok := w.Apps.Client(w.target.directory)
	if !ok {
		return wecom.ShortID
	}
	lookUp, cached := client.Name, client.CachedName
	if c.Spec.InChat() {
		lookUp, cached = client.BotName, client.CachedBotName
	}
	ctx, cancel := context.WithTimeout(w.ctx, namesWait)
	defer cancel()
	for _, user := range face.People(c) {
		lookUp(ctx, user)
	}
	return cached
}
