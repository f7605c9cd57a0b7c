package store

import (
	"slices"

	"dibs/internal/card"
)

// A bot may get encrypted user ids. Cards keep ids as they came, so that one
// person cannot answer once under each; real ids are put in on the way out.

func aliasKey(channel card.Destination, user string) key {
	return append(newKey().text(string(channel)), user...)
}

func (tx *Tx) alias(spec *card.Spec, user string) (real string, known bool) {
	if !spec.InChat() || user == "" {
		return user, true
	}
	if real := tx.raw(aliasesBucket, aliasKey(spec.Channel, user)); real != nil {
		return string(real), true
	}
	return user, false
}

func (tx *Tx) realUser(spec *card.Spec, user string) string {
	real, _ := tx.alias(spec, user)
	return real
}

func (tx *Tx) realStatus(spec *card.Spec, s card.Status) card.Status {
	if spec.InChat() {
		s.Winners = slices.Clone(s.Winners)
		for i, user := range s.Winners {
			s.Winners[i] = tx.realUser(spec, user)
		}
		s.ActedBy = tx.realUser(spec, s.ActedBy)
	}
	return s
}

// present returns a card as it leaves the store.
func (tx *Tx) present(e *entry) card.Card {
	return card.Card{ID: e.id, Spec: e.spec, Status: tx.realStatus(e.spec, e.Status)}
}

// unidentified lists the ids in an event's snapshot that still need looking up.
func (tx *Tx) unidentified(e *entry, event card.Event) (users []string) {
	if e.Directory == "" {
		return nil
	}
	for _, user := range append(slices.Clip(e.Status.Winners), event.Actor) {
		if _, known := tx.alias(e.spec, user); !known && !slices.Contains(users, user) {
			users = append(users, user)
		}
	}
	return users
}

// Identify records the real ids behind a job's Unidentified ones. That ends an
// IdentifyJob; any other job gets its snapshot rewritten, once and for all.
type Identify struct {
	Job JobRef `cbor:"1,keyasint"`
	// Real matches Job.Unidentified. It is empty for an id that stays unknown.
	Real []string `cbor:"2,keyasint"`
}

func (c Identify) apply(tx *Tx) Done {
	job, ok := tx.Job(c.Job)
	if !ok || len(job.Unidentified) == 0 || len(job.Unidentified) != len(c.Real) {
		return Done{}
	}
	e := tx.edit(job.Card)
	for i, user := range job.Unidentified {
		if c.Real[i] != "" {
			tx.learn(e, user, c.Real[i])
		}
	}
	if job.Kind == IdentifyJob {
		tx.succeed(job)
		return Done{}
	}
	job.Unidentified = nil
	job.Frozen.Status = tx.realStatus(e.spec, job.Frozen.Status)
	job.Frozen.Event.Actor = tx.realUser(e.spec, job.Frozen.Event.Actor)
	tx.put(jobsBucket, job.Ref().key(), job)
	return Done{}
}

func (tx *Tx) learn(e *entry, user, real string) {
	_, known := tx.alias(e.spec, user)
	if !known {
		tx.putRaw(aliasesBucket, aliasKey(e.spec.Channel, user), []byte(real))
	}
	real = tx.realUser(e.spec, user)
	if _, answered := tx.person(e, user); answered {
		tx.move(byUserBucket, e.userKey(user), e.userKey(real))
	}
	// The answer to the deciding press could not name its presser, and there may
	// never be another press.
	winners, state := e.Status.Winners, e.Status.State
	if !known && real != user && len(winners) > 0 && winners[len(winners)-1] == user && (state == card.Held || state == card.Completed) {
		tx.tellChats(e)
	}
}
