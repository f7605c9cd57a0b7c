package store

import (
	"slices"

	"dibs/internal/card"
	"dibs/store/kv"
	"dibs/store/queue"
)

// A bot may get encrypted user ids. Cards keep ids as they came, so that one
// person cannot answer once under each; real ids are put in on the way out.

func aliasKey(channel card.Destination, user string) kv.Key {
	return kv.NewKey().Text(string(channel)).Tail(user)
}

func (c *loadedCard) alias(user string) (real string, known bool) {
	if !c.spec.InChat() || user == "" {
		return user, true
	}
	if real := c.tx.kv.Raw(kv.Aliases, aliasKey(c.spec.Channel, user)); real != nil {
		return string(real), true
	}
	return user, false
}

func (c *loadedCard) realUser(user string) string {
	real, _ := c.alias(user)
	return real
}

func (c *loadedCard) realStatus(s card.Status) card.Status {
	if c.spec.InChat() {
		s.Winners = slices.Clone(s.Winners)
		for i, user := range s.Winners {
			s.Winners[i] = c.realUser(user)
		}
		s.ActedBy = c.realUser(s.ActedBy)
	}
	return s
}

// shown returns the card as it leaves the store.
func (c *loadedCard) shown() card.Card {
	return card.Card{ID: c.id, Spec: c.spec, Status: c.realStatus(c.Status)}
}

// Lookup is encrypted user ids, and the app that can decrypt them.
type Lookup struct {
	Unidentified []string         `cbor:"16,keyasint,omitempty"`
	Directory    card.Destination `cbor:"17,keyasint,omitempty"`
}

// lookupFor holds the ids that must be decrypted before a backend hears of an event.
func (c *loadedCard) lookupFor(event card.Event) (l Lookup) {
	if c.Directory == "" {
		return l
	}
	for _, user := range append(slices.Clip(c.Status.Winners), event.Actor) {
		if _, known := c.alias(user); !known && !slices.Contains(l.Unidentified, user) {
			l = Lookup{append(l.Unidentified, user), c.Directory}
		}
	}
	return l
}

const identifyKind queue.Kind = "identify"

// IdentifyJob decrypts a presser's id.
type IdentifyJob struct {
	queue.Header
	Lookup
}

func (*IdentifyJob) kind() queue.Kind { return identifyKind }

// Identify records the real ids behind a job's Lookup. That ends an IdentifyJob;
// a CallJob gets its body rewritten, once and for all.
type Identify struct {
	Job queue.Ref `cbor:"1,keyasint"`
	// Real matches Lookup.Unidentified. It is empty for an id that stays unknown.
	Real []string `cbor:"2,keyasint"`
}

func (cmd Identify) apply(tx *Tx) Done {
	switch j := tx.Queue.Job(cmd.Job).(type) {
	case *IdentifyJob:
		if cmd.learn(tx.edit(j.Card), j.Lookup) {
			tx.jobs.succeed(j)
		}
	case *CallJob:
		if c := tx.edit(j.Card); cmd.learn(c, j.Lookup) {
			j.Unidentified = nil
			j.Then.Status, j.Then.Event.Actor = c.realStatus(j.Then.Status), c.realUser(j.Then.Event.Actor)
			tx.Queue.Save(j)
		}
	}
	return Done{}
}

// learn reports whether the command answers l.
func (cmd Identify) learn(c *loadedCard, l Lookup) bool {
	if len(l.Unidentified) == 0 || len(l.Unidentified) != len(cmd.Real) {
		return false
	}
	for i, user := range l.Unidentified {
		if cmd.Real[i] != "" {
			c.learnAlias(user, cmd.Real[i])
		}
	}
	return true
}

func (c *loadedCard) learnAlias(user, real string) {
	_, known := c.alias(user)
	if !known {
		c.tx.kv.PutRaw(kv.Aliases, aliasKey(c.spec.Channel, user), []byte(real))
		renameHolder(c.tx, c.spec.Channel, user, real)
	}
	real = c.realUser(user)
	if _, answered := c.people().get(user); answered || c.tx.Format() >= 2 && c.tx.kv.Has(kv.ByUser, c.userKey(user)) {
		c.tx.kv.Move(kv.ByUser, c.userKey(user), c.userKey(real))
	}
	// The answer to the deciding press could not name its presser, and there may
	// never be another press.
	winners, state := c.Status.Winners, c.Status.State
	if !known && real != user && len(winners) > 0 && winners[len(winners)-1] == user && (state == card.Held || state == card.Completed) {
		c.messages().tellChats()
	}
}
