package updater

import (
	"strings"

	"dibs/store"
)

// identifyRuns holds a backend call back for about six minutes at most.
const identifyRuns = 6

// identify decrypts a presser's id.
func (w *work) identify(j *store.IdentifyJob) error {
	real, err := w.realIDs(j.Lookup)
	if err != nil {
		// An app may lack this one permission, which is no trouble for its cards.
		return failed(err)
	}
	return commit(w.term, store.Identify{Job: j.Ref(), Real: real})
}

// identifyFirst decrypts the ids in a backend call. The call runs again
// afterwards, with a body that is the same at every attempt.
func (w *work) identifyFirst(j *store.CallJob) error {
	real, err := w.realIDs(j.Lookup)
	if err != nil && j.Runs < identifyRuns {
		return postponed(backoff(j.Runs))
	} else if err != nil {
		w.Logger.Warn("could not decrypt user ids, so the backend gets them as they came", "card", j.Card, "error", err)
	}
	return commit(w.term, store.Identify{Job: j.Ref(), Real: real})
}

// realIDs has an entry for each id, even after an error. An unknown one is empty.
func (w *work) realIDs(l store.Lookup) ([]string, error) {
	real := make([]string, len(l.Unidentified))
	client, ok := w.Apps.Client(l.Directory.Name())
	if !ok {
		return real, unconfigured(l.Directory)
	}
	found, err := client.RealIDs(w.ctx, l.Unidentified)
	for i, id := range l.Unidentified {
		// A long id that WeCom cannot decrypt is a plain one, unless it has the
		// prefix of an encrypted one: then its owner is outside the app's range.
		if real[i] = found[id]; real[i] == "" && err == nil && !strings.HasPrefix(id, "wo") {
			real[i] = id
		}
	}
	return real, err
}
