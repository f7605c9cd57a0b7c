package store

import (
	"bytes"
	"iter"
	"slices"
	"strings"

	"dibs/internal/card"
	"dibs/store/kv"
	"dibs/store/queue"
)

// Explain says how things stand for one person on a stored card, and why.
func (tx *Tx) Explain(id card.ID, user string, now card.Time) card.Explanation {
	tx.now = now // for the rotas
	c, first := tx.load(id), tx.Audience(id)
	e := card.Evidence{
		Person: c.personByRealID(user), KnowsEverybody: c.people().knowsEverybody(), Inactive: world{c}.Inactive(user),
		InFirstAudience: first.Rota != "" || c.means(first, user),
		AskedLater:      slices.ContainsFunc(c.card().LaterAudiences(), func(to card.Audience) bool { return to.Chat == "" && c.means(to, user) }),
		Sends:           c.sendEvidence(user),
	}
	for event := range tx.Timeline(id, 0) {
		if event.Type != card.EventPressed || card.SameUser(event.Actor, user) {
			e.Timeline = append(e.Timeline, event.Event)
		}
		if summary, _ := card.ParseID(event.Reason); event.Type == card.EventMerged && tx.mayHave(summary, user) {
			e.Summary = summary
		}
	}
	return c.shown().Explain(e)
}

// personByRealID is Tx.Person for a bot's card too, which keeps ids as they came.
func (c *loadedCard) personByRealID(user string) card.Person {
	p, known := c.tx.Person(c.id, user)
	if c.spec.InChat() && !known {
		for _, other := range c.tx.People(c.id, "") {
			if card.SameUser(other.User, user) {
				return other
			}
		}
	}
	return p
}

// means reports whether an audience holds user now. Anyone may be in a chat.
func (c *loadedCard) means(to card.Audience, user string) bool {
	members, _ := c.directory().expand(to)
	_, member := slices.BinarySearch(members, card.UserKey(user))
	named := slices.Concat(to.Users, world{c}.OnCall(to.Rota))
	return member || to.Chat != "" || slices.ContainsFunc(named, func(other string) bool { return card.SameUser(other, user) })
}

// mayHave reports whether a card went to user, or to people who are not known.
func (tx *Tx) mayHave(id card.ID, user string) bool {
	c := tx.load(id)
	if c == nil {
		return false
	}
	_, asked := tx.Person(id, user)
	return asked || c.Status.Named == 0 && !c.people().knowsEverybody()
}

func (c *loadedCard) sendEvidence(user string) (all []card.SendEvidence) {
	jobs := c.sendJobs()
	for n := range c.Sends {
		s := card.SendEvidence{Send: c.send(n).Send}
		if s.Note || s.Step != c.card().Step() {
			continue
		}
		if j := jobs[n]; j != nil {
			users, known := c.tx.Recipients(j.To, j.Roster)
			_, listed := slices.BinarySearch(users, card.UserKey(user))
			s.Job, s.QueuedAt, s.ForThem = j.ID, j.CreatedAt, listed || !known || j.To.Chat != ""
		}
		all = append(all, s)
	}
	return all
}

// sendJobs finds the jobs of the card's sends, by their numbers. Only a dead one,
// and one that was queued at format 1, has to be searched for.
func (c *loadedCard) sendJobs() map[int]*SendJob {
	jobs := map[int]*SendJob{}
	search := func(among iter.Seq[queue.Job]) {
		scanned := 0
		for job := range among {
			if j, ok := job.(*SendJob); ok && j.Card == c.id {
				jobs[j.Send] = j
			}
			if scanned++; scanned == maxScan {
				return
			}
		}
	}
	var waiting, dead bool
	for n := range c.Sends {
		s := c.send(n)
		if j, ok := c.tx.Queue.Job(queue.Ref{Destination: c.spec.Channel, ID: s.Job}).(*SendJob); ok {
			jobs[n] = j
		}
		waiting, dead = waiting || s.Send.Delivery == card.Queued && s.Job == 0, dead || s.Send.Delivery == card.NotSent
	}
	if waiting {
		search(c.tx.Queue.Jobs(c.spec.Channel, 0))
	}
	if dead && c.Jobs > 0 {
		search(c.tx.Queue.DeadJobs(c.spec.Channel, 0))
	}
	return jobs
}

// Overtaken says what has happened to a call's card that the call does not tell,
// and whether a retry of all dead jobs would therefore drop it.
func (tx *Tx) Overtaken(j *CallJob) (by card.Overtaking, dropped bool) {
	c := tx.load(j.Card)
	if c == nil {
		return "", false
	}
	return c.card().Overtakes(j.Then.Status), c.Call == j.ID && c.calledOff()
}

// Called returns the ids of those who have a name, in any case.
func (d Directory) Called(name string) (users []string) {
	lower := []byte(strings.ToLower(name))
	cased := name != strings.ToUpper(name) || name != string(lower)
	for _, record := range d.tx.kv.Scan(kv.Directory, d.key(memberLetter), nil) {
		// Most names are Chinese, and so can be sought without decoding anybody.
		if !cased && !bytes.Contains(record, lower) {
			continue
		}
		var m Member
		if kv.Check(kv.Decode(record, &m)); strings.EqualFold(m.Name, name) {
			users = append(users, m.ID)
		}
	}
	return users
}
