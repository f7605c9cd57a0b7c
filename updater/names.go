package updater

import (
	"context"
	"strings"
	"time"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/wecom"
	"dibs/store"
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

// identify turns a job's encrypted user ids into real ones. A backend call runs
// again afterwards, with a body that is the same at every attempt.
func (w work) identify() error {
	ids := w.job.Unidentified
	var found map[string]string
	var err error = unconfigured(w.job.Directory)
	if client, ok := w.Apps.Client(w.job.Directory.Name()); ok {
		found, err = client.RealIDs(w.ctx, ids)
	}
	switch {
	case err == nil:
	case w.job.Kind == store.IdentifyJob:
		// An app may lack this one permission, which is no trouble for its cards.
		return failed(err)
	case w.job.Runs < identifyRuns:
		return postponed(backoff(w.job.Runs))
	default:
		w.Logger.Warn("could not decrypt user ids, so the backend gets them as they came", "card", w.job.Card, "error", err)
	}

	real := make([]string, len(ids))
	for i, id := range ids {
		// A long id that WeCom cannot decrypt is a plain one, unless it has the
		// prefix of an encrypted one: then its owner is outside the app's range.
		if real[i] = found[id]; real[i] == "" && err == nil && !strings.HasPrefix(id, "wo") {
			real[i] = id
		}
	}
	return commit(w.term, store.Identify{Job: w.job.Ref(), Real: real})
}

// identifyRuns holds a backend call back for about six minutes at most.
const identifyRuns = 6
